/*
 * The checker: syntax in, typed tree out. Private to this folder.
 *
 * It builds a fresh tree each time it visits a node and never changes the syntax, so it may visit
 * one many times: an inline at each use, a clause for each set of argument types, an assignment
 * early because its variable is read first. An arm that a constant condition rules out is never
 * visited. Functions give NULL or false after recording an error, and those that take an
 * expression pass a NULL through unless they say otherwise.
 */
#pragma once

#include "dlang/state.h"
#include "types/construct.h"
#include "types/program_types.h"

enum symbol_kind {
    NAMES_TYPE,
    NAMES_ENUMERATOR,
    NAMES_INLINE,
};

struct symbol {
    enum symbol_kind kind;
    const struct type *type;             /* of a typedef */
    const struct expr *constant;         /* an enumerator, or an inline that proved constant */
    const struct declarator *definition; /* of an inline */
    struct scope *scope;
    unsigned expanding_at; /* 1 + the inference level, while the inline is being expanded */
};

struct translator {
    const struct declaration *declaration;
    struct scope *scope;
    const struct type *output, *input; /* the input is resolved on first use */
};

/* A parameter of an inline or a translator, while its body is being checked. */
struct parameter {
    const char *name;
    struct expr *value;   /* copied to each use */
    struct expr *binding; /* the EXPR_BIND that `value` refers to; NULL if it needs none */
    bool is_used;
    struct parameter *next;
};

/* What a clause has done so far, for the rules of speculation. */
enum clause_history {
    HAS_RECORDED = 1 << 0,
    HAS_SPECULATED = 1 << 1,
    HAS_COMMITTED = 1 << 2,
};

struct clause_state {
    const struct clause_syntax *syntax;
    const struct probe *probe; /* whose argument types args[] has; NULL if none matched */
    const struct probe_signature *signature; /* NULL until it is asked for */
    uint32_t used_arguments;                 /* a bit for each element of args[] */
    unsigned history;
};

struct aggregation_state {
    struct aggregation aggregation;
    bool is_defined;
};

/* build.c: making nodes. These cannot fail. */

struct expr *new_expr(struct compiler *c, enum expr_kind kind, const struct type *type,
                      struct srcpos where, size_t operand_count);
struct expr *new_unary(struct compiler *c, enum expr_kind kind, const struct type *type,
                       struct expr *operand);
struct expr *new_binary(struct compiler *c, enum expr_kind kind, const struct type *type,
                        struct srcpos where, struct expr *left, struct expr *right);
struct expr *new_integer(struct compiler *c, const struct type *type, uint64_t value,
                         struct srcpos where);
struct expr *new_call(struct compiler *c, enum subroutine subroutine, const struct type *type,
                      struct expr *operand);
struct expr *copy_leaf(struct compiler *c, const struct expr *leaf, struct srcpos where);
/* A stack or symbol with room for `count` addresses. */
struct type *new_address_type(struct compiler *c, enum type_kind kind, bool is_user,
                              uint64_t count);
/* For a node that was made with room to spare. False if `operand` is NULL. */
bool append_operand(struct expr *expr, struct expr *operand);
/* Folds constants. The caller has ruled out a constant division by zero. */
struct expr *new_arithmetic(struct compiler *c, enum operator_kind op, struct srcpos where,
                            struct expr *left, struct expr *right);
struct expr *new_comparison(struct compiler *c, enum operator_kind op, struct srcpos where,
                            struct expr *left, struct expr *right);
/* The variable or dereference that holds a member or element; otherwise the expression itself. */
const struct expr *root_of(const struct expr *expr);
const char *spell(struct compiler *c, const struct type *type);

static inline bool is_zero(const struct expr *expr)
{
    return expr->kind == EXPR_INTEGER && expr->integer == 0;
}

/* convert.c */

/* To a scalar or string, from what EXPR_CONVERT allows. */
struct expr *convert(struct compiler *c, struct expr *expr, const struct type *type);
/* An array becomes a pointer to its first element. */
struct expr *decay(struct compiler *c, struct expr *expr);
struct expr *address_of(struct compiler *c, struct expr *place);
struct expr *promote(struct compiler *c, struct expr *integer);
const struct type *common_integer_type(const struct type *a, const struct type *b);
bool is_char_array(const struct type *type);
/* A string, or a pointer to or array of characters. */
bool is_text(const struct type *type);
bool pointers_agree(const struct type *a, const struct type *b);
/* An array that is declared to hold text becomes a string; anything else stays as it is. */
struct expr *prefer_string(struct compiler *c, struct expr *expr);
/* Converts as assignment does. Gives NULL, and records no error, if the types do not agree. */
struct expr *try_coerce(struct compiler *c, struct expr *expr, const struct type *type);
/* The same with an error, in which `role` says what the value is for. */
struct expr *coerce(struct compiler *c, struct expr *expr, const struct type *type,
                    const char *role);
/* From any scalar, array or string. NULL without an error otherwise. */
struct expr *try_address(struct compiler *c, struct expr *expr, const struct type *type);
struct expr *cast(struct compiler *c, struct expr *expr, const struct type *type,
                  struct srcpos where);
/* Advice to add to an error about a value of type `given` where `wanted` belongs, or "". */
const char *conversion_hint(const struct type *given, const struct type *wanted);

/* resolve.c */

const struct type *resolve_type(struct compiler *c, struct type_syntax *syntax);
/* The definition of a structure that was only named so far. Fails for any incomplete type. */
const struct type *complete_type(struct compiler *c, const struct type *type, struct srcpos where);
const struct type *resolve_object_type(struct compiler *c, struct type_syntax *syntax);
/* The same for a type that a provider spelt out. */
const struct type *resolve_type_text(struct compiler *c, const char *text, struct srcpos where);
/* Splits module`name. The module is NULL for the kernel at large. */
const char *split_module(struct compiler *c, const char *name, const char **module);
/* Why the kernel's types cannot be read, as a clause to end a message with; "" if they can. */
const char *missing_btf_note(struct compiler *c);

/* program_names.c */

void note_program_types(struct compiler *c, const probe_list *probes);
/*
 * Finds a type, or if `value` is not NULL an enumerator, in the programs of one rank. That of the
 * probe in hand comes first.
 */
const struct type *find_in_programs(struct compiler *c, bool is_published, const char *name,
                                    int64_t *value);
/* NULL, with no error, if there is none. */
struct expr *find_program_constant(struct compiler *c, bool is_published, const struct node *name);

/* compiler.c */

bool declare_all(struct compiler *c);

/* declare.c */

bool declare(struct compiler *c, const struct declaration *declaration);
bool define_tagged_type(struct compiler *c, struct type_syntax *syntax, struct type *type);
/* Switches scope, and gives the context to go back to. */
struct context enter_scope(struct compiler *c, struct scope *scope, struct srcpos where);
/* Goes back and returns `succeeded`. An error from a library moves to where the script used it. */
bool leave_scope(struct compiler *c, struct context outer, bool succeeded);

/* expression.c */

/* May give a pending translation or a void value. A function becomes a pointer to itself. */
struct expr *check_raw(struct compiler *c, const struct node *node);
struct expr *check_value(struct compiler *c, const struct node *node);
struct expr *check_condition(struct compiler *c, const struct node *node);
bool check_constant(struct compiler *c, const struct node *node, const char *role, int64_t *value);

/* operator.c */

struct expr *check_unary(struct compiler *c, const struct node *node);
struct expr *check_binary(struct compiler *c, const struct node *node);
struct expr *check_conditional(struct compiler *c, const struct node *node);
struct expr *apply_operator(struct compiler *c, int punctuator, struct srcpos where,
                            struct expr *left, struct expr *right);

/* access.c */

struct expr *dereference(struct compiler *c, struct expr *pointer, struct srcpos where);
struct expr *check_address(struct compiler *c, const struct node *node);
struct expr *check_member(struct compiler *c, const struct node *node);
struct expr *check_index(struct compiler *c, const struct node *node);
/* The same for an object that is checked already. */
struct expr *check_subscript(struct compiler *c, struct expr *object, const struct node *node);
/* `path` may have dots in it. */
bool find_member(struct compiler *c, const struct type *record, const char *path,
                 struct srcpos where, struct member *member);

/* name.c */

/* What a name stands for. At most one member is set. */
struct meaning {
    struct parameter *parameter;
    struct symbol *symbol;
    struct variable_slot *slot;
    const struct builtin_name *builtin;
};

bool look_up(struct compiler *c, const char *name, enum variable_scope scope, struct srcpos where,
             struct meaning *meaning);
/* A name, or if `index` is not NULL, that NODE_INDEX of it. */
struct expr *check_name(struct compiler *c, const struct node *name, const struct node *index);
/* If `is_read` is false, only its address matters. */
bool has_kernel_symbol(struct compiler *c, const struct node *node);
struct expr *check_kernel_symbol(struct compiler *c, const struct node *name, bool is_read);
bool has_enumerator(struct compiler *c, const struct node *node);

/* variable.c */

struct variable *define_variable(struct compiler *c, struct variable_slot *slot,
                                 const struct type *type, struct srcpos where);
bool is_storable(struct compiler *c, const struct type *type, struct srcpos where);
/* Takes the keys from `index` if the variable is an associative array, and says if it did. */
struct expr *check_variable(struct compiler *c, struct variable_slot *slot, const struct node *name,
                            const struct node *index, bool *took_keys);
struct expr *check_assignment(struct compiler *c, const struct node *node);
const char *variable_label(struct compiler *c, enum variable_scope scope, const char *name);

/* inline.c */

void bind_parameter(struct compiler *c, struct parameter *parameter, const char *name,
                    struct expr *value);
/* Wraps `body` in the binding, if there is need of one. */
struct expr *close_parameter(const struct parameter *parameter, struct expr *body);
bool inline_has_parameters(const struct symbol *symbol);
struct expr *expand_inline(struct compiler *c, struct symbol *symbol, struct srcpos where,
                           const struct node *const *arguments, size_t count);

/*
 * translate.c. Translating a whole structure is costly and may fault on a member that nobody
 * wants, so xlate gives a pending translation: its input as operand 0, with the output's type.
 */

bool is_translation(const struct expr *expr);
/* `output` is a structure or a pointer to one. */
struct expr *translate(struct compiler *c, struct expr *input, const struct type *output,
                       struct srcpos where);
struct expr *translate_member(struct compiler *c, struct expr *translation, const char *name,
                              struct srcpos where);
/* Carries out a pending translation; gives anything else back. */
struct expr *materialize(struct compiler *c, struct expr *expr);
/* The same, but a translated pointer is its input: what matters in a test or a cast. */
struct expr *as_operand(struct compiler *c, struct expr *expr);
/* Makes as_operand() give arg0 for this translation. */
struct expr *known_by_arg0(struct expr *translation);

/* function.c */

struct expr *check_call(struct compiler *c, const struct node *node, bool is_statement);
/* Converts by a letter of a signature, as the table of functions explains. */
struct expr *check_argument(struct compiler *c, const struct node *call, size_t index, char letter);
/* Appends the value and the increment, whichever the call has, to the operands of `update`. */
bool check_aggregating_call(struct compiler *c, const struct node *call, struct expr *update,
                            enum aggregating_function *code);
const char *aggregating_function_name(enum aggregating_function function);

/* action.c: calls whose arguments no signature describes. These append the operands to `expr`. */

bool check_trace(struct compiler *c, const struct node *call, struct expr *expr);
bool check_print(struct compiler *c, const struct node *call, struct expr *expr);
bool check_tracemem(struct compiler *c, const struct node *call, struct expr *expr);
bool check_setopt(struct compiler *c, const struct node *call, struct expr *expr);
bool check_stop(struct compiler *c, const struct node *call, struct expr *expr);
bool check_stack(struct compiler *c, const struct node *call, struct expr *expr);
bool check_printf(struct compiler *c, const struct node *call, struct expr *expr);
bool check_printa(struct compiler *c, const struct node *call, struct expr *expr);
bool check_aggregation_action(struct compiler *c, const struct node *call, struct expr *expr);

/* format_check.c */

/* Checks the arguments from the second on, and makes them the action's operands. */
bool check_format_arguments(struct compiler *c, const struct node *call, struct expr *action);
bool check_printa_format(struct compiler *c, const struct expr *printa);
void warn_of_injection(struct compiler *c, const struct expr *system);

/* aggregation.c */

struct aggregation_state *mention_aggregation(struct compiler *c, const char *name,
                                              struct srcpos where);
struct aggregation_state *aggregation_state_of(struct compiler *c,
                                               const struct aggregation *aggregation);
struct expr *check_aggregate(struct compiler *c, const struct node *assignment);
/* Settles the types of keys, and checks what depends on them. */
bool finish_aggregations(struct compiler *c);

/* clause.c */

/* Appends one or more clauses to the program. */
bool check_clause(struct compiler *c, const struct clause_syntax *syntax);
struct clause *check_adapter(struct compiler *c, const struct clause_syntax *syntax);
/* args[index], for the clause in hand. */
struct expr *check_probe_argument(struct compiler *c, const struct node *index);
struct clause_state first_clause_state(const struct clause_syntax *syntax);

/* flow.c */

/* Sets is_traced, and each clause's reads and writes, and cuts literals to strsize. */
bool analyse_program(struct compiler *c);
bool analyse_adapter(struct compiler *c, struct clause *clause);

/* What the files of the lowering share. Its first failure sticks, so callers check once. */
#pragma once

#include "codegen/codegen.h"
#include "codegen/lower/storage.h"

#define WORD 8
#define LARGEST_SCRATCH (16 * MIB)
#define SCRATCH_FIELD(member) ((int64_t)offsetof(struct scratch, member))
#define CONTROL_FIELD(member) ((int64_t)offsetof(struct control, member))

/* What the code lowered so far asks of the run's memory. */
struct demands {
    uint64_t temporaries_end, largest_record, largest_key, largest_value;
    uint64_t all_records, all_entries, all_allocations, table_stores; /* if each ran once */
    uint64_t rows_size;
    bool uses_gate;
    bool repeats, is_frequent, records_frequently;
    bool uses_threads, uses_speculation, uses_command_lines, uses_thread_clock, uses_pid_numbers;
    bool uses_paths;
    bool names_user_addresses, walks_user_stacks;
};

/* What lasts from one firing to the next. */
struct unit {
    struct arena *arena;
    const struct options *options;
    const struct kernel_target *target;
    struct storage storage;
    struct schema schema;
    struct table key_shapes;
    struct demands demands;
    uint32_t keyless_size;
    uint64_t token_offset; /* of strtok()'s text in scratch space; 0 if it is never called */
    uint64_t temporaries_offset;
    uint64_t fault_stack_offset; /* in scratch space; 0 unless an ERROR clause reads the stack */
    uint64_t code_map_offset, code_map_count; /* among the constants; 0 until a stack is read */
    bool knows_code;
    const struct firing *handler; /* NULL if there is no ERROR clause */
    uint64_t handler_records;     /* bytes at most, for one fault */
    bool handler_exits;
};

enum space {
    SPACE_OWN, /* the base is a pointer; in the others it is an address */
    SPACE_KERNEL,
    SPACE_USER,
};

struct location {
    enum space space;
    struct ir_value base;
    int64_t offset;
};

/* The result of an expression. Strings and objects stay where they are until they are needed. */
struct value {
    struct ir_value scalar;
    struct location at;
    /* The rest is for strings. A null string is an empty one. */
    const char *literal;
    bool is_probe_part;
    enum probe_part part;
    uint32_t bound;            /* bytes at most, the terminator included */
    bool is_padded;            /* with zeros, up to the bound */
    bool is_raw;               /* it may be unreadable or unterminated, so it can only be copied */
    struct ir_value raw_bound; /* a tighter bound that is known only at run time */
};

/* A scalar that waits while other expressions are lowered. Too many would overflow the stack. */
struct held {
    struct ir_value value;
    int64_t parked_at; /* in scratch space, or 0 */
};

struct binding {
    const struct binding *outer;
    const struct expr *expr; /* an EXPR_BIND, or the EXPR_ASSIGN whose old value this is */
    struct value value;
    struct held held;
};

/* Appends fields to the record or to an aggregation's key. */
struct writer {
    enum setting area;
    int64_t origin, size_at; /* from the area's start */
    /* The size so far is `fixed`, plus the 32 bits at size_at if is_dynamic. */
    int64_t fixed;
    bool is_dynamic;
    uint64_t bound;
};

/* How an adapter gives the probe its arguments. */
struct argument_plan {
    bool is_adapted; /* otherwise they are the event's own */
    const struct expr *lazy[PROBE_MAX_ARGUMENTS];
    bool is_stored[PROBE_MAX_ARGUMENTS];
};

struct lower {
    struct unit *unit;
    struct ir_function *ir;
    struct error *err;
    bool failed;

    const struct firing *firing;
    bool is_handler, in_adapter;
    struct argument_plan arguments;
    uint32_t selector_count;
    size_t probe_count;
    struct ir_value row; /* its offset, where rows tell the probes apart; otherwise nothing */

    struct ir_value scratch;
    struct ir_value cpu_state; /* set along with the scratch pointer */
    bool uses_scratch;

    const struct enabling *enabling;
    uint64_t probe_tables[PROBE_PART_COUNT + 1]; /* by selector: each part, then the id */
    uint32_t statement;
    ir_label fault_exit, skip_exit;
    struct ir_value thread_storage; /* a pointer or 0, once the clause has looked */
    bool caches_clock;
    struct writer record;
    bool is_urgent;

    uint64_t temporaries_end;
    unsigned held_count;
    const struct binding *bindings;
};

/* support.c */
void lower_fail(struct lower *l, struct srcpos where, const char *format, ...) PRINTF_LIKE(3, 4);
struct ir_value scratch_pointer(struct lower *l);
struct location in_scratch(struct lower *l, int64_t offset);
struct location in_state(struct lower *l, uint64_t offset);
/* For an offset that the verifier knows nothing of. */
struct location in_scratch_at(struct lower *l, struct ir_value offset);
bool is_in_scratch(const struct lower *l, struct location at);
/* It lasts until the enclosing scalar expression or statement has been lowered. */
struct location temporary(struct lower *l, uint64_t size);
struct ir_value pointer_to(struct lower *l, struct location at);
struct ir_value address_at(struct lower *l, struct location at);
struct ir_value setting(struct lower *l, enum setting which);
/* `offset` must be bounded. */
struct ir_value load_constant(struct lower *l, uint64_t table, struct ir_value offset,
                              uint32_t size);
struct held hold(struct lower *l, struct ir_value value);
struct ir_value recall(struct lower *l, struct held held);
struct ir_value release(struct lower *l, struct held held);
/* Makes the verifier forget what it knows of a value that a branch chose. */
struct ir_value conceal(struct lower *l, struct ir_value value);
/* 0 or -1. */
struct ir_value sign_of(struct lower *l, struct ir_value value);
struct ir_value negate_if(struct lower *l, struct ir_value value, struct ir_value sign);
void raise_fault(struct lower *l, struct srcpos where, enum fault fault, struct ir_value value);
void fault_unless(struct lower *l, struct srcpos where, struct ir_value a,
                  enum ir_condition condition, struct ir_value b, enum fault fault,
                  struct ir_value value);
void count_drop(struct lower *l, enum drop_kind kind);
/* Jumps to `missing` if there is no such CPU, which the verifier must be shown. */
struct ir_value cpu_state_pointer(struct lower *l, ir_label missing);
/* How many nodes of the tree pass the test. */
size_t count_nodes(const struct expr *expr, bool (*test)(const struct expr *, const void *),
                   const void *context);
size_t count_in_clause(const struct clause *clause,
                       bool (*test)(const struct expr *, const void *));

#define CALL(l, name, ...)                                 \
    IR_PRODUCE((l)->ir, IR_CALL, .detail = ROUTINE_##name, \
               IR_OPERANDS(scratch_pointer(l), __VA_ARGS__))

/* expression.c */
struct value lower_value(struct lower *l, const struct expr *expr);
struct ir_value lower_scalar(struct lower *l, const struct expr *expr);
void lower_statement(struct lower *l, const struct expr *expr);
/* Jumps to `target` if the condition's truth is `when`, and otherwise goes on. */
void lower_branch(struct lower *l, const struct expr *expr, bool when, ir_label target);

/* context.c */
struct value lower_builtin(struct lower *l, const struct expr *expr);
struct ir_value lower_argument(struct lower *l, struct srcpos where, unsigned index);

/* probes.c */
struct ir_value lower_probe_id(struct lower *l);
struct value lower_probe_part(struct lower *l, enum probe_part part);
struct location locate_probe_part(struct lower *l, enum probe_part part);
/* Jumps to `skip` unless the probe that fired is one of the enabling's, or with NULL of any. */
void lower_probe_guard(struct lower *l, const struct enabling *enabling, ir_label skip);

/* stacks.c */
bool reads_stack(const struct expr *expr, const void *unused);
/* A stack's `scalar` is its size, which may exceed its type's. */
struct value lower_stack_call(struct lower *l, const struct expr *call);
struct ir_value lower_stack_builtin(struct lower *l, const struct expr *expr);
void reserve_fault_stack(struct unit *unit);
void save_fault_stack(struct lower *l);

/* rows.c: what probes.c and context.c hand over where there is a row. */
void lower_row(struct lower *l);
void lower_row_guard(struct lower *l, const struct enabling *enabling, ir_label skip);
struct ir_value lower_row_id(struct lower *l);
struct value lower_row_part(struct lower *l, enum probe_part part);
struct location locate_row_part(struct lower *l, enum probe_part part);
struct ir_value lower_row_argument(struct lower *l, struct srcpos where, unsigned index);
void lower_gate_wait(struct lower *l);

/* user_stacks.c */
/* Notes what the clause will need, whether or not it has probes yet. */
void foresee_user_stacks(struct unit *unit, const struct clause *clause);
struct value lower_user_stack_call(struct lower *l, const struct expr *call);
struct ir_value lower_user_stack_builtin(struct lower *l, const struct expr *expr);

/* clocks.c */
struct ir_value lower_clock(struct lower *l, enum builtin clock);
struct ir_value firing_timestamp(struct lower *l);
void lower_context_switch(struct lower *l, ir_label done);

/* memory.c */
enum read_source read_source_of(const struct lower *l, enum space space);
struct ir_value load_scalar(struct lower *l, struct srcpos where, struct location at,
                            uint32_t size);
void store_scalar(struct lower *l, struct srcpos where, struct location at, uint32_t size,
                  struct ir_value value);
void copy_bytes(struct lower *l, struct srcpos where, struct location to, struct location from,
                uint64_t size);
/* To an address that the script gave. */
void copy_to_address(struct lower *l, struct srcpos where, struct ir_value to, struct location from,
                     struct ir_value size);
void zero_bytes(struct lower *l, struct location at, uint64_t size);
/* Memory that lasts for the firing. Gives its offset in scratch space. */
struct ir_value allocate(struct lower *l, struct srcpos where, struct ir_value size, bool zeroed);

/* place.c */
struct value lower_read(struct lower *l, const struct expr *expr);
struct ir_value lower_address(struct lower *l, const struct expr *expr);
struct value lower_assignment(struct lower *l, const struct expr *expr, bool is_used);
struct value lower_compose(struct lower *l, const struct expr *expr);

/* text.c */
struct value literal_text(const struct lower *l, const char *text);
struct value text_at(struct location at, uint64_t bound);
struct value raw_text_at(const struct lower *l, struct location at, uint64_t bound);
/* Gives it a location, if it is a literal or part of a probe's name. */
struct value locate_text(struct lower *l, struct value text);
/* Copies what fits `room`. Gives the bytes stored, the terminator included, if they are wanted. */
struct ir_value copy_text(struct lower *l, struct srcpos where, struct location to, uint64_t room,
                          struct value text, bool wants_size);
/* Makes it a terminated string in the tracer's own memory. */
struct value own_text(struct lower *l, struct srcpos where, struct value text);
/* The same, at a fixed offset in scratch space. */
struct value scratch_text(struct lower *l, struct srcpos where, struct value text);
struct value lower_to_text(struct lower *l, const struct expr *convert);
bool is_null_text(const struct expr *expr);
/* Gives a number that compares with 0 as the strings do with each other. */
struct ir_value lower_text_comparison(struct lower *l, const struct expr *compare);
struct ir_value first_character(struct lower *l, struct srcpos where, struct value text);

/* subroutines.c and string_subroutines.c */
struct value lower_call(struct lower *l, const struct expr *call);
struct value lower_string_call(struct lower *l, const struct expr *call);
/* Operand `index` if it was given. */
struct ir_value optional_operand(struct lower *l, const struct expr *expr, size_t index,
                                 int64_t otherwise);

/* fields.c */
struct location writer_start(struct lower *l, const struct writer *writer);
void write_word(struct lower *l, struct writer *writer, struct ir_value value);
struct field write_bytes(struct lower *l, struct writer *writer, const struct expr *expr,
                         struct location from, uint64_t size);
struct field write_field(struct lower *l, struct writer *writer, const struct expr *expr);
/* Stores the size so far, which paths that are about to part or meet must agree on. */
void writer_flush(struct lower *l, struct writer *writer);

/* actions.c */
bool is_recording_action(const struct expr *expr, const void *unused);
void lower_action(struct lower *l, const struct expr *expr);
void begin_record(struct lower *l, const struct clause *clause);
void commit_record(struct lower *l, const struct clause *clause);
/* Records the fault that raise_fault() described, and runs the ERROR clauses. */
void record_fault(struct lower *l);

/* aggregate.c */
void lower_aggregate(struct lower *l, const struct expr *expr);

/* firing.c */
typedef VEC(struct ir_function) function_list;
/* Whether its adapter can ask for it to be run again. Such a firing has one part. */
bool firing_has_rounds(const struct firing *firing);
bool lower_firing(struct unit *unit, const struct firing *firing, function_list *parts,
                  struct error *err);
bool lower_handler(struct unit *unit, const struct firing *firing, struct ir_function *function,
                   struct error *err);

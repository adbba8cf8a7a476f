/* What a name in an expression stands for. */
#include <string.h>

#include "dlang/checker.h"

#define USER_REGISTER_COUNT 21 /* words of struct pt_regs */

enum builtin_form {
    PLAIN,
    STRING,
    THREAD_POINTER,
    RAW_ARGUMENT,
    NULL_CONSTANT,
    PROBE_ARGUMENTS,
    USER_REGISTERS,
    GUEST_REGISTERS,
};

static const struct builtin_name {
    const char *name;
    enum builtin_form form;
    unsigned code; /* an enum builtin, or the number of an argument */
    const struct type *type;
} builtins[] = {
    { "pid", PLAIN, BUILTIN_PID, &type_pid },
    { "tid", PLAIN, BUILTIN_TID, &type_id },
    { "ppid", PLAIN, BUILTIN_PPID, &type_pid },
    { "uid", PLAIN, BUILTIN_UID, &type_uid },
    { "gid", PLAIN, BUILTIN_GID, &type_gid },
    { "cpu", PLAIN, BUILTIN_CPU, &type_int },
    { "errno", PLAIN, BUILTIN_ERRNO, &type_int },
    { "timestamp", PLAIN, BUILTIN_TIMESTAMP, &type_uint64 },
    { "walltimestamp", PLAIN, BUILTIN_WALLTIMESTAMP, &type_int64 },
    { "vtimestamp", PLAIN, BUILTIN_VTIMESTAMP, &type_uint64 },
    { "id", PLAIN, BUILTIN_ID, &type_uint },
    { "epid", PLAIN, BUILTIN_EPID, &type_uint },
    { "caller", PLAIN, BUILTIN_CALLER, &type_uintptr },
    { "ucaller", PLAIN, BUILTIN_UCALLER, &type_uint64 },
    { "stackdepth", PLAIN, BUILTIN_STACKDEPTH, &type_uint32 },
    { "ustackdepth", PLAIN, BUILTIN_USTACKDEPTH, &type_uint32 },
    { "execname", STRING, BUILTIN_EXECNAME, NULL },
    { "probeprov", STRING, BUILTIN_PROBEPROV, NULL },
    { "probemod", STRING, BUILTIN_PROBEMOD, NULL },
    { "probefunc", STRING, BUILTIN_PROBEFUNC, NULL },
    { "probename", STRING, BUILTIN_PROBENAME, NULL },
    { "curthread", THREAD_POINTER, BUILTIN_CURTHREAD, NULL },
    { "arg0", RAW_ARGUMENT, 0, NULL },
    { "arg1", RAW_ARGUMENT, 1, NULL },
    { "arg2", RAW_ARGUMENT, 2, NULL },
    { "arg3", RAW_ARGUMENT, 3, NULL },
    { "arg4", RAW_ARGUMENT, 4, NULL },
    { "arg5", RAW_ARGUMENT, 5, NULL },
    { "arg6", RAW_ARGUMENT, 6, NULL },
    { "arg7", RAW_ARGUMENT, 7, NULL },
    { "arg8", RAW_ARGUMENT, 8, NULL },
    { "arg9", RAW_ARGUMENT, 9, NULL },
    { "NULL", NULL_CONSTANT, 0, NULL },
    { "args", PROBE_ARGUMENTS, 0, NULL },
    { "uregs", USER_REGISTERS, 0, NULL },
    { "vmregs", GUEST_REGISTERS, 0, NULL },
};

static const struct builtin_name *find_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (builtins[i].name[0] == name[0] && strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

bool is_builtin_name(const char *name)
{
    return find_builtin(name) != NULL;
}

static bool look_in(const struct scope *scope, const char *name, enum variable_scope kind,
                    struct meaning *meaning)
{
    if (kind == SCOPE_GLOBAL)
        meaning->symbol = table_get_text(&scope->symbols, name);
    if (!meaning->symbol)
        meaning->slot = table_get_text(&scope->variables[kind], name);
    return meaning->symbol || meaning->slot;
}

bool look_up(struct compiler *c, const char *name, enum variable_scope scope, struct srcpos where,
             struct meaning *meaning)
{
    *meaning = (struct meaning){ 0 };
    if (scope == SCOPE_GLOBAL) {
        struct parameter *parameter = c->context.parameters;
        while (parameter && strcmp(parameter->name, name) != 0)
            parameter = parameter->next;
        meaning->parameter = parameter;
        meaning->builtin = parameter ? NULL : find_builtin(name);
        if (meaning->parameter || meaning->builtin)
            return true;
    }
    if (c->context.scope != &c->library && look_in(c->context.scope, name, scope, meaning))
        return true;
    int64_t value;
    if (scope == SCOPE_GLOBAL && find_in_programs(c, true, name, &value))
        return true; /* with no meaning, so that check_plain_name() goes on to the programs */
    if (!library_load(c, (enum library_space)scope, name, where))
        return false;
    (void)look_in(&c->library, name, scope, meaning);
    return true;
}

static struct expr *check_user_register(struct compiler *c, const struct node *index)
{
    struct expr *number = coerce(c, check_value(c, index), &type_int64, "the index of uregs[]");
    if (number && number->kind == EXPR_INTEGER && number->integer >= USER_REGISTER_COUNT)
        return reject(c, index->where, "uregs[] has %d elements; use R_PC, R_SP, R_RAX and so on",
                      USER_REGISTER_COUNT);
    return number ? new_call(c, SUBR_UREGS, &type_uint64, number) : NULL;
}

static struct expr *check_builtin_array(struct compiler *c, const struct builtin_name *builtin,
                                        const struct node *name, const struct node *index)
{
    if (builtin->form == GUEST_REGISTERS)
        return reject(c, name->where,
                      "vmregs[] is not supported: it reads the registers of an illumos guest");
    if (!index || index->operands.count != 2)
        return reject(c, name->where, "%s[] needs one index", name->text);
    const struct node *number = index->operands.items[1];
    return builtin->form == PROBE_ARGUMENTS ? check_probe_argument(c, number)
                                            : check_user_register(c, number);
}

static struct expr *check_builtin(struct compiler *c, const struct builtin_name *builtin,
                                  struct srcpos where)
{
    if (builtin->form == NULL_CONSTANT)
        return new_integer(c, &type_long, 0, where);
    if (builtin->form == RAW_ARGUMENT) {
        struct expr *argument = new_expr(c, EXPR_ARGUMENT, &type_int64, where, 0);
        argument->integer = builtin->code;
        return argument;
    }
    const struct type *type = builtin->form == STRING ? c->string_type : builtin->type;
    if (builtin->form == THREAD_POINTER)
        type = c->thread_type;
    struct expr *expr = new_expr(c, EXPR_BUILTIN, type, where, 0);
    expr->builtin = (enum builtin)builtin->code;
    return expr;
}

/* An `extern` declaration comes first, since BTF describes few of the kernel's variables. */
static bool find_symbol_type(struct compiler *c, const struct node *name, const char *bare,
                             const struct type **type)
{
    struct scope *scope = c->context.scope;
    if (!table_get_text(&scope->externs, bare)) {
        scope = &c->library;
        if (!library_load(c, LIBRARY_EXTERN, bare, name->where))
            return false;
    }
    struct type_syntax *declared = table_get_text(&scope->externs, bare);
    if (declared) {
        struct context outer = enter_scope(c, scope, name->where);
        *type = resolve_type(c, declared);
        return leave_scope(c, outer, *type != NULL);
    }
    *type = find_kernel_type(c, BTF_NAME_VARIABLE, name->text);
    if (!*type)
        *type = find_kernel_type(c, BTF_NAME_FUNCTION, name->text);
    return true;
}

bool has_kernel_symbol(struct compiler *c, const struct node *node)
{
    uint64_t address;
    struct error ignored;
    return c->host.kernel_symbol && c->host.kernel_symbol(c->host.context, NULL, node->text,
                                                          node->where, &address, &ignored);
}

struct expr *check_kernel_symbol(struct compiler *c, const struct node *name, bool is_read)
{
    const char *module;
    const char *bare = split_module(c, name->text, &module);
    if (!bare[0] || (module && strchr(module, '`')))
        return reject(c, name->where, "'%s' is not of the form `name or module`name", name->text);
    if (!c->host.kernel_symbol)
        return reject(c, name->where, "kernel symbols are not available here");
    uint64_t address;
    const struct type *type;
    c->program.names_kernel_internals |= c->context.scope == &c->script;
    if (!c->host.kernel_symbol(c->host.context, module, bare, name->where, &address, c->err) ||
        !find_symbol_type(c, name, bare, &type))
        return NULL;
    if (!type && is_read)
        warn_at(c->host.warner, name->where,
                "the kernel does not record the type of %s, so it is read as an unsigned long; "
                "declare it with 'extern TYPE %s;'",
                name->text, bare);
    const struct type *pointer = type_pointer_to(c->arena, type ? type : &type_unsigned_long);
    return dereference(c, new_integer(c, pointer, address, name->where), name->where);
}

/* The inline __kernel_NAME takes the place of `NAME, for variables that only Solaris has. */
static bool look_up_stand_in(struct compiler *c, const struct node *name, struct meaning *meaning)
{
    const char *module;
    const char *bare = split_module(c, name->text, &module);
    *meaning = (struct meaning){ 0 };
    return module || look_up(c, arena_printf(c->arena, "__kernel_%s", bare), SCOPE_GLOBAL,
                             name->where, meaning);
}

static struct expr *find_foreign_enumerator(struct compiler *c, const struct node *name)
{
    struct expr *constant = find_program_constant(c, true, name);
    if (!constant)
        constant = find_program_constant(c, false, name);
    if (constant)
        return constant;
    int64_t value;
    const struct type *type;
    if (!c->host.kernel_types ||
        !kernel_types_find_enumerator(c->host.kernel_types, name->text, &value, &type))
        return NULL;
    bool fits_int = value >= INT32_MIN && value <= INT32_MAX;
    return new_integer(c, fits_int ? &type_int : type, (uint64_t)value, name->where);
}

bool has_enumerator(struct compiler *c, const struct node *node)
{
    struct meaning meaning;
    return (look_up(c, node->text, SCOPE_GLOBAL, node->where, &meaning) && meaning.symbol &&
            meaning.symbol->kind == NAMES_ENUMERATOR) ||
           find_foreign_enumerator(c, node);
}

static struct expr *reject_unknown(struct compiler *c, const struct node *name)
{
    const struct scope *scope = c->context.scope;
    const char *label = variable_label(c, name->scope, name->text);
    struct suggestion suggestion = { .wanted = name->text };
    if (c->is_probing)
        return reject(c, name->where, "unknown variable '%s'", label);
    if (name->scope == SCOPE_GLOBAL && strcmp(name->text, "instant") == 0)
        return reject(c, name->where, "instant names a place in a recording, so it needs --replay");
    offer_keys(&suggestion, &scope->variables[name->scope]);
    if (name->scope == SCOPE_GLOBAL) {
        offer_keys(&suggestion, &scope->symbols);
        for (size_t i = 0; i < COUNT_OF(builtins); i++)
            suggestion_offer(&suggestion, builtins[i].name);
        library_offer(c, LIBRARY_VALUE, &suggestion);
    }
    if (suggestion.best)
        suggestion.best = variable_label(c, name->scope, suggestion.best);
    for (unsigned other = 0; other < SCOPE_COUNT; other++)
        if (table_get_text(&scope->variables[other], name->text))
            suggestion.best = variable_label(c, other, name->text);
    return reject(c, name->where, "unknown variable '%s': it is never declared or assigned%s",
                  label, did_you_mean(c, &suggestion));
}

/* For every meaning that takes no keys. */
static struct expr *check_plain_name(struct compiler *c, const struct node *name,
                                     const struct meaning *meaning)
{
    struct symbol *symbol = meaning->symbol;
    if (meaning->parameter) {
        meaning->parameter->is_used = true;
        return copy_leaf(c, meaning->parameter->value, name->where);
    }
    if (meaning->builtin)
        return check_builtin(c, meaning->builtin, name->where);
    if (symbol && symbol->kind == NAMES_TYPE)
        return reject(c, name->where, "'%s' is a type, not a value", name->text);
    if (symbol)
        return symbol->constant ? copy_leaf(c, symbol->constant, name->where)
                                : expand_inline(c, symbol, name->where, NULL, 0);
    if (name->scope != SCOPE_GLOBAL)
        return reject_unknown(c, name);
    if (strchr(name->text, '`'))
        return check_kernel_symbol(c, name, true);
    struct expr *enumerator = find_foreign_enumerator(c, name);
    return enumerator ? enumerator : reject_unknown(c, name);
}

struct expr *check_name(struct compiler *c, const struct node *name, const struct node *index)
{
    struct meaning meaning;
    if (!(strchr(name->text, '`') ? look_up_stand_in(c, name, &meaning)
                                  : look_up(c, name->text, name->scope, name->where, &meaning)))
        return NULL;
    if (meaning.builtin && meaning.builtin->form >= PROBE_ARGUMENTS)
        return check_builtin_array(c, meaning.builtin, name, index);
    if (index && meaning.symbol && inline_has_parameters(meaning.symbol))
        return expand_inline(c, meaning.symbol, name->where, index->operands.items + 1,
                             index->operands.count - 1);
    bool took_keys = false;
    struct expr *expr = meaning.slot ? check_variable(c, meaning.slot, name, index, &took_keys)
                                     : check_plain_name(c, name, &meaning);
    return index && !took_keys ? check_subscript(c, expr, index) : expr;
}

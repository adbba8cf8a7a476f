/* Every subroutine, action and aggregating function, and the checking of a call to one. */
#include <string.h>

#include "dlang/checker.h"

enum function_class {
    SUBROUTINE,
    ACTION,
    AGGREGATING,
    UNSUPPORTED,
};

enum function_trait {
    DESTRUCTIVE = 1 << 0,
    RECORDS = 1 << 1,       /* writes to the buffer, or to a speculation's */
    IRREVERSIBLE = 1 << 2,  /* cannot be held back by a speculation */
    OF_PROCESS = 1 << 3,    /* a stack or symbol in user space */
    NAMES_MODULE = 1 << 4,  /* a symbol that prints as its module */
    NAMES_ADDRESS = 1 << 5, /* a symbol that prints with its offset */
    ADAPTERS_ONLY = 1 << 6,
    CHANGES_RUN = 1 << 7,
    RECORDINGS_ONLY = 1 << 8,
};

/*
 * A signature is the result's letter, a colon and the parameters' letters; those after a | are
 * optional, and a * allows any number.
 *
 *   v void     s string    c char    i int    l int64_t    z size_t    P pid_t
 *   2, 4, 8    an unsigned integer of so many bytes
 *   p          void *, which as a parameter takes any pointer, integer, array or string
 *   a          the same as uintptr_t, for an address that D itself does not follow
 *   k stack    y symbol    ? whatever `check` accepts
 */
static const struct function {
    const char *name;
    const char *signature; /* for an unsupported one, the reason */
    enum function_class class;
    unsigned code; /* enum subroutine, action_kind or aggregating_function */
    unsigned traits;
    bool (*check)(struct compiler *c, const struct node *call, struct expr *expr);
} functions[] = {
    { "alloca", "p:z", SUBROUTINE, SUBR_ALLOCA },
    { "bcopy", "v:ppz", SUBROUTINE, SUBR_BCOPY },
    { "copyin", "p:az", SUBROUTINE, SUBR_COPYIN },
    { "copyinstr", "s:a|z", SUBROUTINE, SUBR_COPYINSTR },
    { "copyinto", "v:azp", SUBROUTINE, SUBR_COPYINTO },
    { "copyout", "v:paz", SUBROUTINE, SUBR_COPYOUT, DESTRUCTIVE | IRREVERSIBLE | CHANGES_RUN },
    { "copyoutstr", "v:saz", SUBROUTINE, SUBR_COPYOUTSTR,
      DESTRUCTIVE | IRREVERSIBLE | CHANGES_RUN },
    { "strlen", "z:s", SUBROUTINE, SUBR_STRLEN },
    { "strjoin", "s:ss", SUBROUTINE, SUBR_STRJOIN },
    { "strchr", "s:sc", SUBROUTINE, SUBR_STRCHR },
    { "strrchr", "s:sc", SUBROUTINE, SUBR_STRRCHR },
    { "strstr", "s:ss", SUBROUTINE, SUBR_STRSTR },
    { "strtok", "s:ss", SUBROUTINE, SUBR_STRTOK },
    { "substr", "s:si|i", SUBROUTINE, SUBR_SUBSTR },
    { "index", "i:ss|i", SUBROUTINE, SUBR_INDEX },
    { "rindex", "i:ss|i", SUBROUTINE, SUBR_RINDEX },
    { "basename", "s:s", SUBROUTINE, SUBR_BASENAME },
    { "dirname", "s:s", SUBROUTINE, SUBR_DIRNAME },
    { "cleanpath", "s:s", SUBROUTINE, SUBR_CLEANPATH },
    { "lltostr", "s:l|i", SUBROUTINE, SUBR_LLTOSTR },
    { "strtoll", "l:s|i", SUBROUTINE, SUBR_STRTOLL },
    { "toupper", "s:s", SUBROUTINE, SUBR_TOUPPER },
    { "tolower", "s:s", SUBROUTINE, SUBR_TOLOWER },
    { "json", "s:ss", SUBROUTINE, SUBR_JSON },
    { "htons", "2:2", SUBROUTINE, SUBR_SWAP_BYTES },
    { "htonl", "4:4", SUBROUTINE, SUBR_SWAP_BYTES },
    { "htonll", "8:8", SUBROUTINE, SUBR_SWAP_BYTES },
    { "ntohs", "2:2", SUBROUTINE, SUBR_SWAP_BYTES },
    { "ntohl", "4:4", SUBROUTINE, SUBR_SWAP_BYTES },
    { "ntohll", "8:8", SUBROUTINE, SUBR_SWAP_BYTES },
    { "inet_ntoa", "s:p", SUBROUTINE, SUBR_INET_NTOA },
    { "inet_ntoa6", "s:p", SUBROUTINE, SUBR_INET_NTOA6 },
    { "inet_ntop", "s:ip", SUBROUTINE, SUBR_INET_NTOP },
    { "link_ntop", "s:ip", SUBROUTINE, SUBR_LINK_NTOP },
    { "progenyof", "i:P|a", SUBROUTINE, SUBR_PROGENYOF },
    { "rand", "i:", SUBROUTINE, SUBR_RAND },
    { "speculation", "i:", SUBROUTINE, SUBR_SPECULATION },
    { "d_path", "s:p", SUBROUTINE, SUBR_D_PATH },
    { "__pid_nr", "P:p", SUBROUTINE, SUBR_PID_NR },
    { "__psargs", "s:p", SUBROUTINE, SUBR_PSARGS },
    { "__cgroup_path", "s:p", SUBROUTINE, SUBR_CGROUP_PATH },
    { "__pid_namespace", "p:", SUBROUTINE, SUBR_PID_NAMESPACE },
    { "__machine_fact", "l:l", SUBROUTINE, SUBR_MACHINE_FACT },
    { "__mount_of", "p:pll", SUBROUTINE, SUBR_MOUNT_OF },
    { "__decline", "v:", SUBROUTINE, SUBR_DECLINE, ADAPTERS_ONLY },
    { "__repeat", "v:ll", SUBROUTINE, SUBR_REPEAT, ADAPTERS_ONLY },
    { "__carried", "l:l", SUBROUTINE, SUBR_CARRIED, ADAPTERS_ONLY },
    { "stack", "k:|?", SUBROUTINE, SUBR_STACK, 0, check_stack },
    { "ustack", "k:|??", SUBROUTINE, SUBR_STACK, OF_PROCESS, check_stack },
    { "jstack", "k:|??", SUBROUTINE, SUBR_STACK, OF_PROCESS, check_stack },
    { "sym", "y:a", SUBROUTINE, SUBR_SYMBOL },
    { "func", "y:a", SUBROUTINE, SUBR_SYMBOL },
    { "mod", "y:a", SUBROUTINE, SUBR_SYMBOL, NAMES_MODULE },
    { "usym", "y:a", SUBROUTINE, SUBR_SYMBOL, OF_PROCESS },
    { "ufunc", "y:a", SUBROUTINE, SUBR_SYMBOL, OF_PROCESS },
    { "umod", "y:a", SUBROUTINE, SUBR_SYMBOL, OF_PROCESS | NAMES_MODULE },
    { "uaddr", "y:a", SUBROUTINE, SUBR_SYMBOL, OF_PROCESS | NAMES_ADDRESS },

    { "trace", "v:?", ACTION, ACTION_TRACE, RECORDS, check_trace },
    { "print", "v:?", ACTION, ACTION_PRINT, RECORDS, check_print },
    { "tracemem", "v:??|?", ACTION, ACTION_TRACEMEM, RECORDS, check_tracemem },
    { "printf", "v:?*", ACTION, ACTION_PRINTF, RECORDS, check_printf },
    { "printa", "v:?*", ACTION, ACTION_PRINTA, RECORDS, check_printa },
    { "system", "v:?*", ACTION, ACTION_SYSTEM, RECORDS | DESTRUCTIVE | IRREVERSIBLE, check_printf },
    { "freopen", "v:?*", ACTION, ACTION_FREOPEN, RECORDS | DESTRUCTIVE | IRREVERSIBLE,
      check_printf },
    { "ftruncate", "v:", ACTION, ACTION_FTRUNCATE, RECORDS },
    { "setopt", "v:?|?", ACTION, ACTION_SETOPT, RECORDS, check_setopt },
    { "clear", "v:?", ACTION, ACTION_CLEAR, RECORDS, check_aggregation_action },
    { "trunc", "v:?|?", ACTION, ACTION_TRUNC, RECORDS, check_aggregation_action },
    { "normalize", "v:??", ACTION, ACTION_NORMALIZE, RECORDS, check_aggregation_action },
    { "denormalize", "v:?", ACTION, ACTION_DENORMALIZE, RECORDS, check_aggregation_action },
    { "exit", "v:i", ACTION, ACTION_EXIT, IRREVERSIBLE },
    { "speculate", "v:i", ACTION, ACTION_SPECULATE },
    { "commit", "v:i", ACTION, ACTION_COMMIT, IRREVERSIBLE },
    { "discard", "v:i", ACTION, ACTION_DISCARD },
    { "raise", "v:i", ACTION, ACTION_RAISE, DESTRUCTIVE | IRREVERSIBLE | CHANGES_RUN },
    { "stop", "v:", ACTION, ACTION_RAISE, DESTRUCTIVE | IRREVERSIBLE | CHANGES_RUN, check_stop },
    { "breakpoint", "v:", ACTION, ACTION_RAISE, RECORDINGS_ONLY | IRREVERSIBLE, check_stop },

    { "count", "v:", AGGREGATING, AGG_COUNT },
    { "sum", "v:l", AGGREGATING, AGG_SUM },
    { "avg", "v:l", AGGREGATING, AGG_AVG },
    { "min", "v:l", AGGREGATING, AGG_MIN },
    { "max", "v:l", AGGREGATING, AGG_MAX },
    { "stddev", "v:l", AGGREGATING, AGG_STDDEV },
    { "quantize", "v:l|l", AGGREGATING, AGG_QUANTIZE },
    { "lquantize", "v:l??|?l", AGGREGATING, AGG_LQUANTIZE },
    { "llquantize", "v:l????|l", AGGREGATING, AGG_LLQUANTIZE },

    { "panic", "BPF cannot bring the kernel down", UNSUPPORTED },
    { "chill", "BPF cannot wait in a probe", UNSUPPORTED },
    { "pcap", "show a packet's bytes with tracemem()", UNSUPPORTED },
    { "msgsize", "Linux has no STREAMS", UNSUPPORTED },
    { "msgdsize", "Linux has no STREAMS", UNSUPPORTED },
    { "ddi_pathname", "Linux has no DDI", UNSUPPORTED },
};

static const struct function *find_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (functions[i].name[0] == name[0] && strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

const char *aggregating_function_name(enum aggregating_function function)
{
    const struct function *row = functions;
    while (row->class != AGGREGATING || row->code != function)
        row++;
    return row->name;
}

static const struct type *type_of_letter(const struct compiler *c, char letter)
{
    static const char letters[] = "cilzP248pa";
    static const struct type *const types[] = {
        &type_char,   &type_int,    &type_int64,  &type_size,         &type_pid,
        &type_uint16, &type_uint32, &type_uint64, &type_void_pointer, &type_uintptr,
    };
    const char *found = strchr(letters, letter);
    return found ? types[found - letters] : letter == 's' ? c->string_type : &type_void;
}

static const struct type *result_type(struct compiler *c, const struct function *function)
{
    char letter = function->signature[0];
    if (letter != 'k' && letter != 'y')
        return type_of_letter(c, letter);
    unsigned traits = function->traits;
    enum symbol_style style = traits & NAMES_MODULE    ? SYMBOL_MODULE
                              : traits & NAMES_ADDRESS ? SYMBOL_ADDRESS
                                                       : SYMBOL_FUNCTION;
    struct type *type =
        new_address_type(c, letter == 'k' ? TYPE_STACK : TYPE_SYMBOL, traits & OF_PROCESS, 1);
    type->symbol_style = style;
    return type;
}

static bool check_argument_count(struct compiler *c, const struct node *call,
                                 const struct function *function)
{
    const char *parameters = function->signature + 2;
    size_t least = strcspn(parameters, "|*");
    size_t most =
        parameters[least] == '*' ? MAX_ARGUMENTS : strlen(parameters) - (parameters[least] == '|');
    size_t given = call->operands.count;
    if (given >= least && given <= most)
        return true;
    size_t bound = given < least ? least : most;
    const char *qualifier = least == most ? "" : given < least ? "at least " : "at most ";
    return refuse(c, call->where, "%s() takes %s%zu argument%s, not %zu", call->text, qualifier,
                  bound, bound == 1 ? "" : "s", given);
}

struct expr *check_argument(struct compiler *c, const struct node *call, size_t index, char letter)
{
    struct expr *value = check_value(c, call->operands.items[index]);
    if (!value)
        return NULL;
    const struct type *type = type_of_letter(c, letter);
    bool is_address = letter == 'p' || letter == 'a';
    struct expr *converted = is_address ? try_address(c, value, type) : try_coerce(c, value, type);
    if (converted)
        return converted;
    const char *wanted = is_address ? "an address" : letter == 's' ? "a string" : "an integer";
    return reject(c, value->where, "argument %zu of %s() must be %s, not %s%s", index + 1,
                  call->text, wanted, spell(c, value->type), conversion_hint(value->type, type));
}

static bool check_by_signature(struct compiler *c, const struct node *call,
                               const struct function *function, struct expr *expr)
{
    const char *letter = function->signature + 2;
    for (size_t i = 0; i < call->operands.count; i++, letter++) {
        letter += *letter == '|';
        if (*letter != '?' && !append_operand(expr, check_argument(c, call, i, *letter)))
            return false;
    }
    return true;
}

static bool follows_the_rules(struct compiler *c, const struct function *function,
                              struct srcpos where)
{
    const char *name = function->name;
    if ((function->traits & CHANGES_RUN) && c->host.recording_library)
        return refuse(c, where, "%s() would change the run, and a recording has already happened",
                      name);
    if ((function->traits & RECORDINGS_ONLY) && !c->host.recording_library)
        return refuse(c, where,
                      "%s() is not supported: BPF cannot enter a kernel debugger; with --replay it "
                      "opens gdb",
                      name);
    if ((function->traits & DESTRUCTIVE) && !c->options->destructive)
        return refuse(c, where,
                      "%s() is destructive; allow it with -w or '#pragma D option destructive'",
                      name);
    if (!c->context.clause)
        return true;
    unsigned *history = &c->context.clause->history;
    bool speculates = function->class == ACTION && function->code == ACTION_SPECULATE;
    bool commits = function->class == ACTION && function->code == ACTION_COMMIT;
    bool records = function->traits & RECORDS;
    if ((*history & HAS_SPECULATED) && (speculates || (function->traits & IRREVERSIBLE)))
        return refuse(c, where, "%s() may not follow speculate() in a clause", name);
    if ((*history & HAS_COMMITTED) && (speculates || records))
        return refuse(c, where, "%s() may not follow commit() in a clause", name);
    if ((*history & HAS_RECORDED) && (speculates || commits))
        return refuse(c, where, "%s() may not follow an action that records data in a clause",
                      name);
    *history |= speculates ? HAS_SPECULATED : commits ? HAS_COMMITTED : records ? HAS_RECORDED : 0;
    return true;
}

static struct expr *check_known_call(struct compiler *c, const struct node *call,
                                     const struct function *function)
{
    if (!check_argument_count(c, call, function) || !follows_the_rules(c, function, call->where))
        return NULL;
    struct expr *expr = new_expr(c, function->class == ACTION ? EXPR_ACTION : EXPR_CALL,
                                 result_type(c, function), call->where, call->operands.count + 1);
    expr->operand_count = 0;
    if (function->class == ACTION) {
        struct action action = { .kind = (enum action_kind)function->code };
        expr->action = arena_copy(c->arena, &action, sizeof(action));
    } else {
        expr->subroutine = (enum subroutine)function->code;
    }
    bool is_sound = function->check ? function->check(c, call, expr)
                                    : check_by_signature(c, call, function, expr);
    return is_sound ? expr : NULL;
}

static struct expr *reject_unknown(struct compiler *c, const struct node *call)
{
    struct suggestion suggestion = { .wanted = call->text };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        suggestion_offer(&suggestion, functions[i].name);
    suggestion_offer(&suggestion, "stringof");
    suggestion_offer(&suggestion, "sizeof");
    if (!suggestion.best && !c->is_probing)
        library_offer(c, LIBRARY_VALUE, &suggestion);
    return reject(c, call->where, "unknown function %s()%s", call->text,
                  did_you_mean(c, &suggestion));
}

static struct expr *check_inline_call(struct compiler *c, const struct node *call)
{
    struct symbol *symbol = table_get_text(&c->context.scope->symbols, call->text);
    if (!symbol) {
        if (!library_load(c, LIBRARY_VALUE, call->text, call->where))
            return NULL;
        symbol = table_get_text(&c->library.symbols, call->text);
    }
    if (!symbol || !inline_has_parameters(symbol))
        return reject_unknown(c, call);
    return expand_inline(c, symbol, call->where, call->operands.items, call->operands.count);
}

/* A stack or symbol that stands alone is traced. */
static struct expr *trace_result(struct compiler *c, const struct node *call, struct expr *result)
{
    static const struct action trace = { .kind = ACTION_TRACE };
    struct function recorder = { .name = call->text, .traits = RECORDS };
    if (!follows_the_rules(c, &recorder, call->where))
        return NULL;
    struct expr *expr = new_unary(c, EXPR_ACTION, &type_void, result);
    expr->action = &trace;
    return expr;
}

struct expr *check_call(struct compiler *c, const struct node *node, bool is_statement)
{
    const struct function *function = find_function(node->text);
    if (!function)
        return check_inline_call(c, node);
    if (function->class == UNSUPPORTED)
        return reject(c, node->where, "%s() is not supported: %s", node->text, function->signature);
    if (function->traits & ADAPTERS_ONLY && c->context.scope != &c->adapters)
        return reject(c, node->where, "%s() is only for the providers' own use", node->text);
    if (function->class == AGGREGATING)
        return reject(c, node->where,
                      "%s() is an aggregating function, and can only be assigned to an "
                      "aggregation: @name = %s(...)",
                      node->text, node->text);
    if (function->class == ACTION && !is_statement)
        return reject(c, node->where,
                      "%s() is an action and gives no value; it must be a statement, or an arm of "
                      "a ?: that is one",
                      node->text);
    struct expr *expr = check_known_call(c, node, function);
    if (expr && is_statement && (expr->type->kind == TYPE_STACK || expr->type->kind == TYPE_SYMBOL))
        return trace_result(c, node, expr);
    return expr;
}

bool check_aggregating_call(struct compiler *c, const struct node *call, struct expr *update,
                            enum aggregating_function *code)
{
    const struct function *function = call->kind == NODE_CALL ? find_function(call->text) : NULL;
    if (function && function->class == AGGREGATING) {
        *code = (enum aggregating_function)function->code;
        return check_argument_count(c, call, function) &&
               check_by_signature(c, call, function, update);
    }
    struct suggestion suggestion = { .wanted = call->kind == NODE_CALL ? call->text : "" };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (functions[i].class == AGGREGATING)
            suggestion_offer(&suggestion, functions[i].name);
    return refuse(c, call->where,
                  "an aggregation can only be assigned an aggregating function, such as count() or "
                  "sum()%s",
                  did_you_mean(c, &suggestion));
}

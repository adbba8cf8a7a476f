#include <inttypes.h>

#include "harness.h"
#include "types/construct.h"

static const char *const operators[] = { "+",  "-",  "*",  "/",  "%", "&",  "|", "^",
                                         "<<", ">>", "==", "!=", "<", "<=", ">", ">=" };
static const char *const builtins[] = {
    "pid",    "tid",     "ppid",       "uid",         "gid",           "execname",
    "cpu",    "errno",   "curthread",  "timestamp",   "walltimestamp", "vtimestamp",
    "id",     "epid",    "probeprov",  "probemod",    "probefunc",     "probename",
    "caller", "ucaller", "stackdepth", "ustackdepth",
};
static const char *const subroutines[] = {
    "alloca",
    "bcopy",
    "copyin",
    "copyinstr",
    "copyinto",
    "copyout",
    "copyoutstr",
    "strlen",
    "strjoin",
    "strchr",
    "strrchr",
    "strstr",
    "strtok",
    "substr",
    "index",
    "rindex",
    "basename",
    "dirname",
    "cleanpath",
    "lltostr",
    "strtoll",
    "toupper",
    "tolower",
    "json",
    "swap",
    "inet_ntoa",
    "inet_ntoa6",
    "inet_ntop",
    "link_ntop",
    "progenyof",
    "rand",
    "speculation",
    "d_path",
    "uregs",
    "pid_nr",
    "psargs",
    [SUBR_STACK] = "stack",
    "symbol",
};
static const char *const actions[] = {
    "trace",       "print",     "tracemem",  "printf", "printa",  "system",
    "freopen",     "ftruncate", "setopt",    "clear",  "trunc",   "normalize",
    "denormalize", "exit",      "speculate", "commit", "discard", "raise",
};
static const char *const plain_kinds[] = {
    [EXPR_DEREFERENCE] = "*",  [EXPR_ELEMENT] = "[]",      [EXPR_ADDRESS] = "&",
    [EXPR_LOGICAL_AND] = "&&", [EXPR_LOGICAL_OR] = "||",   [EXPR_CONDITIONAL] = "?",
    [EXPR_OLD_VALUE] = "old",  [EXPR_SEQUENCE] = "do",     [EXPR_BIND] = "bind",
    [EXPR_BOUND] = "it",       [EXPR_COMPOSE] = "compose",
};

#define NAME_IN(names, index) ((size_t)(index) < COUNT_OF(names) ? (names)[index] : "unnamed")

static const char *label_action(struct arena *arena, const struct action *action)
{
    const char *label = NAME_IN(actions, action->kind);
    VEC_EACH (aggregation, &action->aggregations)
        label = arena_printf(arena, "%s@%s", label, (*aggregation)->name);
    return label;
}

static const char *label(struct arena *arena, const struct expr *expr)
{
    static const char *const scopes[] = { "", "self->", "this->" };
    switch (expr->kind) {
    case EXPR_INTEGER:
        if (expr->type == &type_int)
            return arena_printf(arena, "%" PRId64, (int64_t)expr->integer);
        return arena_printf(arena, "%" PRId64 ":%s", (int64_t)expr->integer,
                            type_spell(arena, expr->type));
    case EXPR_STRING:
        return arena_printf(arena, "'%s'", expr->text);
    case EXPR_BUILTIN:
        return NAME_IN(builtins, expr->builtin);
    case EXPR_ARGUMENT:
        return arena_printf(arena, "arg%" PRIu64, expr->integer);
    case EXPR_VARIABLE:
        return arena_printf(arena, "%s%s", scopes[expr->variable->scope], expr->variable->name);
    case EXPR_DEREFERENCE:
        return expr->in_user_memory ? "user*" : "*";
    case EXPR_MEMBER:
    case EXPR_INITIALIZE:
        return arena_printf(arena, ".%s", expr->member.name);
    case EXPR_ARITHMETIC:
    case EXPR_COMPARE:
        return operators[expr->op];
    case EXPR_ASSIGN:
        return expr->yields_old_value ? "post=" : "=";
    case EXPR_CALL:
        return NAME_IN(subroutines, expr->subroutine);
    case EXPR_ACTION:
        return label_action(arena, expr->action);
    case EXPR_AGGREGATE:
        return arena_printf(arena, "@%s", expr->aggregation->name);
    default:
        return NAME_IN(plain_kinds, expr->kind);
    }
}

static void dump(FILE *out, struct arena *arena, const struct expr *expr)
{
    if (expr->kind == EXPR_CONVERT) {
        (void)fprintf(out, "<%s>", type_spell(arena, expr->type));
        dump(out, arena, expr->operands[0]);
        return;
    }
    (void)fprintf(out, "%s%s", expr->operand_count ? "(" : "", label(arena, expr));
    for (size_t i = 0; i < expr->operand_count; i++) {
        (void)fputc(' ', out);
        dump(out, arena, expr->operands[i]);
    }
    (void)fputs(expr->operand_count ? ")" : "", out);
}

const char *dump_clause(struct arena *arena, const struct clause *clause)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (clause->predicate) {
        (void)fputc('/', out);
        dump(out, arena, clause->predicate);
        (void)fputc('/', out);
    }
    for (size_t i = 0; i < clause->body->operand_count; i++) {
        (void)fputs(i || clause->predicate ? " " : "", out);
        dump(out, arena, clause->body->operands[i]);
    }
    (void)fclose(out);
    return arena_strdup(arena, text);
}

const char *dump_program(struct arena *arena, const struct program *program)
{
    const char *text = "";
    VEC_EACH (clause, &program->clauses)
        text = arena_printf(arena, "%s%s%s", text, (*clause)->index ? " | " : "",
                            dump_clause(arena, *clause));
    return text;
}

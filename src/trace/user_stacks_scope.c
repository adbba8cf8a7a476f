/* Tells from a script that the mappings of other processes need not be kept. A wrong yes only costs
 * the stacks of those that end before they can be looked at. */
#include <string.h>

#include "trace/run.h"

static const struct expr *unconverted(const struct expr *expr)
{
    while (expr->kind == EXPR_CONVERT)
        expr = expr->operands[0];
    return expr;
}

static bool is_target(const struct run *run, uint64_t pid, bool must_be_command)
{
    for (size_t i = 0; i < run->children.count; i++)
        if ((uint64_t)child_pid(run->children.items[i]) == pid &&
            (!must_be_command || run->request->targets.items[i].command))
            return true;
    return false;
}

static bool names_target(const struct run *run, const struct expr *expr, bool must_be_command)
{
    expr = unconverted(expr);
    return expr->kind == EXPR_INTEGER && is_target(run, expr->integer, must_be_command);
}

static bool is_pid(const struct expr *expr)
{
    expr = unconverted(expr);
    return expr->kind == EXPR_BUILTIN && expr->builtin == BUILTIN_PID;
}

static bool confines(const struct run *run, const struct expr *test)
{
    test = unconverted(test);
    struct expr **sides = test->operands;
    switch (test->kind) {
    case EXPR_LOGICAL_AND:
        return confines(run, sides[0]) || confines(run, sides[1]);
    case EXPR_LOGICAL_OR:
        return confines(run, sides[0]) && confines(run, sides[1]);
    case EXPR_COMPARE:
        return test->op == OP_EQUAL && ((is_pid(sides[0]) && names_target(run, sides[1], false)) ||
                                        (is_pid(sides[1]) && names_target(run, sides[0], false)));
    case EXPR_CALL:
        return test->subroutine == SUBR_PROGENYOF && names_target(run, sides[0], true);
    default:
        return false;
    }
}

/* BEGIN, END and ERROR, and providers whose names end with a target's pid. */
static bool has_confined_probes(const struct run *run, const struct clause *clause)
{
    VEC_EACH (probe, &clause->probes) {
        const char *provider = (*probe)->parts[PROBE_PROVIDER], *digits = strchr(provider, '\0');
        while (digits > provider && digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        if (strcmp(provider, "dtrace") != 0 && !is_target(run, strtoull(digits, NULL, 10), false))
            return false;
    }
    return true;
}

bool user_stacks_are_confined(const struct run *run)
{
    VEC_EACH (each, &run->program->clauses) {
        const struct clause *clause = *each;
        if (clause_names_user_addresses(clause) && !has_confined_probes(run, clause) &&
            !(clause->predicate && confines(run, clause->predicate)))
            return false;
    }
    return true;
}

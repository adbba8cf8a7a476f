/* What keeps a clause from running just anywhere. */
#include "codegen/codegen.h"

/* Lower numbers are error codes cast to pointers. */
#define HIGHEST_KERNEL_ADDRESS (-4096)

static const char *kernel_call(const struct expr *call)
{
    static const char *const names[] = {
        [SUBR_COPYOUT] = "copyout()",
        [SUBR_COPYOUTSTR] = "copyoutstr()",
        [SUBR_D_PATH] = "d_path()",
        [SUBR_PID_NR] = "the kernel's structures",
        [SUBR_PSARGS] = "the kernel's structures",
        [SUBR_CGROUP_PATH] = "the kernel's structures",
        [SUBR_PID_NAMESPACE] = "the kernel's structures",
        [SUBR_MACHINE_FACT] = "facts about the machine",
        [SUBR_MOUNT_OF] = "the kernel's structures",
        [SUBR_STACK] = "stack()",
        [SUBR_SYMBOL] = "kernel symbols",
    };
    if (call->subroutine == SUBR_PROGENYOF && call->operand_count > 1)
        return names[SUBR_PID_NR];
    return call->subroutine >= SUBR_STACK && call->type->is_user ? NULL : names[call->subroutine];
}

static const char *kernel_feature(const struct expr *expr)
{
    static const char *const builtins[BUILTIN_USTACKDEPTH + 1] = {
        [BUILTIN_CURTHREAD] = "curthread",
        [BUILTIN_CALLER] = "caller",
        [BUILTIN_STACKDEPTH] = "stackdepth",
    };
    if (expr->kind == EXPR_BUILTIN)
        return builtins[expr->builtin];
    if (expr->kind == EXPR_INTEGER && expr->type->kind == TYPE_POINTER &&
        (int64_t)expr->integer < HIGHEST_KERNEL_ADDRESS)
        return "kernel symbols";
    return expr->kind == EXPR_CALL ? kernel_call(expr) : NULL;
}

static const char *namespace_feature(const struct expr *expr)
{
    static const char *const builtins[BUILTIN_USTACKDEPTH + 1] = {
        [BUILTIN_TID] = "tid",
        [BUILTIN_PPID] = "ppid",
        [BUILTIN_UID] = "uid",
        [BUILTIN_GID] = "gid",
    };
    return expr->kind == EXPR_BUILTIN ? builtins[expr->builtin] : NULL;
}

static bool gives_own_address(const struct expr *expr)
{
    if (expr->kind == EXPR_ADDRESS) {
        const struct expr *root = expr->operands[0];
        while (root->kind == EXPR_MEMBER || root->kind == EXPR_ELEMENT)
            root = root->operands[0];
        if (root->kind != EXPR_DEREFERENCE)
            return true;
    }
    if (expr->kind == EXPR_CONVERT && type_is_scalar(expr->type) &&
        expr->operands[0]->type->kind == TYPE_STRING)
        return true;
    for (size_t i = 0; i < expr->operand_count; i++)
        if (gives_own_address(expr->operands[i]))
            return true;
    return false;
}

static void find_ties(const struct expr *expr, struct clause_ties *ties)
{
    if (!expr)
        return;
    for (size_t i = 0; i < expr->operand_count; i++)
        find_ties(expr->operands[i], ties);
    if (!ties->to_kernel)
        ties->to_kernel = kernel_feature(expr);
    if (!ties->to_namespaces)
        ties->to_namespaces = namespace_feature(expr);
    if (expr->kind == EXPR_ACTION && trusted_action_name(expr->action->kind))
        ties->to_trust = trusted_action_name(expr->action->kind);
    ties->speculates |= (expr->kind == EXPR_CALL && expr->subroutine == SUBR_SPECULATION) ||
                        (expr->kind == EXPR_ACTION && expr->action->kind >= ACTION_SPECULATE &&
                         expr->action->kind <= ACTION_DISCARD);
    ties->exits |= expr->kind == EXPR_ACTION && expr->action->kind == ACTION_EXIT;
    const struct expr *target = expr->kind == EXPR_ASSIGN ? expr->operands[0] : NULL;
    if (target && type_is_scalar(target->type) &&
        !(target->kind == EXPR_VARIABLE && target->variable->scope == SCOPE_FIRING))
        ties->keeps_own_address |= gives_own_address(expr->operands[1]);
}

struct clause_ties clause_ties(const struct clause *clause)
{
    struct clause_ties ties = { 0 };
    find_ties(clause->predicate, &ties);
    find_ties(clause->body, &ties);
    return ties;
}

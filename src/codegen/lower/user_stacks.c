/* The stacks and symbols of processes. runtime/unwind.h says how they are found. */
#include "codegen/lower/lower.h"
#include "dlang/format.h"

static bool is_builtin(const struct expr *expr, enum builtin builtin)
{
    return expr->kind == EXPR_BUILTIN && expr->builtin == builtin;
}

static bool walks(const struct expr *expr, const void *unused)
{
    (void)unused;
    return (expr->kind == EXPR_CALL && expr->subroutine == SUBR_STACK && expr->type->is_user) ||
           is_builtin(expr, BUILTIN_UCALLER) || is_builtin(expr, BUILTIN_USTACKDEPTH);
}

static bool names(const struct expr *expr, const void *unused)
{
    if (expr->kind == EXPR_ACTION && expr->action->format)
        VEC_EACH (piece, &expr->action->format->pieces)
            if (piece->conversion == 'A')
                return true;
    return walks(expr, unused) || (expr->type->kind == TYPE_SYMBOL && expr->type->is_user);
}

static bool reads_registers(const struct expr *expr, const void *unused)
{
    return walks(expr, unused) || (expr->kind == EXPR_CALL && expr->subroutine == SUBR_UREGS);
}

bool clause_reads_user_stack(const struct clause *clause)
{
    return count_in_clause(clause, reads_registers) > 0;
}

bool clause_names_user_addresses(const struct clause *clause)
{
    return count_in_clause(clause, names) > 0;
}

void foresee_user_stacks(struct unit *unit, const struct clause *clause)
{
    if (!clause_names_user_addresses(clause))
        return;
    unit->demands.names_user_addresses = true;
    unit->demands.walks_user_stacks |= count_in_clause(clause, walks) > 0;
    unit->demands.uses_pid_numbers = true;
}

static bool has_process(const struct lower *l)
{
    return l->firing->event.place != EVENT_IN_PACKET_PATH;
}

static struct value walk(struct lower *l, uint64_t frames, enum walk_flags flags)
{
    struct value stack = { .at = temporary(l, (flags & WALK_STORES ? frames + 1 : 1) * WORD) };
    /* Whoever does not go by the size needs a zero after the last frame. */
    if (flags & WALK_STORES)
        zero_bytes(l, stack.at, (frames + 1) * WORD);
    stack.scalar = has_process(l) ? CALL(l, user_stack, ir_constant(stack.at.offset),
                                         ir_unsigned(frames), ir_constant(flags))
                                  : ir_constant(WORD);
    return stack;
}

static struct ir_value caller_in(struct lower *l, struct location stack)
{
    return ir_load(l->ir, stack.base, stack.offset + 2 * WORD, WORD);
}

static bool is_caller(const struct expr *expr)
{
    while (expr->kind == EXPR_CONVERT && expr->type->size == WORD)
        expr = expr->operands[0];
    return is_builtin(expr, BUILTIN_UCALLER);
}

static struct value lower_symbol(struct lower *l, const struct expr *address)
{
    /* A caller that is only to be named can wait for the tracer, as a stack can. */
    if (is_caller(address)) {
        struct location at = walk(l, 2, WALK_STORES | WALK_MAY_DEFER).at;
        ir_store(l->ir, at.base, at.offset + WORD, WORD, caller_in(l, at));
        return (struct value){ .at = at };
    }
    struct location at = temporary(l, 2 * WORD);
    struct ir_value number = lower_scalar(l, address);
    ir_store(l->ir, at.base, at.offset + WORD, WORD, number);
    ir_store(l->ir, at.base, at.offset, WORD,
             has_process(l) ? CALL(l, user_owner, number) : ir_constant(0));
    return (struct value){ .at = at };
}

struct value lower_user_stack_call(struct lower *l, const struct expr *call)
{
    if (call->subroutine == SUBR_SYMBOL)
        return lower_symbol(l, call->operands[0]);
    uint64_t frames = call->operands[0]->integer;
    /* A script that asks for just a few frames knows that there are more. */
    bool wants_all = frames >= l->unit->options->ustackframes;
    return walk(l, frames, WALK_STORES | WALK_MAY_DEFER | (wants_all ? WALK_MARKS_DEPTH : 0));
}

struct ir_value lower_user_stack_builtin(struct lower *l, const struct expr *expr)
{
    if (expr->builtin == BUILTIN_UCALLER)
        return ir_immediate(l->ir, IR_AND, caller_in(l, walk(l, 2, WALK_STORES).at), INT64_MAX);
    struct ir_value size = walk(l, OPTION_MAX_FRAMES, 0).scalar;
    return ir_immediate(l->ir, IR_SUBTRACT, ir_immediate(l->ir, IR_DIVIDE, size, WORD), 1);
}

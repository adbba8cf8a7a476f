/*
 * Kernel stacks: stack(), caller and stackdepth.
 *
 * The kernel's unwinder starts inside the tracer, and how many frames that adds depends on the
 * event, the kernel and even on who else is listening. So they are recognised by their addresses.
 */
#include "codegen/lower/lower.h"

#define MOST_OWN_FRAMES 8
/* Above kernel.perf_event_max_stack, unless someone has raised that. */
#define USUAL_DEEPEST 128

static void place_code_map(struct unit *unit)
{
    if (unit->code_map_count)
        return;
    code_map map = unit->target->map_code(unit->target->context);
    unit->knows_code = map.count > 0;
    unit->code_map_count = power_of_two_at_least(map.count + 1);
    AUTO_FREE uint64_t *entries = must_calloc(unit->code_map_count, WORD);
    for (size_t i = 1; i < unit->code_map_count; i++)
        entries[i] =
            i <= map.count ? map.items[i - 1] : code_map_entry(UINT64_MAX, CODE_KIND_MASK) + 1;
    unit->code_map_offset = storage_constant(&unit->storage, entries, unit->code_map_count * WORD);
}

/* With a word before the frames for the function being probed, and a zero after them. */
static uint64_t room_for(uint64_t frames)
{
    return (frames + MOST_OWN_FRAMES + 2) * WORD;
}

/* Gives the size of the stack, which may have more than `frames`. Zeros follow it. */
static struct ir_value walk(struct lower *l, struct location room, uint64_t frames)
{
    place_code_map(l->unit);
    int64_t size = (int64_t)room_for(frames) - 2 * WORD;
    struct ir_value first = ir_immediate(l->ir, IR_ADD, room.base, room.offset + WORD);
    IR_PRODUCE(l->ir, IR_READ_STACK, IR_OPERANDS(first, ir_constant(size)));
    ir_store(l->ir, room.base, room.offset + WORD + size, WORD, ir_constant(0));
    bool has_own_frames = !l->firing->event.is_interrupt && l->unit->knows_code;
    return CALL(l, trim_stack, ir_constant(room.offset), ir_get(l->ir, IR_FUNCTION, 0),
                ir_constant(has_own_frames));
}

/* ERROR's clauses cannot reach the event, so the clause that faults leaves its stack for them. */
void reserve_fault_stack(struct unit *unit)
{
    unit->fault_stack_offset = unit->temporaries_offset;
    unit->temporaries_offset += WORD + room_for(OPTION_MAX_FRAMES);
    unit->demands.temporaries_end = unit->temporaries_offset;
}

void save_fault_stack(struct lower *l)
{
    int64_t offset = (int64_t)l->unit->fault_stack_offset;
    if (offset)
        ir_store(l->ir, scratch_pointer(l), offset, WORD,
                 walk(l, in_scratch(l, offset + WORD), OPTION_MAX_FRAMES));
}

static struct value read_stack(struct lower *l, uint64_t frames)
{
    struct value stack;
    if (l->is_handler) {
        int64_t offset = (int64_t)l->unit->fault_stack_offset;
        stack = (struct value){ ir_load(l->ir, scratch_pointer(l), offset, WORD),
                                in_scratch(l, offset + WORD) };
    } else {
        stack = (struct value){ .at = temporary(l, room_for(frames)) };
        stack.scalar = walk(l, stack.at, frames);
    }
    return stack;
}

bool reads_stack(const struct expr *expr, const void *unused)
{
    (void)unused;
    return (expr->kind == EXPR_CALL && expr->subroutine == SUBR_STACK) ||
           (expr->kind == EXPR_BUILTIN &&
            (expr->builtin == BUILTIN_CALLER || expr->builtin == BUILTIN_STACKDEPTH));
}

bool clause_reads_kernel_stack(const struct clause *clause)
{
    return count_in_clause(clause, reads_stack) > 0;
}

struct value lower_stack_call(struct lower *l, const struct expr *call)
{
    if (call->type->is_user)
        return lower_user_stack_call(l, call);
    if (call->subroutine == SUBR_STACK)
        return read_stack(l, call->operands[0]->integer);
    struct value symbol = { .at = temporary(l, call->type->size) };
    ir_store(l->ir, symbol.at.base, symbol.at.offset, WORD, lower_scalar(l, call->operands[0]));
    return symbol;
}

struct ir_value lower_stack_builtin(struct lower *l, const struct expr *expr)
{
    if (!reads_stack(expr, NULL))
        return lower_user_stack_builtin(l, expr);
    if (expr->builtin == BUILTIN_STACKDEPTH)
        return ir_immediate(l->ir, IR_DIVIDE, read_stack(l, USUAL_DEEPEST).scalar, WORD);
    struct location frames = read_stack(l, 2).at;
    return ir_load(l->ir, frames.base, frames.offset + WORD, WORD);
}

/* Built-in variables and the probe's arguments. */
#include "codegen/lower/lower.h"

#define COMMAND_NAME_SIZE 16

static struct ir_value handler_argument(struct lower *l, unsigned index)
{
    struct ir_value scratch = scratch_pointer(l);
    switch (index) {
    case 1:
        return ir_immediate(l->ir, IR_ADD,
                            ir_load(l->ir, scratch, SCRATCH_FIELD(handled_fault.clause), 4), 1);
    case 2:
        return ir_load(l->ir, scratch, SCRATCH_FIELD(fault_statement), WORD);
    case 4:
        return ir_load(l->ir, scratch, SCRATCH_FIELD(handled_fault.fault), WORD);
    case 5:
        return ir_load(l->ir, scratch, SCRATCH_FIELD(handled_fault.value), WORD);
    default:
        return ir_constant(0);
    }
}

struct ir_value lower_argument(struct lower *l, struct srcpos where, unsigned index)
{
    if (l->is_handler)
        return handler_argument(l, index);
    if (l->row.kind)
        return lower_row_argument(l, where, index);
    if (l->in_adapter || !l->arguments.is_adapted)
        return ir_get(l->ir, IR_ARGUMENT, index);
    if (l->arguments.is_stored[index])
        return ir_load(l->ir, scratch_pointer(l), SCRATCH_FIELD(arguments) + (int64_t)index * WORD,
                       WORD);
    if (!l->arguments.lazy[index])
        return ir_constant(0);
    l->in_adapter = true;
    struct ir_value value = lower_scalar(l, l->arguments.lazy[index]);
    l->in_adapter = false;
    return value;
}

static struct value command_name(struct lower *l)
{
    IR_APPEND(l->ir, IR_COMMAND_NAME, .offset = FRAME_COMMAND_NAME, IR_OPERANDS(IR_FRAME_POINTER));
    struct location at = { SPACE_OWN, IR_FRAME_POINTER, FRAME_COMMAND_NAME };
    if (l->unit->options->strsize < COMMAND_NAME_SIZE)
        return raw_text_at(l, at, COMMAND_NAME_SIZE);
    return (struct value){ .at = at, .bound = COMMAND_NAME_SIZE, .is_padded = true };
}

static struct ir_value scalar_builtin(struct lower *l, const struct expr *expr)
{
    switch (expr->builtin) {
    case BUILTIN_PID:
    case BUILTIN_TID:
    case BUILTIN_PPID:
        if (!l->unit->target->in_pid_namespace)
            break;
        l->unit->demands.uses_pid_numbers = true;
        return CALL(l, pid_number, ir_get(l->ir, IR_CONTEXT, expr->builtin));
    case BUILTIN_TIMESTAMP:
    case BUILTIN_WALLTIMESTAMP:
    case BUILTIN_VTIMESTAMP:
        return lower_clock(l, expr->builtin);
    case BUILTIN_ID:
        return lower_probe_id(l);
    case BUILTIN_EPID:
        return ir_constant(l->enabling->clause->index + 1);
    case BUILTIN_CALLER:
    case BUILTIN_UCALLER:
    case BUILTIN_STACKDEPTH:
    case BUILTIN_USTACKDEPTH:
        return lower_stack_builtin(l, expr);
    default:
        break;
    }
    return ir_get(l->ir, IR_CONTEXT, expr->builtin);
}

struct value lower_builtin(struct lower *l, const struct expr *expr)
{
    if (expr->builtin == BUILTIN_EXECNAME)
        return command_name(l);
    if (expr->builtin >= BUILTIN_PROBEPROV && expr->builtin <= BUILTIN_PROBENAME)
        return lower_probe_part(l, (enum probe_part)(expr->builtin - BUILTIN_PROBEPROV));
    return (struct value){ .scalar = scalar_builtin(l, expr) };
}

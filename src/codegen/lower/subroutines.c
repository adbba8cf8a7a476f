/* Subroutines that work on memory, processes and the kernel. */
#include "codegen/lower/lower.h"
#include "runtime/facts.h"

#define USER_REGISTER_COUNT 21

struct ir_value optional_operand(struct lower *l, const struct expr *expr, size_t index,
                                 int64_t otherwise)
{
    return index < expr->operand_count ? lower_scalar(l, expr->operands[index])
                                       : ir_constant(otherwise);
}

/* All of a call's operands, which are scalars, from `first` on. */
static void lower_scalars(struct lower *l, const struct expr *call, size_t first,
                          struct ir_value values[3])
{
    struct held held[3] = { 0 };
    for (size_t i = first; i < call->operand_count; i++)
        held[i] = hold(l, lower_scalar(l, call->operands[i]));
    for (size_t i = first; i < call->operand_count; i++)
        values[i] = release(l, held[i]);
}

static struct location copy_to_allocation(struct lower *l, struct srcpos where, enum space space,
                                          struct ir_value address, struct ir_value size)
{
    struct location copy = in_scratch_at(l, allocate(l, where, size, false));
    size = ir_binary(l->ir, IR_AND, size, setting(l, SETTING_scratch_mask));
    struct ir_value status = IR_PRODUCE(l->ir, IR_READ_BYTES, .detail = read_source_of(l, space),
                                        IR_OPERANDS(copy.base, size, address));
    fault_unless(l, where, status, IR_EQUAL, ir_constant(0), FAULT_BAD_ADDRESS, address);
    return copy;
}

/* The kernel takes only sizes that the verifier knows are not zero. */
static void write_user(struct lower *l, struct srcpos where, struct ir_value to,
                       struct location from, struct ir_value size)
{
    size = ir_immediate(l->ir, IR_SUBTRACT, size, 1);
    size = ir_binary(l->ir, IR_AND, size, setting(l, SETTING_scratch_mask));
    size = ir_immediate(l->ir, IR_ADD, size, 1);
    struct ir_value status =
        IR_PRODUCE(l->ir, IR_WRITE_USER, IR_OPERANDS(pointer_to(l, from), size, to));
    fault_unless(l, where, status, IR_EQUAL, ir_constant(0), FAULT_BAD_ADDRESS, to);
}

static void copy_out(struct lower *l, const struct expr *call)
{
    struct ir_value operands[3] = { 0 };
    ir_label done = ir_new_label(l->ir);
    if (call->subroutine == SUBR_COPYOUT) {
        lower_scalars(l, call, 0, operands);
        ir_jump_if_zero(l->ir, operands[2], done);
        struct location copy =
            copy_to_allocation(l, call->where, SPACE_KERNEL, operands[0], operands[2]);
        write_user(l, call->where, operands[1], copy, operands[2]);
    } else {
        struct location copy = temporary(l, l->unit->options->strsize);
        struct held size = hold(l, copy_text(l, call->where, copy, l->unit->options->strsize,
                                             lower_value(l, call->operands[0]), true));
        lower_scalars(l, call, 1, operands);
        struct ir_value written = ir_new_register(l->ir);
        ir_label fits = ir_new_label(l->ir);
        ir_move(l->ir, written, release(l, size));
        ir_branch(l->ir, written, IR_NOT_ABOVE, operands[2], fits);
        ir_move(l->ir, written, operands[2]);
        ir_jump_if_zero(l->ir, written, done);
        ir_bind(l->ir, fits);
        write_user(l, call->where, operands[1], copy, written);
    }
    ir_bind(l->ir, done);
}

static struct value copy_in_string(struct lower *l, struct ir_value address,
                                   struct ir_value longest)
{
    struct value text = raw_text_at(l, (struct location){ SPACE_USER, address, 0 }, UINT64_MAX);
    if (longest.kind == IR_NOTHING)
        return text;
    longest = ir_immediate(l->ir, IR_CLAMP, longest, text.bound - 1);
    if (longest.kind == IR_CONSTANT)
        text.bound = (uint32_t)longest.number + 1;
    else
        text.raw_bound = ir_immediate(l->ir, IR_ADD, longest, 1);
    return text;
}

static struct ir_value user_register(struct lower *l, struct srcpos where, struct ir_value index)
{
    fault_unless(l, where, index, IR_BELOW, ir_constant(USER_REGISTER_COUNT), FAULT_BAD_INDEX,
                 index);
    struct ir_value offset = ir_immediate(l->ir, IR_MULTIPLY, index, WORD);
    struct ir_value address = ir_binary(l->ir, IR_ADD, ir_get(l->ir, IR_USER_REGISTERS, 0), offset);
    return load_scalar(l, where, (struct location){ SPACE_KERNEL, address, 0 }, WORD);
}

static struct ir_value machine_fact(struct lower *l, struct srcpos where, struct ir_value index)
{
    uint64_t count = FACT_FIRST_CPU + (uint64_t)CPU_FACT_COUNT * l->unit->target->cpu_count;
    fault_unless(l, where, index, IR_BELOW, ir_unsigned(count), FAULT_BAD_INDEX, index);
    index = ir_binary(l->ir, IR_CLAMP, index, ir_unsigned(count - 1));
    return load_constant(l, storage_facts(&l->unit->storage, count * WORD),
                         ir_immediate(l->ir, IR_MULTIPLY, index, WORD), WORD);
}

static struct ir_value pid_namespace(struct lower *l)
{
    if (!l->unit->target->in_pid_namespace)
        return ir_constant(0);
    l->unit->demands.uses_pid_numbers = true;
    return ir_load(l->ir, in_state(l, 0).base, CONTROL_FIELD(pid_namespace), WORD);
}

static struct value kernel_path(struct lower *l, const struct expr *call)
{
    struct ir_value path = lower_scalar(l, call->operands[0]);
    struct location buffer = temporary(l, LONGEST_PATH);
    l->unit->demands.uses_paths = true;
    struct ir_value start = call->subroutine == SUBR_D_PATH
                                ? CALL(l, file_path, ir_constant(buffer.offset), path)
                                : CALL(l, cgroup_path, ir_constant(buffer.offset), path);
    fault_unless(l, call->where, start, IR_NOT_EQUAL, ir_unsigned(NOT_FOUND), FAULT_BAD_ADDRESS,
                 path);
    return raw_text_at(l, in_scratch_at(l, start), LONGEST_PATH);
}

static struct value command_line(struct lower *l, struct ir_value task)
{
    l->unit->demands.uses_command_lines = true;
    struct location buffer = temporary(l, COMMAND_LINE_SIZE);
    struct ir_value address = CALL(l, command_line, task, ir_constant(buffer.offset));
    return raw_text_at(l, (struct location){ SPACE_KERNEL, address, 0 }, COMMAND_LINE_SIZE);
}

static struct ir_value scalar_call(struct lower *l, const struct expr *call,
                                   const struct ir_value operands[3])
{
    struct demands *demands = &l->unit->demands;
    struct srcpos where = call->where;
    switch (call->subroutine) {
    case SUBR_ALLOCA:
        return address_at(l, in_scratch_at(l, allocate(l, where, operands[0], true)));
    case SUBR_COPYIN:
        return address_at(l, copy_to_allocation(l, where, SPACE_USER, operands[0], operands[1]));
    case SUBR_BCOPY:
        copy_to_address(l, where, operands[1], (struct location){ SPACE_KERNEL, operands[0], 0 },
                        operands[2]);
        return IR_NO_VALUE;
    case SUBR_COPYINTO:
        copy_to_address(l, where, operands[2], (struct location){ SPACE_USER, operands[0], 0 },
                        operands[1]);
        return IR_NO_VALUE;
    case SUBR_SWAP_BYTES:
        return IR_PRODUCE(l->ir, IR_SWAP_BYTES, .detail = (uint32_t)call->type->size,
                          IR_OPERANDS(operands[0]));
    case SUBR_PROGENYOF:
        demands->uses_pid_numbers = true;
        return CALL(l, descends_from, operands[0],
                    call->operand_count > 1 ? operands[1] : ir_constant(0));
    case SUBR_PID_NR:
        demands->uses_pid_numbers = true;
        return CALL(l, pid_number, operands[0]);
    case SUBR_PID_NAMESPACE:
        return pid_namespace(l);
    case SUBR_MACHINE_FACT:
        return machine_fact(l, where, operands[0]);
    case SUBR_MOUNT_OF:
        return CALL(l, mount_of, operands[0], operands[1], operands[2]);
    case SUBR_DECLINE:
        ir_jump(l->ir, l->skip_exit);
        return IR_NO_VALUE;
    case SUBR_REPEAT:
        IR_APPEND(l->ir, IR_REPEAT, IR_OPERANDS(operands[0], operands[1]));
        return IR_NO_VALUE;
    case SUBR_CARRIED:
        return ir_get(l->ir, IR_CARRIED, !ir_is(operands[0], 0));
    case SUBR_RAND:
        return ir_immediate(l->ir, IR_AND, ir_get(l->ir, IR_RANDOM, 0), INT32_MAX);
    case SUBR_SPECULATION:
        demands->uses_speculation = true;
        return IR_PRODUCE(l->ir, IR_CALL, .detail = ROUTINE_speculation,
                          IR_OPERANDS(scratch_pointer(l)));
    default:
        return user_register(l, where, operands[0]);
    }
}

struct value lower_call(struct lower *l, const struct expr *call)
{
    struct ir_value operands[3] = { 0 };
    switch (call->subroutine) {
    case SUBR_COPYOUT:
    case SUBR_COPYOUTSTR:
        copy_out(l, call);
        return (struct value){ 0 };
    case SUBR_COPYINSTR:
        lower_scalars(l, call, 0, operands);
        return copy_in_string(l, operands[0], operands[1]);
    case SUBR_D_PATH:
    case SUBR_CGROUP_PATH:
        return kernel_path(l, call);
    case SUBR_PSARGS:
        return command_line(l, lower_scalar(l, call->operands[0]));
    case SUBR_STACK:
    case SUBR_SYMBOL:
        return lower_stack_call(l, call);
    case SUBR_ALLOCA:
    case SUBR_BCOPY:
    case SUBR_COPYIN:
    case SUBR_COPYINTO:
    case SUBR_SWAP_BYTES:
    case SUBR_PROGENYOF:
    case SUBR_RAND:
    case SUBR_SPECULATION:
    case SUBR_UREGS:
    case SUBR_MOUNT_OF:
    case SUBR_DECLINE:
    case SUBR_REPEAT:
    case SUBR_CARRIED:
    case SUBR_PID_NR:
    case SUBR_PID_NAMESPACE:
    case SUBR_MACHINE_FACT:
        lower_scalars(l, call, 0, operands);
        return (struct value){ .scalar = scalar_call(l, call, operands) };
    default:
        return lower_string_call(l, call);
    }
}

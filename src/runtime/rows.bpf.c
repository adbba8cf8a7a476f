/* Which probe of a process has fired, and what its arguments are. */
#include "runtime/operands.h"
#include "runtime/pids.h"

INLINE const void *in_rows(uint64_t offset)
{
    return (const uint8_t *)CONTROL + SETTING(rows_offset) + at_most(offset, SETTING(rows_size));
}

INLINE uint64_t register_value(uint64_t registers, uint64_t number)
{
    return number == ROW_NO_REGISTER ? 0 : peek(registers + number * sizeof(uint64_t));
}

INLINE uint64_t operand_sum(uint64_t registers, const struct row_operand *operand)
{
    uint64_t sum = (uint64_t)operand->displacement + register_value(registers, operand->base) +
                   register_value(registers, operand->index) * operand->scale;
    if (operand->is_thread_local)
        sum += peek(current_task() + OFFSET_OF(task_struct, thread) +
                    OFFSET_OF(thread_struct, fsbase));
    return sum;
}

/* The operand's value, or its address if it is in memory. */
ROUTINE rt_operand(uint64_t registers, uint64_t offset)
{
    const struct row_operand *operand = in_rows(offset);
    uint64_t sum = operand_sum(registers, operand);
    return operand->is_memory ? sum : operand_extended(sum, operand);
}

/* The value of an operand in memory, from the bytes that were read. */
ROUTINE rt_extend_operand(uint64_t bytes, uint64_t offset)
{
    return operand_extended(bytes, in_rows(offset));
}

INLINE bool leaves_function(uint64_t registers, const struct probe_row *row)
{
    if (row->guard == ROW_IF_TAKEN)
        return branch_is_taken(register_value(registers, ROW_FLAGS), row->condition);
    const struct row_operand *operand = in_rows(row->target);
    uint64_t target = operand_sum(registers, operand);
    /* A page that is not in memory yet holds a table of constants, which is a switch's. */
    if (operand->is_memory && read_user(&target, sizeof(target), target) != 0)
        return false;
    return target_is_outside(row, register_value(registers, ROW_RIP), target);
}

/* The row that applies to this firing, or 0 if none does. */
ROUTINE rt_find_row(uint64_t cookie, uint64_t registers, uint64_t process)
{
    const struct probe_row *first = in_rows(cookie);
    if (first->guard != ROW_ALWAYS && !leaves_function(registers, first))
        return 0;
    if (!first->pid && !first->next)
        return cookie;
    uint32_t pid = pid_of(process);
    /* Older kernels filter by address space, which a child of vfork() shares. */
    if (first->pid)
        return first->pid == pid ? cookie : 0;
    uint32_t next = first->next;
#pragma nounroll
    for (int i = 0; i < MOST_CHAINED_ROWS && next; i++) {
        const struct probe_row *row = in_rows(next);
        if (row->pid == pid)
            return next;
        next = row->next;
    }
    return cookie;
}

/* Appends the pid to the provider's name at `text`, unless the row's name has one. */
ROUTINE rt_name_provider(struct scratch *scratch, uint64_t text, uint64_t offset, uint64_t digits)
{
    if (!scratch)
        return 0;
    const struct probe_row *row = in_rows(offset);
    uint64_t length = (uint64_t)read_kernel_string(at(scratch, text), SETTING(string_size),
                                                   address_of(in_rows(row->parts[0]))) -
                      1;
    if (length && *at(scratch, text + length - 1) == '*')
        copy_string(scratch, text + length - 1, digits);
    *at(scratch, text + SETTING(string_size) - 1) = 0;
    return 0;
}

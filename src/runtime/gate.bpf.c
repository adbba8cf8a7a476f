/* Holds a process until the tracer has looked at the code that it has just mapped. */
#include "runtime/pids.h"
#include "runtime/rows.h"

HELPER(5, uint64_t, clock_ns, void);
HELPER(158, void *, current_task_pointer, void);
HELPER(191, long, read_task, void *to, uint32_t size, uint64_t from, void *task, uint64_t flags);

/* Each round may last a second or more. */
#define MOST_ROUNDS 64

struct wait {
    uint64_t cell, pid, since_ns;
};

INLINE volatile struct gate *the_gate(void)
{
    return (void *)((uint8_t *)CONTROL + SETTING(rows_offset));
}

INLINE bool is_answered(const struct wait *wait)
{
    return the_gate()->waiting[masked(wait->cell, GATE_CELLS - 1)] != wait->pid;
}

INLINE bool is_over(const struct wait *wait)
{
    uint64_t alive_ns = the_gate()->alive_ns;
    uint64_t since_ns = alive_ns > wait->since_ns ? alive_ns : wait->since_ns;
    return is_answered(wait) || (int64_t)(clock_ns() - since_ns) > (int64_t)GATE_PATIENCE_NS;
}

static long wait_a_moment(uint32_t round, const struct wait *wait)
{
    (void)round;
    /* BPF cannot sleep for a time, but this call lets the scheduler run the tracer here. */
    uint8_t byte;
    read_task(&byte, sizeof(byte), 0, current_task_pointer(), 0);
    return is_over(wait);
}

static long wait_a_round(uint32_t round, const struct wait *wait)
{
    (void)round;
    struct wait copy = *wait;
    repeat(MOST_REPEATS, (void *)wait_a_moment, &copy, 0);
    return is_over(wait);
}

INLINE bool take_cell(struct wait *wait)
{
#pragma nounroll
    for (wait->cell = 0; wait->cell < GATE_CELLS; wait->cell++)
        if (__sync_bool_compare_and_swap(&the_gate()->waiting[masked(wait->cell, GATE_CELLS - 1)],
                                         0, (uint32_t)wait->pid))
            return true;
    return false;
}

ROUTINE rt_wait_at_gate(uint64_t process)
{
    volatile struct gate *gate = the_gate();
    struct wait wait = { .pid = pid_of(process), .since_ns = clock_ns() };
    if (!wait.pid || wait.pid == gate->tracer_pid || CONTROL->activity == ACTIVITY_STOPPED)
        return 0;
    if (take_cell(&wait)) {
        /* The verifier would otherwise check the wait once for each cell. */
        wait.cell = address_of((void *)wait.cell); /* NOLINT(performance-no-int-to-ptr) */
        uint64_t nothing = 0;
        ring_output(MAP(gate_bell), &nothing, sizeof(nothing), 0);
        if (!gate->is_unattended)
            repeat(MOST_ROUNDS, (void *)wait_a_round, &wait, 0);
        if (is_answered(&wait))
            return 0;
        gate->is_unattended = true;
    }
    __sync_fetch_and_add(&gate->misses, 1);
    return 0;
}

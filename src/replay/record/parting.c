/*
 * What the kernel writes as a thread lets go of its memory, in exit() or execve(). That is too late
 * for us to read it back, so we work it out beforehand.
 */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "replay/record/recorder.h"

static void foresee(struct call *call, uint64_t address, uint32_t value)
{
    VEC_PUSH(&call->arena, &call->parting_writes, (struct parting_write){ address, value });
}

static void release_robust(struct thread *thread, pid_t tid, uint64_t address)
{
    uint32_t word = (uint32_t)peek(thread, address, sizeof(word));
    pid_t owner = (pid_t)(word & FUTEX_TID_MASK);
    if (owner && owner == tracee_own_id(tid))
        foresee(&thread->call, address, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
}

void parting_foresee(struct thread *thread, pid_t tid)
{
    uint64_t head, size;
    thread->call.parting_writes.count = 0;
    if (syscall(SYS_get_robust_list, thread->task.host, &head, &size) == 0 && head) {
        uint64_t offset = peek(thread, head + offsetof(struct robust_list_head, futex_offset), 8);
        uint64_t pending =
            peek(thread, head + offsetof(struct robust_list_head, list_op_pending), 8);
        uint64_t entry = peek(thread, head, 8) & ~UINT64_C(1);
        for (int i = 0; entry && entry != head && i < ROBUST_LIST_LIMIT; i++) {
            release_robust(thread, tid, entry + offset);
            entry = peek(thread, entry, 8) & ~UINT64_C(1);
        }
        if (pending)
            release_robust(thread, tid, (pending & ~UINT64_C(1)) + offset);
    }
    uint32_t word;
    if (thread->cleared_tid_address && thread->task.space->users > 1 &&
        task_read(&thread->task, thread->cleared_tid_address, &word, sizeof(word)))
        foresee(&thread->call, thread->cleared_tid_address, 0);
}

bool parting_log(struct recorder *recorder, const struct thread *thread)
{
    VEC_EACH (each, &thread->call.parting_writes)
        log_put(recorder->log, ITEM_WRITE, &each->address, sizeof(each->address), &each->value,
                sizeof(each->value));
    return thread->call.parting_writes.count > 0;
}

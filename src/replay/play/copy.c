#include "replay/play/copy.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "replay/play/internal.h"

#define PROTECTIONS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define OUTPUT_CHUNK 65536
#define COPY_ITERATIONS (UINT64_C(1) << 24)

/* The store stands still while the copy lives, so a private mapping of it is as good as a copy. */
static bool unshare_memory(struct replay_thread *copy, struct error *err)
{
    const struct space *space = copy->task.space;
    for (struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        struct agent_call call = { SYS_mmap,
                                   { area->start, area->end - area->start, area->protection,
                                     MAP_FIXED | MAP_PRIVATE | MAP_NORESERVE, HOST_STORE_FD,
                                     store_offset(area->file, area->offset) } };
        if (area->flags & MAPPED_SHARED && !host_call(copy, call, err))
            return false;
        area->flags &= (uint16_t)~MAPPED_SHARED;
    }
    return host_flush(copy, err);
}

struct replay_thread *copy_open(struct replayer *replayer, struct replay_thread *thread,
                                struct error *err)
{
    struct replay_thread *copy = must_calloc(1, sizeof(*copy));
    replay_save_vectors(replayer, thread);
    *copy = *thread;
    copy->host = NULL;
    copy->is_in_call = copy->is_at_exit = false;
    if (traps_lift_guards(thread, err) && host_fork(&thread->task, copy, err) &&
        unshare_memory(copy, err))
        return copy;
    copy_close(copy);
    return NULL;
}

void copy_close(struct replay_thread *copy)
{
    if (copy)
        host_leave(copy);
    free(copy);
}

static int64_t change_memory(struct replay_thread *copy, struct agent_call call)
{
    struct space *space = copy->task.space;
    uint64_t *args = call.args, size = round_up(args[1], PAGE_BYTES);
    if (touches_reserved_range(args[0], size) || (call.number == SYS_mremap && args[3] > 1))
        return -EINVAL;
    if (call.number == SYS_mmap && !(args[3] & MAP_ANONYMOUS))
        return -ENOSYS;
    int64_t result = task_call_one(&copy->task, call);
    if (result < 0)
        return result;
    if (call.number == SYS_mmap)
        space_map(space, &(struct map){ (uint64_t)result, size,
                                        .protection = (uint16_t)(args[2] & PROTECTIONS) });
    else if (call.number == SYS_munmap)
        space_unmap(space, args[0], size);
    else if (call.number == SYS_mprotect)
        space_protect(space, args[0], size, args[2] & PROTECTIONS);
    else
        space_remap(space, &(struct remap){ args[0], size, (uint64_t)result,
                                            round_up(args[2], PAGE_BYTES) });
    return result;
}

static int64_t print(struct replayer *replayer, const struct task *task, uint64_t stream,
                     struct iovec extent)
{
    uint8_t bytes[OUTPUT_CHUNK];
    if (stream != STDOUT_FILENO && stream != STDERR_FILENO)
        return -EBADF;
    size_t size =
        task_read(task, (uint64_t)extent.iov_base, bytes, MIN(extent.iov_len, sizeof(bytes)));
    if (replayer->hooks.output && !replayer->hooks.output(replayer, (int)stream, bytes, size))
        return -EIO;
    return size || !extent.iov_len ? (int64_t)size : -EFAULT;
}

static int64_t print_each(struct replayer *replayer, const struct task *task, const uint64_t *args)
{
    int64_t sum = 0;
    for (uint64_t i = 0; i < MIN(args[2], UIO_MAXIOV); i++) {
        struct iovec extent = { 0 };
        task_read(task, args[1] + i * sizeof(extent), &extent, sizeof(extent));
        int64_t result = print(replayer, task, args[0], extent);
        if (result != (int64_t)extent.iov_len)
            return result < 0 && !sum ? result : sum + MAX(result, 0);
        sum += result;
    }
    return sum;
}

static int64_t put_time(const struct task *task, uint64_t address, uint64_t ns, uint64_t unit_ns)
{
    uint64_t words[] = { ns / NS_PER_S, ns % NS_PER_S / unit_ns };
    bool is_put = !touches_reserved_range(address, sizeof(words)) &&
                  tracee_write(task->host, address, words, sizeof(words)) == sizeof(words);
    return is_put ? 0 : -EFAULT;
}

static int64_t answer(struct replayer *replayer, struct replay_thread *copy, struct agent_call call)
{
    const struct clocks *clocks = &replayer->clocks;
    const uint64_t *args = call.args;
    switch (call.number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        return change_memory(copy, call);
    case SYS_write:
        return print(replayer, &copy->task, args[0], (struct iovec){ (void *)args[1], args[2] });
    case SYS_writev:
        return print_each(replayer, &copy->task, args);
    case SYS_lseek:
        return -ESPIPE;
    case SYS_getpid:
        return copy->process;
    case SYS_gettid:
        return copy->id;
    case SYS_clock_gettime:
        return put_time(&copy->task, args[1],
                        args[0] == CLOCK_REALTIME || args[0] == CLOCK_REALTIME_COARSE
                            ? clocks->real_ns
                            : clocks->monotonic_ns,
                        1);
    case SYS_gettimeofday:
        return put_time(&copy->task, args[0], clocks->real_ns, 1000);
    case SYS_time:
        return args[0] ? -ENOSYS : (int64_t)(clocks->real_ns / NS_PER_S);
    case SYS_brk: /* this is how it fails, and malloc() then maps instead */
    case SYS_futex:
    case SYS_madvise:
        return 0;
    default:
        return -ENOSYS;
    }
}

static bool is_stuck(struct agent_call call)
{
    uint32_t request = (uint32_t)call.args[1] & (uint32_t)FUTEX_CMD_MASK;
    if (call.number == SYS_futex)
        return request != FUTEX_WAKE && request != FUTEX_WAKE_BITSET;
    return call.number == SYS_exit || call.number == SYS_exit_group || call.number == SYS_tgkill ||
           call.number == SYS_rt_sigreturn;
}

static enum copy_stop pass_exit(struct replayer *replayer, struct replay_thread *copy)
{
    struct general_registers *registers = &copy->task.registers.general;
    struct exit exit = copy->task.agent.exit;
    struct agent_call call = { (uint32_t)registers->r[RAX] };
    for (unsigned i = 0; i < COUNT_OF(call.args); i++)
        call.args[i] = syscall_argument(registers, i);
    if (exit.kind == EXIT_SYSCALL && is_stuck(call))
        return COPY_STUCK;
    uint64_t result = exit.kind == EXIT_SYSCALL ? (uint64_t)answer(replayer, copy, call)
                                                : replayer->clocks.timestamp;
    complete_exit(&exit, result, replayer->settings.cpu_number, registers);
    return COPY_PAUSED;
}

enum copy_stop copy_run(struct replayer *replayer, struct replay_thread *copy, uint32_t ticks,
                        struct error *err)
{
    const uint64_t *pc = &copy->task.registers.general.pc;
    struct x86_instruction instruction;
    bool steps = !ticks || cache_has_breakpoint(replayer->cache, *pc);
    struct stride stride = { ticks, .careful_count = steps };
    enum outcome outcome =
        task_instruction(&copy->task, &instruction) && instruction.kind == X86_REPEAT
            ? stride_iterate(replayer, copy, &instruction, steps ? 1 : COPY_ITERATIONS, err)
            : stride_run(replayer, copy, &stride, err).outcome;
    if (outcome == RUN_FAILED)
        return COPY_FAILED;
    if (copy->is_at_exit && pass_exit(replayer, copy) == COPY_STUCK)
        return COPY_STUCK;
    /* gdb has a function return to the stack, where it faults before any breakpoint is met. */
    const struct area *area = space_find(copy->task.space, *pc);
    if (outcome == RAN_TO_FAULT && area && area->protection & PROT_EXEC)
        return COPY_FAULTED;
    if (cache_has_breakpoint(replayer->cache, *pc))
        return COPY_BREAKPOINT;
    return outcome == RAN_TO_FAULT ? COPY_FAULTED : COPY_PAUSED;
}

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "replay/record/files.h"
#include "replay/record/recorder.h"

#define FIRST_IMPOSSIBLE_NUMBER 1000
/* About 10 ms. The flags of an event would give the start of a longer call too roughly. */
#define LONG_CALL_CYCLES (UINT64_C(1) << 25)

const char *fd_path(const struct thread *thread, int fd, char path[FD_PATH_SIZE])
{
    (void)snprintf(path, FD_PATH_SIZE, "/proc/%d/fd/%d", thread->task.host, fd);
    return path;
}

void call_answer(struct call *call, int64_t result)
{
    call->is_answered = true;
    call->result = result;
}

void call_log_entry(struct recorder *recorder, struct thread *thread)
{
    if (!thread->call.has_entered)
        journal_event(recorder, thread, EVENT_ENTER, thread->call.number, 0);
    thread->call.has_entered = true;
}

static bool stat_fd(const struct thread *thread, unsigned argument, struct stat *status)
{
    char path[FD_PATH_SIZE];
    return stat(fd_path(thread, (int)thread->call.args[argument - 1], path), status) == 0;
}

static bool is_process_memory(const struct thread *thread, int fd)
{
    char path[FD_PATH_SIZE], target[256] = "";
    const char *name = readlink(fd_path(thread, fd, path), target, sizeof(target) - 1) > 0
                           ? strrchr(target, '/')
                           : NULL;
    return name && !strcmp(name, "/mem");
}

static void inspect_written_fd(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    struct stat status;
    if (!stat_fd(thread, call->row->writes_fd, &status))
        return;
    int fd = (int)call->args[call->row->writes_fd - 1];
    if (status.st_dev == cache_config(recorder->cache)->proc_device &&
        is_process_memory(thread, fd))
        recorder_stop(recorder, thread, "writing to /proc/PID/mem is not supported");
    if (call->row->data != DATA_NONE)
        call->stream = (int)output_stream(recorder, thread, fd, &status);
    call->changed_file = files_before_use(recorder, thread, &status);
    if (call->changed_file && !call->row->reads_fd)
        call->may_wait = false;
}

/* Whether another thread could see the call's output arrive. */
static bool memory_is_shared(const struct space *space)
{
    if (space->users > 1)
        return true;
    for (size_t i = 0; i < space->area_count; i++)
        if (space->areas[i].flags & MAPPED_SHARED && space->areas[i].protection & PROT_WRITE)
            return true;
    return false;
}

static void prepare(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    const struct syscall *row = call->row;
    call->may_wait =
        row->flags & MAY_WAIT || (!row->outputs[0].shape && !row->before && !row->after);
    for (size_t i = 0; i < COUNT_OF(row->outputs); i++)
        call_add_output(thread, &row->outputs[i]);
    if (row->before)
        row->before(recorder, thread);
    files_push(recorder, row->flags & FLUSHES);
    if (row->writes_fd)
        inspect_written_fd(recorder, thread);
    if (call->stream)
        output_prepare(recorder, thread);

    bool diverts = call->may_wait && call->buffers.count && memory_is_shared(thread->task.space);
    struct stat status;
    if (row->reads_fd && stat_fd(thread, row->reads_fd, &status) &&
        (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))) {
        own_log_bound_read(recorder, thread, &status);
        files_before_use(recorder, thread, &status);
        if (diverts && !row->writes_fd && (status.st_size || S_ISBLK(status.st_mode)))
            diverts = call->may_wait = false;
    }
    if (diverts && !call->is_answered)
        call_divert(recorder, thread);
    else
        call->scratch = call->scratch_size = 0;
}

static void finish(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    if (recorder->writer == thread)
        recorder->writer = NULL;
    if (call->entry_cycles && __builtin_ia32_rdtsc() - call->entry_cycles > LONG_CALL_CYCLES)
        call_log_entry(recorder, thread);
    call_copy_back(thread);
    journal_event(recorder, thread, EVENT_SYSCALL, call->number, (uint64_t)call->result);
    complete_exit(&(struct exit){ .kind = EXIT_SYSCALL, .length = thread->task.agent.exit.length },
                  (uint64_t)call->result, 0, &thread->task.registers.general);
    thread->state = THREAD_READY;
    thread->restart = is_restart(call->result) ? call->result : 0;
    if (!thread->restart)
        call->scratch = call->scratch_size = 0;
    if (call->stream && call->result > 0) {
        call_log_buffers(recorder, thread);
        output_log(recorder, thread);
    } else {
        if (call->row && call->row->after)
            call->row->after(recorder, thread);
        call_log_buffers(recorder, thread);
    }
    if (call->shared_word)
        journal_memory(recorder, thread, call->shared_word, sizeof(uint32_t));
    if (call->changed_file)
        files_after_change(recorder, thread, call->changed_file);
    journal_end_event(recorder, thread);
}

static bool find_row(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    call->row = syscall_find(call->number);
    if (call->row && call->row->flags & UNSUPPORTED)
        recorder_stop(recorder, thread, "the system call %s is not supported", call->row->name);
    else if (!call->row && (call->number < FIRST_IMPOSSIBLE_NUMBER || call->number >> 30 == 1))
        recorder_stop(recorder, thread, "system call number %" PRIu64 " is not known",
                      call->number);
    else if (!call->row || call->row->flags & REFUSED)
        call_answer(call, -ENOSYS);
    else
        return true;
    return false;
}

/* The kernel sees the program's own registers, but for arguments that we have changed. */
static void enter_kernel(struct thread *thread)
{
    static const uint8_t argument_registers[] = { RDI, RSI, RDX, R10, R8, R9 };
    struct task *task = &thread->task;
    const struct call *call = &thread->call;
    struct registers own = task->registers;
    complete_exit(&task->agent.exit, (uint64_t)-ENOSYS, 0, &task->registers.general);
    for (size_t i = 0; i < COUNT_OF(call->args); i++)
        task->registers.general.r[argument_registers[i]] = call->args[i];
    bool resumes = thread->restart == RESTART_WITH_BLOCK;
    task_export_registers(task, resumes ? SYS_restart_syscall : (int64_t)call->number);
    task->registers = own;
    if (!call->has_entered)
        thread->call.entry_cycles = __builtin_ia32_rdtsc();
    tracee_resume(task->host, PTRACE_SYSCALL, 0);
    thread->state = THREAD_IN_CALL;
}

static void await_return(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    if (schedule_await(recorder, thread, call->may_wait)) {
        call_continue(recorder, thread);
    } else if (!recorder->has_failed) {
        call_log_entry(recorder, thread);
        if (call->lacks_scratch)
            recorder_stop(recorder, thread,
                          "its %s waits with more buffer space than can be kept from other threads",
                          call->row->name);
        if (call->shared_word)
            journal_memory(recorder, thread, call->shared_word, sizeof(uint32_t));
    }
}

void call_begin(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    const struct general_registers *registers = &thread->task.registers.general;
    arena_free(&call->arena);
    *call = (struct call){ .number = (uint32_t)registers->r[RAX],
                           .unit = 1,
                           .scratch = call->scratch,
                           .scratch_size = call->scratch_size };
    for (unsigned i = 0; i < COUNT_OF(call->args); i++)
        call->args[i] = syscall_argument(registers, i);
    if (find_row(recorder, thread))
        prepare(recorder, thread);

    /* Output has one order only if one thread writes it at a time. */
    thread->wants_output = call->stream && recorder->writer;
    if (recorder->has_failed || thread->wants_output) {
        call_log_entry(recorder, thread);
        schedule_end_turn(recorder);
    } else if (call->is_answered) {
        finish(recorder, thread);
    } else {
        if (call->stream)
            recorder->writer = thread;
        enter_kernel(thread);
        await_return(recorder, thread);
    }
}

static void finish_exec(struct recorder *recorder, struct thread *thread)
{
    recorder->execing = NULL;
    journal_event(recorder, thread, EVENT_SYSCALL, thread->call.number, 0);
    thread->state = THREAD_READY;
    thread->restart = 0;
    parting_log(recorder, thread);
    exec_log_image(recorder, thread, thread->process);
}

/* For a thread that was killed within a call, perhaps after the call had done its work. */
static bool has_printed(struct thread *thread)
{
    struct task *task = &thread->task;
    if (!thread->call.stream || !tracee_get_registers(task->host, &task->host_registers))
        return false;
    thread->call.result = (int64_t)task->host_registers.rax;
    return thread->call.result > 0;
}

void call_continue(struct recorder *recorder, struct thread *thread)
{
    struct task *task = &thread->task;
    int status = take_status(thread), event = stop_event(status);
    if (stop_is_final(status) && has_printed(thread)) {
        finish(recorder, thread);
        thread_end(recorder, thread, status);
    } else if (stop_is_final(status)) {
        call_log_entry(recorder, thread);
        if (thread->call.number == SYS_exit_group) {
            thread->status = status;
            thread->has_status = true;
            process_end(recorder, thread->process);
        } else {
            thread_end(recorder, thread, status);
        }
    } else if (event == PTRACE_EVENT_EXEC) {
        finish_exec(recorder, thread);
    } else if (!stop_is_syscall(status)) {
        if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
            event == PTRACE_EVENT_VFORK)
            thread_spawned(recorder, thread);
        thread->call.may_wait |= event == PTRACE_EVENT_VFORK;
        tracee_resume(task->host, PTRACE_SYSCALL, 0);
        await_return(recorder, thread);
    } else if (tracee_get_registers(task->host, &task->host_registers)) {
        if (recorder->execing == thread)
            recorder->execing = NULL;
        thread->call.result = (int64_t)task->host_registers.rax;
        /* What sigreturn leaves in rax is no result, and must not look like an interruption. */
        if (thread->call.number == SYS_rt_sigreturn)
            thread->call.result = 0;
        finish(recorder, thread);
    } else {
        call_log_entry(recorder, thread);
    }
}

/* The processes that a replay runs in. */
#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/maps.h"
#include "replay/play/internal.h"

static void end_process(pid_t pid)
{
    kill(pid, SIGKILL);
    do
        tracee_resume(pid, PTRACE_CONT, 0);
    while (WIFSTOPPED(tracee_wait(pid)));
}

static bool host_has_died(struct error *err)
{
    return fail(err, NOWHERE, 0, "a process of the replay has been killed");
}

/* One call for each mapping, since the kernel may have sealed its own against removal. */
static bool unmap_all(struct task *task, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct agent_batch batch = { 0 };
    if (!maps_read(&arena, task->host, &mappings, err))
        return false;
    VEC_EACH (mapping, &mappings) {
        uint64_t size = mapping->end - mapping->start;
        if (!touches_reserved_range(mapping->start, size))
            batch_add(&batch, (struct agent_call){ SYS_munmap, { mapping->start, size } });
    }
    return task_call(task, &batch) || host_has_died(err);
}

bool hosts_start(struct replayer *replayer, struct error *err)
{
    struct task *blank = &replayer->blank;
    blank->host = launch_host(store_fd(replayer->store), err);
    return blank->host > 0 && task_boot(blank, replayer->cache, err) && unmap_all(blank, err);
}

void hosts_stop(struct replayer *replayer)
{
    while (replayer->threads.count)
        replay_remove_thread(replayer, replayer->threads.items[0]);
    if (replayer->blank.host > 0)
        end_process(replayer->blank.host);
    space_release(replayer->blank.space);
}

bool host_fork(struct task *parent, struct replay_thread *thread, struct error *err)
{
    struct agent_batch batch = { 1, { { SYS_clone, { CLONE_PARENT | SIGCHLD } } } };
    if (!task_call(parent, &batch))
        return host_has_died(err);
    pid_t pid = (pid_t)batch.calls[0].result;
    if (pid < 0)
        return fail(err, NOWHERE, -pid, "cannot fork a process for the replay");
    thread->host = must_calloc(1, sizeof(*thread->host));
    thread->host->pid = thread->task.host = pid;
    thread->task.host_registers = parent->host_registers;
    bool has_died = stop_is_final(tracee_wait(pid));
    thread->task.space = space_fork(parent->space, pid);
    if (thread->task.space->memory < 0)
        return fail(err, NOWHERE, errno, "cannot reach the memory of a process of the replay");
    return !has_died || host_has_died(err);
}

void host_share(const struct replay_thread *parent, struct replay_thread *thread)
{
    thread->host = parent->host;
    thread->task.host = parent->task.host;
    thread->task.host_registers = parent->task.host_registers;
    thread->task.space = parent->task.space;
    thread->task.space->users++;
}

void host_leave(struct replay_thread *thread)
{
    struct host *host = thread->host;
    if (!host)
        return;
    if (host->loaded == thread)
        host->loaded = NULL;
    if (thread->task.space->users == 1) {
        end_process(host->pid);
        host_thaw(host);
        free(host);
    }
    space_release(thread->task.space);
    thread->task.space = NULL;
    thread->host = NULL;
}

bool host_flush(struct replay_thread *thread, struct error *err)
{
    struct agent_batch *batch = thread->host ? &thread->host->batch : NULL;
    if (!batch || !batch->count)
        return true;
    size_t count = batch->count;
    bool is_alive = task_call(&thread->task, batch);
    batch->count = 0;
    if (!is_alive)
        return host_has_died(err);
    for (const struct agent_call *call = batch->calls; call < batch->calls + count; call++)
        /* Advice may span holes, as it did in the recorded run. */
        if (call->result < 0 && !(call->number == SYS_madvise && call->result == -ENOMEM))
            return fail(err, NOWHERE, (int)-call->result,
                        "cannot lay out the program's memory at 0x%" PRIx64 "-0x%" PRIx64,
                        call->args[0], call->args[0] + call->args[1]);
    return true;
}

bool host_call(struct replay_thread *thread, struct agent_call call, struct error *err)
{
    if (thread->host->batch.count == BATCH_LIMIT && !host_flush(thread, err))
        return false;
    batch_add(&thread->host->batch, call);
    return true;
}

bool replay_save_vectors(struct replayer *replayer, struct replay_thread *thread)
{
    return thread->host->loaded != thread ||
           vectors_get(thread->task.host, cache_config(replayer->cache)->xcr0, &thread->vectors);
}

bool host_load(struct replayer *replayer, struct replay_thread *thread, struct error *err)
{
    struct host *host = thread->host;
    if (host->loaded == thread)
        return true;
    if (host->loaded && !replay_save_vectors(replayer, host->loaded))
        return host_has_died(err);
    if (!vectors_set(host->pid, cache_config(replayer->cache)->xcr0, &thread->vectors))
        return fail(err, NOWHERE, 0, "cannot set the vector registers of thread %u", thread->id);
    host->loaded = thread;
    return true;
}

struct replay_thread *replay_find_thread(const struct replayer *replayer, uint64_t id)
{
    VEC_EACH (thread, &replayer->threads)
        if ((*thread)->id == id)
            return *thread;
    return NULL;
}

struct replay_thread *replay_find_process(const struct replayer *replayer, uint64_t id)
{
    VEC_EACH (thread, &replayer->threads)
        if ((*thread)->process == id)
            return *thread;
    return NULL;
}

struct replay_thread *replay_add_thread(struct replayer *replayer, uint32_t id, uint32_t process)
{
    struct replay_thread *thread = must_calloc(1, sizeof(*thread));
    thread->id = id;
    thread->process = process;
    VEC_PUSH(&replayer->arena, &replayer->threads, thread);
    return thread;
}

void replay_remove_thread(struct replayer *replayer, struct replay_thread *thread)
{
    size_t kept = 0;
    VEC_EACH (each, &replayer->threads)
        if (*each != thread)
            replayer->threads.items[kept++] = *each;
    replayer->threads.count = kept;
    if (replayer->current == thread)
        replayer->current = NULL;
    host_leave(thread);
    free(thread);
}

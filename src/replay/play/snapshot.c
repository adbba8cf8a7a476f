#include "replay/play/snapshot.h"

#include <string.h>

#include "base/file.h"
#include "replay/play/internal.h"

#define PROC_FILE_LIMIT (64 * KIB)

/* A fork that never runs. Its users are snapshots' threads, and hosts that are still the same. */
struct frozen_host {
    unsigned users, saved_users;
    struct replay_thread holder;
};

struct saved_thread {
    struct replay_thread thread; /* its host and its space mean nothing */
    struct frozen_host *frozen;
};

struct snapshot {
    struct store_version *files;
    struct log_position position;
    struct clocks clocks;
    uint64_t total_ticks;
    size_t count;
    struct saved_thread threads[];
};

static void release(struct frozen_host *frozen)
{
    if (!frozen || --frozen->users)
        return;
    host_leave(&frozen->holder);
    free(frozen);
}

void host_thaw(struct host *host)
{
    release(host->frozen);
    host->frozen = NULL;
}

static bool freeze(struct replay_thread *thread, struct error *err)
{
    struct host *host = thread->host;
    if (host->frozen)
        return true;
    host->frozen = must_calloc(1, sizeof(*host->frozen));
    host->frozen->users = 1;
    if (traps_lift_guards(thread, err) && host_fork(&thread->task, &host->frozen->holder, err))
        return true;
    host_thaw(host);
    return false;
}

struct snapshot *snapshot_take(struct replayer *replayer, struct error *err)
{
    struct snapshot *snapshot =
        must_calloc(1, sizeof(*snapshot) + replayer->threads.count * sizeof(snapshot->threads[0]));
    *snapshot = (struct snapshot){ store_save(replayer->store, err), log_tell(replayer->log),
                                   replayer->clocks, replayer->total_ticks };
    VEC_EACH (each, &replayer->threads) {
        struct replay_thread *thread = *each;
        replay_save_vectors(replayer, thread);
        if (!snapshot->files || !freeze(thread, err))
            break;
        thread->host->frozen->users++;
        thread->host->frozen->saved_users++;
        snapshot->threads[snapshot->count++] =
            (struct saved_thread){ *thread, thread->host->frozen };
    }
    if (snapshot->files && snapshot->count == replayer->threads.count)
        return snapshot;
    snapshot_free(replayer, snapshot);
    return NULL;
}

void snapshot_free(struct replayer *replayer, struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        snapshot->threads[i].frozen->saved_users--;
        release(snapshot->threads[i].frozen);
    }
    store_free_version(replayer->store, snapshot->files);
    free(snapshot);
}

/* Any host that is the same as the frozen one will do, be it old or just made. */
static bool revive(struct replayer *replayer, const struct saved_thread *saved, struct error *err)
{
    struct replay_thread *thread = replay_add_thread(replayer, 0, 0);
    *thread = saved->thread;
    thread->host = NULL;
    VEC_EACH (other, &replayer->threads) {
        if ((*other)->host && (*other)->host->frozen == saved->frozen) {
            host_share(*other, thread);
            return true;
        }
    }
    if (!host_fork(&saved->frozen->holder.task, thread, err))
        return false;
    thread->host->frozen = saved->frozen;
    saved->frozen->users++;
    return true;
}

bool snapshot_restore(struct replayer *replayer, const struct snapshot *snapshot, struct error *err)
{
    size_t old_count = replayer->threads.count;
    bool is_whole = true;
    for (size_t i = 0; i < snapshot->count && is_whole; i++)
        is_whole = revive(replayer, &snapshot->threads[i], err);
    while (old_count--)
        replay_remove_thread(replayer, replayer->threads.items[0]);
    replayer->clocks = snapshot->clocks;
    replayer->total_ticks = snapshot->total_ticks;
    replayer->guarded_address = 0;
    watch_forget_values(replayer);
    return is_whole && store_restore(replayer->store, snapshot->files, err) &&
           log_seek(replayer->log, snapshot->position, err) && find_pending(replayer, err);
}

static uint64_t proc_bytes(pid_t pid, const char *file, const char *const *labels)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents text;
    struct error gone;
    uint64_t sum = 0;
    if (!file_read(&arena, arena_printf(&arena, "/proc/%d/%s", pid, file), PROC_FILE_LIMIT, &text,
                   &gone))
        return 0;
    for (const char *line; *labels; labels++)
        if ((line = strstr(text.bytes, *labels)))
            sum += strtoull(line + strlen(*labels), NULL, 10) * KIB;
    return sum;
}

static uint64_t bytes_of(pid_t pid, bool is_exact)
{
    if (!is_exact)
        return proc_bytes(pid, "status", (const char *[]){ "\nRssAnon:", "\nVmPTE:", NULL });
    return proc_bytes(pid, "status", (const char *[]){ "\nVmPTE:", NULL }) +
           proc_bytes(pid, "smaps_rollup", (const char *[]){ "\nPss_Anon:", "\nSwapPss:", NULL });
}

struct snapshot_cost snapshot_cost(const struct snapshot *snapshot, bool is_exact)
{
    struct snapshot_cost cost = { snapshot->count * sizeof(snapshot->threads[0]) };
    const struct frozen_host *last = NULL;
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct frozen_host *frozen = snapshot->threads[i].frozen;
        if (!i || frozen != last)
            bytes = bytes_of(frozen->holder.task.host, is_exact);
        last = frozen;
        cost.bytes += bytes / frozen->saved_users;
        cost.processes += 1.0 / frozen->saved_users;
    }
    return cost;
}

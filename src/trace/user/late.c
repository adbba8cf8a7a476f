/*
 * Probes in code that is mapped while the run goes on: by dlopen(), exec, or a new process.
 *
 * A process that passes a gate (runtime/rows.h) waits for its probes. Others are noticed from
 * perf's records, a moment after they have gone on. This has a thread of its own, because the
 * consumer's may be stuck in a full pipe, or in a system() whose command is the one that waits.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "process/watcher.h"
#include "trace/native/native.h"

/* What one step of placing probes may take, on top of the gate's own patience. */
#define BUSY_NS (5 * NS_PER_S)
/* How often processes with clauses inside are checked on, and how often one that gives cause. */
#define USUAL_CHECK_MS 100
#define CLOSE_CHECK_MS 2

enum {
    WAIT_STOP,
    WAIT_GATE,
    WAIT_RESIDENCES,
    WAIT_FIRST_WATCHER,
};

struct latecomers {
    struct user_run *user;
    struct gate *gate;
    struct doorbell bell;
    VEC(struct watcher *) watchers;
    VEC(struct pollfd) waits;
    int stop_fd;
    pthread_t thread;
    bool is_running;
    struct table misfits; /* the clauses that have been warned about */
};

static void warn(const struct user_run *user, const struct error *err)
{
    struct warner warner = user->run->request->warner;
    if (warner.warn)
        warner.warn(warner.context, err);
}

static void promise_answer(void *context, const char *unused)
{
    (void)unused;
    const struct latecomers *late = context;
    __atomic_store_n(&late->gate->alive_ns, probe_clock_ns(&late->user->run->memory) + BUSY_NS,
                     __ATOMIC_RELAXED);
}

static bool has_description(const struct clause *clause, const struct probe_description *wanted)
{
    VEC_EACH (description, &clause->descriptions)
        if (*description == wanted)
            return true;
    return false;
}

/* A clause that uses args[] was compiled once for each set of types that its probes had. */
static const struct clause *clause_for(struct latecomers *late, const struct late_match *match)
{
    struct run *run = late->user->run;
    const struct clause *misfit = NULL;
    VEC_EACH (each, &run->program->clauses) {
        const struct clause *clause = *each;
        struct probe_signature signature;
        struct error ignored;
        if (clause->lacks_types || !has_description(clause, match->description))
            continue;
        if (!clause->argument_shape ||
            (catalog_signature(run->catalog, match->probe, &signature, &ignored) &&
             clause_fits(clause, &signature)))
            return clause;
        misfit = clause;
    }
    const void *key[] = { misfit, as_user_probe(match->probe)->file };
    if (misfit && !table_get(&late->misfits, (const void *)key, sizeof(key))) {
        table_slot(&late->user->arena, &late->misfits, (const void *)key, sizeof(key))->value =
            late;
        warn_at(run->request->warner, misfit->where,
                "this clause will not run in %s, where args[] has other types than it was compiled "
                "for",
                match->probe->parts[PROBE_MODULE]);
    }
    return NULL;
}

/* The resident has a gate of its own at the loader, be it this tracer's or another's. */
static bool is_resident_there(const struct user_run *user, const struct gate_site *gate)
{
    VEC_EACH (residence, &user->run->native->residences)
        if (gate->is_loader && (*residence)->pid == gate->pid)
            return (*residence)->is_chosen || (*residence)->foreign.tracer;
    return false;
}

static bool attach_gates(struct user_run *user, struct attachments *set, struct error *err)
{
    gate_sites gates = user_probes_take_gates(user->probes);
    VEC_EACH (gate, &gates) {
        const struct elf_file *elf = gate->file->elf;
        if (!user->gate || is_resident_there(user, gate))
            continue;
        struct place place = { elf->path };
        struct event event = { EVENT_UPROBE,
                               elf->path,
                               .places = { &place, 1 },
                               .is_multi = user->has_multi_links,
                               .file_fd = elf->fd,
                               .pid = gate->pid };
        if (gate->semaphore)
            elf_file_offset_of(elf, gate->semaphore, &place.semaphore_offset);
        if (elf_file_offset_of(elf, gate->address, &place.file_offset) &&
            !attachments_add(set, &event, user->gate->program_fd, err))
            return false;
    }
    return true;
}

static void look_at(struct latecomers *late, pid_t pid, const struct mapping *mapping)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_run *user = late->user;
    late_matches matches = { 0 };
    placement_requests requests = { 0 };
    promise_answer(late, NULL);
    user_probes_rematch(user->probes, pid, mapping, &arena, &matches);
    VEC_EACH (match, &matches) {
        const struct user_probe *probe = as_user_probe(match->probe);
        const struct clause *clause = is_placed(user, probe) ? NULL : clause_for(late, match);
        if (clause)
            VEC_PUSH(&arena, &requests, (struct placement_request){ probe, clause });
    }
    promise_answer(late, NULL);
    placed_list fresh = gather_probes(user, &requests);
    place_probes(user, &fresh, NULL);

    struct error err;
    struct attachments *set =
        attachments_open(1, (struct notifier){ promise_answer, late }, SIZE_MAX);
    if (!attach_placed(user, set, &err) || !attach_gates(user, set, &err))
        warn(user, &err);
    attachments_report_skipped(set, user->run->request->warner);
    attachments_hand_over(set, user->late_attachments);
    __atomic_store_n(&late->gate->alive_ns, probe_clock_ns(&user->run->memory), __ATOMIC_RELAXED);
}

static void look_at_process(void *late, pid_t pid)
{
    look_at(late, pid, NULL);
}

static bool wants_every_process(const struct user_run *user)
{
    VEC_EACH (interest, user_interests(user->probes))
        if (interest->pid == EVERY_PROCESS)
            return user->run->is_privileged;
    return false;
}

static pid_list named_pids(const struct user_run *user, struct arena *arena)
{
    pid_list pids = { 0 };
    VEC_EACH (interest, user_interests(user->probes)) {
        bool is_new = true;
        VEC_EACH (pid, &pids)
            is_new = is_new && *pid != interest->pid;
        if (is_new && interest->pid != EVERY_PROCESS)
            VEC_PUSH(arena, &pids, interest->pid);
    }
    return pids;
}

static void look_at_all(struct latecomers *late)
{
    AUTO_ARENA struct arena arena = { 0 };
    pid_list pids =
        wants_every_process(late->user) ? running_pids(&arena) : named_pids(late->user, &arena);
    VEC_EACH (pid, &pids)
        look_at(late, *pid, NULL);
}

static void note_exec(struct latecomers *late, const struct process_event *event)
{
    struct run *run = late->user->run;
    VEC_EACH (residence, &run->native->residences)
        if ((*residence)->pid == event->pid)
            (*residence)->executed_ns = event->time_ns + (uint64_t)run->memory.clock_offset_ns;
    notice_unseen_execs(run->native, (struct rematcher){ look_at_process, late });
}

static void take_event(void *context, const struct process_event *event)
{
    if (event->kind == PROCESS_EXECUTED)
        note_exec(context, event);
    else if (event->kind == PROCESS_EVENTS_LOST)
        look_at_all(context);
    else if (event->kind == PROCESS_MAPPED && event->mapping.file.inode && event->pid > 0 &&
             event->pid != getpid())
        look_at(context, event->pid, &event->mapping);
}

static void answer_gate(struct latecomers *late)
{
    if (!late->user->gate)
        return;
    doorbell_answer(&late->bell);
    __atomic_store_n(&late->gate->is_unattended, false, __ATOMIC_RELAXED);
    for (size_t cell = 0; cell < GATE_CELLS; cell++) {
        uint32_t pid = __atomic_load_n(&late->gate->waiting[cell], __ATOMIC_ACQUIRE);
        if (!pid)
            continue;
        look_at(late, (pid_t)pid, NULL);
        __atomic_store_n(&late->gate->waiting[cell], 0, __ATOMIC_RELEASE);
    }
}

static void *attend(void *context)
{
    struct latecomers *late = context;
    struct native_run *native = late->user->run->native;
    struct rematcher rematcher = { look_at_process, late };
    int timeout_ms = late->user->firings[FIRING_INSIDE] ? USUAL_CHECK_MS : -1;
    while (TEMP_FAILURE_RETRY(poll(late->waits.items, late->waits.count, timeout_ms)) >= 0) {
        notice_unseen_execs(native, rematcher);
        if (late->waits.items[WAIT_STOP].revents)
            break;
        if (timeout_ms > 0)
            timeout_ms = watch_slots(native) ? CLOSE_CHECK_MS : USUAL_CHECK_MS;
        answer_gate(late);
        if (late->waits.items[WAIT_RESIDENCES].revents)
            answer_residences(native, rematcher);
        for (size_t i = 0; i < late->watchers.count; i++) {
            struct pollfd *wait = &late->waits.items[WAIT_FIRST_WATCHER + i];
            if (wait->revents)
                watcher_read(late->watchers.items[i], take_event, late);
            if (wait->revents & ~POLLIN)
                wait->fd = -1;
        }
    }
    return NULL;
}

static bool open_watchers(struct latecomers *late, struct error *err)
{
    struct arena *arena = &late->user->arena;
    pid_t everyone = WATCH_EVERY_PROCESS;
    pid_list pids = wants_every_process(late->user) ? (pid_list){ &everyone, 1 }
                                                    : named_pids(late->user, arena);
    VEC_EACH (pid, &pids) {
        struct watcher *watcher = watcher_open(*pid, err);
        if (!watcher && err->cause != ESRCH && err->cause != ENOENT)
            return false;
        if (!watcher)
            continue;
        VEC_PUSH(arena, &late->watchers, watcher);
        VEC_PUSH(arena, &late->waits, (struct pollfd){ watcher_fd(watcher), POLLIN });
    }
    return true;
}

static bool start_thread(struct latecomers *late, struct error *err)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int cause = pthread_create(&late->thread, NULL, attend, late);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    late->is_running = cause == 0;
    return late->is_running || fail(err, NOWHERE, cause, "cannot start a thread");
}

bool latecomers_start(struct run *run, struct error *err)
{
    struct user_run *user = run->user;
    if (!user || (!user->gate && !user->firings[FIRING_INSIDE]))
        return true;
    struct latecomers *late = user->latecomers = NEW(&user->arena, struct latecomers);
    /* Without uprobes, the kernel has no rows and nobody comes to this gate. */
    void *gate = user->gate ? user->rows.bytes : arena_alloc(&user->arena, sizeof(*late->gate));
    *late = (struct latecomers){ user, gate, .stop_fd = eventfd(0, EFD_CLOEXEC) };
    if (late->stop_fd < 0)
        return fail(err, NOWHERE, errno, "cannot make an eventfd");
    late->gate->tracer_pid = (uint32_t)getpid();
    user->late_attachments = attachments_open(1, (struct notifier){ 0 }, 0);
    VEC_PUSH(&user->arena, &late->waits, (struct pollfd){ late->stop_fd, POLLIN });
    int bell_fd = user->gate ? run->map_fds[MAP_gate_bell] : -1;
    VEC_PUSH(&user->arena, &late->waits, (struct pollfd){ bell_fd, POLLIN });
    VEC_PUSH(&user->arena, &late->waits, (struct pollfd){ run->native->gate_fd, POLLIN });
    if (user->gate && (!doorbell_open(&late->bell, bell_fd, err) || !open_watchers(late, err) ||
                       !attach_gates(user, run->attachments, err)))
        return false;
    /* For what was mapped while the script was being compiled. */
    look_at_all(late);
    catch_up_residences(run->native);
    return start_thread(late, err);
}

void latecomers_stop(struct run *run)
{
    struct latecomers *late = run->user ? run->user->latecomers : NULL;
    if (!late)
        return;
    if (late->is_running) {
        eventfd_write(late->stop_fd, 1);
        pthread_join(late->thread, NULL);
    }
    if (late->is_running && late->gate->misses)
        warn_at(run->request->warner, NOWHERE,
                "%lu times a process could not wait for probes to be put in its new code, so they "
                "may have missed its first events",
                late->gate->misses);
    late->is_running = false;
    __atomic_store_n(&late->gate->is_unattended, true, __ATOMIC_SEQ_CST);
    for (size_t cell = 0; cell < GATE_CELLS; cell++)
        __atomic_store_n(&late->gate->waiting[cell], 0, __ATOMIC_RELEASE);
}

void latecomers_close(struct run *run)
{
    struct latecomers *late = run->user->latecomers;
    if (!late)
        return;
    latecomers_stop(run);
    VEC_EACH (watcher, &late->watchers)
        watcher_close(*watcher);
    doorbell_close(&late->bell);
    close_fd(&late->stop_fd);
    if (run->user->late_attachments)
        attachments_hand_over(run->user->late_attachments, run->attachments);
}

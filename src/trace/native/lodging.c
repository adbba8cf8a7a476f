/* Puts the script inside processes, keeps it there through dlopen() and exec, and takes it out. */
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "kernel/machine.h"
#include "trace/native/native.h"
#include "trace/native/tables.h"

struct visit {
    struct native_run *native;
    struct residence *residence;
    bool is_held;            /* by ptrace, and it will stay so after the visit */
    bool has_thread_pointer; /* a thread at the gate has */
};

static void warn_about(const struct visit *visit, const char *what, struct error *err)
{
    struct warner warner = visit->native->run->request->warner;
    error_wrap(err, "%s pid %d", what, visit->residence->pid);
    if (warner.warn && err->cause != ESRCH && err->cause != ENOENT)
        warner.warn(warner.context, err);
}

static bool is_mapped(const struct user_process *process, const struct graft *graft)
{
    VEC_EACH (loaded, &process->files)
        if (loaded->file->elf == graft->plan->file && loaded->bias == graft->bias)
            return true;
    return false;
}

static void learn_layout(const struct visit *visit, const struct frozen *frozen,
                         const struct user_process *process)
{
    struct residence *residence = visit->residence;
    bool is_ready = frozen || visit->has_thread_pointer;
    struct thread_layout layout;
    if (frozen)
        VEC_EACH (thread, &frozen->threads)
            is_ready = is_ready && thread->registers.fs_base;
    if (residence->has_layout || !is_ready ||
        !find_thread_layout(process, residence->injection->memory, &layout))
        return;
    injection_set_layout(residence->injection, layout);
    residence->has_layout = true;
}

/* Without `frozen`, a thread is at the gate. It goes on after a failure, and gives the last. */
static bool update_grafts(struct frozen *frozen, void *context, struct error *err)
{
    const struct visit *visit = context;
    struct residence *residence = visit->residence;
    struct injection *injection = residence->injection;
    AUTO_ARENA struct arena arena = { 0 };
    struct user_process process;
    if (!user_probes_read_process(visit->native->run->user->probes, residence->pid, &arena,
                                  &process, err))
        return false;
    VEC_EACH (graft, &injection->grafts)
        if (graft->is_loaded && process.files.count && !is_mapped(&process, graft))
            injection_drop(injection, graft);
    bool succeeded = true;
    VEC_EACH (loaded, &process.files) {
        struct file_plan *plan = find_plan(residence, loaded->file);
        if (!plan && has_errands(&process, loaded)) {
            plan = plan_file(visit->native, residence, &process, loaded, &(placed_list){ 0 });
            plan->is_final = true;
        }
        if (plan && plan->hooks.count &&
            !injection_has_graft(injection, loaded->file->elf, loaded->bias))
            succeeded &= injection_graft(injection, frozen, &plan->graft, loaded->bias, err);
    }
    learn_layout(visit, frozen, &process);
    return succeeded;
}

static bool lodge(struct frozen *frozen, void *context, struct error *err)
{
    const struct visit *visit = context;
    struct residence *residence = visit->residence;
    residence->has_layout = false;
    residence->lodged_ns = monotonic_ns();
    residence->injection = injection_begin(frozen, residence->world, &visit->native->program,
                                           monotonic_offset_ns(), err);
    if (!residence->injection)
        return false;
    if (!update_grafts(frozen, context, err)) {
        injection_abandon(residence->injection, frozen);
        injection_free(residence->injection);
        residence->injection = NULL;
        return false;
    }
    /* The keeper cannot take hold of it before the tracer has let go. */
    if (visit->is_held && residence->injection->keeper)
        injection_pause(residence->injection, frozen);
    return true;
}

static bool arm(const struct residence *residence, struct error *err)
{
    return !residence->injection || !residence->injection->keeper ||
           keeper_arm(residence->injection->keeper, err);
}

static const struct child *child_of(const struct run *run, pid_t pid)
{
    VEC_EACH (child, &run->children)
        if (child_pid(*child) == pid)
            return *child;
    return NULL;
}

static bool move_into(struct native_run *native, struct residence *residence, struct error *err)
{
    const struct image *image = &native->run->image;
    const struct child *child = child_of(native->run, residence->pid);
    struct visit visit = { native, residence, child && child_is_held(child) };
    if (!native->program.count &&
        !link_natively(native->run, native->run->user->firings[FIRING_INSIDE], &native->arena,
                       &native->program, err))
        return false;
    residence->world = world_create(image, err);
    if (!residence->world || !post_open(residence->world, native->records_fd, native->gate_fd, err))
        return false;
    rows_share(&residence->rows, (uint8_t *)residence->world->control + image->rows_offset,
               image->rows_size);
    if (visit.is_held)
        return freeze_held(residence->pid, lodge, &visit, err);
    return freeze_process(residence->pid, lodge, &visit, err) && arm(residence, err);
}

enum lodging native_move_in(struct run *run, struct error *err)
{
    struct native_run *native = run->native;
    if (!native)
        return LODGED;
    VEC_EACH (each, &native->residences) {
        struct residence *residence = *each;
        if (!residence->is_chosen)
            continue;
        hold_stop_signals();
        if (move_into(native, residence, err))
            continue;
        residence->obstacle =
            arena_printf(&native->arena, "%s%s%s", err->text, err->cause ? ": " : "",
                         err->cause ? strerror(err->cause) : "");
        return may_use_uprobes(run) ? MUST_PLAN_AGAIN : CANNOT_LODGE;
    }
    return LODGED;
}

static void report_gaps(const struct visit *visit)
{
    const struct residence *residence = visit->residence;
    const struct post *post = residence->world->post;
    struct warner warner = visit->native->run->request->warner;
    if (post->is_confined)
        warn_at(warner, NOWHERE,
                "pid %d took on a seccomp filter, so its clauses could no longer ask the kernel "
                "for anything; use -x inprocess=off",
                residence->pid);
    else if (post->misses)
        warn_at(warner, NOWHERE,
                "%lu times pid %d could not wait for probes to be put in its new code, so they may "
                "have missed events",
                post->misses, residence->pid);
}

void native_move_out(struct run *run, bool ends_run)
{
    if (!run->native)
        return;
    VEC_EACH (each, &run->native->residences) {
        struct visit visit = { run->native, *each };
        struct residence *residence = *each;
        const struct child *child = child_of(run, residence->pid);
        struct error err;
        if (!residence->injection)
            continue;
        report_gaps(&visit);
        post_close(residence->world);
        /* A command is killed when the run ends. */
        bool is_doomed = ends_run && child && child_is_command(child);
        if (!is_doomed && !residence_has_ended(residence) &&
            !injection_undo(residence->injection, child && child_is_held(child), &err))
            warn_about(&visit, "idle probes are left in", &err);
        injection_free(residence->injection);
        residence->injection = NULL;
    }
}

/* The process says who is at the gate, in its own numbers. 0 if that is none of its threads. */
static pid_t thread_at_gate(const struct residence *residence)
{
    AUTO_ARENA struct arena arena = { 0 };
    pid_t wanted = (pid_t)residence->world->post->tid;
    thread_list tids = threads_of(&arena, residence->pid);
    VEC_EACH (tid, &tids)
        if (innermost_id(*tid) == wanted)
            return *tid;
    return 0;
}

static void let_through(void *world)
{
    post_answer(world);
}

/* Such a program would run without its rights if an ordinary user held it with ptrace. */
static bool gains_rights(const struct residence *residence)
{
    char path[PATH_MAX] = "", whole[2 * PATH_MAX];
    struct stat status;
    memory_read(residence->injection->memory, residence->world->post->argument, path,
                sizeof(path) - 1);
    (void)snprintf(whole, sizeof(whole), "/proc/%d/%s/%s", residence->pid,
                   path[0] == '/' ? "root" : "cwd", path);
    return stat(whole, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & (S_ISUID | S_ISGID) ||
            getxattr(whole, "security.capability", NULL, 0) > 0);
}

static void give_up_lodging(struct visit *visit, struct rematcher rematcher, const char *reason)
{
    struct residence *residence = visit->residence;
    struct run *run = visit->native->run;
    residence->obstacle = arena_strdup(&visit->native->arena, reason);
    size_t lost_count = place_by_uprobes(run->user, residence);
    rematcher.rematch(rematcher.context, residence->pid);
    if (lost_count)
        warn_at(run->request->warner, NOWHERE, "exec has ended %zu probe%s in pid %d: %s%s",
                lost_count, lost_count == 1 ? "" : "s", residence->pid, reason,
                may_use_uprobes(run) ? "; use -x inprocess=off" : "");
}

static void lodge_again(struct visit *visit, struct rematcher rematcher)
{
    struct native_run *native = visit->native;
    struct residence *residence = visit->residence;
    AUTO_ARENA struct arena arena = { 0 };
    struct user_process process;
    struct error err;
    if (!user_probes_read_process(native->run->user->probes, residence->pid, &arena, &process,
                                  &err))
        return;
    /* The former program may have passed the world on to a process that stays as it was. */
    residence->obstacle = maps_auxiliary_value(residence->pid, AT_SECURE)
                              ? "the process has gained rights"
                              : program_obstacle(native, &process);
    if (residence->obstacle) {
        give_up_lodging(visit, rematcher, residence->obstacle);
        return;
    }
    rematcher.rematch(rematcher.context, residence->pid);
    visit->is_held = true;
    if (!freeze_held(residence->pid, lodge, visit, &err) && err.cause != ESRCH &&
        err.cause != ENOENT)
        give_up_lodging(visit, rematcher, err.text);
}

/* The descriptor leads to the memory of the former program, which has gone. */
static bool has_slipped_away(const struct residence *residence)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error err;
    uint8_t byte;
    if (residence->has_ended ||
        memory_read(residence->injection->memory, residence->injection->station, &byte, 1))
        return false;
    /* Or the process has ended, and its number may be another's by now. */
    bool has_memory = maps_read(&arena, residence->pid, &mappings, &err) ? mappings.count > 0
                                                                         : err.cause == EACCES;
    return has_memory && poll(&(struct pollfd){ residence->pidfd, POLLIN }, 1, 0) == 0;
}

/* It does not get its world back: nothing tells what rights it has gained on the way. */
void notice_unseen_execs(struct native_run *native, struct rematcher rematcher)
{
    VEC_EACH (each, &native->residences) {
        struct residence *residence = *each;
        if (!residence->injection ||
            (residence->executed_ns < residence->lodged_ns && !has_slipped_away(residence)))
            continue;
        injection_free(residence->injection);
        residence->injection = NULL;
        world_forget_threads(residence->world, 0);
        if (may_use_uprobes(native->run))
            warn_at(native->run->request->warner, NOWHERE,
                    "pid %d did not wait for its probes at an exec, so they may have missed events",
                    residence->pid);
        give_up_lodging(&(struct visit){ native, residence }, rematcher,
                        residence->obstacle ? residence->obstacle : "it could not be followed");
    }
}

static void follow_into_program(struct visit *visit, struct rematcher rematcher)
{
    struct residence *residence = visit->residence;
    struct run *run = visit->native->run;
    pid_t tid = thread_at_gate(residence);
    struct error err;
    if (tid && !run->is_privileged && gains_rights(residence)) {
        error_set(&err, NOWHERE, 0, "the program gains rights");
        warn_about(visit, "exec has ended the probes that ran inside", &err);
        tid = 0;
    }
    if (tid && residence->injection->keeper)
        keeper_disarm(residence->injection->keeper);
    if (!tid) {
        post_answer(residence->world);
        return;
    }
    enum exec_outcome outcome =
        follow_exec(residence->pid, tid, let_through, residence->world, &err);
    if (outcome == EXEC_MISSED || (outcome == EXEC_FAILED && !arm(residence, &err)))
        warn_about(visit, "probes cannot follow the exec of", &err);
    if (outcome != EXEC_DONE)
        return;
    injection_free(residence->injection);
    residence->injection = NULL;
    world_forget_threads(residence->world, (uint32_t)innermost_id(residence->pid));
    lodge_again(visit, rematcher);
    user_stacks_furnish(run->user_stacks, residence->pid, residence->tables, true);
    tracee_resume(residence->pid, PTRACE_DETACH, 0);
}

static void answer(struct visit *visit, struct rematcher rematcher)
{
    struct residence *residence = visit->residence;
    const struct post *post = residence->world->post;
    struct error err;
    if (post->errand == ERRAND_EXEC) {
        follow_into_program(visit, rematcher);
        return;
    }
    if (post->errand != ERRAND_UNKNOWN_CODE) {
        /* After a miss, threads may be running in code that has no patches yet. */
        bool has_missed = residence->misses_seen != post->misses;
        residence->misses_seen = post->misses;
        visit->has_thread_pointer = post->thread_pointer;
        rematcher.rematch(rematcher.context, residence->pid);
        if (has_missed && residence->injection->keeper)
            keeper_disarm(residence->injection->keeper);
        bool is_updated = has_missed ? freeze_process(residence->pid, update_grafts, visit, &err)
                                     : update_grafts(NULL, visit, &err);
        if (!is_updated || !arm(residence, &err))
            warn_about(visit, "some probes could not be put in", &err);
    }
    user_stacks_furnish(visit->native->run->user_stacks, residence->pid, residence->tables, false);
    post_answer(residence->world);
}

void answer_residences(struct native_run *native, struct rematcher rematcher)
{
    eventfd_t count;
    eventfd_read(native->gate_fd, &count);
    VEC_EACH (residence, &native->residences)
        if ((*residence)->injection && post_is_asked((*residence)->world))
            answer(&(struct visit){ native, *residence }, rematcher);
}

static bool lacks_grafts(const struct residence *residence)
{
    VEC_EACH (plan, &residence->plans) {
        bool is_grafted = !(*plan)->hooks.count;
        VEC_EACH (graft, &residence->injection->grafts)
            is_grafted |= graft->plan == &(*plan)->graft;
        if (!is_grafted)
            return true;
    }
    return false;
}

void catch_up_residences(struct native_run *native)
{
    VEC_EACH (each, &native->residences) {
        struct visit visit = { native, *each };
        struct error err;
        if (!(*each)->injection || !lacks_grafts(*each))
            continue;
        if ((*each)->injection->keeper)
            keeper_disarm((*each)->injection->keeper);
        if (!freeze_process((*each)->pid, update_grafts, &visit, &err) || !arm(*each, &err))
            warn_about(&visit, "some probes could not be put in", &err);
    }
}

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "symbols/history.h"
#include "trace/native/tables.h"
#include "trace/notices.h"
#include "trace/run.h"
#include "trace/unwind_maps.h"

#define SWEEP_INTERVAL_MS 2000
/* A notice can be held up by an earlier one whose thread was preempted while it wrote. */
#define TICKET_PATIENCE_NS (2 * NS_PER_S)
#define TICKET_PAUSE_US 200

struct user_stacks {
    pthread_mutex_t lock;
    pthread_t thread;
    bool is_running, walks, has_lost_patience;
    int stop_fd;
    pid_t target;
    uint32_t own_view;       /* the tracer's, which BEGIN and END see */
    struct watcher *watcher; /* these two are NULL without privilege */
    struct notices *notices;
    struct unwind_maps maps;
    struct history history;
    struct {
        pid_t pid;
        size_t table_count;
        struct unwind_process process;
    } last_sent;
    uint64_t frames[OPTION_MAX_FRAMES];
};

/* Tells the probes what the process has mapped now. */
static void publish(struct user_stacks *stacks, struct life *life, struct unwind_process process)
{
    const struct view *view = history_view(&stacks->history, life, HISTORY_NOW);
    struct modules *modules = &stacks->history.modules;
    if (life->is_target && stacks->walks)
        VEC_EACH (region, &view->regions)
            modules_unwinding(modules, region, true);
    if (life->pid == getpid())
        stacks->own_view = view->number;

    /* One burst of notices asks for the same thing many times. */
    const struct unwind_process *last = &stacks->last_sent.process;
    if (stacks->last_sent.pid == life->pid && last->owner == view->number &&
        last->stamp == process.stamp && last->code_pages == process.code_pages &&
        stacks->last_sent.table_count == modules->table_count)
        return;
    unwind_maps_put(&stacks->maps, life->pid, process, view);
    process.owner = view->number;
    stacks->last_sent.pid = life->pid;
    stacks->last_sent.table_count = modules->table_count;
    stacks->last_sent.process = process;
}

static void take_event(void *context, const struct process_event *event)
{
    struct user_stacks *stacks = context;
    struct life *life = history_take(&stacks->history, event);
    if (event->kind == PROCESS_EVENTS_LOST)
        unwind_maps_sweep(&stacks->maps, true);
    else if (life && event->kind != PROCESS_MAPPED)
        unwind_maps_remove(&stacks->maps, event->pid);
    else if (!life)
        return;
    stacks->last_sent.pid = 0;
    if (!life || life->is_over || !life->is_complete)
        return;
    struct unwind_process process = { 0 };
    pid_t model = event->kind == PROCESS_FORKED ? event->parent : event->pid;
    if (!unwind_maps_find(&stacks->maps, model, &process) && !life->is_target)
        return;
    if (life->is_target)
        process.stamp = history_stamp(life->pid);
    publish(stacks, life, process);
}

static struct answer answer_notice(void *context, const struct notice *notice)
{
    struct user_stacks *stacks = context;
    struct history *history = &stacks->history;
    const struct unwind_notice *head = &notice->head;
    struct life *life = history_life(history, (pid_t)head->pid, head->time_ns);
    struct stack_copy copy = { head->registers, notice->pieces.items, notice->pieces.count };
    struct walked_stack stack = { stacks->frames, MIN(head->most_frames, OPTION_MAX_FRAMES),
                                  .outcome = WALK_OUT_OF_DATE };
    const struct view *view = NULL;
    /* No event tells of code that mremap() has moved. */
    for (int doubts = 0; doubts <= 1 && stack.outcome == WALK_OUT_OF_DATE; doubts++) {
        history_complete(history, life, head->stamp, doubts);
        view = history_view(history, life, head->time_ns);
        stack.outcome = WALK_WHOLE;
        if (stack.most_frames)
            unwind_copy(&history->modules, view, &copy, &stack);
    }
    /* The probe will not say which table it lacks. */
    if ((head->flags & WALK_NEEDS_TABLES) && !stack.most_frames)
        VEC_EACH (region, &view->regions)
            modules_unwinding(&history->modules, region, true);
    if (!life->is_over)
        publish(stacks, life, (struct unwind_process){ head->stamp, head->code_pages });
    uint64_t mark = is_cut_short(stack.outcome, head->flags) ? OWNER_IS_CUT_SHORT : 0;
    return (struct answer){ view->number | mark, (const uint8_t *)stack.frames,
                            stack.count * sizeof(uint64_t) };
}

/* The events come second, so that they include all that happened before each notice. */
static void catch_up(struct user_stacks *stacks)
{
    notices_gather(stacks->notices);
    watcher_read(stacks->watcher, take_event, stacks);
    notices_answer(stacks->notices, answer_notice, stacks);
}

static void *serve(void *context)
{
    struct user_stacks *stacks = context;
    struct pollfd waits[] = { { stacks->stop_fd, POLLIN },
                              { notices_fd(stacks->notices), POLLIN },
                              { watcher_fd(stacks->watcher), POLLIN } };
    uint64_t swept_ns = monotonic_ns();
    while (poll(waits, COUNT_OF(waits), SWEEP_INTERVAL_MS) < 0 || !waits[0].revents) {
        pthread_mutex_lock(&stacks->lock);
        catch_up(stacks);
        if (monotonic_ns() - swept_ns >= SWEEP_INTERVAL_MS * NS_PER_MS) {
            history_sweep(&stacks->history);
            unwind_maps_sweep(&stacks->maps, false);
            stacks->last_sent.pid = 0;
            swept_ns = monotonic_ns();
        }
        pthread_mutex_unlock(&stacks->lock);
    }
    return NULL;
}

static bool start_thread(struct user_stacks *stacks, struct error *err)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    stacks->stop_fd = eventfd(0, EFD_CLOEXEC);
    int cause = stacks->stop_fd < 0 ? errno : pthread_create(&stacks->thread, NULL, serve, stacks);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    stacks->is_running = cause == 0;
    return stacks->is_running || fail(err, NOWHERE, cause, "cannot start a thread for user stacks");
}

bool user_stacks_open(struct run *run, struct error *err)
{
    if (!run->image.maps.items[MAP_unwind_notices].entries)
        return true;
    struct user_stacks *stacks = run->user_stacks = must_calloc(1, sizeof(*stacks));
    pthread_mutex_init(&stacks->lock, NULL);
    stacks->walks = run->image.walks_user_stacks;
    stacks->stop_fd = -1;
    stacks->history.follows_everyone = !user_stacks_are_confined(run);
    stacks->history.clock_offset_ns = run->memory.clock_offset_ns;
    stacks->history.modules.warner = run->request->warner;
    stacks->target = run->children.count ? child_pid(run->children.items[0]) : 0;
    if (!run->is_privileged)
        return true;
    stacks->maps =
        (struct unwind_maps){ run->map_fds[MAP_unwind_nodes], run->map_fds[MAP_unwind_processes],
                              &stacks->history.modules };
    stacks->notices = notices_open(run->map_fds[MAP_unwind_notices], err);
    stacks->watcher = stacks->notices ? watcher_open(WATCH_EVERY_PROCESS, err) : NULL;
    if (!stacks->watcher)
        return false;
    VEC_EACH (child, &run->children) {
        struct life *life = history_life(&stacks->history, child_pid(*child), HISTORY_NOW);
        life->is_target = true;
        uint64_t stamp = history_stamp(life->pid);
        history_complete(&stacks->history, life, stamp, false);
        publish(stacks, life, (struct unwind_process){ stamp });
    }
    return start_thread(stacks, err);
}

void user_stacks_furnish(struct user_stacks *stacks, pid_t pid, struct world_tables *tables,
                         bool is_new_program)
{
    if (!stacks)
        return;
    struct history *history = &stacks->history;
    pthread_mutex_lock(&stacks->lock);
    uint64_t now_ns = monotonic_ns() - (uint64_t)history->clock_offset_ns;
    if (stacks->watcher)
        watcher_read(stacks->watcher, take_event, stacks);
    else if (is_new_program)
        history_take(history, &(struct process_event){ PROCESS_EXECUTED, now_ns, pid });
    struct life *life = history_life(history, pid, HISTORY_NOW);
    life->is_complete = false;
    history_complete(history, life, 0, false);
    world_tables_put(tables, &history->modules, history_view(history, life, HISTORY_NOW),
                     stacks->walks);
    pthread_mutex_unlock(&stacks->lock);
}

void user_stacks_close(struct user_stacks *stacks)
{
    if (!stacks)
        return;
    if (stacks->is_running && eventfd_write(stacks->stop_fd, 1) == 0)
        pthread_join(stacks->thread, NULL);
    close_fd(&stacks->stop_fd);
    watcher_close(stacks->watcher);
    notices_close(stacks->notices);
    history_free(&stacks->history);
    pthread_mutex_destroy(&stacks->lock);
    free(stacks);
}

static void redeem(struct user_stacks *stacks, struct user_addresses *addresses)
{
    struct answer answer = { OWNER_IS_CUT_SHORT | OWNER_IS_PID };
    uint64_t ticket = addresses->owner & OWNER_NUMBER_MASK, start_ns = monotonic_ns();
    for (int tries = 0; !notices_find(stacks->notices, ticket, &answer); tries++) {
        if (tries && (stacks->has_lost_patience |= monotonic_ns() - start_ns > TICKET_PATIENCE_NS))
            break;
        if (tries)
            usleep(TICKET_PAUSE_US);
        catch_up(stacks);
    }
    addresses->owner = answer.owner;
    if (!addresses->is_symbol) {
        addresses->bytes = answer.frames;
        addresses->size = answer.size;
    } else if (answer.size > sizeof(uint64_t)) {
        /* The symbol is that of ucaller, which the probe could not find. */
        addresses->bytes = answer.frames + sizeof(uint64_t);
    }
}

/* NULL if there is none. */
static const struct view *view_of(struct user_stacks *stacks, uint64_t owner)
{
    uint64_t number = owner & OWNER_NUMBER_MASK;
    if (number && !(owner & OWNER_IS_PID))
        return views_find(&stacks->history.views, number);
    pid_t pid = owner & OWNER_IS_PID ? (pid_t)number : stacks->target;
    if (pid <= 0)
        return NULL;
    if (stacks->watcher)
        watcher_read(stacks->watcher, take_event, stacks);
    struct life *life = history_life(&stacks->history, pid, HISTORY_NOW);
    history_complete(&stacks->history, life, 0, false);
    return history_view(&stacks->history, life, HISTORY_NOW);
}

void user_stacks_settle(void *context, struct user_addresses *addresses)
{
    struct user_stacks *stacks = ((struct run *)context)->user_stacks;
    if (!stacks || !addresses->owner)
        return;
    pthread_mutex_lock(&stacks->lock);
    if (addresses->owner & OWNER_IS_TICKET && stacks->notices)
        redeem(stacks, addresses);
    const struct view *view = view_of(stacks, addresses->owner);
    if (view && !addresses->is_symbol)
        view = views_narrow(&stacks->history.views, view, addresses->bytes, addresses->size);
    addresses->owner =
        (addresses->owner & OWNER_IS_CUT_SHORT) | (view ? view->number : OWNER_IS_PID);
    pthread_mutex_unlock(&stacks->lock);
}

struct symbol_name user_stacks_name(struct user_stacks *stacks, uint64_t owner, uint64_t address)
{
    if (!stacks)
        return (struct symbol_name){ 0 };
    pthread_mutex_lock(&stacks->lock);
    const struct view *view = view_of(stacks, owner);
    struct address_name name = view ? view_name(view, address) : (struct address_name){ 0 };
    /* END runs in the tracer, but an address that it prints was saved in the target. */
    if (!name.module && view && view->number == stacks->own_view && (view = view_of(stacks, 0)))
        name = view_name(view, address);
    pthread_mutex_unlock(&stacks->lock);
    return (struct symbol_name){ name.module, name.function, name.offset };
}

/* Orders to run or step, either way. */
#include <inttypes.h>

#include "replay/gdb/registers.h"
#include "replay/gdb/server.h"
#include "replay/play/copy.h"

#define COPY_TICKS (1U << 21)

struct order {
    bool is_backward, steps;
    bool is_locked; /* gdb believes that no other thread runs, and must hear of none */
    struct thread_name thread;
    uint64_t start, end; /* a range to step through */
};

static struct halt run_copy(struct server *server, struct order order, struct error *err)
{
    struct replay_thread *copy = server->copy;
    const struct general_registers *registers = &copy->task.registers.general;
    struct halt halt = { HALT_NONE, copy->id };
    uint64_t return_address = read_word(server, copy, registers->r[RSP]);
    if (!server->has_copy_run &&
        !timeline_find_breakpoint(server->timeline, copy->process, return_address))
        say(server, "This runs in a throwaway copy; `monitor discard` goes back to the replay.\n");
    server->has_copy_run = server->timeline->prints = true;
    set_sequel(server, SEQUEL_NONE);
    cache_mute_breakpoints(server->replayer->cache, false);
    while (!halt.kind) {
        enum copy_stop stop = copy_run(server->replayer, copy, order.steps ? 0 : COPY_TICKS, err);
        if (stop == COPY_STUCK)
            error_set(err, NOWHERE, 0,
                      "a throwaway copy cannot exit, raise a signal or wait for a thread");
        if (stop == COPY_STUCK || stop == COPY_FAILED)
            halt.kind = HALT_FAILED;
        else if (stop == COPY_FAULTED)
            halt = (struct halt){ HALT_SIGNAL, copy->id, (uint64_t)server->replayer->fault };
        else if (stop == COPY_BREAKPOINT &&
                 timeline_find_breakpoint(server->timeline, copy->process, registers->pc))
            halt.kind = HALT_BREAKPOINT;
        else if (order.steps && (registers->pc < order.start || registers->pc >= order.end))
            halt.kind = HALT_STEPPED;
        else if (link_is_interrupted(&server->session.link))
            halt.kind = HALT_INTERRUPTED;
    }
    server->timeline->prints = false;
    return halt;
}

static bool is_news_of_thread(struct halt halt)
{
    return halt.kind >= HALT_STEPPED && halt.kind <= HALT_FORK;
}

/*
 * To step over a breakpoint gdb removes it, and holds the other threads. A replay cannot hold them
 * while the step waits in a system call. So the step ends there, and their halt is told next.
 */
static struct halt step_alone(struct server *server, struct stepping stepping, struct error *err)
{
    struct timeline *timeline = server->timeline;
    const struct replay_thread *thread = replay_find_thread(server->replayer, stepping.thread);
    struct breakpoint removed = { thread->process, thread->task.registers.general.pc };
    struct x86_instruction instruction;
    bool keeps = task_instruction(&thread->task, &instruction) && instruction.kind == X86_SYSCALL &&
                 !timeline_find_breakpoint(timeline, removed.process, removed.pc);
    if (keeps)
        timeline_add_breakpoint(timeline, removed);
    struct halt halt;
    for (;;) {
        halt = timeline_forward(timeline, stepping, err);
        thread = replay_find_thread(server->replayer, stepping.thread);
        bool is_own = halt.thread == stepping.thread;
        if (!thread || !is_news_of_thread(halt) || (is_own && halt.kind != HALT_BREAKPOINT))
            break;
        if (thread->is_in_call) {
            server->session.deferred = halt;
            halt.kind = HALT_STEPPED;
            break;
        }
    }
    if (keeps)
        timeline_remove_breakpoint(timeline, removed.process, removed.pc);
    if (thread && halt.kind != HALT_EXEC)
        halt.thread = stepping.thread;
    return halt;
}

static bool still_halts(const struct server *server, struct halt halt)
{
    const struct replay_thread *thread = replay_find_thread(server->replayer, halt.thread);
    return halt.kind != HALT_BREAKPOINT ||
           timeline_find_breakpoint(server->timeline, thread->process,
                                    thread->task.registers.general.pc);
}

static struct halt go_once(struct server *server, struct order order, uint32_t thread,
                           struct error *err)
{
    struct stepping stepping = { order.steps ? thread : 0, order.start, order.end };
    struct halt deferred = server->session.deferred;
    server->session.deferred.kind = HALT_NONE;
    if (order.is_backward && order.steps)
        return timeline_step_back(server->timeline, thread, err);
    if (order.is_backward)
        return timeline_backward(server->timeline, err);
    if (order.is_locked && order.steps)
        return step_alone(server, stepping, err);
    if (deferred.kind && still_halts(server, deferred))
        return deferred;
    return timeline_forward(server->timeline, stepping, err);
}

static struct halt go(struct server *server, struct order order, uint32_t thread, struct error *err)
{
    for (;;) {
        struct halt halt = go_once(server, order, thread, err);
        if (halt.kind == HALT_THREAD_GONE && !order.is_locked)
            order.steps = false;
        else if ((halt.kind != HALT_FORK || !is_attached(server, (uint32_t)halt.value)) &&
                 (!order.is_locked || !is_news_of_thread(halt) || halt.thread == thread))
            return halt;
    }
}

/* With `set detach-on-fork off`, gdb may resume a process other than the one it last did. */
static void follow(struct server *server, const struct replay_thread *thread)
{
    struct session *session = &server->session;
    if (thread->process == server->timeline->process)
        return;
    VEC_EACH (each, &session->attached)
        if (*each == thread->process)
            *each = server->timeline->process;
    server->timeline->process = thread->process;
    session->image = thread->image;
    session->deferred.kind = HALT_NONE;
}

/* gdb says that the history ends, but it is only this program's or this thread's. */
static void say_why_no_step_back(struct server *server, const struct replay_thread *thread)
{
    if (thread->id != thread->process)
        say(server, "Thread %u is born here; `reverse-continue` goes further back.\n", thread->id);
    else if (thread->image.is_by_exec && thread->image.event != 1)
        say(server, "This program begins here; `reverse-continue` goes back past its exec.\n");
}

static void report(struct server *server, struct halt halt, const struct error *err)
{
    char text[INSTANT_TEXT_SIZE];
    if (halt.kind == HALT_FAILED)
        say_error(server, err);
    if (halt.kind == HALT_END)
        say_why_it_ends(server);
    if (halt.other_process)
        say(server, "Process %u makes this access, through shared memory, at %s.\n",
            halt.other_process, instant_format(timeline_name_now(server->timeline), text));
    if (halt.other_thread)
        say(server, "This step back has undone an access that thread %u makes at %s.\n",
            halt.other_thread, instant_format(halt.access, text));
    if (halt.kind == HALT_THREAD_GONE && server->session.has_no_resumed)
        reply_text(server, "N");
    else
        reply_halt(server, halt);
}

static void resume(struct server *server, struct order order)
{
    struct session *session = &server->session;
    const struct replay_thread *thread = find_thread(server, order.thread);
    struct error err;
    if (!thread || (order.is_locked && thread->id != order.thread.id)) {
        say(server, "unstir: that thread does not exist at this instant\n");
        /* gdb keeps the last thread of a process, and after "N" would wait for it for ever. */
        reply_text(server, thread && session->has_no_resumed ? "N" : "E03");
        return;
    }
    follow(server, thread);
    if (server->copy && !order.is_backward && !session->stays && !copy_is_at_home(server)) {
        report(server, run_copy(server, order, &err), &err);
        return;
    }
    if (server->copy && !server->has_copy_run)
        say(server, "The replay goes on without the changes that were made to the program.\n");
    discard_copy(server);
    if (thread->image.event != session->image.event) {
        reply_halt(server, (struct halt){ HALT_EXEC, thread->process });
    } else if (session->stays) {
        session->stays = false;
        struct halt halt = timeline_tell(server->timeline, (struct halt){ HALT_STEPPED });
        reply_halt(server, (struct halt){ HALT_NONE, halt.thread });
    } else {
        struct halt halt = go(server, order, thread->id, &err);
        /* Such a step has moved nothing, so the thread is still there. */
        if (order.steps && halt.kind == HALT_BEGINNING)
            say_why_no_step_back(server, thread);
        report(server, halt, &err);
        checkpoints_trim(&server->timeline->checkpoints);
    }
}

/* The signal that gdb asks for is ignored: a thread gets those that it got when it was recorded. */
void on_resume(struct server *server, struct reader *request)
{
    struct order order = { .is_locked = true };
    size_t count = 0;
    for (; take_text(request, ";"); count++) {
        struct order action = { .is_locked = order.is_locked };
        uint64_t letter = read_le(request, 1);
        action.steps = letter == 's' || letter == 'S' || letter == 'r';
        if (letter == 'C' || letter == 'S')
            take_hex(request);
        if (letter == 'r') {
            action.start = take_hex(request);
            expect_text(request, ",");
            action.end = take_hex(request);
        }
        if (take_text(request, ":"))
            action.thread = take_thread(request);
        if (!count || (action.steps && !order.steps))
            order = action;
        order.is_locked &= action.thread.id && !count;
    }
    request->truncated |= !count || request->left;
    if (!request->truncated)
        resume(server, order);
}

/* gdb does not say which thread is to step back, but it has just looked at it. */
static void resume_chosen(struct server *server, struct order order)
{
    const struct session *session = &server->session;
    /* With several inferiors, it may last have looked at another, to insert breakpoints. */
    bool is_elsewhere =
        session->resumed.process && session->resumed.process != session->mentioned.process;
    order.thread = session->resumed.id || is_elsewhere ? session->resumed : session->mentioned;
    resume(server, order);
}

void on_continue(struct server *server, struct reader *request)
{
    (void)request;
    resume_chosen(server, (struct order){ 0 });
}

void on_step(struct server *server, struct reader *request)
{
    (void)request;
    resume_chosen(server, (struct order){ .steps = true });
}

void on_continue_back(struct server *server, struct reader *request)
{
    (void)request;
    resume_chosen(server, (struct order){ .is_backward = true });
}

void on_step_back(struct server *server, struct reader *request)
{
    (void)request;
    resume_chosen(server, (struct order){ .is_backward = true, .steps = true });
}

void on_halt_reason(struct server *server, struct reader *request)
{
    (void)request;
    reply_halt(server, (struct halt){ HALT_STEPPED, server->session.halt.thread });
}

static bool check_arrival(const struct server *server, struct instant instant, uint32_t process,
                          struct error *err)
{
    const struct replayer *replayer = server->replayer;
    char text[INSTANT_TEXT_SIZE];
    bool is_after_event = !instant.ticks && !instant.pc;
    if (!is_after_event && !replay_is_exactly_at(replayer, instant))
        return fail(err, NOWHERE, 0, "the run has no instant %s", instant_format(instant, text));
    if (process ? !replay_find_process(replayer, process) : !replayer->threads.count)
        return fail(err, NOWHERE, 0, "process %u does not exist at %s", process,
                    instant_format(instant, text));
    return true;
}

bool jump_to(struct server *server, struct instant instant, uint32_t process, struct error *err)
{
    struct instant origin = replay_instant(server->replayer);
    uint64_t count = log_extent(server->replayer->log)->event_count;
    if (instant.event >= count + (instant.ticks != AT_EVENT))
        return fail(err, NOWHERE, 0, "the recording has only %" PRIu64 " events", count);
    /* Event 1 loads the command, and nothing is to be seen before it. */
    if (!instant.event && instant.ticks == AT_EVENT)
        instant = (struct instant){ 1, .count = NO_COUNT };
    discard_copy(server);
    server->session.deferred.kind = HALT_NONE;
    if (timeline_seek(server->timeline, instant, err) &&
        check_arrival(server, instant, process, err))
        return true;
    timeline_seek(server->timeline, origin, &(struct error){ 0 });
    return false;
}

/* `run` and `start` go back to where the session began. */
void on_run(struct server *server, struct reader *request)
{
    struct session *session = &server->session;
    (void)request;
    if (!jump_to(server, server->start, server->start_process, &(struct error){ 0 })) {
        reply_text(server, "E01");
        return;
    }
    timeline_clear(server->timeline, 0);
    server->timeline->process = server->start_process;
    session->attached.count = 0;
    session->has_ended = false;
    struct image image = replay_find_process(server->replayer, server->start_process)->image;
    if (image.path == session->image.path)
        session->image = image;
    reply_halt(server, timeline_tell(server->timeline, (struct halt){ HALT_STEPPED }));
}

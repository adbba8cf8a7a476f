/* Tells gdb where and why the replay has halted. */
#include <inttypes.h>
#include <sys/wait.h>

#include "replay/gdb/registers.h"
#include "replay/gdb/server.h"

#define FIRST_REAL_TIME 32
#define GDB_UNKNOWN_SIGNAL 143

/* The protocol has its own numbers for signals. */
static uint64_t signal_to_gdb(uint64_t number)
{
    static const uint8_t numbers[] = {
        [SIGHUP] = 1,           [SIGINT] = 2,    [SIGQUIT] = 3,
        [SIGILL] = 4,           [SIGTRAP] = 5,   [SIGABRT] = 6,
        [SIGFPE] = 8,           [SIGKILL] = 9,   [SIGBUS] = 10,
        [SIGSEGV] = 11,         [SIGSYS] = 12,   [SIGPIPE] = 13,
        [SIGALRM] = 14,         [SIGTERM] = 15,  [SIGURG] = 16,
        [SIGSTOP] = 17,         [SIGTSTP] = 18,  [SIGCONT] = 19,
        [SIGCHLD] = 20,         [SIGTTIN] = 21,  [SIGTTOU] = 22,
        [SIGIO] = 23,           [SIGXCPU] = 24,  [SIGXFSZ] = 25,
        [SIGVTALRM] = 26,       [SIGPROF] = 27,  [SIGWINCH] = 28,
        [SIGUSR1] = 30,         [SIGUSR2] = 31,  [SIGPWR] = 32,
        [FIRST_REAL_TIME] = 77, [NSIG - 1] = 78, [SIGSTKFLT] = GDB_UNKNOWN_SIGNAL,
    };
    if (number > FIRST_REAL_TIME && number < NSIG - 1)
        return number + 12;
    return number < NSIG ? numbers[number] : GDB_UNKNOWN_SIGNAL;
}

uint64_t signal_from_gdb(uint64_t number)
{
    for (uint64_t each = 1; each < NSIG; each++)
        if (signal_to_gdb(each) == number)
            return each;
    return 0;
}

void say_why_it_ends(struct server *server)
{
    const struct replayer *replayer = server->replayer;
    const struct event *event = &replayer->pending;
    uint32_t process = server->timeline->process;
    int status = (int)event->result;
    if (replayer->ending == ENDING_STOPPED)
        say(server, "The recording was stopped here: %s.\n", replayer->reason);
    else if (replayer->ending)
        say(server, "The recording is cut short here.\n");
    else if (event->kind == EVENT_EXIT && WIFSIGNALED(status))
        say(server, "Process %u dies here of signal %d (%s).\n", process, WTERMSIG(status),
            strsignal(WTERMSIG(status)));
    else
        say(server, "Process %u exits here with status %d.\n", process,
            event->kind == EVENT_EXIT ? WEXITSTATUS(status) : (uint8_t)event->registers.r[RDI]);
}

static uint64_t signal_of(struct halt halt)
{
    switch (halt.kind) {
    case HALT_SIGNAL:
        return signal_to_gdb(halt.value);
    case HALT_INTERRUPTED:
        return signal_to_gdb(SIGINT);
    case HALT_NONE:
    case HALT_THREAD_GONE:
    case HALT_FAILED:
        return 0;
    default:
        return signal_to_gdb(SIGTRAP);
    }
}

static void add_exec(struct server *server, const struct replay_thread *thread)
{
    const char *path = program_path(server, thread);
    server->session.image = thread->image;
    memset(server->session.tls_symbols, 0, sizeof(server->session.tls_symbols));
    if (!server->session.has_exec_events)
        return;
    path = path ? path : thread->image.path;
    reply_text(server, "exec:");
    text_add_hex(&server->reply, path, strlen(path));
    reply_text(server, ";");
}

static void add_reason(struct server *server, struct halt halt, const struct replay_thread *thread)
{
    static const char *const watch_names[] = {
        [WATCH_READS] = "rwatch", [WATCH_WRITES] = "watch", [WATCH_READS | WATCH_WRITES] = "awatch"
    };
    struct text *reply = &server->reply;
    switch (halt.kind) {
    case HALT_BREAKPOINT:
        reply_text(server, server->session.has_swbreak ? "swbreak:;" : "");
        break;
    case HALT_WATCHPOINT:
        text_printf(reply, "%s:%" PRIx64 ";", watch_names[halt.watch_kinds], halt.value);
        break;
    case HALT_CALL_ENTRY:
    case HALT_CALL_RETURN:
        text_printf(reply, "syscall_%s:%" PRIx64 ";",
                    halt.kind == HALT_CALL_ENTRY ? "entry" : "return", halt.value);
        break;
    case HALT_FORK:
        text_printf(reply, "fork:p%" PRIx64 ".%" PRIx64 ";", halt.value, halt.value);
        VEC_PUSH(&server->session.arena, &server->session.attached, (uint32_t)halt.value);
        break;
    case HALT_EXEC:
        add_exec(server, thread);
        break;
    case HALT_BEGINNING:
    case HALT_END:
        text_printf(reply, "replaylog:%s;", halt.kind == HALT_END ? "end" : "begin");
        break;
    default:
        break;
    }
}

void reply_halt(struct server *server, struct halt halt)
{
    static const uint8_t expedited[] = { GDB_RBP, GDB_RSP, GDB_RIP };
    struct session *session = &server->session;
    struct replay_thread *thread =
        shown_thread(server, find_thread(server, (struct thread_name){ 0, halt.thread }));
    if (!thread) {
        text_printf(&server->reply, "X%02x", SIGKILL);
        return;
    }
    session->halt = halt;
    session->halt.thread = thread->id;
    session->general = session->mentioned = (struct thread_name){ thread->process, thread->id };
    text_printf(&server->reply, "T%02" PRIx64, signal_of(halt));
    add_reason(server, halt, thread);
    for (size_t i = 0; i < COUNT_OF(expedited); i++) {
        text_printf(&server->reply, "%02x:", expedited[i]);
        add_register(server, thread, expedited[i]);
        reply_text(server, ";");
    }
    reply_text(server, "thread:");
    reply_thread(server, thread);
    reply_text(server, ";");
}

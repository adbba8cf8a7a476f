/* Takes each packet to its handler, and answers those about the session, threads and breakpoints.
 */
#include "replay/gdb/server.h"

#include <stdarg.h>

#include "replay/gdb/condition.h"

#define FEATURES                                                                               \
    "PacketSize=%x;QStartNoAckMode+;QPassSignals+;QCatchSyscalls+;ConditionalBreakpoints+;"    \
    "ReverseStep+;ReverseContinue+;multiprocess+;swbreak+;hwbreak+;fork-events+;exec-events+;" \
    "no-resumed+;vContSupported+;qXfer:features:read+;qXfer:auxv:read+;qXfer:exec-file:read+;" \
    "qXfer:libraries-svr4:read+;qXfer:threads:read+;qXfer:siginfo:read+;qXfer:siginfo:write+"

void reply_text(struct server *server, const char *text)
{
    text_add(&server->reply, text, strlen(text));
}

void reply_thread(struct server *server, const struct replay_thread *thread)
{
    if (server->session.has_multiprocess)
        text_printf(&server->reply, "p%x.", thread->process);
    text_printf(&server->reply, "%x", thread->id);
}

static uint32_t take_id(struct reader *request)
{
    return take_text(request, "-1") ? 0 : (uint32_t)take_hex(request);
}

struct thread_name take_thread(struct reader *request)
{
    struct thread_name name = { 0 };
    bool has_process = take_text(request, "p");
    if (has_process)
        name.process = take_id(request);
    if (!has_process || take_text(request, "."))
        name.id = take_id(request);
    return name;
}

void say(struct server *server, const char *format, ...)
{
    char line[2048];
    struct text packet = { 0 };
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_add(&packet, "O", 1);
    text_add_hex(&packet, line, strlen(line));
    link_send(&server->session.link, &packet);
    free(packet.bytes);
}

void say_error(struct server *server, const struct error *err)
{
    say(server, "unstir: %s%s%s\n", err->text, err->cause ? ": " : "",
        err->cause ? strerror(err->cause) : "");
}

struct replay_thread *find_thread(const struct server *server, struct thread_name name)
{
    struct replay_thread *thread = replay_find_thread(server->replayer, name.id);
    if (thread)
        return thread;
    uint32_t process = name.process ? name.process : server->timeline->process;
    thread = replay_find_thread(server->replayer, server->session.halt.thread);
    return thread && thread->process == process ? thread
                                                : replay_find_process(server->replayer, process);
}

bool is_attached(const struct server *server, uint32_t process)
{
    VEC_EACH (each, &server->session.attached)
        if (*each == process)
            return true;
    return process == server->timeline->process;
}

static bool offers(const struct reader *request, const char *feature)
{
    const char *found = strstr((const char *)request->at, feature);
    return found && (found[-1] == ':' || found[-1] == ';');
}

static void on_supported(struct server *server, struct reader *request)
{
    struct session *session = &server->session;
    session->has_multiprocess = offers(request, "multiprocess+");
    session->has_exec_events = offers(request, "exec-events+");
    session->has_no_resumed = offers(request, "no-resumed+");
    session->has_swbreak = offers(request, "swbreak+");
    server->timeline->catches_forks = offers(request, "fork-events+") && session->has_multiprocess;
    text_printf(&server->reply, FEATURES, PACKET_LIMIT);
}

static void on_no_acks(struct server *server, struct reader *request)
{
    (void)request;
    server->session.link.skips_acks = true;
    reply_text(server, "OK");
}

static void on_choose_thread(struct server *server, struct reader *request)
{
    bool is_general = take_text(request, "g");
    if (!is_general)
        expect_text(request, "c");
    struct thread_name name = take_thread(request);
    *(is_general ? &server->session.general : &server->session.resumed) = name;
    if (name.id)
        server->session.mentioned = name;
    reply_text(server, "OK");
}

static void on_is_alive(struct server *server, struct reader *request)
{
    struct thread_name name = take_thread(request);
    bool is_alive = replay_find_thread(server->replayer, name.id);
    if (is_alive)
        server->session.mentioned = name;
    reply_text(server, is_alive ? "OK" : "E01");
}

static void on_current_thread(struct server *server, struct reader *request)
{
    const struct replay_thread *thread = find_thread(server, server->session.general);
    if (thread && !request->left) {
        reply_text(server, "QC");
        reply_thread(server, thread);
    }
}

static void on_list_threads(struct server *server, struct reader *request)
{
    (void)request;
    VEC_EACH (thread, &server->replayer->threads) {
        if (is_attached(server, (*thread)->process)) {
            reply_text(server, server->reply.size ? "," : "m");
            reply_thread(server, *thread);
        }
    }
}

static void on_pass_signals(struct server *server, struct reader *request)
{
    server->timeline->quiet_signals = 0;
    while (request->left && !request->truncated) {
        uint64_t number = signal_from_gdb(take_hex(request));
        if (number)
            server->timeline->quiet_signals |= SIGNAL_BIT(number);
        take_text(request, ";");
    }
    reply_text(server, "OK");
}

static void on_catch_calls(struct server *server, struct reader *request)
{
    struct timeline *timeline = server->timeline;
    timeline->catches_calls = take_hex(request);
    memset(timeline->caught_calls, !request->left, sizeof(timeline->caught_calls));
    while (take_text(request, ";")) {
        uint64_t number = take_hex(request);
        if (number < SYSCALL_COUNT)
            timeline->caught_calls[number] = true;
    }
    reply_text(server, "OK");
}

static void change_breakpoint(struct server *server, struct reader *request, bool adds)
{
    static const unsigned kinds[] = { 0, 0, WATCH_WRITES, WATCH_READS, WATCH_READS | WATCH_WRITES };
    uint32_t process = server->session.general.process;
    struct watch watch = { process ? process : server->timeline->process };
    uint64_t type = take_hex(request);
    expect_text(request, ",");
    watch.address = take_hex(request);
    expect_text(request, ",");
    watch.size = take_hex(request);
    if (request->truncated || type >= COUNT_OF(kinds))
        return;
    watch.kinds = kinds[type];
    bool is_done = true;
    if (watch.kinds && adds)
        is_done = timeline_add_watch(server->timeline, watch);
    else if (watch.kinds)
        timeline_remove_watch(server->timeline, watch);
    else if (adds)
        timeline_add_breakpoint(server->timeline, (struct breakpoint){ watch.process, watch.address,
                                                                       condition_parse(request) });
    else
        timeline_remove_breakpoint(server->timeline, watch.process, watch.address);
    reply_text(server, is_done ? "OK" : "E01");
}

static void on_add_breakpoint(struct server *server, struct reader *request)
{
    change_breakpoint(server, request, true);
}

static void on_remove_breakpoint(struct server *server, struct reader *request)
{
    change_breakpoint(server, request, false);
}

/* After a fork, gdb lets go of the process that it does not follow. */
static void on_leave(struct server *server, struct reader *request)
{
    struct session *session = &server->session;
    uint32_t process = take_text(request, ";") ? take_id(request) : server->timeline->process;
    for (size_t i = session->attached.count; i-- > 0;)
        if (session->attached.items[i] == process)
            session->attached.items[i] = session->attached.items[--session->attached.count];
    discard_copy(server);
    timeline_clear(server->timeline, process);
    session->general = session->resumed = session->mentioned = (struct thread_name){ 0 };
    session->has_ended = process == server->timeline->process;
    while (session->has_ended && session->attached.count) {
        const struct replay_thread *heir = replay_find_process(
            server->replayer, session->attached.items[--session->attached.count]);
        if (heir) {
            server->timeline->process = heir->process;
            session->image = heir->image;
            session->has_ended = false;
        }
    }
    reply_text(server, "OK");
}

/* The first prefix that fits is taken. */
static const struct command {
    const char *prefix;
    handler *handle;
    const char *reply;
} commands[] = {
    { "m", on_read_memory },
    { "M", on_write_memory },
    { "X", on_write_memory },
    { "g", on_read_registers },
    { "G", on_write_registers },
    { "p", on_read_register },
    { "P", on_write_register },
    { "Z", on_add_breakpoint },
    { "z", on_remove_breakpoint },
    { "H", on_choose_thread },
    { "T", on_is_alive },
    { "?", on_halt_reason },
    { "!", .reply = "OK" },
    { "c", on_continue },
    { "C", on_continue },
    { "s", on_step },
    { "S", on_step },
    { "bc", on_continue_back },
    { "bs", on_step_back },
    { "D", on_leave },
    { "k", on_leave },
    { "vKill", on_leave },
    { "vRun", on_run },
    { "vCont?", .reply = "vCont;c;C;s;S;r" },
    { "vCont", on_resume },
    { "vFile:", on_file },
    { "qXfer:", on_transfer },
    { "qSupported", on_supported },
    { "qSymbol:", on_symbol },
    { "qGetTLSAddr:", on_tls_address },
    { "qRcmd,", on_monitor },
    { "qAttached", .reply = "0" },
    { "qC", on_current_thread },
    { "qfThreadInfo", on_list_threads },
    { "qsThreadInfo", .reply = "l" },
    { "QStartNoAckMode", on_no_acks },
    { "QPassSignals:", on_pass_signals },
    { "QCatchSyscalls:", on_catch_calls },
};

static void answer(struct server *server)
{
    struct reader request = { (const uint8_t *)server->packet.bytes, server->packet.size };
    const struct command *command = commands;
    while (command < commands + COUNT_OF(commands) && !take_text(&request, command->prefix))
        command++;
    server->reply.size = 0;
    if (command == commands + COUNT_OF(commands))
        return;
    if (command->handle)
        command->handle(server, &request);
    else
        reply_text(server, command->reply);
    if (request.truncated) {
        server->reply.size = 0;
        reply_text(server, "E16");
    }
}

void serve(struct server *server, int fd)
{
    struct session *session = &server->session;
    struct timeline *timeline = server->timeline;
    *session = (struct session){ .link.fd = fd };
    session->image = replay_find_process(server->replayer, timeline->process)->image;
    session->halt = timeline_tell(timeline, (struct halt){ HALT_STEPPED });
    timeline->quiet_signals = 0;
    timeline->catches_calls = timeline->catches_forks = false;
    while (link_receive(&session->link, &server->packet)) {
        answer(server);
        if (server->packet.bytes[0] == 'k')
            break;
        link_send(&session->link, &server->reply);
    }
    discard_copy(server);
    timeline_clear(timeline, 0);
    VEC_EACH (descriptor, &session->descriptors)
        close_fd(descriptor);
    free(session->link.sent.bytes);
    arena_free(&session->arena);
}

/* unstir replay */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "cli/recordings.h"
#include "replay/gdb/debugger.h"
#include "replay/log/folder.h"
#include "replay/play/replayer.h"

#define PROGRAM "unstir replay"

static const char usage[] =
    "Usage: " PROGRAM " [OPTION...] [DIR] [-- GDB-ARGUMENT...]\n"
    "Replays the recording in DIR, or else the latest.\n"
    "\n"
    "  -m, --mark                    begin each line of output with [PID EVENT]\n"
    "  -q, --quiet                   do not print the program's output\n"
    "      --gdb                     debug it in gdb, forwards and backwards\n"
    "      --listen[=PORT]           wait for a debugger, on a private socket or on 127.0.0.1\n"
    "  -g, --goto WHERE              start at an event's number, an instant or a bookmark\n"
    "  -p, --pid PID                 debug that process, from its last exec or else its birth\n"
    "      --checkpoint-memory SIZE  what checkpoints may hold; by default a quarter of memory\n";

enum {
    OPERAND = 1,
    GDB = 256,
    LISTEN,
    CHECKPOINT_MEMORY
};

static const struct option flags[] = {
    { "mark", no_argument, NULL, 'm' },
    { "quiet", no_argument, NULL, 'q' },
    { "gdb", no_argument, NULL, GDB },
    { "listen", optional_argument, NULL, LISTEN },
    { "goto", required_argument, NULL, 'g' },
    { "pid", required_argument, NULL, 'p' },
    { "checkpoint-memory", required_argument, NULL, CHECKPOINT_MEMORY },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

struct request {
    struct debugger_options debugger;
    bool marks, is_quiet, runs_gdb, listens;
    int port;
};

struct console {
    bool marks;
    bool is_within_line[STDERR_FILENO + 1], is_terminal[STDERR_FILENO + 1];
    struct status_line line;
};

static bool write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t count; size; bytes += count, size -= (size_t)count) {
        count = write(fd, bytes, size);
        if (count < 0 && errno != EINTR)
            return false;
        count = MAX(count, 0);
    }
    return true;
}

static bool print_output(struct replayer *replayer, int stream, const void *bytes, size_t size)
{
    struct console *console = replayer->hooks.context;
    if (console->is_terminal[stream])
        status_line_clear(&console->line);
    for (const char *at = bytes, *end = at + size, *next; at < end; at = next) {
        const char *newline = console->marks ? memchr(at, '\n', (size_t)(end - at)) : NULL;
        next = newline ? newline + 1 : end;
        if (console->marks && !console->is_within_line[stream] &&
            dprintf(stream, "[%u %" PRIu64 "] ", replayer->current->process,
                    replayer->pending_number) < 0)
            return false;
        if (!write_all(stream, at, (size_t)(next - at)))
            return false;
        console->is_within_line[stream] = next[-1] != '\n';
    }
    return true;
}

static bool show_progress(struct replayer *replayer)
{
    struct console *console = replayer->hooks.context;
    bool would_erase = false;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        would_erase |= console->is_terminal[stream] && console->is_within_line[stream];
    if (!would_erase && status_line_is_due(&console->line))
        status_line_show(&console->line, "replaying event %" PRIu64 " of %" PRIu64,
                         replayer->pending_number, log_extent(replayer->log)->event_count);
    return false;
}

/* False unless the recording is whole. */
static bool check_ending(const struct replayer *replayer, struct error *err)
{
    uint64_t count = replay_event_count(replayer);
    if (replayer->ending == ENDING_STOPPED)
        return fail(err, NOWHERE, 0, "the recording was stopped after event %" PRIu64 ": %s", count,
                    replayer->reason);
    if (replayer->ending == ENDING_CUT_SHORT)
        return fail(err, NOWHERE, 0, "the recording is cut short after event %" PRIu64, count);
    return true;
}

static int replay(const char *folder, struct console *console, bool is_quiet)
{
    struct error err;
    struct replay_hooks hooks = { console, is_quiet ? NULL : print_output, .halts = show_progress };
    int fd = folder_open_log(folder, &err);
    struct replayer *replayer = fd < 0 ? NULL : replay_open(fd, hooks, false, &err);
    bool is_whole = replayer && replay_run(replayer, THE_END, &err) == REPLAY_ENDED &&
                    check_ending(replayer, &err);
    int status = is_whole ? replayer->status : 0;
    replay_close(replayer);
    status_line_clear(&console->line);
    if (is_whole)
        return pass_on_status(status);
    error_print(&err, PROGRAM, stderr);
    return EXIT_OWN_FAILURE;
}

static void print_while_debugging(void *context, int stream, const void *bytes, size_t size)
{
    (void)context;
    write_all(stream, bytes, size);
}

static void show_approach(void *context, uint64_t event, uint64_t event_count)
{
    struct status_line *line = context;
    if (!event)
        status_line_clear(line);
    else if (status_line_is_due(line))
        status_line_show(line, "replaying event %" PRIu64 " of %" PRIu64, event, event_count);
}

static int debug(const struct request *request, char *const *gdb_arguments)
{
    struct debugger_options options = request->debugger;
    struct error err;
    int status = 0;
    options.context = &(struct status_line){ 0 };
    options.output = request->is_quiet ? NULL : print_while_debugging;
    options.progress = show_approach;
    if (request->listens ? debugger_listen(&options, request->port, stdout, &err)
                         : debugger_run_gdb(&options, gdb_arguments, &status, &err))
        return pass_on_status(status);
    error_print(&err, PROGRAM, stderr);
    return EXIT_OWN_FAILURE;
}

/* Gives what is wrong with the value, or NULL. */
static const char *take_option(struct request *request, int flag, const char *value)
{
    struct debugger_options *debugger = &request->debugger;
    uint64_t number = 0;
    request->marks |= flag == 'm';
    request->is_quiet |= flag == 'q';
    request->runs_gdb |= flag == GDB;
    request->listens |= flag == LISTEN;
    if (flag == OPERAND && debugger->recording)
        return "give at most one recording";
    if (flag == 'p' && (!parse_number(value, &number) || !number || number > INT32_MAX))
        return "--pid takes the number of a process, as `unstir ps` shows it";
    if (flag == LISTEN && value && (!parse_number(value, &number) || number > UINT16_MAX))
        return "--listen takes a port up to 65535, or 0 for any that is free";
    if (flag == CHECKPOINT_MEMORY &&
        (!parse_size(value, &debugger->checkpoint_bytes) || !debugger->checkpoint_bytes))
        return "--checkpoint-memory takes a size, such as 500M or 2G";
    if (flag == OPERAND)
        debugger->recording = value;
    else if (flag == 'g')
        debugger->start = value;
    else if (flag == 'p')
        debugger->process = (uint32_t)number;
    else if (flag == LISTEN && value)
        request->port = (int)number;
    return NULL;
}

static bool is_digits(const char *text)
{
    return text && text[0] && !text[strspn(text, "0123456789")];
}

int replay_main(int argc, char **argv)
{
    struct request request = { .port = NO_PORT };
    const struct debugger_options *debugger = &request.debugger;
    const char *problem = NULL;
    for (int flag; !problem && (flag = getopt_long(argc, argv, "-:mqg:p:h", flags, NULL)) != -1;) {
        if (flag == 'h')
            return fputs(usage, stdout) < 0;
        if (flag == '?' || flag == ':')
            return option_error("replay", flag, argv);
        bool port_follows = flag == LISTEN && !optarg && is_digits(argv[optind]);
        problem = take_option(&request, flag, port_follows ? argv[optind++] : optarg);
    }
    request.runs_gdb |= !request.listens && (debugger->start || debugger->process);
    while (!problem && !request.runs_gdb && optind < argc)
        problem = take_option(&request, OPERAND, argv[optind++]);
    bool debugs = request.runs_gdb || request.listens;
    if (request.runs_gdb && request.listens)
        problem = "choose --gdb or --listen";
    else if (debugs && request.marks)
        problem = "--mark is for a replay without a debugger";
    else if (!debugs && debugger->checkpoint_bytes)
        problem = "--checkpoint-memory needs --gdb or --listen";
    if (problem)
        return usage_error("replay", "%s", problem);
    hold_closed_streams();
    if (debugs)
        return debug(&request, argv + optind);
    struct console console = { request.marks,
                               .is_terminal = { 0, isatty(STDOUT_FILENO), isatty(STDERR_FILENO) } };
    return replay(debugger->recording, &console, request.is_quiet);
}

/* unstir replay */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "cli/recordings.h"
#include "replay/log/folder.h"
#include "replay/play/replayer.h"

#define PROGRAM "unstir replay"

static const char usage[] = "Usage: " PROGRAM " [OPTION...] [DIR]\n"
                            "Replays the recording in DIR, or else the latest.\n"
                            "\n"
                            "  -m, --mark       begin each line of output with [PID EVENT]\n"
                            "  -q, --quiet      do not print the program's output\n";

static const struct option flags[] = {
    { "mark", no_argument, NULL, 'm' },
    { "quiet", no_argument, NULL, 'q' },
    { "help", no_argument, NULL, 'h' },
    { 0 },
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

int replay_main(int argc, char **argv)
{
    struct console console = { .is_terminal = { 0, isatty(STDOUT_FILENO), isatty(STDERR_FILENO) } };
    bool is_quiet = false;
    for (int flag; (flag = getopt_long(argc, argv, ":mqh", flags, NULL)) != -1;) {
        if (flag == 'h')
            return fputs(usage, stdout) < 0;
        if (flag == '?' || flag == ':')
            return option_error("replay", flag, argv);
        console.marks |= flag == 'm';
        is_quiet |= flag == 'q';
    }
    if (argc - optind > 1)
        return usage_error("replay", "give at most one recording");
    return replay(argv[optind], &console, is_quiet);
}

/* unstir ls, unstir ps and unstir dump */
#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "cli/recordings.h"
#include "replay/inspect/inspect.h"
#include "replay/log/folder.h"

#define EVENTS_BETWEEN_LOOKS 1024

static const char ls_usage[] = "Usage: unstir ls [DIR...]\n"
                               "Lists those recordings, or else all in ~/.local/share/unstir.\n";

static const char ps_usage[] = "Usage: unstir ps [DIR]\n"
                               "Lists the processes of the recording in DIR, or else the latest.\n";

static const char dump_usage[] =
    "Usage: unstir dump [OPTION...] [DIR]\n"
    "Lists the events of the recording in DIR, or else the latest.\n"
    "A * marks those that were logged without leaving the process.\n"
    "\n"
    "  -n, --events FIRST[-LAST]   only those events\n"
    "  -t, --thread TID            only that thread's\n"
    "  -e, --effects               also what each did to memory, registers and mapped files\n"
    "  -r, --registers             also the registers before each\n";

static const struct option only_help[] = { { "help", no_argument, NULL, 'h' }, { 0 } };

static const struct option dump_flags[] = {
    { "events", required_argument, NULL, 'n' }, { "thread", required_argument, NULL, 't' },
    { "effects", no_argument, NULL, 'e' },      { "registers", no_argument, NULL, 'r' },
    { "help", no_argument, NULL, 'h' },         { 0 },
};

static struct log_reader *open_log(const char *folder, struct error *err)
{
    int fd = folder_open_log(folder, err);
    return fd < 0 ? NULL : log_reader_open(fd, LOG_CHECK_HEADERS, err);
}

static void show_progress(void *context, uint64_t number, uint64_t total)
{
    struct status_line *line = context;
    if (!number && line->is_shown)
        status_line_clear(line);
    else if (number && number % EVENTS_BETWEEN_LOOKS == 0 && status_line_is_due(line))
        status_line_show(line, "reading event %" PRIu64 " of %" PRIu64, number, total);
}

static int conclude(const char *program, bool is_done, struct log_reader *log,
                    const struct error *err)
{
    log_reader_close(log);
    if (is_done)
        return EXIT_SUCCESS;
    (void)fflush(stdout);
    error_print(err, program, stderr);
    return EXIT_OWN_FAILURE;
}

static int list_one(const char *folder, const char *name)
{
    struct error err;
    struct log_reader *log = open_log(folder, &err);
    bool is_done = (log && list_recording(log, name, stdout, &err)) || error_wrap(&err, "%s", name);
    return conclude("unstir ls", is_done, log, &err);
}

static int is_recording(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, LATEST_LINK) != 0;
}

static int list_library(void)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct error err;
    struct dirent **entries = NULL;
    const char *library = library_path(&arena, &err);
    int count = library ? scandir(library, &entries, is_recording, versionsort) : 0;
    bool is_read =
        library && (count >= 0 || errno == ENOENT || fail(&err, NOWHERE, errno, "%s", library));
    int status = conclude("unstir ls", is_read, NULL, &err);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        status |= list_one(arena_printf(&arena, "%s/%s", library, name), name);
        free(entries[i]);
    }
    free(entries);
    return status;
}

int ls_main(int argc, char **argv)
{
    int flag = getopt_long(argc, argv, ":h", only_help, NULL), status = EXIT_SUCCESS;
    if (flag != -1)
        return flag == 'h' ? fputs(ls_usage, stdout) < 0 : option_error("ls", flag, argv);
    list_heading(stdout);
    for (int i = optind; i < argc; i++)
        status |= list_one(argv[i], argv[i]);
    return optind < argc ? status : list_library();
}

int ps_main(int argc, char **argv)
{
    int flag = getopt_long(argc, argv, ":h", only_help, NULL);
    if (flag != -1)
        return flag == 'h' ? fputs(ps_usage, stdout) < 0 : option_error("ps", flag, argv);
    if (argc - optind > 1)
        return usage_error("ps", "give at most one recording");
    struct error err;
    struct status_line line = { 0 };
    struct log_reader *log = open_log(argv[optind], &err);
    bool is_done =
        log && list_processes(log, (struct event_counter){ show_progress, &line }, stdout, &err);
    return conclude("unstir ps", is_done, log, &err);
}

static bool parse_range(const char *text, struct dump_options *options)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *dash = strchrnul(text, '-');
    if (!parse_number(arena_strndup(&arena, text, (size_t)(dash - text)), &options->first))
        return false;
    options->last = *dash ? UINT64_MAX : options->first;
    return !*dash || !dash[1] ||
           (parse_number(dash + 1, &options->last) && options->last >= options->first);
}

int dump_main(int argc, char **argv)
{
    struct dump_options options = { .last = UINT64_MAX };
    for (int flag; (flag = getopt_long(argc, argv, ":n:t:erh", dump_flags, NULL)) != -1;) {
        uint64_t thread = options.thread;
        if (flag == 'h')
            return fputs(dump_usage, stdout) < 0;
        if (flag == '?' || flag == ':')
            return option_error("dump", flag, argv);
        if (flag == 'n' && !parse_range(optarg, &options))
            return usage_error("dump", "--events takes 7, 7-9 or 7-, not '%s'", optarg);
        if (flag == 't' && (!parse_number(optarg, &thread) || thread > UINT32_MAX))
            return usage_error("dump", "--thread takes a thread's id, not '%s'", optarg);
        options.thread = (uint32_t)thread;
        options.shows_effects |= flag == 'e';
        options.shows_registers |= flag == 'r';
    }
    if (argc - optind > 1)
        return usage_error("dump", "give at most one recording");
    struct error err;
    struct status_line line = { 0 };
    struct log_reader *log = open_log(argv[optind], &err);
    bool is_done = log && dump_events(log, &options, (struct event_counter){ show_progress, &line },
                                      stdout, &err);
    status_line_clear(&line);
    return conclude("unstir dump", is_done, log, &err);
}

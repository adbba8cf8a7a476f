/* unstir record */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "cli/recordings.h"
#include "replay/inspect/names.h"
#include "replay/log/folder.h"
#include "replay/record/record.h"

#define PROGRAM "unstir record"
#define SMALLEST_LIMIT (64 * KIB)

static const char usage[] =
    "Usage: " PROGRAM " [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "\n"
    "  -o, --output DIR       record into DIR, not a new folder of ~/.local/share/unstir\n"
    "      --chaos            vary the schedule of threads, to bring out races\n"
    "      --seed N           the seed of --chaos; otherwise a random one\n"
    "      --until-failure    repeat the command, and keep the first run that fails\n"
    "      --max-runs N       give that up after N runs\n"
    "      --usdt PROVIDER    turn on the is-enabled tests of PROVIDER or PROVIDER:PROBE\n"
    "      --checksum         record checksums of memory, for the replay to compare\n"
    "      --cpu LEVEL        show only the features of x86-64-v2 or x86-64-v3\n"
    "      --max-size SIZE    cut the recording short at SIZE, such as 500M\n"
    "      --no-in-process    stop for every system call, which is slower\n";

enum {
    CHAOS = 256,
    SEED,
    UNTIL_FAILURE,
    MAX_RUNS,
    USDT,
    CHECKSUM,
    CPU,
    MAX_SIZE,
    NO_IN_PROCESS
};

static const struct option flags[] = {
    { "output", required_argument, NULL, 'o' },
    { "chaos", no_argument, NULL, CHAOS },
    { "seed", required_argument, NULL, SEED },
    { "until-failure", no_argument, NULL, UNTIL_FAILURE },
    { "max-runs", required_argument, NULL, MAX_RUNS },
    { "usdt", required_argument, NULL, USDT },
    { "checksum", no_argument, NULL, CHECKSUM },
    { "cpu", required_argument, NULL, CPU },
    { "max-size", required_argument, NULL, MAX_SIZE },
    { "no-in-process", no_argument, NULL, NO_IN_PROCESS },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

struct request {
    struct record_options options;
    struct arena *arena;
    const char *output;
    bool has_seed, repeats;
    uint64_t run_limit;
};

static bool parse_cpu(const char *text, enum cpu_level *level)
{
    static const char *const names[] = {
        [CPU_V2] = "x86-64-v2", [CPU_V3] = "x86-64-v3", [CPU_NATIVE] = "native"
    };
    for (*level = CPU_V2; *level <= CPU_NATIVE; ++*level)
        if (!strcmp(text, names[*level]) || (text[0] == 'v' && !strcmp(text, names[*level] + 7)))
            return true;
    return false;
}

/* Gives what the value should have been, or NULL if it is right. */
static const char *take_flag(struct request *request, int flag, const char *value)
{
    struct record_options *options = &request->options;
    options->is_chaotic |= flag == CHAOS;
    options->has_checksums |= flag == CHECKSUM;
    options->logs_in_process &= flag != NO_IN_PROCESS;
    request->repeats |= flag == UNTIL_FAILURE;
    request->has_seed |= flag == SEED;
    if (flag == 'o')
        request->output = value;
    if (flag == USDT)
        VEC_PUSH(request->arena, &options->usdt, (struct usdt_choice){ value });
    if (flag == SEED && !parse_number(value, &options->seed))
        return "--seed takes a whole number";
    if (flag == MAX_RUNS && (!parse_number(value, &request->run_limit) || !request->run_limit))
        return "--max-runs takes a number above 0";
    if (flag == CPU && !parse_cpu(value, &options->cpu))
        return "--cpu takes x86-64-v2, x86-64-v3 or native";
    if (flag == MAX_SIZE &&
        (!parse_size(value, &options->size_limit) || options->size_limit < SMALLEST_LIMIT))
        return "--max-size takes a size of at least 64K, such as 500M or 2G";
    return NULL;
}

static void print_warning(void *context, const struct error *warning)
{
    (void)context;
    error_print(warning, PROGRAM, stderr);
}

static int report_failure(const struct error *err, const struct record_outcome *outcome)
{
    error_print(err, PROGRAM, stderr);
    if (!outcome->cannot_run)
        return EXIT_OWN_FAILURE;
    return err->cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static void report_catch(const struct request *request, const struct folder *folder, uint64_t run,
                         int status)
{
    char name[EVENT_NAME_SIZE];
    (void)fprintf(stderr, PROGRAM ": run %" PRIu64 " failed (%s)", run, status_name(status, name));
    if (request->options.is_chaotic)
        (void)fprintf(stderr, " with --seed %" PRIu64, request->options.seed);
    (void)fprintf(stderr, ", and is kept in %s\n", folder->path);
}

static void report_unmatched(const struct record_options *options)
{
    VEC_EACH (choice, &options->usdt)
        if (!choice->has_matched)
            warn_at(options->warner, NOWHERE, "--usdt %s matched no probe of this run",
                    choice->pattern);
}

static int record_runs(struct request *request, const struct folder *folder)
{
    struct status_line line = { 0 };
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    for (uint64_t run = 1;; run++, request->options.seed++) {
        struct record_outcome outcome = { 0 };
        struct error err;
        int fd = folder_create_log(folder, &err);
        bool is_whole = fd >= 0 && record_run(&request->options, fd, &outcome, &err);
        bool is_kept = outcome.has_begun && (!request->repeats || !is_whole ||
                                             (outcome.status && !outcome.was_interrupted));
        bool is_last = is_kept || !is_whole || outcome.was_interrupted || run == request->run_limit;
        if (is_last)
            status_line_clear(&line);
        if (is_kept)
            folder_mark_latest(folder);
        else if (is_last)
            folder_discard(folder);
        if (!is_whole)
            return report_failure(&err, &outcome);
        if (is_last)
            report_unmatched(&request->options);
        if (request->repeats && is_kept)
            report_catch(request, folder, run, outcome.status);
        else if (request->repeats && is_last)
            (void)fprintf(stderr, PROGRAM ": no run of %" PRIu64 " failed, so none is kept\n",
                          run - outcome.was_interrupted);
        else if (is_last && !request->output && isatty(STDERR_FILENO))
            (void)fprintf(stderr, PROGRAM ": recorded in %s\n", folder->path);
        if (is_last)
            return pass_on_status(outcome.status);

        folder_remove_log(folder);
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        if (status_line_is_due(&line))
            status_line_show(&line, "%" PRIu64 " runs without a failure\r", run);
    }
}

int record_main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct request request = {
        .arena = &arena,
        .options = { .cpu = CPU_NATIVE, .logs_in_process = true, .warner = { print_warning } }
    };
    for (int flag; (flag = getopt_long(argc, argv, "+:o:h", flags, NULL)) != -1;) {
        if (flag == 'h')
            return fputs(usage, stdout) < 0;
        if (flag == '?' || flag == ':')
            return option_error("record", flag, argv);
        const char *expected = take_flag(&request, flag, optarg);
        if (expected)
            return usage_error("record", "%s, not '%s'", expected, optarg);
    }
    if (optind == argc)
        return usage_error("record", "give a command to record");
    if (request.has_seed && !request.options.is_chaotic)
        return usage_error("record", "--seed needs --chaos");
    if (request.run_limit && !request.repeats)
        return usage_error("record", "--max-runs needs --until-failure");
    request.options.command = argv + optind;
    uint32_t seed;
    if (request.options.is_chaotic && !request.has_seed && getrandom(&seed, sizeof(seed), 0) > 0)
        request.options.seed = seed;

    hold_closed_streams();
    struct folder folder;
    struct error err;
    if (folder_make(&arena, request.output, argv[optind], &folder, &err))
        return record_runs(&request, &folder);
    error_print(&err, PROGRAM, stderr);
    return EXIT_OWN_FAILURE;
}

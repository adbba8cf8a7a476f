/* The unstir program: everything that is not a run of dtrace, as subcommands. */
#include <string.h>

#include "cli/dtrace.h"
#include "cli/help.h"
#include "cli/net.h"
#include "cli/recordings.h"
#include "doctor/doctor.h"

#define PROGRAM "unstir"
#define EXIT_USAGE 2

static int help(void);

static int doctor(void)
{
    return doctor_report(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int version(void)
{
    (void)printf(PROGRAM " %s\n", help_version());
    return EXIT_SUCCESS;
}

static const struct command {
    const char *name, *flag, *short_flag;
    int (*run)(void);
    const char *summary;
    int (*run_with)(int argc, char **argv); /* for one that takes arguments; argv[0] is its name */
} commands[] = {
    { "doctor", "", "", doctor, "show what this machine supports, and how to get the rest" },
    { "net", "", "", NULL, "run or inspect a virtual network's packet engine", net_main },
    { "record", "", "", NULL, "run a command, and record it", record_main },
    { "replay", "", "", NULL, "run a recording again, exactly", replay_main },
    { "dtrace", "", "", NULL, "the same as dtrace(8), which runs this for --replay",
      dtrace_with_replay_main },
    { "ls", "", "", NULL, "list recordings", ls_main },
    { "ps", "", "", NULL, "list the processes of a recording", ps_main },
    { "dump", "", "", NULL, "list the events of a recording", dump_main },
    { "help", "--help", "-h", help, "show this text" },
    { "version", "--version", "-V", version, "show the version" },
};

static void print_usage(FILE *out)
{
    (void)fputs("Usage: " PROGRAM " COMMAND\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nTo trace, use dtrace(8).\n", out);
}

static int help(void)
{
    print_usage(stdout);
    return EXIT_SUCCESS;
}

static const struct command *find_command(const char *word)
{
    for (const struct command *each = commands; word[0] && each < commands + COUNT_OF(commands);
         each++)
        if (!strcmp(word, each->name) || !strcmp(word, each->flag) ||
            !strcmp(word, each->short_flag))
            return each;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct command *command = argc > 1 ? find_command(argv[1]) : NULL;
    if (command && (command->run_with || argc == 2)) {
        int status = command->run_with ? command->run_with(argc - 1, argv + 1) : command->run();
        if (fflush(stdout) == 0 && !ferror(stdout))
            return status;
        perror(PROGRAM ": cannot write the output");
        return EXIT_FAILURE;
    }
    if (command)
        (void)fprintf(stderr, PROGRAM ": %s takes no arguments\n", command->name);
    else if (argc > 1)
        (void)fprintf(stderr, PROGRAM ": there is no command '%s'\n", argv[1]);
    print_usage(stderr);
    return EXIT_USAGE;
}

/* The dtrace program. To start quickly it lacks the replayer, and leaves --replay to unstir. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>

#include "cli/dtrace.h"
#include "cli/flags.h"

/* It is in bin/, and we are there too or in sbin/. Returns only on failure. */
static void become_unstir(int argc, char **argv)
{
    static const char *const places[] = { "unstir", "../bin/unstir" };
    AUTO_ARENA struct arena arena = { 0 };
    char own[PATH_MAX] = "";
    char **words = NEW_ARRAY(&arena, char *, (size_t)argc + 2);
    memcpy((void *)(words + 2), (const void *)(argv + 1), (size_t)argc * sizeof(argv[0]));
    words[0] = argv[0];
    words[1] = arena_strdup(&arena, "dtrace");
    const char *folder = readlink("/proc/self/exe", own, sizeof(own) - 1) > 0 ? dirname(own) : NULL;
    for (size_t i = 0; folder && i < COUNT_OF(places); i++)
        execv(arena_printf(&arena, "%s/%s", folder, places[i]), words);
    execvp("unstir", words);
}

static bool lack_unstir(struct trace_request *request, struct arena *arena, int *exit_status,
                        struct error *err)
{
    (void)request, (void)arena;
    *exit_status = EXIT_FAILURE;
    return fail(err, NOWHERE, 0, REPLAY_FLAG " needs the program unstir, beside dtrace or in PATH");
}

int main(int argc, char **argv)
{
    /* Before flags are read, since that may use up standard input. A #! line has them in one. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (argv[i][0] == '-' && strstr(argv[i], REPLAY_FLAG))
            become_unstir(argc, argv);
    return dtrace_main(argv, lack_unstir);
}

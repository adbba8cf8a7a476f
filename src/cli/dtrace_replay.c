/* dtrace --replay, and the debugger that breakpoint() opens. */
#include <errno.h>
#include <signal.h>

#include "cli/dtrace.h"

static bool become_debugger(struct arena *arena, const char *recording, const char *instant,
                            struct error *err)
{
    const char *const words[] = { "unstir", "replay", "--gdb", "--goto", instant, recording, NULL };
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)fflush(NULL);
    execv("/proc/self/exe", arena_copy(arena, (const void *)words, sizeof(words)));
    return fail(err, NOWHERE, errno, "cannot run unstir replay --gdb --goto %s", instant);
}

static bool trace_and_debug(struct trace_request *request, struct arena *arena, int *exit_status,
                            struct error *err)
{
    const char *instant = NULL;
    if (!trace_recording(request, arena, exit_status, &instant, err))
        return false;
    if (!instant)
        return true;
    request->notifier.notify(request->notifier.context,
                             arena_printf(arena, "breakpoint() at %s", instant));
    return become_debugger(arena, request->recording, instant, err);
}

int dtrace_with_replay_main(int argc, char **argv)
{
    (void)argc;
    return dtrace_main(argv, trace_and_debug);
}

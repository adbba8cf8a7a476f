#include "replay/inspect/names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "replay/record/syscalls.h"

static const char *signal_name(uint64_t number, char name[EVENT_NAME_SIZE])
{
    const char *known = number <= INT_MAX ? sigabbrev_np((int)number) : NULL;
    if (known)
        (void)snprintf(name, EVENT_NAME_SIZE, "SIG%s", known);
    else
        (void)snprintf(name, EVENT_NAME_SIZE, "signal %" PRIu64, number);
    return name;
}

static const char *call_name(const char *prefix, uint64_t number, char name[EVENT_NAME_SIZE])
{
    const struct syscall *row = syscall_find(number);
    if (row)
        (void)snprintf(name, EVENT_NAME_SIZE, "%s%s", prefix, row->name);
    else
        (void)snprintf(name, EVENT_NAME_SIZE, "%ssyscall_%" PRIu64, prefix, number);
    return name;
}

const char *event_name(const struct event *event, char name[EVENT_NAME_SIZE])
{
    switch ((enum event_kind)event->kind) {
    case EVENT_START:
        return "start";
    case EVENT_SYSCALL:
        return call_name("", event->code, name);
    case EVENT_ENTER:
        return call_name("entry to ", event->code, name);
    case EVENT_INSTRUCTION:
        return event->code == INSTRUCTION_RDRAND ? "rdrand" : "rdtsc";
    case EVENT_PAUSE:
        return "preemption";
    case EVENT_SIGNAL:
        return signal_name(event->code, name);
    case EVENT_EXIT:
    case EVENT_KIND_LIMIT:
        break;
    }
    return "end";
}

const char *status_name(int status, char name[EVENT_NAME_SIZE])
{
    if (WIFSIGNALED(status))
        return signal_name((uint64_t)WTERMSIG(status), name);
    (void)snprintf(name, EVENT_NAME_SIZE, "exit %d", WEXITSTATUS(status));
    return name;
}

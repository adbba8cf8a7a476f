/* Says how far a long job has come, but only once it has proved slow. */
#pragma once

#include "base/util.h"

/* Gets a run's progress, as lines without a prefix or a newline: "pid 7 has exited". */
struct notifier {
    void (*notify)(void *context, const char *text); /* NULL discards */
    void *context;
};

struct progress {
    struct notifier notifier;
    const char *verb, *noun; /* "attached", "events" */
    size_t total;
    uint64_t reported_ns; /* start with 0 */
};

void progress_report(struct progress *progress, size_t done);

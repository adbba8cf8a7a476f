#include "base/progress.h"

#include <stdio.h>

#define FEWEST_STEPS 100
#define INTERVAL_NS (2 * NS_PER_S)

void progress_report(struct progress *progress, size_t done)
{
    if (progress->total < FEWEST_STEPS || !progress->notifier.notify)
        return;
    uint64_t now_ns = monotonic_ns();
    if (!progress->reported_ns)
        progress->reported_ns = now_ns;
    if (now_ns - progress->reported_ns < INTERVAL_NS)
        return;
    progress->reported_ns = now_ns;
    char text[128];
    (void)snprintf(text, sizeof(text), "%s %zu of %zu %s", progress->verb, done, progress->total,
                   progress->noun);
    progress->notifier.notify(progress->notifier.context, text);
}

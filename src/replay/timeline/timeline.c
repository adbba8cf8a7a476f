/* Opening and closing a timeline. */
#include "replay/timeline/internal.h"
#include "replay/timeline/landmarks.h"

static bool pass_output(struct replayer *replayer, int stream, const void *bytes, size_t size)
{
    const struct timeline *timeline = replayer->hooks.context;
    if (timeline->prints && timeline->hooks.output)
        timeline->hooks.output(timeline->hooks.context, stream, bytes, size);
    return true;
}

static void note_fork(struct replayer *replayer, struct replay_thread *thread,
                      const struct item *item)
{
    struct timeline *timeline = replayer->hooks.context;
    if (item->type == ITEM_SPAWN && item->spawn.process != thread->process)
        timeline->forked = item->spawn.process;
}

struct timeline *timeline_open(int fd, struct timeline_hooks hooks, uint64_t budget_bytes,
                               struct error *err)
{
    struct timeline *timeline = must_calloc(1, sizeof(*timeline));
    struct replayer *replayer =
        replay_open(fd, (struct replay_hooks){ timeline, pass_output, note_fork }, true, err);
    timeline->hooks = hooks;
    timeline->replayer = timeline->checkpoints.replayer = replayer;
    timeline->checkpoints.budget_bytes = budget_bytes;
    if (replayer && !replayer->threads.count)
        error_set(err, NOWHERE, 0, "the recording ends before its command begins");
    else if (replayer && landmark_of_end(replayer->log, &timeline->landmark, err) &&
             checkpoints_take(&timeline->checkpoints, err)) {
        timeline->process = replayer->threads.items[0]->process;
        return timeline;
    }
    timeline_close(timeline);
    return NULL;
}

void timeline_close(struct timeline *timeline)
{
    if (!timeline)
        return;
    timeline_clear(timeline, 0);
    checkpoints_free(&timeline->checkpoints);
    replay_close(timeline->replayer);
    arena_free(&timeline->arena);
    free(timeline);
}

struct instant timeline_name_now(const struct timeline *timeline)
{
    const struct replayer *replayer = timeline->replayer;
    struct instant now = replay_instant(replayer);
    if (!replayer->current || !replay_iterations_to(replayer->current, 0))
        now.count = NO_COUNT;
    return now;
}

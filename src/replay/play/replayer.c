/* Opening and closing a replay. */
#include "replay/machine/cpu.h"
#include "replay/play/internal.h"

static bool expect(struct replayer *replayer, enum item_type type, struct item *item,
                   struct error *err)
{
    enum log_result result = log_next(replayer->log, item, err);
    if (result == LOG_DAMAGED)
        return false;
    if (result == LOG_OVER || item->type != type)
        return fail(err, NOWHERE, 0, "the recording is damaged: its first block is incomplete");
    return true;
}

static bool read_preamble(struct replayer *replayer, struct error *err)
{
    struct agent_config *config = cache_config(replayer->cache);
    struct item item;
    if (!expect(replayer, ITEM_SETTINGS, &item, err))
        return false;
    replayer->settings = item.settings;
    config->cpu_number = item.settings.cpu_number;
    return expect(replayer, ITEM_CPUID, &item, err) && cpu_adopt(item.data, item.size, config, err);
}

struct replayer *replay_open(int fd, struct replay_hooks hooks, bool keeps_flags, struct error *err)
{
    struct replayer *replayer = must_calloc(1, sizeof(*replayer));
    replayer->hooks = hooks;
    replayer->keeps_flags = keeps_flags;
    replayer->feed_limit = AGENT_EVENTS_SIZE;
    surroundings_enter(&replayer->surroundings);
    replayer->log = log_reader_open(fd, LOG_CHECK_ALL, err);
    replayer->cache = replayer->log ? cache_open(keeps_flags, err) : NULL;
    replayer->store = replayer->cache ? store_open(err) : NULL;
    if (replayer->store && read_preamble(replayer, err) && hosts_start(replayer, err) &&
        find_pending(replayer, err) && (replayer->ending || apply_event(replayer, err)))
        return replayer;
    replay_close(replayer);
    return NULL;
}

void replay_close(struct replayer *replayer)
{
    if (!replayer)
        return;
    VEC_EACH (watchpoint, &replayer->watchpoints)
        free(*watchpoint);
    hosts_stop(replayer);
    store_close(replayer->store);
    cache_close(replayer->cache);
    log_reader_close(replayer->log);
    surroundings_leave(&replayer->surroundings);
    arena_free(&replayer->arena);
    free(replayer);
}

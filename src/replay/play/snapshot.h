/* The whole state of a replay, to go back to: a fork of each host, and a version of the store. */
#pragma once

#include "replay/play/replayer.h"

struct snapshot;

/* NULL on failure. Snapshots share the fork of a host that has not run between them. */
struct snapshot *snapshot_take(struct replayer *replayer, struct error *err);
void snapshot_free(struct replayer *replayer, struct snapshot *snapshot);

/* Replaces every struct replay_thread. It also mends a replayer that has failed. */
bool snapshot_restore(struct replayer *replayer, const struct snapshot *snapshot,
                      struct error *err);

struct snapshot_cost {
    uint64_t bytes;   /* without those of store_saved_bytes() */
    double processes; /* each in proportion to its users */
};

/* What it holds, as if it shared no memory. Or else its true share, which takes longer to find. */
struct snapshot_cost snapshot_cost(const struct snapshot *snapshot, bool is_exact);

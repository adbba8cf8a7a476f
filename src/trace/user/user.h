/*
 * The part of a run that is about probes inside processes. A firing holds every clause that such a
 * probe could run in one way, and a row for each place says which do.
 */
#pragma once

#include "trace/run.h"
#include "trace/user/rows.h"

enum user_firing {
    FIRING_BY_UPROBE,
    FIRING_IN_PACKET_PATH,
    FIRING_INSIDE, /* see trace/native/native.h */
    USER_FIRING_COUNT,
};

struct placement_request {
    const struct user_probe *probe;
    const struct clause *clause;
};

typedef VEC(struct placement_request) placement_requests;

struct placed_probe {
    const struct user_probe *probe;
    uint8_t *runs; /* by clause */
    probe_points points;
    bool has_points;
    const char *failure; /* why there are none */

    struct residence *residence; /* NULL unless its clauses run inside the process */
    size_t first_hook;           /* among those of its file there */
    const char *breakpoint_reason;
    const char *split_reason; /* why some of its sites have uprobes all the same */
    const char *reason;       /* why they do not */
    bool is_site_unfit;       /* and the reason is about this probe alone */
    bool may_have_uprobe;

    VEC(uint32_t) rows;
    bool is_done, is_skipped;
};

typedef VEC(struct placed_probe *) placed_list;

struct packet_placement {
    const struct user_probe *probe;
    uint32_t row;
};

struct user_run {
    struct run *run;
    struct arena arena; /* once tracing has begun, only late.c's thread uses it */
    struct user_probes *probes;
    struct planned_firing *firings[USER_FIRING_COUNT]; /* NULL if no clause needs it */
    struct planned_firing *gate;                       /* likewise */
    struct probe_needs *needs;                         /* by clause */
    bool has_multi_links, has_offset_probes;

    struct row_memory rows;
    struct table placed; /* by probe */
    placed_list all_placed;
    placed_list first_placed; /* those that the run began with */
    /* What has rows but is not attached yet. */
    VEC(struct event *) events;
    VEC(struct packet_placement) packet_placements;

    struct latecomers *latecomers;
    struct attachments *late_attachments;
};

/* place.c. The probes that are new, with their ways chosen. */
placed_list gather_probes(struct user_run *user, const placement_requests *requests);
/*
 * Gives them rows. A probe that cannot be placed is an error if the script named it and `err` is
 * given, and otherwise a warning.
 */
bool place_probes(struct user_run *user, const placed_list *probes, struct error *err);
/*
 * For a process that can no longer run clauses: gives uprobes to those of its probes that may have
 * them. Says how many may not.
 */
size_t place_by_uprobes(struct user_run *user, const struct residence *residence);
/* Attaches what has been placed since the last call. */
bool attach_placed(struct user_run *user, struct attachments *set, struct error *err);

bool is_placed(const struct user_run *user, const struct user_probe *probe);
/* On the very instructions that the probe stands for, where a uprobe could choose cheaper ones. */
void find_exact_points(struct user_run *user, struct placed_probe *one);
const char *probe_label(struct arena *arena, const struct user_probe *probe);

/* late.c */
void latecomers_close(struct run *run);

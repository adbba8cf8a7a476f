/*
 * The part of a run that is about probes inside processes. One firing holds every clause that such
 * a probe could run, and a row for each place says which do; a second serves packet paths.
 */
#pragma once

#include "trace/run.h"
#include "trace/user/rows.h"

enum user_firing {
    FIRING_IN_PROCESS,
    FIRING_IN_PACKET_PATH,
    USER_FIRING_COUNT,
};

struct placement_request {
    const struct user_probe *probe;
    const struct clause *clause;
};

typedef VEC(struct placement_request) placement_requests;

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
    VEC(struct probe_needs) needs[USER_FIRING_COUNT];  /* by enabling */
    bool has_multi_links, has_offset_probes;

    struct row_memory rows;
    struct table placed; /* by probe */
    /* What has rows but is not attached yet. */
    VEC(struct event *) events;
    VEC(struct packet_placement) packet_placements;

    struct latecomers *latecomers;
    struct attachments *late_attachments;
};

/*
 * place.c: gives rows to the probes that have none yet. A probe that cannot be placed is an error
 * if the script named it and `err` is given, and otherwise a warning.
 */
bool place_probes(struct user_run *user, const placement_requests *requests, struct error *err);
/* Attaches what has been placed since the last call. */
bool attach_placed(struct user_run *user, struct attachments *set, struct error *err);

bool is_placed(const struct user_run *user, const struct user_probe *probe);

/* late.c */
void latecomers_close(struct run *run);

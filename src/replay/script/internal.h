/* What the files behind script.h share. The first failure sticks, and ends the run. */
#pragma once

#include "replay/play/replayer.h"
#include "replay/script/script.h"
#include "replay/script/stage/scene.h"

/* A process of the recording. */
struct troupe {
    struct scene_task task; /* all but a thread's own id and name */
    int32_t ancestors[RESIDENT_ANCESTORS];
    uint64_t ignored_signals, handled_signals; /* kept only for the probes that send signals */
};

/* A thread of the recording. */
struct actor {
    uint32_t id;
    struct troupe *troupe;
    uint32_t storage;
    uint64_t serial;
    struct hooked hooked;
    uint64_t absent_ns, seen_ns; /* the second is the time of its last event */
    uint64_t blocked_signals;
    bool is_unborn; /* it has yet to return from the call that made it */
    uint32_t birth_call;
};

struct hook_site {
    uint32_t rows;    /* the address of its list */
    uint32_t counter; /* the first of its rows', plus 1; 0 unless they all only count */
};

/* What has been seen of the event that this move applies. */
struct happening {
    bool is_seen;
    struct event event;
    uint64_t number, time_ns;
    struct actor *actor;
    struct actor *child;
    bool has_executed, has_spawned, has_new_code;
    uint64_t handler;
};

struct script {
    const struct script_plan *plan;
    struct arena arena;
    struct replayer *replayer;
    struct error *err;
    bool has_failed, is_consuming;
    uint64_t polled_ns;

    /* stage.c */
    struct control *control; /* NULL until the stage is built */
    struct post *post;
    bool is_stage_mapped;
    uint64_t code_end;

    /* hooks.c */
    struct table hook_sites; /* by file and offset */
    VEC(uint32_t) counted_rows;
    bool has_stopped_counting;

    /* cast.c */
    struct table actors;
    struct troupe *target;
    struct actor *on_stage;
    VEC(uint32_t) free_storage;
    uint32_t storage_count;
    uint64_t serial_count;
    uint64_t thread_size;
    uint8_t *thread_entries;
    struct script_process target_code, current_code;

    /* clock.c */
    size_t reading;
    uint64_t *deadlines_ns; /* by timer */
    uint64_t quiet_until;   /* events up to this one come before them all */

    struct happening happening;
    struct watchpoint **watchpoints; /* by watch; NULL while its memory is not there */
    char breakpoint[INSTANT_TEXT_SIZE];
};

/* stage.c */

/* Maps the stage here, with the programs in it. */
bool stage_open(struct script *script, struct error *err);
/* Appends to its read-only part. Gives the address, or 0 if there is no room. */
uint32_t stage_add(struct script *script, const void *bytes, size_t size);
/* Copies it into the hosts that there are, from which all later ones descend. */
bool stage_share(struct script *script, struct error *err);
void stage_close(struct script *script);
/* For replay_hooks.interrupted. */
bool stage_take_signal(struct replayer *replayer, struct replay_thread *thread, int status);
/* Fires here, for the thread that is on stage. */
void stage_fire(struct script *script, struct script_firing *firing, enum script_source source,
                struct scene_instant instant, uint64_t time_ns);
void stage_fire_rows(struct script *script, struct script_firing *firing, uint32_t rows,
                     uint64_t ticks);

/* hooks.c */

bool hooks_plant(struct script *script, struct error *err);
/* For an instruction that the current thread stands before, and that the replay will not run. */
void hooks_fire(struct script *script);
/* Makes the firings that were only counted. */
void hooks_settle_counts(struct script *script);

/* cast.c */

void cast_open(struct script *script);
struct actor *cast_find(const struct script *script, uint32_t id);
struct actor *cast_add(struct script *script, const struct replay_thread *thread,
                       const struct actor *parent, uint64_t time_ns);
/* The thread has a new program, whose stack is as the kernel left it. Gives its path's address. */
uint64_t cast_execute(struct script *script, struct actor *actor,
                      const struct replay_thread *thread);
void cast_remove(struct script *script, struct actor *actor);
void cast_describe(struct script *script, const struct actor *actor, struct scene_task *task);
/* Puts the thread on stage; with NULL, dtrace itself. */
void cast_present(struct script *script, struct actor *actor);
void cast_doubt_code(struct script *script);
void cast_furnish(struct script *script);

/* clock.c */

void clock_open(struct script *script);
/* After an event that we applied: begins the next stretch. */
void clock_pass_event(struct script *script);
/* Fires the timers that are due, and says how far the replay may go before the next. */
struct instant clock_fire_timers(struct script *script);

/* signals.c */

/* Follows a call that may have changed how the thread takes signals. */
void signals_note_call(struct actor *actor, const struct replay_thread *thread,
                       const struct event *event);
/* Whether the kernel would drop that signal as it is sent. */
bool signals_would_discard(const struct actor *receiver, uint64_t signal);
/* The first argument of proc:::fault. */
uint64_t signals_fault_kind(const siginfo_t *info);

/* events.c */

/* For the command's own exec, which the log begins within. */
void events_fire_start(struct script *script);
/* For replay_hooks.item. */
void events_see_item(struct replayer *replayer, struct replay_thread *thread,
                     const struct item *item);
/* After a move, before the next stretch begins. */
void events_note_outcome(struct script *script, const struct replay_thread *thread);
/* Once it has begun. */
void events_fire_outcome(struct script *script, const struct replay_thread *thread);
/* Before a move of the current thread. */
void events_fire_birth(struct script *script);

/* watches.c */

/* Follows the files that watched variables are in. */
void watches_update(struct script *script);
/* Fires those that the last move has written to. */
void watches_fire(struct script *script, struct script_firing *firing, struct scene_instant instant,
                  uint64_t time_ns);
void watches_fire_for_instruction(struct script *script);

/* script.c */

/* Where the current thread stands. */
struct scene_instant script_now(const struct script *script);
/* Has the consumer take all that there is. */
void script_consume(struct script *script);
/* Also lets the consumer print, and the user interrupt, now and then. */
bool script_goes_on(struct script *script);

static inline struct scene_instant at_event(uint64_t number)
{
    return (struct scene_instant){ number, UINT64_MAX, 0 };
}

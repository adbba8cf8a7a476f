/*
 * A replay that can go both ways, and that halts where a debugger of one process wants it to.
 *
 * Going back is restoring a checkpoint and running forwards. To find the latest halt before now,
 * the stretches between checkpoints are searched from the last to the first. A run towards a known
 * place leaves checkpoints ever closer to it, so that the next step back has little to replay.
 */
#pragma once

#include "replay/timeline/checkpoints.h"

struct breakpoint {
    uint32_t process;
    uint64_t pc;
    void *condition; /* NULL, or for hooks.accepts; freed with it */
};

struct watch {
    uint32_t process;
    uint64_t address, size;
    unsigned kinds; /* with WATCH_WRITES alone, it halts only for a change */
    struct watchpoint *armed;
};

enum halt_kind {
    HALT_NONE,
    HALT_STEPPED,
    HALT_BREAKPOINT,
    HALT_WATCHPOINT,
    HALT_SIGNAL,      /* `value` is about to be delivered */
    HALT_CALL_ENTRY,  /* of the system call `value` */
    HALT_CALL_RETURN, /* the same */
    HALT_FORK,        /* `value` is the new process */
    HALT_EXEC,        /* the process has another program, later or earlier */
    HALT_THREAD_GONE, /* the one that was to step */
    HALT_INTERRUPTED,
    HALT_BEGINNING,
    HALT_END,
    HALT_FAILED, /* the timeline stands at the last good instant, if it can */
};

struct halt {
    enum halt_kind kind;
    uint32_t thread; /* of the process, and alive; or 0 if any will do */
    uint64_t value;
    unsigned watch_kinds;   /* HALT_WATCHPOINT, whose `value` is a watched address */
    uint32_t other_process; /* the same: if not 0, it made the access, through shared memory */
    uint32_t other_thread;  /* after a step back: if not 0, it made the access, */
    struct instant access;  /* at this later instant */
};

struct timeline_hooks {
    void *context;
    /* Output of the program, only as timeline_forward() passes it. May be NULL. */
    void (*output)(void *context, int stream, const void *bytes, size_t size);
    bool (*is_interrupted)(void *context);
    void (*progress)(void *context); /* now and then during a seek; may be NULL */
    bool (*accepts)(void *context, const void *condition, struct replay_thread *thread);
};

struct step_pair {
    struct instant before, after;
};

struct timeline {
    struct timeline_hooks hooks;
    struct replayer *replayer;
    struct checkpoints checkpoints;
    uint32_t process;       /* whose life is the history; it exists at every halt */
    uint64_t quiet_signals; /* a mask of SIGNAL_BIT(); these halt only a thread that steps */
    bool catches_forks, catches_calls;
    bool caught_calls[SYSCALL_COUNT];
    /* The rest is the timeline's own. */
    struct arena arena;
    VEC(struct breakpoint) breakpoints;
    VEC(struct watch) watches;
    bool is_listening, is_broken, prints;
    struct instant landmark; /* the last event before the threads exit */
    struct instant told_at;  /* the last halt, and its kind if it was the current thread's */
    enum halt_kind told;
    uint32_t forked;
    VEC(struct step_pair) steps; /* known from the last step back */
};

/* Takes over the descriptor of a log, and stands at its start. NULL on failure. */
struct timeline *timeline_open(int fd, struct timeline_hooks hooks, uint64_t budget_bytes,
                               struct error *err);
void timeline_close(struct timeline *timeline);

/* These take over the condition, and replace a breakpoint that is the same but for that. */
void timeline_add_breakpoint(struct timeline *timeline, struct breakpoint breakpoint);
void timeline_remove_breakpoint(struct timeline *timeline, uint32_t process, uint64_t pc);
const struct breakpoint *timeline_find_breakpoint(const struct timeline *timeline, uint32_t process,
                                                  uint64_t pc);
bool timeline_add_watch(struct timeline *timeline, struct watch watch);
void timeline_remove_watch(struct timeline *timeline, struct watch watch);
/* Removes the breakpoints and watches of a process, or with 0 of all. */
void timeline_clear(struct timeline *timeline, uint32_t process);

/* As replay_run(), but in either direction, and past every breakpoint. */
bool timeline_seek(struct timeline *timeline, struct instant goal, struct error *err);

/* With a thread, it halts when that has made a step and is outside the range. */
struct stepping {
    uint32_t thread;
    uint64_t start, end;
};

struct halt timeline_forward(struct timeline *timeline, struct stepping stepping,
                             struct error *err);
struct halt timeline_backward(struct timeline *timeline, struct error *err);
/* To just before the thread's latest step. Other threads go back with it, and do not halt. */
struct halt timeline_step_back(struct timeline *timeline, uint32_t thread, struct error *err);

/* Says that the debugger knows of this instant, so that going on does not halt at it again. */
struct halt timeline_tell(struct timeline *timeline, struct halt halt);

/* Whether the process is about to end, or the recording is. */
bool timeline_is_at_end(const struct timeline *timeline);
/* Now, with a count only within a `rep`. */
struct instant timeline_name_now(const struct timeline *timeline);

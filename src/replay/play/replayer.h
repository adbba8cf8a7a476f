/*
 * Replays a recording. The program's own instructions run again, from the code cache, and all else
 * comes from the log: no system call of the program's is made, and no signal is delivered.
 *
 * The log always has one *pending* event. Its thread runs until it stands where that event came,
 * its registers are checked, and the event's effects are *applied*. Events are numbered from 1.
 *
 * Each address space lives in a *host*: a child of ours with one kernel thread, which runs all of
 * that space's threads in turn. Mapped files and shared memory live in the *store*. So the hosts,
 * the store, the threads and a position in the log are the whole state of a replay.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "process/debug_registers.h"
#include "process/vectors.h"
#include "replay/log/reader.h"
#include "replay/machine/launch.h"
#include "replay/machine/task.h"
#include "replay/play/instant.h"
#include "replay/play/store.h"
#include "replay/play/watch.h"

struct host {
    pid_t pid;
    struct replay_thread *loaded; /* whose vector registers it holds, or NULL */
    struct agent_batch batch;     /* changes to its memory that are yet to be made */
    struct debug_registers armed;
    struct watched_ranges guards; /* pages that are protected for watchpoints */
    struct frozen_host *frozen;   /* a snapshot's fork of it, while the two are the same */
};

/* What leads to the instant before a thread's latest instruction, iteration or signal. */
struct trail {
    enum {
        TRAIL_NONE,         /* it has yet to run */
        TRAIL_STEP_BEGAN,   /* this is that instant */
        TRAIL_STRIDE_ENDED, /* this is the instant after */
    } kind;
    struct instant instant;
};

/* The program that a process runs. */
struct image {
    uint64_t event; /* the exec or the fork with which the process began to run it */
    bool is_by_exec;
    const char *path;
    uint64_t stack; /* the first stack pointer, where its arguments are */
};

#define THREAD_NAME_SIZE 17

struct replay_thread {
    struct task task;
    struct host *host; /* shared like task.space, and gone with its last user */
    uint32_t id, process;
    char name[THREAD_NAME_SIZE];
    bool is_at_exit; /* it stands before the instruction that task.agent.exit describes */
    bool is_in_call; /* its EVENT_ENTER has been applied */
    struct image image;
    struct trail trail;
    struct vectors vectors; /* unless it is loaded; of size 0 before its first are known */
};

struct replayer;

/* Any may be NULL. */
struct replay_hooks {
    void *context;
    /* What the program wrote to stream 1 or 2. False, with errno, ends the replay. */
    bool (*output)(struct replayer *replayer, int stream, const void *bytes, size_t size);
    /*
     * Sees each item before it takes effect, the event itself first. `thread` is the one that it
     * concerns. Unless `shows_every_event`, it misses those that are replayed inside the process.
     */
    void (*item)(struct replayer *replayer, struct replay_thread *thread, const struct item *item);
    /* For a signal or ptrace stop of a running host. True if it has dealt with it, and resumed it.
     */
    bool (*interrupted)(struct replayer *replayer, struct replay_thread *thread, int status);
    /* Called between strides, several times a second. True ends the run with REPLAY_HALTED. */
    bool (*halts)(struct replayer *replayer);
};

enum replay_ending {
    ENDING_NONE, /* there is a pending event */
    ENDING_WHOLE,
    ENDING_STOPPED, /* the recorder stopped it, for `reason` */
    ENDING_CUT_SHORT,
};

struct replayer {
    struct replay_hooks hooks;
    struct arena arena;
    struct log_reader *log; /* it stands before the pending event */
    struct settings settings;
    struct cache *cache;
    struct store *store;
    struct surroundings surroundings;
    struct task blank; /* a host with nothing but the agent, forked for each exec */
    VEC(struct replay_thread *) threads;
    struct table paths; /* of images */
    struct event pending;
    uint64_t pending_number;
    struct replay_thread *current; /* the thread of the pending event; NULL at the end */
    struct clocks clocks;          /* the latest */
    size_t feed_limit;
    bool shows_every_event; /* none is replayed inside the process */
    bool keeps_flags, lacks_debug_registers;
    uint64_t total_ticks; /* of all threads that there have been */
    /*
     * The instant before the last instruction, iteration or event. It is exact after a watchpoint,
     * a step, or iterations of a `rep`; after a longer stride it is where that began.
     */
    struct instant previous;
    VEC(struct watchpoint *) watchpoints;
    uint64_t guarded_address; /* the next instruction has faulted there, for a watchpoint */
    int fault;                /* the signal of the last fault in a host */
    uint64_t fault_address;
    enum replay_ending ending;
    int status; /* ENDING_WHOLE: the command's, as from wait() */
    const char *reason;
};

/*
 * Takes over the descriptor of a log, and applies event 1, so that the command stands at its first
 * instruction. `keeps_flags` is as for cache_open(). NULL on failure.
 */
struct replayer *replay_open(int fd, struct replay_hooks hooks, bool keeps_flags,
                             struct error *err);
void replay_close(struct replayer *replayer);

enum replay_stop {
    REPLAY_ARRIVED,
    REPLAY_BREAKPOINT, /* replayer->current is about to run one of cache_add_breakpoint() */
    REPLAY_WATCHPOINT, /* the last instruction or event has fired some of replayer->watchpoints */
    REPLAY_MOVED,      /* only from replay_advance() */
    REPLAY_HALTED,
    REPLAY_ENDED,  /* see replayer->ending */
    REPLAY_FAILED, /* a divergence or damage; the replayer can only be closed */
};

/*
 * Runs forwards, to the first instant that is not before the goal, or else to where the event after
 * `goal.event` came. So { N } is just after event N. A breakpoint at the start is passed over.
 */
enum replay_stop replay_run(struct replayer *replayer, struct instant goal, struct error *err);
#define THE_END ((struct instant){ .event = UINT64_MAX })

bool replay_has_reached(const struct replayer *replayer, struct instant goal);
bool replay_is_exactly_at(const struct replayer *replayer, struct instant instant);

/* The most that one move may do. */
struct pace {
    uint64_t ticks; /* 0 for one instruction */
    uint64_t events, iterations;
    /* A `rep` meets a breakpoint once, and a watchpoint once for each run of iterations. */
    bool merges_iterations;
};
#define ONE_STEP ((struct pace){ .events = 1, .iterations = 1 })
#define FULL_SPEED ((struct pace){ UINT64_MAX, UINT64_MAX, UINT64_MAX })

/*
 * Makes one move of replay_run(): a stride of the current thread, or an event. It gives
 * REPLAY_ARRIVED, like REPLAY_ENDED, only when there was no move left to make. A watchpoint hides a
 * breakpoint at the same instant.
 */
enum replay_stop replay_advance(struct replayer *replayer, struct instant goal, struct pace pace,
                                struct error *err);

/*
 * Whether the current thread's next act is to run the instruction where it stands, or to fault on
 * it. Only then does it meet a breakpoint: not as it is preempted there, nor within a call.
 */
bool replay_is_about_to_run(const struct replayer *replayer);
/* Whether the current thread stands where the pending event came. */
bool replay_is_at_event(const struct replayer *replayer);
/* The iterations that take a thread before a `rep` down to `count`. 0 for other instructions. */
uint64_t replay_iterations_to(const struct replay_thread *thread, uint64_t count);
struct instant replay_instant(const struct replayer *replayer);
uint64_t replay_event_count(const struct replayer *replayer); /* applied so far */

/* NULL if there is no such thread now. */
struct replay_thread *replay_find_thread(const struct replayer *replayer, uint64_t id);
/* Any of its threads, or NULL. */
struct replay_thread *replay_find_process(const struct replayer *replayer, uint64_t id);
/* Brings thread->vectors up to date. */
bool replay_save_vectors(struct replayer *replayer, struct replay_thread *thread);

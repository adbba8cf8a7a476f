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
#include "process/vectors.h"
#include "replay/log/reader.h"
#include "replay/machine/launch.h"
#include "replay/machine/task.h"
#include "replay/play/store.h"

/* One moment of a run. The thread is that of the pending event. */
struct instant {
    uint64_t event; /* how many have been applied */
    uint32_t thread;
    uint64_t ticks, pc;
    uint64_t count; /* rcx, which tells the iterations of a `rep` apart; else it means nothing */
};

struct host {
    pid_t pid;
    struct replay_thread *loaded; /* whose vector registers it holds, or NULL */
    struct agent_batch batch;     /* changes to its memory that are yet to be made */
};

#define THREAD_NAME_SIZE 17

struct replay_thread {
    struct task task;
    struct host *host; /* shared like task.space, and gone with its last user */
    uint32_t id, process;
    char name[THREAD_NAME_SIZE];
    bool is_at_exit;         /* it stands before the instruction that task.agent.exit describes */
    bool is_in_call;         /* its EVENT_ENTER has been applied */
    bool has_met_breakpoint; /* where it stands; it is not reported twice */
    struct vectors vectors;  /* unless it is loaded; of size 0 before its first are known */
};

struct replayer;

/* Any may be NULL. */
struct replay_hooks {
    void *context;
    /* What the program wrote to stream 1 or 2. False, with errno, ends the replay. */
    bool (*output)(struct replayer *replayer, int stream, const void *bytes, size_t size);
    /*
     * Sees each item before it takes effect, the event itself first. `thread` is the one that it
     * concerns. With this hook, no event is replayed inside the process.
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
    struct event pending;
    uint64_t pending_number;
    struct replay_thread *current; /* the thread of the pending event; NULL at the end */
    struct clocks clocks;          /* the latest */
    size_t feed_limit;
    int fault; /* the signal of the last fault in a host */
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

/* Each begins by applying events until there have been `instant.event`. Then the thread: */
enum replay_until {
    UNTIL_APPLIED,    /* stays where it is */
    UNTIL_TICKS,      /* runs until it has `instant.ticks` */
    UNTIL_INSTANT,    /* runs to the instant */
    UNTIL_NEXT_EVENT, /* runs to where the pending event came */
};

enum replay_stop {
    REPLAY_ARRIVED,
    REPLAY_BREAKPOINT, /* replayer->current is about to run one of cache_add_breakpoint() */
    REPLAY_HALTED,
    REPLAY_ENDED,  /* see replayer->ending */
    REPLAY_FAILED, /* a divergence or damage; the replayer can only be closed */
};

/* Runs forwards. A breakpoint where the thread stands to begin with is passed over. */
enum replay_stop replay_run(struct replayer *replayer, enum replay_until until,
                            struct instant instant, struct error *err);
#define THE_END ((struct instant){ .event = UINT64_MAX })

/* Runs one instruction, or one iteration of a `rep`. At the pending event, applies that instead. */
enum replay_stop replay_step(struct replayer *replayer, struct error *err);

/* Whether the current thread stands where the pending event came. */
bool replay_is_at_event(const struct replayer *replayer);
struct instant replay_instant(const struct replayer *replayer);
uint64_t replay_event_count(const struct replayer *replayer); /* applied so far */

/* NULL if there is no such thread now. */
struct replay_thread *replay_find_thread(const struct replayer *replayer, uint64_t id);
/* Brings thread->vectors up to date. */
bool replay_save_vectors(struct replayer *replayer, struct replay_thread *thread);

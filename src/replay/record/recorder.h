/* What the files of the recorder share. The first failure sticks, and ends the main loop. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "replay/log/writer.h"
#include "replay/machine/launch.h"
#include "replay/machine/task.h"
#include "replay/record/call.h"
#include "replay/record/record.h"

#define HELD_SIGNAL_LIMIT 8
#define PID_LIMIT (1 << 22)

enum thread_state {
    THREAD_READY,
    THREAD_IN_CALL,
    THREAD_STOPPED, /* by job control */
    THREAD_GONE,
};

struct thread {
    struct task task; /* its host is the thread's id */
    pid_t process;
    enum thread_state state;
    bool has_status; /* a wait status has been collected, and not yet dealt with */
    int status;
    bool has_moved;    /* it has run since its last event */
    bool wants_output; /* it must wait for another thread's write to finish */
    bool is_lost;      /* it was killed at a place that a replay cannot find */
    bool is_undumpable, has_own_filter;
    struct call call;
    int64_t restart; /* how its last call was interrupted, until it goes on from there */
    uint64_t cleared_tid_address, heap_end;
    uint64_t rest_until; /* in chaos: the turn until which it runs only if no other can */
    /* Signals that came where the thread could not take them. */
    siginfo_t held[HELD_SIGNAL_LIMIT];
    size_t held_count;
    uint64_t mask_before_holding;
    /* A timer's signal that must wait until the thread has got somewhere. */
    enum {
        NOT_POSTPONED,
        JUST_POSTPONED,
        POSTPONED
    } postponement;
    siginfo_t postponed;
    int64_t grace_ticks; /* of the next stride that the postponed signal waits for */
    uint64_t postponed_at_ns;
    bool is_starved;  /* the timer fires again sooner than we can resume the thread */
    bool is_shielded; /* so its signal is blocked for this stride */
    struct {
        uint64_t ticks, pc, count;
    } returned_to; /* by its last sigreturn */
};

struct recorder {
    const struct record_options *options;
    struct arena arena;
    struct log_writer *log;
    struct cache *cache;
    struct surroundings surroundings;
    VEC(struct thread *) threads;
    struct thread *writer;   /* the thread that is writing to our standard output or error */
    struct thread *execing;  /* the thread that is inside execve() */
    uint8_t *processes_seen; /* a bit for each pid */
    pid_t root;
    bool root_has_ended;
    int root_status;
    pid_t newborn; /* a child that stopped before its parent told of it */
    int newborn_status;
    size_t next_thread;
    uint64_t turn, round_ends_at, random;
    int64_t slice; /* ticks left of this turn */
    /* In chaos, the turn then goes on for so many stores, and ends just before or after one. */
    unsigned extra_stores;
    bool ends_after_store;
    uint64_t flushed_ns, clocks_ns;
    bool has_warned;
    struct stat outputs[2];
    int64_t own_log_end;
    struct files *files;
    bool has_failed;
    struct error *err;
};

/* Ends the recording, for a reason that names what the thread did. */
void recorder_stop(struct recorder *recorder, const struct thread *thread, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Does what is due by the clock. Gets called at least as often as the timer fires. */
void recorder_tend(struct recorder *recorder);

/* journal.c: events, and the effects of the latest one. */
void journal_event(struct recorder *recorder, struct thread *thread, enum event_kind kind,
                   uint64_t code, uint64_t result);
/* After the event's other effects: refreshes mapped files, and takes checksums if asked to. */
void journal_end_event(struct recorder *recorder, struct thread *thread);
/* Logs how far the thread has come, unless that is known. */
void journal_pause(struct recorder *recorder, struct thread *thread);
/* Takes the events that the agent has logged. */
void journal_drain(struct recorder *recorder, struct thread *thread);
void journal_memory(struct recorder *recorder, const struct thread *thread, uint64_t address,
                    uint64_t size);
void journal_registers(struct recorder *recorder, const struct thread *thread, bool with_vectors);
/* The event's later effects are this thread's. */
void journal_select(struct recorder *recorder, const struct thread *thread);
void journal_name(struct recorder *recorder, const struct thread *thread);

/* schedule.c */
struct thread *schedule_next(struct recorder *recorder);
/* Collects wait statuses into their threads. Waits for one, or for the timer, if `waits`. */
void schedule_collect(struct recorder *recorder, bool waits);
void schedule_end_turn(struct recorder *recorder);
int take_status(struct thread *thread);
/* Waits for the thread's next status. With `may_leave`, false if it sleeps and another can run. */
bool schedule_await(struct recorder *recorder, struct thread *thread, bool may_leave);
/* The same for a thread that runs the program. */
void schedule_await_running(struct recorder *recorder, struct thread *thread);

/* turn.c */
void turn_run(struct recorder *recorder, struct thread *thread);

/* signals.c. The first is for a STOP_INTERRUPTED, and is true if the thread runs on. */
bool signals_take(struct recorder *recorder, struct thread *thread, int status, int *passed);
/* Delivers a held signal. Both may leave in *passed one for the thread's next resume. */
void signals_deliver_held(struct recorder *recorder, struct thread *thread, int *passed);
/* Around a stride. Nothing may look at the thread's mask between the two. */
void signals_shield(struct thread *thread);
void signals_unshield(struct thread *thread);
/* Sends the postponed signal again, unless the thread is to have a longer stride first. */
void signals_end_stride(struct thread *thread, bool has_used_its_ticks);
void signals_stop_thread(struct recorder *recorder, struct thread *thread, int status);

/* lives.c */
struct thread *thread_add(struct recorder *recorder, pid_t tid, pid_t process);
bool was_ever_recorded(const struct recorder *recorder, pid_t process);
void thread_free(struct thread *thread);
void thread_spawned(struct recorder *recorder, struct thread *parent);
/* Takes a status for which stop_is_final() holds. */
void thread_end(struct recorder *recorder, struct thread *thread, int status);
/* Sees out each thread of a process that is known to be dying. */
void process_end(struct recorder *recorder, pid_t process);

/* parting.c. `tid` is the id that the thread will have as it lets go of its memory. */
void parting_foresee(struct thread *thread, pid_t tid);
/* True if there was anything to log. */
bool parting_log(struct recorder *recorder, const struct thread *thread);

/* exec.c: the effects of loading a program. */
void exec_log_image(struct recorder *recorder, struct thread *thread, pid_t tid);
void exec_hide_vdso(struct thread *thread, uint64_t vector, uint64_t size);

/* memory.c */
void memory_log_map(struct recorder *recorder, struct thread *thread, const struct map *map);

/* semaphores.c, for a mapping that has just been logged. */
void semaphores_raise(struct recorder *recorder, struct thread *thread, const struct map *map);

/* own_log.c. `status` is that of the file that the call reads. */
void own_log_note(struct recorder *recorder, int fd);
void own_log_bound_read(struct recorder *recorder, struct thread *thread,
                        const struct stat *status);

/* output.c */
enum stream {
    NO_STREAM,
    STANDARD_OUTPUT,
    STANDARD_ERROR
};
void output_find_streams(struct recorder *recorder);
enum stream output_stream(const struct recorder *recorder, const struct thread *thread, int fd,
                          const struct stat *status);
/* Where in its file a call will read, unless an argument is that offset itself. */
int64_t call_source_position(const struct thread *thread);
void output_prepare(struct recorder *recorder, struct thread *thread);
void output_log(struct recorder *recorder, struct thread *thread);

#define FD_PATH_SIZE 48
const char *fd_path(const struct thread *thread, int fd, char path[FD_PATH_SIZE]);

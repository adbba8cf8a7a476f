/* What the files of the replayer share. */
#pragma once

#include "replay/play/replayer.h"

/* Fails with a message that names the pending event. */
bool diverge(const struct replayer *replayer, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* events.c */
/* Checks the pending event against the current thread, which stands at it, and applies it. */
bool apply_event(struct replayer *replayer, struct error *err);
/* Finds the pending event and its thread, once the log has moved. */
bool find_pending(struct replayer *replayer, struct error *err);

/* effects.c. May change *thread, which is the one that effects concern. */
bool apply_effect(struct replayer *replayer, struct replay_thread **thread, const struct item *item,
                  struct error *err);

/* hosts.c */
bool hosts_start(struct replayer *replayer, struct error *err);
void hosts_stop(struct replayer *replayer);
/* Gives a thread that has none a new host, which is a copy of the task's. */
bool host_fork(struct task *parent, struct replay_thread *thread, struct error *err);
void host_share(const struct replay_thread *parent, struct replay_thread *thread);
void host_leave(struct replay_thread *thread);
/* Has the host make a system call, at the latest in host_flush(). */
bool host_call(struct replay_thread *thread, struct agent_call call, struct error *err);
bool host_flush(struct replay_thread *thread, struct error *err);
/* Puts the thread's vector registers in its host. */
bool host_load(struct replayer *replayer, struct replay_thread *thread, struct error *err);

/* pages.c */
bool host_remap(struct replay_thread *thread, const struct remap *remap, struct error *err);
/* The `rep` where the thread stands is to make this access, and the next ones, `count` in all. */
void host_expect_stores(struct replay_thread *thread, struct x86_access first, uint64_t count);

/* snapshot.c. Call it before a host changes. */
void host_thaw(struct host *host);

/* stride.c */
enum outcome {
    RAN,
    RAN_TO_BREAKPOINT,
    RAN_TO_FAULT,
    RUN_FAILED,
    RUNS_ON
};

/* What the hardware has said of an instruction. */
struct clue {
    bool has_trapped;          /* a debug register has fired, and the instruction has run */
    unsigned blamed_registers; /* perhaps none */
    uint64_t fault_address;    /* or it has met a guarded page, and has not run */
};

struct stride_result {
    enum outcome outcome;
    struct clue clue;
    uint64_t access_ticks, access_pc; /* where the instruction that trapped began */
};

struct stride_result stride_run(struct replayer *replayer, struct replay_thread *thread,
                                const struct stride *stride, struct error *err);
/* One whole instruction. */
enum outcome stride_step(struct replayer *replayer, struct replay_thread *thread,
                         struct error *err);
/* At most that many iterations of the `rep` where the thread stands. */
enum outcome stride_iterate(struct replayer *replayer, struct replay_thread *thread,
                            const struct x86_instruction *instruction, uint64_t iterations,
                            struct error *err);

/* traps.c. The first is for the current thread, after watch_begin_move(). */
bool traps_arm(struct replayer *replayer, struct error *err);
bool traps_disarm(struct replay_thread *thread, struct error *err);
bool traps_lift_guards(struct replay_thread *thread, struct error *err);
bool traps_guard(const struct host *host, uint64_t address);

/* watch.c. What a move touches is noted between its beginning and its end. */
void watch_begin_move(struct replayer *replayer);
bool watch_end_move(struct replayer *replayer); /* true if any has fired */
void watch_forget_values(struct replayer *replayer);
struct x86_accesses watch_find_accesses(const struct task *task,
                                        const struct x86_instruction *instruction, bool is_after);
void watch_note_accesses(struct replayer *replayer, const struct x86_accesses *accesses,
                         struct clue clue);
void watch_note_item(struct replayer *replayer, const struct replay_thread *thread,
                     const struct item *item);
/* How many iterations may run, if the last is to be the first that fires a watchpoint. */
uint64_t watch_limit_iterations(const struct replayer *replayer,
                                const struct x86_instruction *instruction,
                                const struct x86_accesses *accesses, bool merges);
/* `count` iterations have run, of the `start_count` that remained. */
void watch_note_iterations(struct replayer *replayer, const struct x86_accesses *first,
                           uint64_t start_count, uint64_t count);

struct replay_thread *replay_add_thread(struct replayer *replayer, uint32_t id, uint32_t process);
void replay_remove_thread(struct replayer *replayer, struct replay_thread *thread);

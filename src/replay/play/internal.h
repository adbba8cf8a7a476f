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

struct replay_thread *replay_add_thread(struct replayer *replayer, uint32_t id, uint32_t process);
void replay_remove_thread(struct replayer *replayer, struct replay_thread *thread);

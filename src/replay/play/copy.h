/*
 * Throwaway copies. A copy is one thread with a private copy of all its memory, shared mappings
 * too. Its registers and memory may be changed at will, and it runs with no regard to the log. The
 * replay notices nothing, and must not move while a copy exists.
 *
 * A copy can map memory, learn its ids and the recorded time, and write to streams 1 and 2 through
 * the output hook. Other system calls fail with ENOSYS.
 */
#pragma once

#include "replay/play/replayer.h"

/* NULL on failure. The copy is not among replayer->threads. */
struct replay_thread *copy_open(struct replayer *replayer, struct replay_thread *thread,
                                struct error *err);
void copy_close(struct replay_thread *copy);

enum copy_stop {
    COPY_PAUSED,     /* at any point before its ticks were spent, so call again */
    COPY_BREAKPOINT, /* it has come to one of cache_add_breakpoint() */
    COPY_FAULTED,    /* with the signal replayer->fault, which no handler gets */
    COPY_STUCK,      /* it stands before a call that would end it, or wait for another thread */
    COPY_FAILED,
};

/* Runs for at most that many ticks; with 0, one instruction or one iteration of a `rep`. */
enum copy_stop copy_run(struct replayer *replayer, struct replay_thread *copy, uint32_t ticks,
                        struct error *err);

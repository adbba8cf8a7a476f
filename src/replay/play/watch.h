/*
 * Watchpoints, of any size and number. They fire for each access, even a store of the same value,
 * for what an event writes, and for another process's access to shared memory. They need a
 * replayer that was opened with `keeps_flags`.
 *
 * Hardware only tells us when to look. Debug registers serve while they last, and page protections
 * after that. What was touched is then worked out from the instruction. A string instruction never
 * meets either: the agent stops before one that comes near, and arithmetic finds the iteration.
 */
#pragma once

#include "x86/access.h"

struct replayer;

enum {
    WATCH_READS = X86_READS,
    WATCH_WRITES = X86_WRITES
};

struct watchpoint {
    uint32_t process; /* whose address it is */
    uint64_t address, size;
    unsigned kinds;
    /* These describe the replayer's latest move. replayer->previous is the access itself. */
    unsigned fired; /* the kinds of access that it made */
    bool has_changed;
    uint64_t touched_address, touched_size; /* the part that it wrote */
    uint64_t first_count;                   /* rcx as a `rep` began to write it; else 0 */
    uint8_t *old_value, *value;             /* of the whole */
    /* For the replayer alone. */
    bool is_stale; /* `value` must be read again */
    bool may_have_changed;
    size_t known_size;  /* how much of it could be read */
    bool is_here;       /* the current thread can reach it, */
    uint64_t here;      /* at this address */
    unsigned registers; /* a mask of the debug registers that serve it; 0 if pages do */
};

#define WATCH_SIZE_LIMIT (64 * MIB)

/*
 * The process and the memory need not exist yet. It lasts until it is removed, through exec too.
 * NULL if it is empty, too large, or where no program has memory.
 */
struct watchpoint *replay_add_watchpoint(struct replayer *replayer, uint32_t process,
                                         uint64_t address, uint64_t size, unsigned kinds);
void replay_remove_watchpoint(struct replayer *replayer, struct watchpoint *watchpoint);
bool replay_can_watch(uint64_t address, uint64_t size);

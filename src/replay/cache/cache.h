/*
 * The code cache. A recorded program never runs its own code, only translations of it, which count
 * a tick for each branch that is indirect, or is taken to an address no higher than its own.
 * Between ticks the program counter only rises, so a count of ticks and an address name one moment.
 * The count is kept as a budget that falls, and the thread stops when that reaches zero.
 *
 * The supervisor translates, into memory that every process of the run maps read-only. So the
 * hundredth run of a compiler finds its code ready, and a fork copies nothing. What differs among
 * processes is which *regions* of code each has mapped. Direct branches are linked only within a
 * region. All others go through the process's own quick table, indexed by the low bits of the
 * target, to a *landing* that checks the whole address.
 *
 * Code that may change checks its own bytes before it runs. Write-protecting it instead would be
 * faster, but would miss writes through another mapping, and show in the program's signals and
 * system calls.
 *
 * The stack holds only the program's own return addresses. At the start of each translated
 * instruction every register is the program's, except flags that it is about to overwrite.
 */
#pragma once

#include "base/error.h"
#include "replay/agent/agent.h"

struct cache;
struct region;

struct region_key {
    uint64_t start, end;
    uint64_t file, offset; /* both 0 for code that may change */
};

/* Reads code. It gives fewer bytes where executable memory ends. */
struct code_source {
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

/*
 * With `keeps_flags`, it serves a debugger: even dead flags stay exact, and a `rep` makes
 * EXIT_REPEAT unless it ends a careful translation. NULL on failure.
 */
struct cache *cache_open(bool keeps_flags, struct error *err);
void cache_close(struct cache *cache);

/* The System V segment that a process attaches at RESERVED_START. */
int cache_segment(const struct cache *cache);
struct agent_config *cache_config(struct cache *cache);

/*
 * Empties the cache if it is nearly full. Call it before translating, while no thread is in
 * translated code. The number changes when all regions and translations have been forgotten.
 */
uint64_t cache_make_room(struct cache *cache);

struct x86_code;

/*
 * May put code before the translation of an instruction. The code must leave every register and
 * flag as it was, and count no tick.
 */
struct instrument {
    void (*emit)(void *context, struct x86_code *code, const struct x86_instruction *instruction);
    void *context;
};

/* Call it before anything is translated. */
void cache_instrument(struct cache *cache, struct instrument instrument);

/* NULL if there is no memory for it. */
struct region *cache_region(struct cache *cache, struct region_key key);
/* Its index in ACTIVE_REGIONS. */
uint32_t region_number(const struct region *region);

/* These give the address of the translation of `pc`, which lies in the region. */
uint32_t cache_entry(struct cache *cache, struct region *region, struct code_source source,
                     uint64_t pc);
/* Also lets indirect branches find it. */
uint32_t cache_entry_with_landing(struct cache *cache, struct region *region,
                                  struct code_source source, uint64_t pc);
/* Translates anew, in place of the translation at `stale`. */
uint32_t cache_replace(struct cache *cache, struct region *region, struct code_source source,
                       uint64_t pc, uint32_t stale);

/*
 * A throwaway translation that stops at `stop_pc`, after `count` instructions, or at the first
 * branch that is taken. Run it with a budget of one tick. It lasts until the next such call.
 */
uint32_t cache_careful_entry(struct cache *cache, struct region *region, struct code_source source,
                             uint64_t pc, uint64_t stop_pc, unsigned count);

/* What a thread at some address in the cache is doing. */
struct place {
    uint64_t pc;
    bool is_start;    /* it is about to run the instruction at `pc` */
    bool may_fault;   /* it is within that instruction, and a fault here is the program's own */
    uint32_t spilled; /* after such a fault, the mask of registers to take from the spills */
};

struct place cache_locate(const struct cache *cache, uint64_t address);

/* Where a thread must go back to, should the budget be changed while it is at `address`. */
uint64_t cache_before_budget_read(const struct cache *cache, uint64_t address);

/* Makes each translation of `pc`, except careful ones, begin with int3. */
void cache_add_breakpoint(struct cache *cache, uint64_t pc);
void cache_remove_breakpoint(struct cache *cache, uint64_t pc);
/* While they are muted, it is as if there were none. */
void cache_mute_breakpoints(struct cache *cache, bool mutes);
bool cache_has_breakpoint(const struct cache *cache, uint64_t pc);
bool cache_has_breakpoints(const struct cache *cache);

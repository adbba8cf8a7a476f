/*
 * An address space of the recorded program, as both the recorder and the replayer keep track of it.
 * These functions only take note of changes; making them is the caller's job.
 */
#pragma once

#include <sys/types.h>

#include "replay/cache/cache.h"

#define PAGE_BYTES UINT64_C(4096)
#define ADDRESS_LIMIT UINT64_C(0x7ffffffff000)

/* Beside the MAPPED_ flags. */
enum {
    AREA_WIPED_ON_FORK = 0x100
};

struct area {
    uint64_t start, end, offset;
    uint32_t file;
    uint16_t protection, flags;
    struct region *region; /* once code in it has run */
};

/* Reads the file behind a MAPPED_STABLE area. Memory may hold another tracer's breakpoints. */
struct originals {
    size_t (*read)(void *context, uint32_t file, uint64_t offset, void *bytes, size_t size);
    void *context;
};

struct space {
    struct cache *cache;
    struct originals originals; /* optional */
    int memory;
    unsigned users;
    struct area *areas; /* by rising address */
    size_t area_count, area_capacity;
    uint64_t generation;
    bool quick_table_is_stale;
    bool has_lost_file; /* set when a file's mapping goes; whoever cares clears it */
};

/* Each has one user. `tid` is a thread of the real address space. */
struct space *space_new(struct cache *cache, pid_t tid);
struct space *space_fork(const struct space *parent, pid_t tid);
/* Frees the space when its last user has gone. */
void space_release(struct space *space);

void space_map(struct space *space, const struct map *map);
void space_unmap(struct space *space, uint64_t address, uint64_t size);
void space_protect(struct space *space, uint64_t address, uint64_t size, unsigned protection);
void space_set_wiping(struct space *space, uint64_t address, uint64_t size, bool wipes);
void space_remap(struct space *space, const struct remap *remap);

/* The area that holds the address, or NULL. */
struct area *space_find(const struct space *space, uint64_t address);

static inline bool touches_reserved_range(uint64_t address, uint64_t size)
{
    return address < RESERVED_END &&
           size > (address < RESERVED_START ? RESERVED_START - address : 0);
}

/* Makes the area's region known to the process. NULL if `pc` is not executable. */
struct region *space_region(struct space *space, uint64_t pc);
struct code_source space_code(struct space *space);

/*
 * The CRC-32 of each page in the range that is not all zeros, with its address before it. So it
 * does not matter which pages are resident, or readable at all.
 */
uint32_t space_checksum(const struct space *space, pid_t tid, uint64_t address, uint64_t size);

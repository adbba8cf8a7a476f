/*
 * Jumps that divert a file's code to probes. A *patch* overwrites a few whole instructions with a
 * jump to a *trampoline*, which fires the hooks among them, runs moved copies of them and jumps
 * back. The trampolines of one file lie together on an *island*, within 2 GiB of it.
 *
 * Nothing here touches a process. Call survey_prepare() first.
 */
#pragma once

#include "inject/sites.h"

#define HOOK_ALWAYS 0xff
#define LONGEST_PATCH 32

struct hook {
    uint64_t address;  /* in the file: it fires just before the instruction there */
    uint32_t cookie;   /* under 2^31 */
    uint8_t condition; /* HOOK_ALWAYS, or x86's code for a condition that must hold */
    bool is_usdt;      /* the one-byte nop there stays, for other tracers; the jump goes after it */
    bool prefers_uprobe;  /* to a breakpoint */
    const char *obstacle; /* set by plan_patches() if no jump can reach it: why not */
    bool has_breakpoint;  /* likewise, if it is reached by a breakpoint in spite of that */
};

struct patch_request {
    struct elf_file *file;
    struct hook *hooks; /* in any order; those at one address fire in this one */
    size_t hook_count;
    /* Instructions that must stay where they are, since they have uprobes or may get them. */
    const uint64_t *pinned;
    size_t pinned_count;
    bool allows_breakpoints;
};

/* Whatever is written to the file's code. Write them in order, and undo them in reverse. */
struct patch {
    uint64_t address; /* in the process */
    uint8_t length;
    uint8_t original[LONGEST_PATCH], bytes[LONGEST_PATCH];
    uint64_t breakpoint_target; /* if it is an int3: where a thread that hits it must be sent */
};

/*
 * A thread that is about to run the instruction at `from`, inside a patch, must go to `to`. That
 * holds when the patches are undone too, since it may be on a jump that was written into padding.
 */
struct relocation {
    uint64_t from, to;
};

struct island {
    uint8_t *bytes;
    size_t size;
    VEC(struct patch) patches;
    VEC(struct relocation) relocations; /* by rising `from` */
};

struct patch_plan;

/*
 * Leaves out the hooks that have an obstacle and no breakpoint; their instructions stay free for
 * uprobes. Cookies may change until later.
 */
struct patch_plan *plan_patches(struct arena *arena, const struct patch_request *request);

size_t island_size(const struct patch_plan *plan);

/*
 * A hook steps over the red zone, pushes its own address in the process and then its cookie, and
 * calls `entry`, which must keep every register and flag. So on entry the stack holds the return
 * address, the cookie, the address and 128 bytes, and above those the program's own top of stack.
 */
struct island build_island(struct arena *arena, const struct patch_plan *plan, uint64_t bias,
                           uint64_t address, uint64_t entry);

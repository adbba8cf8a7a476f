/* What patches.c decides, and trampolines.c carries out. Addresses are the file's. */
#pragma once

#include "inject/patches.h"

#define JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2

/* A hook on an instruction that stays, and does nothing, fires before the next one instead. */
struct placed_hook {
    struct hook *hook;
    uint64_t site;
};

enum diversion {
    BY_JUMP,
    BY_RELAY, /* a short jump to a long one, which lies where nothing runs */
    BY_BREAKPOINT,
};

struct planned_patch {
    uint64_t address;
    uint8_t moved;  /* bytes of whole instructions */
    uint8_t length; /* those, and any padding after them that the jump needs */
    uint8_t original[LONGEST_PATCH];
    enum diversion diversion;
    uint64_t relay;
    uint8_t under_relay[JUMP_SIZE];
    const struct placed_hook *hooks; /* in the order of firing */
    size_t hook_count;
};

struct patch_plan {
    VEC(struct planned_patch) patches; /* by rising address */
};

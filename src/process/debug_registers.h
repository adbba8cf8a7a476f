/* The hardware watchpoints of a stopped thread. A child of a fork has none. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define DEBUG_REGISTER_COUNT 4

struct debug_register {
    uint64_t address; /* a multiple of the size */
    uint8_t size;     /* 1, 2, 4 or 8 */
    bool sees_reads;  /* beside writes */
};

struct debug_registers {
    size_t count;
    struct debug_register items[DEBUG_REGISTER_COUNT];
};

/* `now` is what the thread has, and is kept so. False if the machine refuses. */
bool debug_registers_set(pid_t tid, struct debug_registers *now,
                         const struct debug_registers *wanted);

/* After a SIGTRAP, the mask of those that DR6 blames. Some CPUs leave it empty. */
unsigned debug_registers_fired(pid_t tid);

#define DEBUG_REGISTER_AT(number) offsetof(struct user, u_debugreg[number])
#define DEBUG_STATUS 6
#define DEBUG_CONTROL 7

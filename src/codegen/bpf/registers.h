/* Linear-scan allocation of BPF's registers. */
#pragma once

#include "codegen/ir/ir.h"

/* r0 and r5 are never given out: the assembler needs them for spilled values and long constants. */
struct home {
    uint8_t reg;          /* 0 if it is spilled */
    int16_t frame_offset; /* where, in that case */
};

struct allocation {
    struct home *homes; /* by virtual register */
    uint32_t frame_size;
};

struct allocation allocate_registers(struct arena *arena, const struct ir_function *function);

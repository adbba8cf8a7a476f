/*
 * Random BPF programs that the verifier accepts, and whose effects do not depend on any address.
 * They read and write the one value of map 0, an array, and call map_lookup_elem and loop.
 */
#pragma once

#include "x86/jit.h"

#define VALUE_WORDS 64

struct random_program {
    VEC(struct bpf_insn) code;
    VEC(uint32_t) starts; /* of its functions */
};

/* Often a number at the edge of some width. */
uint64_t random_operand(uint64_t *seed);

struct random_program random_program(struct arena *arena, uint64_t *seed, bool has_v4);

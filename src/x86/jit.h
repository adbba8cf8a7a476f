/*
 * Compiles BPF to x86-64, for clauses that run in a process and not in the kernel.
 *
 * The code is the tracer's own, so nothing is verified. It uses no vector register, no string
 * instruction and no red zone, and as little stack as its frames need.
 *
 * The program, a function whose address it takes, and a helper all have the type jit_function. The
 * sixth argument is the caller's *context*, which every call passes on unchanged.
 */
#pragma once

#include <linux/bpf.h>

#include "base/arena.h"
#include "base/error.h"

typedef uint64_t jit_function(uint64_t r1, uint64_t r2, uint64_t r3, uint64_t r4, uint64_t r5,
                              void *context);

/* Loading the map with this index gives the context. */
#define JIT_CONTEXT_MAP 0x7fff

struct jit_map {
    uint64_t handle; /* for BPF_PSEUDO_MAP_IDX */
    uint64_t values; /* for BPF_PSEUDO_MAP_IDX_VALUE */
};

struct jit_input {
    const struct bpf_insn *code;
    size_t length;
    const struct jit_map *maps; /* by index */
    size_t map_count;
    const uint64_t *helpers; /* addresses, by number; 0 if there is none */
    size_t helper_count;
    bool is_alone; /* nothing else touches its memory while it runs, so it needs no locks */
};

struct jit_code {
    uint8_t *bytes; /* the program's entry comes first */
    size_t size;
};

/* The result runs at any address, and its size does not depend on the addresses in the input. */
bool jit_compile(struct arena *arena, const struct jit_input *input, struct jit_code *code,
                 struct error *err);

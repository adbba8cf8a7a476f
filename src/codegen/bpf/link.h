/* Joins generated code with the routines that it calls, into a program that the kernel can load. */
#pragma once

#include "codegen/bpf/assemble.h"
#include "codegen/bpf/target.h"

/* The BTF that the kernel wants for global functions and for thread storage. */
struct type_info {
    const void *bytes;
    uint32_t size;
    uint32_t thread_key_id, thread_value_id;
    uint32_t local_function_id;
    uint32_t callee_ids[CALLEE_HANDLER + 1];
};

bool type_info_build(struct arena *arena, uint32_t scratch_view_size, uint32_t thread_storage_size,
                     struct type_info *info, struct error *err);

struct link_input {
    const struct kernel_target *target;
    const struct type_info *types;
    const uint64_t *settings;          /* by enum setting */
    const struct ir_function *handler; /* rewritten; NULL if there is no ERROR clause */
    bool has_rounds;                   /* `main` is one round: see codegen/bpf/rounds.h */
};

struct linked_program {
    bpf_code code;
    VEC(struct bpf_func_info) functions;
};

bool link_program(struct arena *arena, const struct link_input *input,
                  const struct ir_function *main, struct linked_program *program,
                  struct error *err);

/* Rewrites abstract operations into the helper calls and loads of the place where they run. */
#pragma once

#include "codegen/bpf/target.h"
#include "codegen/ir/ir.h"

struct rewrite_input {
    const struct kernel_target *target;
    const struct event_access *event;
    const uint64_t *settings; /* by enum setting */
    struct liberties liberties;
    bool is_round; /* it is called as codegen/bpf/rounds.h describes */
};

/* `to` is empty but for its arena. */
bool rewrite_for_place(const struct rewrite_input *input, const struct ir_function *from,
                       struct ir_function *to, struct error *err);

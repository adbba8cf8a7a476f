/*
 * Firings that run in rounds, as when one event completes a list of I/Os.
 *
 * The verifier would check a loop's body once for each turn. So the firing becomes the callback of
 * bpf_loop(), and a few instructions in front of it hold, on their stack, what outlasts a round.
 */
#pragma once

#include "codegen/bpf/assemble.h"

/* Appends the program's first function. The round itself must come right after it. */
void assemble_rounds(struct arena *arena, bpf_code *code);

/* Starts a round. Gives the program's context, and in *rounds what the other calls need. */
struct ir_value round_begin(struct ir_function *ir, struct ir_value *rounds);
struct ir_value round_carried(struct ir_function *ir, struct ir_value rounds, uint32_t index);
void round_repeat(struct ir_function *ir, struct ir_value rounds, const struct ir_value carried[2]);
void round_end(struct ir_function *ir, struct ir_value rounds);

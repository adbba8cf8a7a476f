/* Turns intermediate code that has no abstract operations left into BPF instructions. */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "codegen/ir/ir.h"
#include "runtime/scratch.h"

typedef VEC(struct bpf_insn) bpf_code;

/* Until it is linked, a call's immediate is an enum routine, or this. */
#define CALLEE_HANDLER ROUTINE_COUNT

/* Appends to *code. Maps are named by index. Fails if it is too large for BPF. */
bool assemble(struct arena *arena, const struct ir_function *function, bpf_code *code,
              struct error *err);

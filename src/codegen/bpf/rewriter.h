/* What rewrite.c shares with the file for each place. */
#pragma once

#include "codegen/bpf/rewrite.h"

/* An address that the verifier also holds as a pointer into a structure of known type. */
struct origin {
    const struct type *type; /* NULL if nothing is known */
    struct ir_value pointer;
    int64_t offset;
    bool may_be_null;
    bool may_be_bad;
};

struct rewriter {
    const struct rewrite_input *input;
    struct ir_function *ir;
    struct ir_value context;
    struct ir_value rounds;        /* points to a struct rounds, if the function is a round */
    struct ir_value *replacements; /* by old register; IR_NOTHING if it stays */
    struct origin *origins;        /* by old register */
    struct error *err;
    bool failed;
};

/* Each gives the value that stands for an abstract instruction's result, if any. */
struct ir_value rewrite_in_kernel(struct rewriter *rw, const struct ir_instruction *instruction,
                                  const struct ir_value *operands, struct origin from);
struct ir_value rewrite_natively(struct rewriter *rw, const struct ir_instruction *instruction,
                                 const struct ir_value *operands);

/* Whether it is a call of a routine that only the kernel could run. */
bool is_replaced_natively(const struct ir_instruction *instruction);

#include "codegen/bpf/rounds.h"

#define WORD 8
#define MOST_ROUNDS (1 << 23) /* the kernel's limit */

struct rounds {
    uint64_t context;
    uint64_t is_last;
    uint64_t carried[2];
};

#define FIELD(member) ((int16_t)offsetof(struct rounds, member))

void assemble_rounds(struct arena *arena, bpf_code *code)
{
    enum {
        STORE = BPF_STX | BPF_MEM | BPF_DW,
        SET = BPF_ALU64 | BPF_MOV | BPF_K,
        TO_THE_ROUND = 5, /* from the second half of the instruction that names it */
    };
    static const struct bpf_insn loop[] = {
        { BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0 },
        { BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, -(int)sizeof(struct rounds) },
        { STORE, BPF_REG_3, BPF_REG_1, FIELD(context), 0 },
        { SET, BPF_REG_4, 0, 0, 0 },
        { STORE, BPF_REG_3, BPF_REG_4, FIELD(is_last), 0 },
        { STORE, BPF_REG_3, BPF_REG_4, FIELD(carried[0]), 0 },
        { STORE, BPF_REG_3, BPF_REG_4, FIELD(carried[1]), 0 },
        { BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_FUNC, 0, TO_THE_ROUND },
        { 0 },
        { SET, BPF_REG_1, 0, 0, MOST_ROUNDS },
        { BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_loop },
        { SET, BPF_REG_0, 0, 0, 0 },
        { BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
    };
    for (size_t i = 0; i < COUNT_OF(loop); i++)
        VEC_PUSH(arena, code, loop[i]);
}

struct ir_value round_begin(struct ir_function *ir, struct ir_value *rounds)
{
    *rounds = ir_get(ir, IR_PARAMETER, 1);
    ir_store(ir, *rounds, FIELD(is_last), WORD, ir_constant(1));
    return ir_load(ir, *rounds, FIELD(context), WORD);
}

/* Linux 6.1 checks only the first round, and would remove the code that a known 0 rules out. */
struct ir_value round_carried(struct ir_function *ir, struct ir_value rounds, uint32_t index)
{
    struct ir_value value = ir_load(ir, rounds, FIELD(carried) + (int64_t)index * WORD, WORD);
    return IR_PRODUCE(ir, IR_ADDRESS_OF, IR_OPERANDS(value));
}

void round_repeat(struct ir_function *ir, struct ir_value rounds, const struct ir_value carried[2])
{
    ir_store(ir, rounds, FIELD(carried[0]), WORD, carried[0]);
    ir_store(ir, rounds, FIELD(carried[1]), WORD, carried[1]);
    ir_store(ir, rounds, FIELD(is_last), WORD, ir_constant(0));
}

void round_end(struct ir_function *ir, struct ir_value rounds)
{
    struct ir_value is_last = ir_load(ir, rounds, FIELD(is_last), WORD);
    IR_APPEND(ir, IR_RETURN, IR_OPERANDS(ir_immediate(ir, IR_AND, is_last, 1)));
}

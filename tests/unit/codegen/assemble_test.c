/* Register allocation and assembly, checked by running the result beside the intermediate form. */
#include "../unit.h"

#include <string.h>

#include "codegen/bpf/assemble.h"

#define POISON UINT64_C(0xdeadbeefdeadbeef)

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 33;
}

/* Stands for every helper. Its result depends on the order of its arguments. */
static uint64_t mix(const uint64_t *arguments)
{
    uint64_t result = 0;
    for (int i = 0; i < IR_MAX_OPERANDS; i++)
        result = result * 1000003 + arguments[i];
    return result;
}

static uint64_t compute(unsigned code, uint64_t a, uint64_t b)
{
    switch (code) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_XOR:
        return a ^ b;
    default:
        assert_int_equal(code, BPF_MOV);
        return b;
    }
}

/* Knows the instructions that the functions below compile to, and no others. */
static uint64_t interpret(const bpf_code *code, uint64_t parameter)
{
    uint64_t stack[64] = { 0 };
    uint64_t r[MAX_BPF_REG] = { [BPF_REG_1] = parameter };
    for (const struct bpf_insn *at = code->items;; at++) {
        assert_true(at < code->items + code->count);
        uint64_t operand = BPF_SRC(at->code) == BPF_X ? r[at->src_reg] : (uint64_t)(int64_t)at->imm;
        if (BPF_CLASS(at->code) == BPF_ALU64) {
            r[at->dst_reg] = compute(BPF_OP(at->code), r[at->dst_reg], operand);
        } else if (BPF_CLASS(at->code) == BPF_LD) {
            r[at->dst_reg] = (uint32_t)at[0].imm | (uint64_t)(uint32_t)at[1].imm << 32;
            at++;
        } else if (BPF_CLASS(at->code) == BPF_LDX) {
            r[at->dst_reg] = stack[-at->off / 8];
        } else if (BPF_CLASS(at->code) == BPF_STX) {
            stack[-at->off / 8] = r[at->src_reg];
        } else if (BPF_OP(at->code) == BPF_CALL) {
            r[BPF_REG_0] = mix(&r[BPF_REG_1]);
            for (int i = BPF_REG_1; i <= BPF_REG_5; i++)
                r[i] = POISON;
        } else if (BPF_OP(at->code) == BPF_EXIT) {
            return r[BPF_REG_0];
        } else if (BPF_OP(at->code) == BPF_JA || r[at->dst_reg] == operand) {
            at += at->off;
        }
    }
}

struct known {
    struct ir_value value;
    uint64_t number;
};

static struct known combine(struct ir_function *function, const struct known *pool, size_t size,
                            uint64_t *random)
{
    static const struct {
        enum ir_op op;
        unsigned code;
    } operations[] = {
        { IR_ADD, BPF_ADD }, { IR_SUBTRACT, BPF_SUB }, { IR_MULTIPLY, BPF_MUL }, { IR_XOR, BPF_XOR }
    };
    struct ir_value values[IR_MAX_OPERANDS];
    uint64_t numbers[IR_MAX_OPERANDS];
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        uint64_t constant = next_random(random) << next_random(random) % 30;
        struct known one = next_random(random) % 6
                               ? pool[next_random(random) % size]
                               : (struct known){ ir_unsigned(constant), constant };
        values[i] = one.value;
        numbers[i] = one.number;
    }
    size_t choice = next_random(random) % (COUNT_OF(operations) + 1);
    if (choice == COUNT_OF(operations))
        return (struct known){ IR_PRODUCE(function, IR_HELPER, .operands = values,
                                          .operand_count = IR_MAX_OPERANDS),
                               mix(numbers) };
    return (struct known){ IR_PRODUCE(function, operations[choice].op,
                                      IR_OPERANDS(values[0], values[1])),
                           compute(operations[choice].code, numbers[0], numbers[1]) };
}

static uint64_t run(struct arena *arena, struct ir_function *function, uint64_t parameter)
{
    bpf_code code = { 0 };
    struct error err;
    ir_prune(function);
    assert_true(assemble(arena, function, &code, &err));
    return interpret(&code, parameter);
}

TEST(values_survive_calls_and_spills)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        AUTO_ARENA struct arena arena = { 0 };
        struct ir_function function = { .arena = &arena };
        uint64_t random = seed;
        struct known pool[10];
        size_t size = 1 + seed % COUNT_OF(pool);
        pool[0] = (struct known){ ir_get(&function, IR_PARAMETER, 0), seed * 77 + 1 };
        for (size_t i = 1; i < size; i++)
            pool[i] = combine(&function, pool, i, &random);
        for (int step = 0; step < 60; step++) {
            struct known result = combine(&function, pool, size, &random);
            pool[next_random(&random) % size] = result;
        }
        for (size_t i = 1; i < size; i++)
            pool[0] = (struct known){ ir_binary(&function, IR_XOR, pool[0].value, pool[i].value),
                                      pool[0].number ^ pool[i].number };
        IR_APPEND(&function, IR_RETURN, IR_OPERANDS(pool[0].value));
        assert_int_equal(run(&arena, &function, seed * 77 + 1), pool[0].number);
    }
}

TEST(jumps_reach_further_than_sixteen_bits)
{
    enum {
        STEPS = 100000
    };
    for (uint64_t parameter = 0; parameter < 2; parameter++) {
        AUTO_ARENA struct arena arena = { 0 };
        struct ir_function function = { .arena = &arena };
        struct ir_value value = ir_get(&function, IR_PARAMETER, 0);
        ir_label far = ir_new_label(&function);
        ir_jump_if_zero(&function, value, far);
        for (int i = 0; i < STEPS; i++)
            value = ir_immediate(&function, IR_ADD, value, 1);
        IR_APPEND(&function, IR_RETURN, IR_OPERANDS(value));
        ir_bind(&function, far);
        IR_APPEND(&function, IR_RETURN, IR_OPERANDS(ir_constant(7)));
        assert_int_equal(run(&arena, &function, parameter), parameter ? STEPS + 1 : 7);
    }
}

TEST(constants_fold_and_dead_code_goes)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct ir_function function = { .arena = &arena };
    struct ir_value unknown = ir_get(&function, IR_PARAMETER, 0);
    struct ir_value folded =
        ir_extend(&function, ir_immediate(&function, IR_MULTIPLY, ir_constant(25), 8), 8, true);
    ir_label taken = ir_new_label(&function);
    ir_immediate(&function, IR_ADD, unknown, 5);
    ir_branch(&function, folded, IR_LESS, ir_constant(0), taken);
    IR_APPEND(&function, IR_RETURN, IR_OPERANDS(unknown));
    ir_bind(&function, taken);
    IR_APPEND(&function, IR_RETURN, IR_OPERANDS(folded));
    assert_int_equal(run(&arena, &function, 1), -56);
    assert_int_equal(function.code.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_survive_calls_and_spills),
        cmocka_unit_test(jumps_reach_further_than_sixteen_bits),
        cmocka_unit_test(constants_fold_and_dead_code_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "codegen/bpf/assemble.h"

#include <assert.h>

#include "codegen/bpf/registers.h"

#define LOAD_WIDE (BPF_LD | BPF_DW)
#define FIRST_SPARE BPF_REG_0
#define SECOND_SPARE BPF_REG_5
/* A firing, its ERROR handler and three levels of routines share 512 bytes. */
#define LARGEST_FRAME 160
/* A jump has 16 bits, and the kernel expands some of the instructions that it passes over. */
#define LONGEST_HOP 8000
#define LONGEST_FUNCTION 300000

struct jump {
    size_t position;
    ir_label label;
};

struct assembler {
    struct arena *arena;
    bpf_code *code;
    const struct home *homes;
    size_t *label_positions;
    VEC(struct jump) jumps; /* since the last relay */
    size_t relayed_at;
};

static const uint8_t alu_codes[] = {
    [IR_ADD] = BPF_ADD,
    [IR_SUBTRACT] = BPF_SUB,
    [IR_MULTIPLY] = BPF_MUL,
    [IR_DIVIDE] = BPF_DIV,
    [IR_REMAINDER] = BPF_MOD,
    [IR_AND] = BPF_AND,
    [IR_OR] = BPF_OR,
    [IR_XOR] = BPF_XOR,
    [IR_SHIFT_LEFT] = BPF_LSH,
    [IR_SHIFT_RIGHT] = BPF_RSH,
    [IR_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
};

static const uint8_t jump_codes[] = {
    [IR_EQUAL] = BPF_JEQ,        [IR_NOT_EQUAL] = BPF_JNE, [IR_BELOW] = BPF_JLT,
    [IR_NOT_BELOW] = BPF_JGE,    [IR_ABOVE] = BPF_JGT,     [IR_NOT_ABOVE] = BPF_JLE,
    [IR_LESS] = BPF_JSLT,        [IR_NOT_LESS] = BPF_JSGE, [IR_GREATER] = BPF_JSGT,
    [IR_NOT_GREATER] = BPF_JSLE,
};

static const uint8_t size_codes[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };

static void emit(struct assembler *as, unsigned code, unsigned to, unsigned from, int64_t offset,
                 int64_t immediate)
{
    struct bpf_insn instruction = { .code = (uint8_t)code,
                                    .dst_reg = to & 0xf,
                                    .src_reg = from & 0xf,
                                    .off = (int16_t)offset,
                                    .imm = (int32_t)immediate };
    VEC_PUSH(as->arena, as->code, instruction);
}

static void emit_wide(struct assembler *as, unsigned to, unsigned kind, int64_t low, int64_t high)
{
    emit(as, LOAD_WIDE, to, kind, 0, low);
    emit(as, 0, 0, 0, 0, high);
}

static void emit_move(struct assembler *as, unsigned to, unsigned from)
{
    if (to != from)
        emit(as, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

static bool is_immediate(struct ir_value value)
{
    return value.kind == IR_CONSTANT && value.number == (int32_t)value.number;
}

/* 0 if it is in none. */
static unsigned register_of(const struct assembler *as, struct ir_value value)
{
    if (value.kind == IR_FRAME)
        return BPF_REG_10;
    return value.kind == IR_REGISTER ? as->homes[value.number].reg : 0;
}

static void load_into(struct assembler *as, unsigned to, struct ir_value value)
{
    if (register_of(as, value))
        emit_move(as, to, register_of(as, value));
    else if (value.kind == IR_REGISTER)
        emit(as, BPF_LDX | BPF_MEM | BPF_DW, to, BPF_REG_10, as->homes[value.number].frame_offset,
             0);
    else if (is_immediate(value))
        emit(as, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value.number);
    else
        emit_wide(as, to, 0, value.number, value.number >> 32);
}

static unsigned in_register(struct assembler *as, struct ir_value value, unsigned spare)
{
    if (register_of(as, value))
        return register_of(as, value);
    load_into(as, spare, value);
    return spare;
}

/* Where to build a result: in its home, or else in the first spare, which is also numbered 0. */
static unsigned workplace(const struct assembler *as, const struct ir_instruction *instruction)
{
    return as->homes[instruction->result].reg;
}

static void deliver(struct assembler *as, const struct ir_instruction *instruction, unsigned from)
{
    struct home home = as->homes[instruction->result];
    if (home.reg)
        emit_move(as, home.reg, from);
    else if (instruction->result)
        emit(as, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, home.frame_offset, 0);
}

/* An ALU or jump instruction, with whichever form of its second operand is shorter. */
static void emit_with(struct assembler *as, unsigned code, unsigned reg, struct ir_value operand,
                      int64_t offset)
{
    if (is_immediate(operand))
        emit(as, code | BPF_K, reg, 0, offset, operand.number);
    else
        emit(as, code | BPF_X, reg, in_register(as, operand, SECOND_SPARE), offset, 0);
}

static void assemble_binary(struct assembler *as, const struct ir_instruction *instruction)
{
    struct ir_value second = instruction->operands[1];
    unsigned reg = workplace(as, instruction);
    if (reg == register_of(as, second))
        reg = FIRST_SPARE;
    load_into(as, reg, instruction->operands[0]);
    if (instruction->op == IR_CLAMP) {
        assert(is_immediate(second));
        emit_with(as, BPF_JMP | BPF_JLE, reg, second, 1);
        load_into(as, reg, second);
    } else {
        emit_with(as, BPF_ALU64 | alu_codes[instruction->op], reg, second, 0);
    }
    deliver(as, instruction, reg);
}

static void assemble_unary(struct assembler *as, const struct ir_instruction *instruction)
{
    unsigned reg = workplace(as, instruction);
    if (instruction->op == IR_LOW_HALF)
        emit(as, BPF_ALU | BPF_MOV | BPF_X, reg, in_register(as, instruction->operands[0], reg), 0,
             0);
    else
        load_into(as, reg, instruction->operands[0]);
    if (instruction->op == IR_SWAP_BYTES)
        emit(as, BPF_ALU | BPF_END | BPF_TO_BE, reg, 0, 0, (int64_t)instruction->detail * 8);
    /* This swap compiles to nothing on x86, but the verifier takes its result for a number. */
    if (instruction->op == IR_ADDRESS_OF)
        emit(as, BPF_ALU | BPF_END | BPF_TO_LE, reg, 0, 0, 64);
    deliver(as, instruction, reg);
}

static void assemble_access(struct assembler *as, const struct ir_instruction *instruction)
{
    unsigned size = size_codes[instruction->detail];
    unsigned base = in_register(as, instruction->operands[0], FIRST_SPARE);
    int32_t offset = instruction->offset;
    if (offset != (int16_t)offset) {
        emit_move(as, FIRST_SPARE, base);
        emit(as, BPF_ALU64 | BPF_ADD, FIRST_SPARE, 0, 0, offset);
        base = FIRST_SPARE;
        offset = 0;
    }
    if (instruction->op == IR_LOAD) {
        emit(as, BPF_LDX | BPF_MEM | size, workplace(as, instruction), base, offset, 0);
        deliver(as, instruction, workplace(as, instruction));
        return;
    }
    struct ir_value value = instruction->operands[1];
    if (instruction->op == IR_STORE && is_immediate(value)) {
        emit(as, BPF_ST | BPF_MEM | size, base, 0, offset, value.number);
    } else if (instruction->op == IR_STORE) {
        emit(as, BPF_STX | BPF_MEM | size, base, in_register(as, value, SECOND_SPARE), offset, 0);
    } else {
        int fetch = instruction->result ? BPF_FETCH : 0;
        load_into(as, SECOND_SPARE, value);
        emit(as, BPF_STX | BPF_ATOMIC | size, base, SECOND_SPARE, offset,
             instruction->op == IR_EXCHANGE ? BPF_XCHG : BPF_ADD | fetch);
        deliver(as, instruction, SECOND_SPARE);
    }
}

static bool is_source(const unsigned *sources, uint32_t count, unsigned reg)
{
    for (uint32_t i = 0; i < count; i++)
        if (sources[i] == reg)
            return true;
    return false;
}

/* Arguments may sit in each other's registers, so a move waits until its target has been read. */
static void pass_arguments(struct assembler *as, const struct ir_instruction *call)
{
    enum {
        PLACED = MAX_BPF_REG
    };
    uint32_t count = call->operand_count;
    unsigned sources[IR_MAX_OPERANDS];
    uint32_t waiting = 0;
    for (uint32_t i = 0; i < count; i++) {
        unsigned reg = register_of(as, call->operands[i]);
        sources[i] = reg && reg != BPF_REG_1 + i ? reg : PLACED;
        waiting += sources[i] != PLACED;
    }
    while (waiting) {
        uint32_t before = waiting;
        uint32_t blocked = 0;
        for (uint32_t i = 0; i < count; i++) {
            if (sources[i] == PLACED)
                continue;
            if (is_source(sources, count, BPF_REG_1 + i)) {
                blocked = i;
                continue;
            }
            emit_move(as, BPF_REG_1 + i, sources[i]);
            sources[i] = PLACED;
            waiting--;
        }
        if (waiting == before) {
            emit_move(as, FIRST_SPARE, sources[blocked]);
            sources[blocked] = FIRST_SPARE;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        if (!register_of(as, call->operands[i]))
            load_into(as, BPF_REG_1 + i, call->operands[i]);
}

static void assemble_call(struct assembler *as, const struct ir_instruction *call, unsigned kind,
                          uint32_t callee)
{
    pass_arguments(as, call);
    emit(as, BPF_JMP | BPF_CALL, 0, kind, 0, callee);
    deliver(as, call, BPF_REG_0);
}

static void assemble_jump(struct assembler *as, const struct ir_instruction *instruction)
{
    if (instruction->op == IR_JUMP)
        emit(as, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    else
        emit_with(as, BPF_JMP | jump_codes[instruction->detail],
                  in_register(as, instruction->operands[0], FIRST_SPARE), instruction->operands[1],
                  0);
    VEC_PUSH(as->arena, &as->jumps, (struct jump){ as->code->count - 1, instruction->label });
}

static void assemble_instruction(struct assembler *as, const struct ir_instruction *instruction)
{
    switch (instruction->op) {
    case IR_MOVE:
    case IR_LOW_HALF:
    case IR_SWAP_BYTES:
    case IR_ADDRESS_OF:
        assemble_unary(as, instruction);
        break;
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC_ADD:
    case IR_EXCHANGE:
        assemble_access(as, instruction);
        break;
    case IR_LABEL:
        as->label_positions[instruction->label] = as->code->count;
        break;
    case IR_JUMP:
    case IR_BRANCH:
        assemble_jump(as, instruction);
        break;
    case IR_RETURN:
        load_into(as, BPF_REG_0, instruction->operands[0]);
        emit(as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
        break;
    case IR_PARAMETER:
        deliver(as, instruction, BPF_REG_1 + instruction->detail);
        break;
    case IR_CALL:
        assemble_call(as, instruction, BPF_PSEUDO_CALL, instruction->detail);
        break;
    case IR_CALL_HANDLER:
        assemble_call(as, instruction, BPF_PSEUDO_CALL, CALLEE_HANDLER);
        break;
    case IR_HELPER:
    case IR_PURE_HELPER:
        assemble_call(as, instruction, 0, instruction->detail);
        break;
    case IR_STATE:
        emit_wide(as, workplace(as, instruction), BPF_PSEUDO_MAP_IDX_VALUE, MAP_state,
                  instruction->offset);
        deliver(as, instruction, workplace(as, instruction));
        break;
    case IR_MAP:
        emit_wide(as, workplace(as, instruction), BPF_PSEUDO_MAP_IDX, instruction->detail, 0);
        deliver(as, instruction, workplace(as, instruction));
        break;
    default:
        assert(instruction->op <= IR_CLAMP);
        assemble_binary(as, instruction);
    }
}

static void aim(struct assembler *as, struct jump jump, size_t target)
{
    as->code->items[jump.position].off = (int16_t)(target - jump.position - 1);
}

/* Completes the jumps so far. Those whose label is still to come go by way of a new jump here. */
static void relay_jumps(struct assembler *as, ir_label last_label, bool falls_through)
{
    AUTO_FREE size_t *relays = must_calloc(last_label + 1, sizeof(size_t));
    struct jump bypass = { as->code->count };
    if (falls_through)
        emit(as, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    size_t pending = 0;
    for (size_t i = 0; i < as->jumps.count; i++) {
        struct jump jump = as->jumps.items[i];
        size_t target = as->label_positions[jump.label];
        if (!target && !relays[jump.label]) {
            relays[jump.label] = as->code->count;
            as->jumps.items[pending++] = (struct jump){ as->code->count, jump.label };
            emit(as, BPF_JMP | BPF_JA, 0, 0, 0, 0);
        }
        aim(as, jump, target ? target : relays[jump.label]);
    }
    if (falls_through)
        aim(as, bypass, as->code->count);
    as->jumps.count = pending;
    as->relayed_at = as->code->count;
}

bool assemble(struct arena *arena, const struct ir_function *function, bpf_code *code,
              struct error *err)
{
    if (function->code.count > LONGEST_FUNCTION)
        return fail(err, NOWHERE, 0,
                    "a clause compiles to more than %d instructions; split it in two",
                    LONGEST_FUNCTION);
    struct allocation allocation = allocate_registers(arena, function);
    if (allocation.frame_size > LARGEST_FRAME)
        return fail(err, NOWHERE, 0, "an expression is too complex; give its parts this-> names");
    struct assembler as = {
        .arena = arena,
        .code = code,
        .homes = allocation.homes,
        .label_positions = NEW_ARRAY(arena, size_t, function->last_label + 1),
        .relayed_at = code->count,
    };
    for (size_t i = 0; i < function->code.count; i++) {
        enum ir_op op = function->code.items[i].op;
        assemble_instruction(&as, &function->code.items[i]);
        if (code->count - as.relayed_at > LONGEST_HOP || i + 1 == function->code.count)
            relay_jumps(&as, function->last_label, op != IR_JUMP && op != IR_RETURN);
    }
    return true;
}

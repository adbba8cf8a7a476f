#include "x86/survey_decode.h"

#include <Zydis/Zydis.h>

#include "base/dynamic.h"

#define ZYDIS_SONAME "libZydis.so.4.0"

enum {
    RCX = 1,
    RDX,
    RSP = 4,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
};
#define ARGUMENT_REGISTERS \
    (1U << RDI | 1U << RSI | 1U << RDX | 1U << RCX | 1U << R8 | 1U << R9 | 1U << RSP)

#define FIVE_BYTES 5

static struct {
    DYNAMIC_POINTER(ZydisDecoderInit);
    DYNAMIC_POINTER(ZydisDecoderDecodeFull);
    DYNAMIC_POINTER(ZydisRegisterGetLargestEnclosing);
    ZydisDecoder decoder;
    bool is_ready;
} zydis;

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool survey_prepare(struct error *err)
{
    static const struct dynamic_function wanted[] = {
        DYNAMIC_FUNCTION(zydis, ZydisDecoderInit),
        DYNAMIC_FUNCTION(zydis, ZydisDecoderDecodeFull),
        DYNAMIC_FUNCTION(zydis, ZydisRegisterGetLargestEnclosing),
    };
    if (zydis.is_ready)
        return true;
    if (!dynamic_load(ZYDIS_SONAME, "libzydis4.0", wanted, COUNT_OF(wanted), err))
        return false;
    zydis.ZydisDecoderInit(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    zydis.is_ready = true;
    return true;
}

static int8_t number_of(ZydisRegister name)
{
    ZydisRegister whole = zydis.ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return SURVEY_NO_REGISTER;
    return (int8_t)(whole - ZYDIS_REGISTER_RAX);
}

static enum flow flow_of(const struct decoded *decoded)
{
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? FLOW_JUMP
                                                                         : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return decoded->instruction.raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_ONWARD;
    }
}

static const char *uprobe_obstacle(const ZydisDecodedInstruction *instruction, enum flow flow)
{
    static const uint8_t refused_prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
    for (size_t i = 0; i < instruction->raw.prefix_count; i++)
        for (size_t j = 0; j < COUNT_OF(refused_prefixes); j++)
            if (instruction->raw.prefixes[i].value == refused_prefixes[j])
                return "the kernel refuses an instruction with a lock or segment prefix";
    /* It reads the opcode without its map, so it would run vpor as a jump. */
    if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return "the kernel mistakes some vector instructions for others";
    if (flow == FLOW_TRAP)
        return "the instruction is itself a trap";
    if (instruction->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE) ||
        instruction->attributes & ZYDIS_ATTRIB_HAS_REPNE)
        return "the instruction repeats, and each round would trap";
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_XBEGIN:
        return "the instruction behaves differently when it is single-stepped";
    default:
        return NULL;
    }
}

static bool is_emulated(const struct decoded *decoded, const struct surveyed *result)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (instruction->raw.imm[0].is_relative)
        return result->flow != FLOW_BRANCH || result->condition != SURVEY_NO_CONDITION;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP)
        return instruction->length == 1;
    return instruction->mnemonic == ZYDIS_MNEMONIC_PUSH && (instruction->opcode & 0xf8) == 0x50;
}

static void note_memory(const ZydisDecodedInstruction *instruction,
                        const ZydisDecodedOperand *operand, struct surveyed *result)
{
    int8_t base = number_of(operand->mem.base);
    int64_t displacement = operand->mem.disp.value;
    bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
    if (is_relative)
        displacement += (int64_t)(result->address + result->length);
    result->touches_memory |= operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;
    if (is_relative) {
        result->relative_at = instruction->raw.disp.offset;
        result->relative_to = (uint64_t)displacement;
    }
    result->loads_table_entry = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->size == 32 &&
                                operand->mem.index != ZYDIS_REGISTER_NONE;
    result->may_see_return_address |=
        (base == RSP && displacement >= 0) || (base == RBP && displacement == sizeof(uint64_t));
    result->operand =
        (struct jump_operand){ displacement,       base, number_of(operand->mem.index),
                               operand->mem.scale, true, is_relative };
    if (is_relative && operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        result->target = (uint64_t)displacement;
}

static void note_register(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                          struct surveyed *result)
{
    int8_t number = number_of(operand->reg.value);
    if (number == SURVEY_NO_REGISTER)
        return;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
        result->changes_arguments |= ARGUMENT_REGISTERS >> number & 1;
        result->written_registers |= (uint16_t)(1U << number);
    }
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;
    result->operand = (struct jump_operand){ .base = number, .index = SURVEY_NO_REGISTER };
    /* Making a frame, and making room in it, are the harmless uses of the stack pointer. */
    const ZydisDecodedOperand *first = &decoded->operands[0];
    bool makes_frame =
        first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->reg.value == ZYDIS_REGISTER_RBP;
    if (number == RSP && !makes_frame && decoded->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        result->may_see_return_address = true;
}

static void note_operands(const struct decoded *decoded, struct surveyed *result)
{
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            note_memory(&decoded->instruction, operand, result);
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            note_register(decoded, operand, result);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
            result->target = result->address + result->length + operand->imm.value.u;
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                 decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV)
            result->target = operand->imm.value.u;
    }
}

static bool is_movable(const ZydisDecodedInstruction *instruction, const struct surveyed *result)
{
    /* The kernel restarts system calls by their address, and handlers of traps look at it. */
    if (result->enters_kernel || result->flow == FLOW_TRAP ||
        instruction->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
        instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return false;
    if (instruction->raw.imm[0].is_relative) /* processors disagree on what 0x66 does to these */
        return !(instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) || instruction->raw.rex.W;
    if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE && !result->relative_at)
        return result->is_nop; /* counted from eip */
    /* A moved call pushes first, and only then reads its operand. */
    return result->flow != FLOW_CALL || result->operand.base != RSP;
}

static void note_arithmetic(const struct decoded *decoded, struct surveyed *result)
{
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    bool has_two_registers = decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                             decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    result->computes_sum = mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB ||
                           (mnemonic == ZYDIS_MNEMONIC_LEA && !result->relative_at);
    result->copies_register = mnemonic == ZYDIS_MNEMONIC_MOV && has_two_registers;
    result->adds_registers = mnemonic == ZYDIS_MNEMONIC_ADD && has_two_registers;
    if (result->adds_registers)
        result->operand.base = number_of(decoded->operands[0].reg.value);
}

bool survey_decode(const uint8_t *bytes, size_t size, uint64_t address, struct surveyed *result)
{
    struct decoded decoded;
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    if (!ZYAN_SUCCESS(zydis.ZydisDecoderDecodeFull(&zydis.decoder, bytes, size,
                                                   &decoded.instruction, decoded.operands)))
        return false;
    enum flow flow = flow_of(&decoded);
    uint8_t opcode_row = instruction->opcode & 0xf0;
    *result = (struct surveyed){
        .address = address,
        .flow = flow,
        .length = instruction->length,
        .condition = opcode_row == 0x70 || opcode_row == 0x80 ? instruction->opcode & 0x0f
                                                              : SURVEY_NO_CONDITION,
        .is_filler = instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
                     instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64,
        .is_nop = instruction->mnemonic == ZYDIS_MNEMONIC_NOP,
        .modrm_at = instruction->raw.modrm.offset,
        .is_switch = instruction->attributes & ZYDIS_ATTRIB_HAS_NOTRACK,
        .enters_kernel = instruction->meta.category == ZYDIS_CATEGORY_SYSCALL ||
                         instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT,
        .uprobe_obstacle = uprobe_obstacle(instruction, flow),
    };
    result->is_emulated = is_emulated(&decoded, result);
    if (!result->is_filler)
        note_operands(&decoded, result);
    /* On some kernels it becomes a call, which writes over the red zone. */
    if (result->is_filler && instruction->length == FIVE_BYTES)
        result->uprobe_obstacle = "a probe on a five-byte nop may overwrite the function's data";
    result->is_movable = is_movable(instruction, result);
    note_arithmetic(&decoded, result);
    return true;
}

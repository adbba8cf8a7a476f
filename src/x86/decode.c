#include "x86/decode.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define ARITHMETIC_FLAGS_BUT_CARRY \
    (ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_PF)

#define KIND(mnemonic, kind) [ZYDIS_MNEMONIC_##mnemonic] = X86_##kind
static const uint8_t kinds[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    KIND(INT3, TRAP),          KIND(INT1, TRAP),          KIND(UD0, HALT),
    KIND(UD1, HALT),           KIND(UD2, HALT),           KIND(HLT, HALT),
    KIND(JMP, JUMP),           KIND(CALL, CALL),          KIND(RET, RETURN),
    KIND(LOOP, COUNT_BRANCH),  KIND(LOOPE, COUNT_BRANCH), KIND(LOOPNE, COUNT_BRANCH),
    KIND(JRCXZ, COUNT_BRANCH), KIND(JECXZ, COUNT_BRANCH), KIND(XBEGIN, XBEGIN),
    KIND(XSAVE, XSAVE),        KIND(XSAVE64, XSAVE),      KIND(XSAVEOPT, XSAVE),
    KIND(XSAVEOPT64, XSAVE),   KIND(XRSTOR, XRSTOR),      KIND(XRSTOR64, XRSTOR),
    KIND(FXSAVE, SAVE_X87),    KIND(FXSAVE64, SAVE_X87),  KIND(FNSTENV, SAVE_X87),
    KIND(FNSAVE, SAVE_X87),    KIND(SYSCALL, SYSCALL),    KIND(RDTSC, RDTSC),
    KIND(RDTSCP, RDTSCP),      KIND(RDRAND, RDRAND),      KIND(RDSEED, RDRAND),
    KIND(RDPID, RDPID),        KIND(CPUID, CPUID),        KIND(XGETBV, XGETBV),
    KIND(SYSENTER, FOREIGN),   KIND(IRET, FOREIGN),       KIND(IRETD, FOREIGN),
    KIND(IRETQ, FOREIGN),      KIND(RDPMC, FOREIGN),      KIND(RDPRU, FOREIGN),
    KIND(LSL, FOREIGN),        KIND(XSAVEC, FOREIGN),     KIND(XSAVEC64, FOREIGN),
    KIND(UMWAIT, FOREIGN),     KIND(TPAUSE, FOREIGN),     KIND(ENCLU, FOREIGN),
};

static bool sets_flags(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_XOR:
        return true;
    default:
        return false;
    }
}

static enum x86_kind classify(const ZydisDecodedInstruction *decoded)
{
    enum x86_kind kind = kinds[decoded->mnemonic];
    bool is_direct = decoded->raw.imm[0].is_relative;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return X86_FOREIGN;
    if (kind == X86_JUMP && !is_direct)
        return X86_JUMP_INDIRECT;
    if (kind == X86_CALL && !is_direct)
        return X86_CALL_INDIRECT;
    if (kind != X86_PLAIN)
        return kind;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_INT) {
        uint64_t vector = decoded->raw.imm[0].value.u;
        if (vector == 0x80)
            return X86_FOREIGN;
        return vector == 3 || vector == 4 ? X86_TRAP : X86_HALT;
    }
    if (is_direct)
        return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ? X86_BRANCH : X86_HALT;
    /* The CPU also repeats movs, stos and lods under the prefix that is meant for comparisons. */
    if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP)
        for (size_t i = 0; i < decoded->raw.prefix_count; i++)
            if ((decoded->raw.prefixes[i].value | 1) == 0xf3)
                return X86_REPEAT;
    return X86_PLAIN;
}

static void take_registers(const ZydisDecodedInstruction *decoded, struct x86_instruction *out)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool extends_reg = false, extends_rm = false;
    switch (decoded->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        extends_rm = !raw->vex.B;
        out->vvvv = ~raw->vex.vvvv & 15;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        extends_rm = !raw->evex.B;
        out->vvvv = ~raw->evex.vvvv & 15;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        extends_rm = !raw->xop.B;
        out->vvvv = ~raw->xop.vvvv & 15;
        break;
    default:
        if (decoded->attributes & ZYDIS_ATTRIB_HAS_REX) {
            extends_reg = raw->rex.R;
            extends_rm = raw->rex.B;
            out->extends_index = raw->rex.X;
        }
    }
    out->reg = (uint8_t)(raw->modrm.reg | extends_reg << 3);
    out->rm = (uint8_t)(raw->modrm.rm | extends_rm << 3);
    out->modrm_at = raw->modrm.offset;
    out->displacement_at = raw->disp.offset;
    out->is_relative = raw->modrm.mod == 0 && raw->modrm.rm == 5;
}

static bool writes_memory(const ZydisDecoder *decoder, const ZydisDecoderContext *context,
                          const ZydisDecodedInstruction *decoded)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeOperands(decoder, context, decoded, operands,
                                               decoded->operand_count)))
        return decoded->operand_count > 0;
    for (size_t i = 0; i < decoded->operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            operands[i].mem.base != ZYDIS_REGISTER_RSP)
            return true;
    return false;
}

enum x86_decoding x86_decode(const uint8_t *bytes, size_t size, uint64_t address,
                             enum x86_depth depth, struct x86_instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &decoded);
    if (ZYAN_FAILED(status))
        return size == 0 || status == ZYDIS_STATUS_NO_MORE_DATA ? X86_TRUNCATED : X86_INVALID;

    bool is_whole = decoded.operand_width >= 32 && decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
                    decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    *instruction = (struct x86_instruction){
        .address = address,
        .kind = classify(&decoded),
        .length = decoded.length,
        .opcode = decoded.opcode,
        .width_bits = decoded.operand_width,
        .has_short_address = decoded.address_width == 32,
        .is_load = is_whole && decoded.opcode == 0x8b,
        .is_lea = is_whole && decoded.opcode == 0x8d,
        .reads_flags = decoded.cpu_flags->tested & ARITHMETIC_FLAGS_BUT_CARRY,
        .sets_flags = sets_flags(decoded.mnemonic),
    };
    memcpy(instruction->bytes, bytes, decoded.length);
    if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM)
        take_registers(&decoded, instruction);
    if (decoded.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))
        instruction->segment_prefix =
            decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS ? 0x64 : 0x65;

    uint64_t next = address + decoded.length;
    if (instruction->is_relative) {
        instruction->target = next + (uint64_t)decoded.raw.disp.value;
        if (instruction->has_short_address)
            instruction->target &= UINT32_MAX;
    } else if (decoded.raw.imm[0].is_relative) {
        instruction->target = next + decoded.raw.imm[0].value.u;
    }
    if (instruction->kind == X86_RETURN)
        instruction->popped = (uint16_t)decoded.raw.imm[0].value.u;
    if (instruction->kind == X86_SAVE_X87)
        instruction->x87_pointer_at = decoded.opcode == 0xae ? 8 : 12;
    if (instruction->kind == X86_FOREIGN)
        instruction->name = ZydisMnemonicGetString(decoded.mnemonic);
    if (depth == X86_WITH_OPERANDS)
        instruction->writes_memory = writes_memory(&decoder, &context, &decoded);
    return X86_DECODED;
}

bool x86_repeat_goes_on(const struct x86_instruction *instruction, uint64_t flags)
{
    enum {
        CMPS = 0xa7,
        SCAS = 0xaf,
        REPNE = 0xf2,
        REPE = 0xf3
    };
    if ((instruction->opcode | 1) != CMPS && (instruction->opcode | 1) != SCAS)
        return true;
    size_t last = instruction->length - 1U;
    while (last && (instruction->bytes[last] | 1) != REPE)
        last--;
    return (instruction->bytes[last] == REPNE) == !(flags & ZYDIS_CPUFLAG_ZF);
}

const char *x86_register_name(enum x86_register which)
{
    return ZydisRegisterGetString((ZydisRegister)(ZYDIS_REGISTER_RAX + which));
}

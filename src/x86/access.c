#include "x86/access.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define XSAVE_SIZE 2688 /* as far as AVX-512 */

struct operation {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t before[X86_REGISTER_COUNT];
    uint32_t lost; /* a mask of the registers whose values before are not known */
};

/* X86_REGISTER_COUNT for one that is not general. */
static unsigned number_of(ZydisRegister which)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? (unsigned)(whole - ZYDIS_REGISTER_RAX) : X86_REGISTER_COUNT;
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
           operand->mem.base == ZYDIS_REGISTER_RSP;
}

static bool writes(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

/* Takes back the change to a register that only steps over the operand. */
static void undo_step(struct operation *operation, const ZydisDecodedOperand *operand,
                      const struct x86_instruction *instruction, uint64_t flags)
{
    uint64_t size = operand->size / 8, *before = operation->before;
    unsigned base = number_of(operand->mem.base);
    if (operation->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP)
        before[base] += flags & ZYDIS_CPUFLAG_DF ? size : -size;
    else if (operation->decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE)
        before[base] = before[RSP] - size;
    else if (is_stack_slot(operand))
        before[base] += writes(operand) ? size : -size - instruction->popped;
    else
        return;
    operation->lost &= ~(1U << base);
}

static void undo(struct operation *operation, const struct x86_instruction *instruction,
                 uint64_t flags)
{
    const ZydisDecodedOperand *first = operation->operands, *each;
    const ZydisDecodedOperand *end = first + operation->decoded.operand_count;
    uint32_t named = 0;
    for (each = first; each < end; each++) {
        if (each->type != ZYDIS_OPERAND_TYPE_REGISTER || !writes(each))
            continue;
        operation->lost |= 1U << number_of(each->reg.value);
        if (each->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
            named |= 1U << number_of(each->reg.value);
    }
    for (each = first; each < end; each++)
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY)
            undo_step(operation, each, instruction, flags);
    operation->lost |= named;
}

static uint64_t address_part(const struct operation *operation, ZydisRegister which,
                             struct x86_access *access)
{
    unsigned number = number_of(which);
    if (which == ZYDIS_REGISTER_NONE)
        return 0;
    if (number < X86_REGISTER_COUNT && !(operation->lost >> number & 1))
        return operation->before[number];
    access->certainty = X86_SOMEWHERE;
    return 0;
}

/* For the instructions that do not touch just what their operand says. */
static void allow_for_oddities(const struct operation *operation, struct x86_access *access)
{
    switch (operation->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        if (operation->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
            unsigned unused_bits = 64U - operation->operands[1].size;
            uint64_t bit = address_part(operation, operation->operands[1].reg.value, access);
            int64_t byte = (int64_t)(bit << unused_bits) >> (unused_bits + 3);
            access->address += (uint64_t)byte & -access->size;
        }
        break;
    case ZYDIS_MNEMONIC_XLAT:
        access->address += (uint8_t)address_part(operation, ZYDIS_REGISTER_RAX, access);
        break;
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        access->certainty = MAX(access->certainty, X86_AT_MOST);
        break;
    default:
        if (operation->decoded.avx.mask.reg > ZYDIS_REGISTER_K0)
            access->certainty = MAX(access->certainty, X86_AT_MOST);
    }
}

static struct x86_mask mask_of_store(const struct operation *operation,
                                     const ZydisDecodedOperand *store)
{
    const ZydisDecodedInstruction *decoded = &operation->decoded;
    ZydisRegister signs = operation->operands[1].reg.value;
    struct x86_mask mask = { X86_MASK_SIGNS, (uint8_t)ZydisRegisterGetId(signs),
                             (uint8_t)(store->element_size / 8) };
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        mask.element_size = 1;
        return mask;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        mask.element_size = sizeof(uint32_t);
        return mask;
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        mask.element_size = sizeof(uint64_t);
        return mask;
    default:
        if (decoded->avx.mask.reg <= ZYDIS_REGISTER_K0 || !mask.element_size)
            return (struct x86_mask){ X86_NO_MASK };
        mask.kind =
            decoded->meta.category == ZYDIS_CATEGORY_COMPRESS ? X86_MASK_PACKED : X86_MASK_BITS;
        mask.number = (uint8_t)ZydisRegisterGetId(decoded->avx.mask.reg);
        return mask;
    }
}

static struct x86_access access_of(const struct operation *operation,
                                   const ZydisDecodedOperand *operand,
                                   const struct x86_instruction *instruction,
                                   struct x86_state state)
{
    bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    struct x86_access access = {
        .size = operand->size / 8,
        .kinds = (reads ? X86_READS : 0) | (writes(operand) ? X86_WRITES : 0),
    };
    if (is_stack_slot(operand)) {
        uint64_t top = address_part(operation, ZYDIS_REGISTER_RSP, &access);
        access.address = top - (writes(operand) ? access.size : 0);
        return access;
    }
    if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP)
        access.address = instruction->target;
    else
        access.address = address_part(operation, operand->mem.base, &access) +
                         address_part(operation, operand->mem.index, &access) * operand->mem.scale +
                         (uint64_t)operand->mem.disp.value;
    if (operation->decoded.mnemonic == ZYDIS_MNEMONIC_POP && number_of(operand->mem.base) == RSP)
        access.address += access.size;
    allow_for_oddities(operation, &access);
    if (access.certainty == X86_AT_MOST && writes(operand))
        access.mask = mask_of_store(operation, operand);
    if (instruction->kind == X86_XSAVE || instruction->kind == X86_XRSTOR) {
        access.size = XSAVE_SIZE;
        access.certainty = MAX(access.certainty, X86_AT_MOST);
    }
    if (instruction->has_short_address)
        access.address &= UINT32_MAX;
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        access.address += operand->mem.segment == ZYDIS_REGISTER_FS ? state.fs_base : state.gs_base;
    return access;
}

static bool is_only_a_hint(const ZydisDecodedInstruction *decoded)
{
    ZydisInstructionCategory category = decoded->meta.category;
    return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
           category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_CLFLUSHOPT ||
           category == ZYDIS_CATEGORY_CLWB || decoded->mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
}

struct x86_accesses x86_find_accesses(const struct x86_instruction *instruction,
                                      struct x86_state state)
{
    struct x86_accesses accesses = { 0 };
    struct operation operation;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, instruction->bytes, instruction->length,
                                           &operation.decoded, operation.operands)) ||
        is_only_a_hint(&operation.decoded))
        return accesses;
    memcpy(operation.before, state.registers, sizeof(operation.before));
    operation.lost = 0;
    if (state.is_after)
        undo(&operation, instruction, state.flags);
    for (size_t i = 0; i < operation.decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operation.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size &&
            (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
             operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) &&
            accesses.count < COUNT_OF(accesses.items))
            accesses.items[accesses.count++] = access_of(&operation, operand, instruction, state);
    }
    return accesses;
}

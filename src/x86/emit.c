#include "x86/emit.h"

#define REX_W 0x48
#define OPCODE_STORE 0x89
#define OPCODE_LOAD 0x8b
#define OPCODE_LEA 0x8d
#define MODRM_REG_FIELD 0x38

void x86_jump(struct x86_code *code, uint64_t target)
{
    X86_EMIT(code, 0xe9);
    x86_emit_distance(code, target);
}

void x86_branch(struct x86_code *code, enum x86_condition condition, uint64_t target)
{
    X86_EMIT(code, 0x0f, (uint8_t)(0x80 | condition));
    x86_emit_distance(code, target);
}

size_t x86_skip(struct x86_code *code, uint8_t opcode)
{
    X86_EMIT(code, opcode, 0);
    return code->size;
}

void x86_skip_end(struct x86_code *code, size_t start)
{
    assert(code->size - start <= INT8_MAX);
    code->bytes[start - 1] = (uint8_t)(code->size - start);
}

/* CPUs pass a value from a store to a load at once, unless the address is relative to rip. */
static void emit_access(struct x86_code *code, uint8_t opcode, unsigned reg, uint64_t address)
{
    X86_EMIT(code, (uint8_t)(REX_W | reg >> 3 << 2), opcode);
    if (address <= INT32_MAX) {
        X86_EMIT(code, (uint8_t)((reg & 7) << 3 | 4), 0x25);
        x86_emit_32(code, address);
    } else {
        X86_EMIT(code, (uint8_t)((reg & 7) << 3 | 5));
        x86_emit_distance(code, address);
    }
}

void x86_store(struct x86_code *code, uint64_t address, enum x86_register from)
{
    emit_access(code, OPCODE_STORE, from, address);
}

void x86_load(struct x86_code *code, enum x86_register to, uint64_t address)
{
    emit_access(code, OPCODE_LOAD, to, address);
}

void x86_set(struct x86_code *code, enum x86_register to, uint64_t value)
{
    bool is_wide = value > UINT32_MAX;
    if (is_wide || to >= R8)
        X86_EMIT(code, (uint8_t)(0x40 | is_wide << 3 | (to >= R8)));
    X86_EMIT(code, (uint8_t)(0xb8 | (to & 7)));
    x86_emit(code, &value, is_wide ? 8 : 4);
}

static void emit_with_operand(struct x86_code *code, uint8_t opcode, unsigned to,
                              const struct x86_instruction *instruction)
{
    uint8_t rex = (uint8_t)(REX_W | to >> 3 << 2), reg = (uint8_t)((to & 7) << 3);
    if (instruction->is_relative) {
        x86_set(code, to, instruction->target);
        if (opcode == OPCODE_LEA)
            return;
    }
    if (instruction->segment_prefix)
        X86_EMIT(code, instruction->segment_prefix);
    if (instruction->is_relative) {
        assert((to & 7) != RSP && (to & 7) != RBP);
        X86_EMIT(code, (uint8_t)(rex | to >> 3), opcode, (uint8_t)(reg | (to & 7)));
        return;
    }
    if (instruction->has_short_address)
        X86_EMIT(code, 0x67);
    const uint8_t *modrm = instruction->bytes + instruction->modrm_at;
    X86_EMIT(code, (uint8_t)(rex | instruction->extends_index << 1 | instruction->rm >> 3), opcode,
             (uint8_t)((*modrm & ~MODRM_REG_FIELD) | reg));
    x86_emit(code, modrm + 1, instruction->length - instruction->modrm_at - 1U);
}

void x86_load_operand(struct x86_code *code, enum x86_register to,
                      const struct x86_instruction *instruction)
{
    emit_with_operand(code, OPCODE_LOAD, to, instruction);
}

void x86_load_operand_address(struct x86_code *code, enum x86_register to,
                              const struct x86_instruction *instruction)
{
    emit_with_operand(code, OPCODE_LEA, to, instruction);
}

/* No instruction with a memory operand uses any of these three without naming it. */
static enum x86_register unused_register(const struct x86_instruction *instruction)
{
    unsigned low = RDI;
    while (low == (instruction->reg & 7) || low == (instruction->vvvv & 7))
        low--;
    return low | (instruction->rm & 8);
}

enum x86_register x86_relocate(struct x86_code *code, const struct x86_instruction *instruction,
                               uint64_t spills)
{
    if (!instruction->is_relative) {
        x86_emit(code, instruction->bytes, instruction->length);
        return X86_REGISTER_COUNT;
    }
    uint8_t bytes[X86_MAX_LENGTH];
    memcpy(bytes, instruction->bytes, sizeof(bytes));
    int64_t distance = (int64_t)(instruction->target - x86_here(code) - instruction->length);
    if (distance == (int32_t)distance) {
        memcpy(bytes + instruction->displacement_at, &distance, sizeof(int32_t));
        x86_emit(code, bytes, instruction->length);
        return X86_REGISTER_COUNT;
    }
    if (instruction->is_lea) {
        uint64_t mask = instruction->width_bits == 64 ? UINT64_MAX : UINT32_MAX;
        x86_set(code, instruction->reg, instruction->target & mask);
        return X86_REGISTER_COUNT;
    }

    /* A load may point with the register that it is about to fill, if ModRM can name that. */
    bool reuses = instruction->is_load && (instruction->reg & 7) != RSP &&
                  (instruction->reg & 8) == (instruction->rm & 8);
    enum x86_register base = reuses ? instruction->reg : unused_register(instruction);
    x86_store(code, spills + sizeof(uint64_t) * base, base);
    x86_set(code, base, instruction->target);
    uint8_t *modrm = &bytes[instruction->modrm_at];
    *modrm = (uint8_t)(0x80 | (*modrm & MODRM_REG_FIELD) | (base & 7));
    memset(bytes + instruction->displacement_at, 0, sizeof(int32_t));
    x86_emit(code, bytes, instruction->length);
    if (!reuses)
        x86_load(code, base, spills + sizeof(uint64_t) * base);
    return base;
}

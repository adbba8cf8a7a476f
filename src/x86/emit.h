/* Writes x86-64 code that will run at an address other than the one that it is written through. */
#pragma once

#include <assert.h>
#include <string.h>

#include "x86/decode.h"

/* The caller sees to it that there is room. */
struct x86_code {
    uint8_t *bytes;
    uint64_t address; /* at which bytes[0] runs */
    size_t size, capacity;
};

enum x86_condition {
    X86_IF_ZERO = 4,
    X86_IF_NOT_ZERO = 5
};

static inline uint64_t x86_here(const struct x86_code *code)
{
    return code->address + code->size;
}

static inline void x86_emit(struct x86_code *code, const void *bytes, size_t size)
{
    assert(size <= code->capacity - code->size);
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

#define X86_EMIT(code, ...) \
    x86_emit(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static inline void x86_emit_32(struct x86_code *code, uint64_t value)
{
    x86_emit(code, &value, sizeof(uint32_t));
}

/* The 32-bit distance to `target` that ends an instruction. */
static inline void x86_emit_distance(struct x86_code *code, uint64_t target)
{
    x86_emit_32(code, target - x86_here(code) - sizeof(uint32_t));
}

void x86_jump(struct x86_code *code, uint64_t target);
void x86_branch(struct x86_code *code, enum x86_condition condition, uint64_t target);

/* A jump over at most 127 bytes: give x86_skip_end() what x86_skip() gave. */
size_t x86_skip(struct x86_code *code, uint8_t opcode);
void x86_skip_end(struct x86_code *code, size_t start);

/* None of these changes the flags. `address` is within 2 GiB of the code. */
void x86_store(struct x86_code *code, uint64_t address, enum x86_register from);
void x86_load(struct x86_code *code, enum x86_register to, uint64_t address);
void x86_set(struct x86_code *code, enum x86_register to, uint64_t value);

/* Loads the value, or the address, of the ModRM operand of an instruction that is not VEX. */
void x86_load_operand(struct x86_code *code, enum x86_register to,
                      const struct x86_instruction *instruction);
void x86_load_operand_address(struct x86_code *code, enum x86_register to,
                              const struct x86_instruction *instruction);

/*
 * Copies an instruction that does not branch. To reach a far operand it may borrow a register,
 * which it first saves in the array at `spills`. Gives that register, or X86_REGISTER_COUNT.
 */
enum x86_register x86_relocate(struct x86_code *code, const struct x86_instruction *instruction,
                               uint64_t spills);

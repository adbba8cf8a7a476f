/* Encodes the x86-64 instructions that the compiler needs, and gives each jump its shortest form.
 */
#pragma once

#include "x86/jit.h"
#include "x86/registers.h"

enum x86_condition {
    IF_BELOW = 0x2,
    IF_NOT_BELOW,
    IF_EQUAL,
    IF_NOT_EQUAL,
    IF_NOT_ABOVE,
    IF_ABOVE,
    IF_LESS = 0xc,
    IF_NOT_LESS,
    IF_NOT_GREATER,
    IF_GREATER,
    ALWAYS,
};

/* An opcode of one byte, or of two that start with 0x0f, may be combined with these. */
enum {
    WITH_64_BITS = 1 << 16,
    WITH_16_BITS = 1 << 17,
    WITH_BYTE_REGISTER = 1 << 18,
    WITH_LOCK = 1 << 19,
};

/* A place in the code, before the jumps have sizes. */
struct jit_place {
    uint32_t bytes, links; /* how many of each come before it */
};

/* A jump, or the 32-bit distance that ends another instruction. */
struct jit_link {
    uint32_t position; /* in the bytes, which leave it out */
    uint32_t label;
    enum x86_condition condition;
    bool is_jump, is_short;
};

struct jit_emitter {
    struct arena *arena;
    VEC(uint8_t) bytes;
    VEC(struct jit_link) links;
    VEC(struct jit_place) labels;
};

static inline bool fits_byte(int64_t value)
{
    return value == (int8_t)value;
}

void jit_number(struct jit_emitter *out, int64_t value, unsigned size);
/* With the register in the opcode's low bits, as in push. */
void jit_compact(struct jit_emitter *out, unsigned opcode, unsigned reg);
/* `reg` is the ModRM field of that name: a register, or the rest of the opcode. */
void jit_direct(struct jit_emitter *out, unsigned opcode, unsigned reg, unsigned other);
void jit_indirect(struct jit_emitter *out, unsigned opcode, unsigned reg, unsigned base,
                  int32_t offset);

/* Labels are numbered from 0, in the order of these calls. */
size_t jit_new_label(struct jit_emitter *out);
void jit_label(struct jit_emitter *out, size_t label);
void jit_jump(struct jit_emitter *out, enum x86_condition condition, size_t label);
void jit_call(struct jit_emitter *out, size_t label);
void jit_address_of(struct jit_emitter *out, unsigned reg, size_t label);

struct jit_code jit_finish(struct jit_emitter *out, struct arena *result_arena);

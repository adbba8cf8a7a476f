/*
 * One step of a walk, from a frame to its caller. Probes and the tracer share it, and each defines
 * the three functions through which it sees the world.
 */
#pragma once

#include <stdbool.h>

#include "runtime/unwind.h"

#define WALKER static inline __attribute__((always_inline, unused))
#define STACK_WORD UINT64_C(8)
/* From the stack pointer of the code that a signal handler returns to. */
#define SIGNAL_REGISTERS_OFFSET 40

struct walk_place;

WALKER bool walker_read(struct walk_place *place, void *to, uint64_t size, uint64_t address);
/* NULL if there is none. */
WALKER const union unwind_node *walker_node(struct walk_place *place, uint32_t number);
/* Gives frame number state->count. */
WALKER void walker_put(struct walk_place *place, uint64_t frame);

/* The compiler may not drop this mask, since it is what BPF's verifier goes by. */
WALKER uint64_t walker_mask(uint64_t value, uint64_t mask)
{
    __asm__ volatile("" : "+r"(value));
    return value & mask;
}

/*
 * `step`, a power of two, if start <= key, and otherwise 0. With no branch, the verifier has one
 * path through a search. Linux 6.1's loses track if the compiler turns the steps' sum into an OR.
 */
WALKER uint64_t search_step(uint64_t start, uint64_t key, uint64_t step)
{
    uint64_t taken = walker_mask((uint64_t)((int64_t)(start - key - 1) >> 63), step);
    __asm__ volatile("" : "+r"(taken));
    return taken;
}

/* The address that stands for the current frame: for a return address, one inside the call. */
WALKER uint64_t walk_address(const struct unwinding *state)
{
    return state->registers[UNWIND_RIP] - (state->footing != FOOTING_EXACT);
}

WALKER bool region_holds(const struct unwind_region *region, uint64_t address)
{
    return address - region->start < region->end - region->start;
}

/* state->region must hold walk_address(). */
WALKER struct unwind_rule find_rule(struct walk_place *place, const struct unwinding *state)
{
    uint64_t offset = walk_address(state) - state->region.origin;
    struct unwind_rule rule = { .offset = (int32_t)state->region.table, RULE_NODE };
    if (state->region.table == TABLE_NONE || offset >= NO_ROW)
        return (struct unwind_rule){ .kind = RULE_NONE };
    for (int level = 0; level < TREE_HEIGHT && rule.kind == RULE_NODE; level++) {
        const union unwind_node *node = walker_node(place, (uint32_t)rule.offset);
        if (!node)
            break;
        uint64_t row = 0;
        for (uint64_t step = NODE_ROWS / 2; step; step /= 2)
            row += search_step(node->starts[row + step], offset, step);
        rule = node->rules[row];
    }
    return rule;
}

/* 0 if it cannot be read. */
WALKER uint64_t stack_word(struct walk_place *place, uint64_t address)
{
    uint64_t word;
    return walker_read(place, &word, sizeof(word), address) ? word : 0;
}

WALKER uint64_t register_value(struct walk_place *place, struct unwinding *state, uint64_t number)
{
    if (number == UNWIND_RBP || number == UNWIND_RBX) {
        uint64_t at = number == UNWIND_RBP ? state->rbp_at : state->rbx_at;
        if (at)
            return stack_word(place, at);
    } else if (number != UNWIND_RSP && state->footing != FOOTING_EXACT) {
        return 0;
    }
    return state->registers[walker_mask(number, 15)];
}

/* For code without a table. Its frame pointer is wrong for an instruction or two at each end. */
WALKER struct unwind_rule guess_rule(struct walk_place *place, const struct unwinding *state)
{
    enum {
        PUSH_RBP = 0x55,
        RET = 0xc3,
        BREAKPOINT = 0xcc, /* a probe on one of those two */
        JUMP_THROUGH_MEMORY = 0x25ff,
        MOVE_RSP_TO_RBP = 0xe58948,
        LOAD_RBP_FROM_RSP = 0xec8b48,
    };
    const uint32_t endbr64 = 0xfa1e0ff3;
    uint32_t code = 0;
    if (state->footing == FOOTING_EXACT)
        code = (uint32_t)stack_word(place, state->registers[UNWIND_RIP]);
    uint32_t one = code & 0xff, three = code & 0xffffff;
    if (one == PUSH_RBP || one == RET || one == BREAKPOINT || code == endbr64 ||
        (code & 0xffff) == JUMP_THROUGH_MEMORY)
        return (struct unwind_rule){ .offset = STACK_WORD, RULE_OFFSET, UNWIND_RSP };
    bool is_pushed = three == MOVE_RSP_TO_RBP || three == LOAD_RBP_FROM_RSP;
    return (struct unwind_rule){ .offset = 2 * STACK_WORD,
                                 RULE_OFFSET,
                                 is_pushed ? UNWIND_RSP : UNWIND_RBP,
                                 .rbp_slot = 2,
                                 .rbx_slot = SLOT_LOST };
}

WALKER uint64_t frame_address(struct walk_place *place, const struct unwinding *state,
                              struct unwind_rule rule, uint64_t base, uint64_t other)
{
    if (rule.kind == RULE_STORED || rule.kind == RULE_INDEXED)
        return stack_word(place, base + STACK_WORD * other + (uint64_t)rule.inner) +
               (uint64_t)rule.outer;
    bool has_pushed = rule.kind == RULE_PLT && state->registers[UNWIND_RIP] % 16 >= rule.other;
    return base + (uint64_t)rule.offset + STACK_WORD * has_pushed;
}

/* A register that is lost gets an address that cannot be read. */
WALKER uint64_t slot_address(uint8_t slot, uint64_t cfa, uint64_t former)
{
    if (slot == SLOT_UNCHANGED)
        return former;
    return slot >= SLOT_AT_RBP ? 1 : cfa - STACK_WORD * slot;
}

WALKER enum walk_outcome follow_rule(struct walk_place *place, struct unwinding *state,
                                     struct unwind_rule rule, bool is_guess)
{
    uint64_t base = register_value(place, state, rule.base);
    bool follows_pointer = is_guess && rule.base == UNWIND_RBP;
    if (follows_pointer && base < state->registers[UNWIND_RSP])
        return !base && state->footing == FOOTING_FRAME_POINTER ? WALK_WHOLE : WALK_LOST;
    uint64_t other = 0;
    if (rule.kind == RULE_LINK || rule.kind == RULE_INDEXED) {
        if (state->footing != FOOTING_EXACT)
            return WALK_LOST;
        other = state->registers[walker_mask(rule.other, 15)];
    }
    uint64_t cfa = frame_address(place, state, rule, base, other), caller = other;
    if (rule.kind != RULE_LINK && !walker_read(place, &caller, sizeof(caller), cfa - STACK_WORD))
        return WALK_LOST;
    if (!caller)
        return is_guess ? WALK_LOST : WALK_WHOLE;
    state->rbx_at = slot_address(rule.rbx_slot, cfa, state->rbx_at);
    if (rule.rbp_slot != SLOT_AT_RBP) {
        state->rbp_at = slot_address(rule.rbp_slot, cfa, state->rbp_at);
    } else {
        /* gcc goes on saying this after rbp is restored, when it points outside the frame. */
        uint64_t rbp = register_value(place, state, UNWIND_RBP);
        if (rbp >= state->registers[UNWIND_RSP] && rbp < cfa)
            state->rbp_at = rbp;
    }
    state->registers[UNWIND_RSP] = cfa;
    state->registers[UNWIND_RIP] = caller;
    state->footing = follows_pointer ? FOOTING_FRAME_POINTER
                     : is_guess      ? FOOTING_INSTRUCTION
                                     : FOOTING_TABLE;
    return WALK_GOES_ON;
}

WALKER enum walk_outcome leave_signal_frame(struct walk_place *place, struct unwinding *state)
{
    uint64_t saved = state->registers[UNWIND_RSP] + SIGNAL_REGISTERS_OFFSET;
    state->footing = FOOTING_EXACT;
    state->rbp_at = state->rbx_at = 0;
    return walker_read(place, state->registers, sizeof(state->registers), saved) ? WALK_GOES_ON
                                                                                 : WALK_LOST;
}

WALKER bool put_frame(struct walk_place *place, struct unwinding *state, bool is_return)
{
    if (state->count >= state->most_frames)
        return false;
    walker_put(place, state->registers[UNWIND_RIP] | (is_return ? FRAME_IS_RETURN : 0));
    state->count++;
    return true;
}

/* Ends a walk at an address that lies in no known code. A guess that led there was wrong. */
WALKER void put_stray_frame(struct walk_place *place, struct unwinding *state)
{
    if (state->footing < FOOTING_FRAME_POINTER)
        put_frame(place, state, state->footing != FOOTING_EXACT);
}

/* Gives the current frame, whose rule this is, and makes its caller current. */
WALKER enum walk_outcome unwind_step(struct walk_place *place, struct unwinding *state,
                                     struct unwind_rule rule)
{
    if (!put_frame(place, state, state->footing != FOOTING_EXACT && rule.kind != RULE_SIGNAL))
        return WALK_TOO_DEEP;
    if (rule.kind == RULE_SIGNAL)
        return leave_signal_frame(place, state);
    if (rule.kind > RULE_SIGNAL)
        return rule.kind == RULE_OUTERMOST ? WALK_WHOLE : WALK_LOST;
    bool is_guess = rule.kind == RULE_NONE;
    return follow_rule(place, state, is_guess ? guess_rule(place, state) : rule, is_guess);
}

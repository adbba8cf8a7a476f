/* Takes the tracer's own frames out of a kernel stack. */
#include "runtime/platform.h"

#define WORD sizeof(uint64_t)
/* A function's hook is its first instruction, or its second after endbr64. */
#define LONGEST_PROLOGUE 16
#define LARGEST_TRAMPOLINE 4096
#define CALL_SIZE 5
#define CALL_OPCODE 0xe8

/* A binary search without branches, so that the verifier has one path to follow. */
INLINE uint64_t code_kind_at(uint64_t address)
{
    const uint64_t *map = (const uint64_t *)((uint8_t *)CONTROL + SETTING(code_map_offset));
    uint64_t key = code_map_entry(address, CODE_KIND_MASK);
#pragma nounroll
    for (uint64_t step = SETTING(code_map_count) / 2; step; step /= 2)
        map += masked((map[step] - key) >> 63, 1) * step;
    return *map & CODE_KIND_MASK;
}

/* A return probe's trampoline is called from its function's hook, and calls the rest of it. */
INLINE bool is_trampoline(uint64_t frame, uint64_t return_address)
{
    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t distance;
    } call;
    read_kernel(&call, CALL_SIZE, return_address - CALL_SIZE);
    return call.opcode == CALL_OPCODE &&
           frame - (return_address + (uint64_t)call.distance) < LARGEST_TRAMPOLINE;
}

struct trimming {
    uint64_t from, to, function, is_at_top, follows_ordinary;
};

INLINE uint64_t take_frame(struct scratch *scratch, struct trimming *state)
{
    uint64_t *word = word_at(scratch, state->from);
    uint64_t frame = *word;
    *word = 0;
    state->from += WORD;
    return frame;
}

INLINE void put_frame(struct scratch *scratch, struct trimming *state, uint64_t frame)
{
    *word_at(scratch, state->to) = frame;
    state->to += WORD;
}

INLINE bool trimming_step(struct scratch *scratch, struct trimming *state)
{
    uint64_t frame = take_frame(scratch, state);
    if (!frame)
        return true;
    /* A return address may be the first byte after its function. */
    uint64_t kind = code_kind_at(frame - 1);
    if (state->is_at_top && kind != CODE_ORDINARY)
        return false;
    state->is_at_top = false;
    if (state->function) {
        uint64_t function = state->function;
        state->function = 0;
        put_frame(scratch, state, function);
        /* Some mechanisms show the function's hook as a frame, and others start at its caller. */
        if (frame - function < LONGEST_PROLOGUE)
            return false;
    }
    if (kind == CODE_UNKNOWN && state->follows_ordinary &&
        is_trampoline(frame, *word_at(scratch, state->from)))
        take_frame(scratch, state);
    else
        put_frame(scratch, state, frame);
    state->follows_ordinary = kind == CODE_ORDINARY;
    return false;
}
DEFINE_LOOP(trimming, 1)

/*
 * The frames start one word after `offset` and end with a zero. Moves those that stay to `offset`,
 * leaves zeros after them, and gives their size. `function` is the one being probed, or 0.
 */
ROUTINE rt_trim_stack(struct scratch *scratch, uint64_t offset, uint64_t function,
                      uint64_t has_own_frames)
{
    if (!scratch)
        return 0;
    *word_at(scratch, offset) = 0;
    *trimming_state(scratch) =
        (struct trimming){ offset + WORD, offset, function, has_own_frames, false };
    trimming_run(scratch);
    return trimming_state(scratch)->to - offset;
}

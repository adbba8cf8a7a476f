/* Comparing, searching and cutting strings. Every operand is an offset into scratch space. */
#include "runtime/platform.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

struct comparing {
    uint64_t a, b;
    int64_t order;
};

INLINE bool comparing_step(struct scratch *scratch, struct comparing *state)
{
    uint64_t a = *word_at(scratch, state->a);
    uint64_t b = *word_at(scratch, state->b);
    uint64_t terminators = (a - EACH_BYTE) & ~a & EACH_BYTE << 7;
    uint64_t stops = (a ^ b) | terminators;
    if (!stops) {
        state->a += sizeof(uint64_t);
        state->b += sizeof(uint64_t);
        return false;
    }
    uint64_t through_first_stop = ((stops ^ (stops - 1)) & EACH_BYTE) * 0xff;
    a = __builtin_bswap64(a & through_first_stop);
    b = __builtin_bswap64(b & through_first_stop);
    state->order = (a > b) - (a < b);
    return true;
}
DEFINE_LOOP(comparing, 4)

/* -1, 0 or 1. */
ROUTINE rt_compare(struct scratch *scratch, uint64_t a, uint64_t b)
{
    if (!scratch)
        return 0;
    *comparing_state(scratch) = (struct comparing){ a, b, 0 };
    comparing_run(scratch);
    return (uint64_t)comparing_state(scratch)->order;
}

struct searching {
    uint64_t text, pattern;
    uint64_t position, last_position; /* where a match may start */
    uint64_t matched, found, wants_last;
};

INLINE bool searching_step(struct scratch *scratch, struct searching *state)
{
    uint8_t wanted = *at(scratch, state->pattern + state->matched);
    if (!wanted) {
        state->found = state->position;
        if (!state->wants_last)
            return true;
    } else if (*at(scratch, state->text + state->position + state->matched) == wanted) {
        state->matched++;
        return false;
    }
    state->matched = 0;
    return state->position++ >= state->last_position;
}
DEFINE_LOOP(searching, 8)

INLINE uint64_t search(struct scratch *scratch, struct searching start)
{
    *searching_state(scratch) = start;
    searching_run(scratch);
    return searching_state(scratch)->found;
}

INLINE uint64_t within(int64_t position, uint64_t length)
{
    return position < 0 ? 0 : at_most((uint64_t)position, length);
}

/* The first place from `first` on where the pattern starts, or NOT_FOUND. */
ROUTINE rt_find_first(struct scratch *scratch, uint64_t text, uint64_t pattern, int64_t first)
{
    if (!scratch)
        return NOT_FOUND;
    uint64_t length = copy_string(scratch, text, text);
    return search(scratch, (struct searching){ text, pattern, within(first, length), length,
                                               .found = NOT_FOUND });
}

/* The last such place up to `last`. */
ROUTINE rt_find_last(struct scratch *scratch, uint64_t text, uint64_t pattern, int64_t last)
{
    if (!scratch || (last < 0 && *at(scratch, pattern)))
        return NOT_FOUND;
    uint64_t length = copy_string(scratch, text, text);
    return search(scratch, (struct searching){ text, pattern, 0, within(last, length),
                                               .found = NOT_FOUND, .wants_last = true });
}

/* A negative start counts from the end; a negative count leaves that many off the end. */
ROUTINE rt_substring(struct scratch *scratch, uint64_t result, uint64_t text, int64_t start,
                     int64_t count)
{
    if (!scratch)
        return 0;
    int64_t length = (int64_t)copy_string(scratch, result, text);
    if (start < 0)
        start += length;
    int64_t end = count < 0 ? length + count : start + count;
    if (end > length || (count > 0 && end < start))
        end = length;
    if (start < 0)
        start = 0;
    if (start >= end) {
        *at(scratch, result) = 0;
        return 0;
    }
    copy_string(scratch, result, text + (uint64_t)start);
    *at(scratch, result + (uint64_t)(end - start)) = 0;
    return 0;
}

struct recasing {
    uint64_t next, first_letter;
};

INLINE bool recasing_step(struct scratch *scratch, struct recasing *state)
{
    uint8_t *byte = at(scratch, state->next++);
    if (*byte - state->first_letter <= 'z' - 'a')
        *byte ^= 'a' ^ 'A';
    return !*byte;
}
DEFINE_LOOP(recasing, 8)

/* Flips, in place, the case of the alphabet that starts with `first_letter`. */
ROUTINE rt_change_case(struct scratch *scratch, uint64_t text, uint64_t first_letter)
{
    if (!scratch)
        return 0;
    *recasing_state(scratch) = (struct recasing){ text, first_letter };
    recasing_run(scratch);
    return 0;
}

struct tokenizing {
    uint64_t next, delimiters, tried, start, out;
};

INLINE bool tokenizing_step(struct scratch *scratch, struct tokenizing *state)
{
    uint8_t byte = *at(scratch, state->next);
    if (!byte)
        return true;
    uint8_t delimiter = *at(scratch, state->delimiters + state->tried);
    if (delimiter && delimiter != byte) {
        state->tried++;
        return false;
    }
    state->tried = 0;
    state->next++;
    if (delimiter)
        return state->out != state->start;
    *at(scratch, state->out++) = byte;
    return false;
}
DEFINE_LOOP(tokenizing, 4)

/* Goes on from scratch->token_position in `text`. */
ROUTINE rt_next_token(struct scratch *scratch, uint64_t result, uint64_t text, uint64_t delimiters)
{
    if (!scratch)
        return 0;
    struct tokenizing *state = tokenizing_state(scratch);
    *state = (struct tokenizing){ text + scratch->token_position, delimiters, 0, result, result };
    tokenizing_run(scratch);
    *at(scratch, state->out) = 0;
    scratch->token_position = state->next - text;
    return 0;
}

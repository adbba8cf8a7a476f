/* Integers and network addresses, to text and from it. */
#include "runtime/platform.h"

INLINE uint8_t digit_character(uint64_t digit)
{
    /* Without a branch, since the verifier would follow every mix of digits and letters. */
    return (uint8_t)('0' + digit + ((9 - digit) >> 8 & ('a' - '0' - 10)));
}

struct spelling {
    uint64_t value, base, start;
};

INLINE bool spelling_step(struct scratch *scratch, struct spelling *state)
{
    *at(scratch, --state->start) = digit_character(state->value % state->base);
    state->value /= state->base;
    return !state->value;
}
DEFINE_LOOP(spelling, 4)

/* Only base 10 has a sign. Bases 8 and 16 get C's prefixes. */
ROUTINE rt_format_integer(struct scratch *scratch, uint64_t result, int64_t value, uint64_t base)
{
    if (!scratch)
        return 0;
    bool is_negative = base == 10 && value < 0;
    uint64_t end = result + INTEGER_TEXT_SIZE - 1;
    *at(scratch, end) = 0;
    struct spelling *state = spelling_state(scratch);
    *state = (struct spelling){ is_negative ? -(uint64_t)value : (uint64_t)value, base, end };
    spelling_run(scratch);
    if (base == 16)
        *at(scratch, --state->start) = 'x';
    if (base == 16 || (base == 8 && value))
        *at(scratch, --state->start) = '0';
    if (is_negative)
        *at(scratch, --state->start) = '-';
    read_kernel_string(at(scratch, result), INTEGER_TEXT_SIZE, address_of(scratch) + state->start);
    return 0;
}

struct skipping {
    uint64_t next;
};

INLINE bool skipping_step(struct scratch *scratch, struct skipping *state)
{
    uint8_t byte = *at(scratch, state->next);
    if (byte != ' ' && (byte < '\t' || byte > '\r'))
        return true;
    state->next++;
    return false;
}
DEFINE_LOOP(skipping, 1)

struct parsing {
    uint64_t next, base, value;
};

INLINE bool parsing_step(struct scratch *scratch, struct parsing *state)
{
    uint64_t byte = *at(scratch, state->next++);
    uint64_t digit = byte - '0';
    if (digit > 9) {
        digit = (byte | ('a' ^ 'A')) - 'a';
        if (digit > 'z' - 'a')
            return true;
        digit += 10;
    }
    if (digit >= state->base)
        return true;
    state->value = state->value * state->base + digit;
    return false;
}
DEFINE_LOOP(parsing, 4)

ROUTINE rt_parse_integer(struct scratch *scratch, uint64_t text, uint64_t base)
{
    if (!scratch)
        return 0;
    skipping_state(scratch)->next = text;
    skipping_run(scratch);
    text = skipping_state(scratch)->next;
    uint8_t sign = *at(scratch, text);
    text += sign == '-' || sign == '+';
    const uint8_t *prefix = at(scratch, text);
    if (base == 16 && prefix[0] == '0' && (prefix[1] == 'x' || prefix[1] == 'X'))
        text += 2;
    *parsing_state(scratch) = (struct parsing){ text, base, 0 };
    parsing_run(scratch);
    return sign == '-' ? -parsing_state(scratch)->value : parsing_state(scratch)->value;
}

/* Writes a run of bytes as groups of digits with a separator between them. */
struct grouping {
    uint64_t next, end, out;
    uint64_t group_size, base, separator;
    uint64_t shortest; /* the place value of the first digit that is written even if it is 0 */
    uint64_t place;    /* of the next digit; 0 between groups */
};

INLINE bool grouping_step(struct scratch *scratch, struct grouping *state)
{
    if (state->next >= state->end)
        return true;
    if (!state->place)
        state->place = state->base * state->base * state->base;
    const uint8_t *bytes = at(scratch, state->next);
    uint64_t value = state->group_size == 2 ? (uint64_t)bytes[0] << 8 | bytes[1] : bytes[0];
    if (value >= state->place || state->place <= state->shortest)
        *at(scratch, state->out++) = digit_character(value / state->place % state->base);
    state->place /= state->base;
    if (!state->place) {
        state->next += state->group_size;
        if (state->next < state->end)
            *at(scratch, state->out++) = (uint8_t)state->separator;
    }
    return false;
}
DEFINE_LOOP(grouping, 2)

enum style {
    DOTTED_DECIMAL,
    HEX_WORDS,
    HEX_BYTES,
};

INLINE uint64_t write_groups(struct scratch *scratch, uint64_t out, uint64_t from, uint64_t end,
                             enum style style)
{
    *grouping_state(scratch) = (struct grouping){
        .next = from,
        .end = end,
        .out = out,
        .group_size = style == HEX_WORDS ? 2 : 1,
        .base = style == DOTTED_DECIMAL ? 10 : 16,
        .separator = style == DOTTED_DECIMAL ? '.' : ':',
        .shortest = style == HEX_BYTES ? 16 : 1,
    };
    grouping_run(scratch);
    return grouping_state(scratch)->out;
}

/* Finds the first of the longest runs of zero words. */
struct gapping {
    uint64_t next, end, run, longest, longest_end;
};

INLINE bool gapping_step(struct scratch *scratch, struct gapping *state)
{
    state->run = *(uint16_t *)at(scratch, state->next) ? 0 : state->run + 2;
    state->next += 2;
    if (state->run > state->longest) {
        state->longest = state->run;
        state->longest_end = state->next;
    }
    return state->next >= state->end;
}
DEFINE_LOOP(gapping, 1)

/* As inet_ntop(3) does, so an embedded IPv4 address is dotted. */
INLINE uint64_t write_ipv6(struct scratch *scratch, uint64_t out, uint64_t address)
{
    *gapping_state(scratch) = (struct gapping){ .next = address, .end = address + 16 };
    gapping_run(scratch);
    uint64_t gap = gapping_state(scratch)->longest;
    uint64_t after = gapping_state(scratch)->longest_end;
    if (gap < 4)
        return write_groups(scratch, out, address, address + 16, HEX_WORDS);

    out = write_groups(scratch, out, address, after - gap, HEX_WORDS);
    *word_at(scratch, out) = UINT64_C(0x3a666666663a3a); /* "::ffff:" */
    bool is_leading = after - gap == address;
    bool is_mapped = is_leading && gap == 10 && *(uint16_t *)at(scratch, after) == 0xffff;
    if (is_mapped || (is_leading && gap == 12))
        return write_groups(scratch, out + (is_mapped ? 7 : 2), address + 12, address + 16,
                            DOTTED_DECIMAL);
    return write_groups(scratch, out + 2, after, address + 16, HEX_WORDS);
}

ROUTINE rt_format_address(struct scratch *scratch, uint64_t result, uint64_t address, uint64_t kind)
{
    if (!scratch)
        return 0;
    uint64_t end;
    if (kind == ADDRESS_IPV4)
        end = write_groups(scratch, result, address, address + 4, DOTTED_DECIMAL);
    else if (kind == ADDRESS_IPV6)
        end = write_ipv6(scratch, result, address);
    else
        end = write_groups(scratch, result, address, address + (kind == ADDRESS_ETHERNET ? 6 : 20),
                           HEX_BYTES);
    *at(scratch, end) = 0;
    return 0;
}

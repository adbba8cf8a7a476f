/*
 * json(): picks one element out of JSON text.
 *
 * For each part of the selector, the document is entered one level further. Everything rests on
 * skipping one value, which needs only a depth and whether a string is open. So malformed text off
 * the selected path goes unnoticed, and malformed text on it selects nothing.
 */
#include "runtime/platform.h"

enum phase {
    AT_VALUE,    /* before the value that the rest of the selector applies to */
    READ_INDEX,  /* in the selector's brackets */
    AT_ELEMENT,  /* before an element of an array */
    AT_KEY,      /* before a member of an object */
    IN_KEY,      /* comparing its name */
    AT_COLON,    /* after its name */
    SKIP_VALUE,  /* up to the comma that ends an unwanted value */
    COPY_STRING, /* the selected value, without its quotes */
    COPY_VALUE,  /* any other selected value, as it is */
    FOUND,
    MISSING,
};

struct selecting {
    uint64_t phase, next, selector, out;
    uint64_t index;       /* elements still to skip */
    uint64_t compared;    /* bytes of the key that match the selector, or NOT_FOUND */
    uint64_t after_comma; /* the phase that follows SKIP_VALUE */
    uint64_t depth, in_string, is_escaped;
};

INLINE bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

INLINE bool ends_name(uint8_t byte)
{
    return !byte || byte == '.' || byte == '[';
}

/* Within a string: whether this is the quote that closes it. */
INLINE bool closes_string(struct selecting *state, uint8_t byte)
{
    bool closes = byte == '"' && !state->is_escaped;
    state->is_escaped = byte == '\\' && !state->is_escaped;
    return closes;
}

/* Follows nesting, and says whether this byte lies just past a whole value. */
INLINE bool ends_value(struct selecting *state, uint8_t byte)
{
    if (state->in_string)
        state->in_string = !closes_string(state, byte);
    else if (byte == '"')
        state->in_string = true;
    else if (byte == '{' || byte == '[')
        state->depth++;
    else if (!state->depth)
        return byte == ',' || byte == '}' || byte == ']';
    else if (byte == '}' || byte == ']')
        state->depth--;
    return false;
}

INLINE uint64_t at_value(struct scratch *scratch, struct selecting *state, uint8_t byte)
{
    uint8_t wanted = *at(scratch, state->selector);
    if (!wanted) {
        state->next += byte == '"';
        return byte == '"' ? COPY_STRING : COPY_VALUE;
    }
    state->next++;
    state->selector += wanted == '.' || wanted == '[';
    state->index = 0;
    if (byte == '[')
        return READ_INDEX;
    return byte == '{' && wanted != '[' ? AT_KEY : MISSING;
}

INLINE uint64_t read_index(struct scratch *scratch, struct selecting *state)
{
    uint8_t wanted = *at(scratch, state->selector);
    if (ends_name(wanted))
        return AT_ELEMENT;
    state->selector++;
    if (wanted == ']')
        return AT_ELEMENT;
    state->index = state->index * 10 + wanted - '0';
    return wanted >= '0' && wanted <= '9' ? READ_INDEX : MISSING;
}

INLINE uint64_t in_key(struct scratch *scratch, struct selecting *state, uint8_t byte)
{
    state->next++;
    bool closes = closes_string(state, byte);
    if (state->compared != NOT_FOUND) {
        uint8_t wanted = *at(scratch, state->selector + state->compared);
        if (closes ? !ends_name(wanted) : ends_name(wanted) || wanted != byte)
            state->compared = NOT_FOUND;
        else
            state->compared += !closes;
    }
    return closes ? AT_COLON : IN_KEY;
}

INLINE uint64_t at_colon(struct selecting *state, uint8_t byte)
{
    state->next++;
    if (byte != ':')
        return MISSING;
    state->after_comma = AT_KEY;
    if (state->compared == NOT_FOUND)
        return SKIP_VALUE;
    state->selector += state->compared;
    return AT_VALUE;
}

INLINE uint64_t copy_byte(struct scratch *scratch, struct selecting *state, uint8_t byte)
{
    bool ends =
        state->phase == COPY_STRING
            ? closes_string(state, byte)
            : ends_value(state, byte) || (!state->depth && !state->in_string && is_blank(byte));
    if (ends)
        return FOUND;
    *at(scratch, state->out++) = byte;
    state->next++;
    return state->phase;
}

INLINE uint64_t advance(struct scratch *scratch, struct selecting *state, uint8_t byte)
{
    uint64_t phase = state->phase;
    if (!byte)
        return phase == COPY_VALUE && !state->depth ? FOUND : MISSING;
    if (phase == COPY_STRING || phase == COPY_VALUE)
        return copy_byte(scratch, state, byte);
    if (phase == IN_KEY)
        return in_key(scratch, state, byte);
    if (phase == READ_INDEX)
        return read_index(scratch, state);
    if (phase == SKIP_VALUE) {
        state->next++;
        if (!ends_value(state, byte))
            return SKIP_VALUE;
        return byte == ',' ? state->after_comma : MISSING;
    }
    if (is_blank(byte)) {
        state->next++;
        return phase;
    }
    if (phase == AT_VALUE)
        return at_value(scratch, state, byte);
    if (phase == AT_COLON)
        return at_colon(state, byte);
    if (phase == AT_ELEMENT) {
        state->after_comma = AT_ELEMENT;
        return state->index-- ? SKIP_VALUE : AT_VALUE;
    }
    state->next++;
    state->compared = 0;
    return byte == '"' ? IN_KEY : MISSING;
}

INLINE bool selecting_step(struct scratch *scratch, struct selecting *state)
{
    state->phase = advance(scratch, state, *at(scratch, state->next));
    return state->phase >= FOUND;
}
DEFINE_LOOP(selecting, 1)

ROUTINE rt_json(struct scratch *scratch, uint64_t result, uint64_t text, uint64_t selector)
{
    if (!scratch)
        return 0;
    struct selecting *state = selecting_state(scratch);
    *state =
        (struct selecting){ .phase = AT_VALUE, .next = text, .selector = selector, .out = result };
    selecting_run(scratch);
    *at(scratch, state->phase == FOUND ? state->out : result) = 0;
    return 0;
}

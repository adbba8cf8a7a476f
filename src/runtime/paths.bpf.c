/* basename(), dirname() and cleanpath(), which look at the text alone. */
#include "runtime/platform.h"

struct splitting {
    uint64_t next;
    uint64_t start, end;    /* of the last component so far; 0 if there is none */
    uint64_t directory_end; /* the end of the one before it, or 0 */
};

INLINE bool splitting_step(struct scratch *scratch, struct splitting *state)
{
    uint8_t byte = *at(scratch, state->next);
    if (byte && byte != '/') {
        if (state->end != state->next) {
            state->directory_end = state->end;
            state->start = state->next;
        }
        state->end = state->next + 1;
    }
    state->next++;
    return !byte;
}
DEFINE_LOOP(splitting, 8)

/* Replaces a path with its last component, or with what comes before that. */
ROUTINE rt_split_path(struct scratch *scratch, uint64_t path, uint64_t wants_directory)
{
    if (!scratch)
        return 0;
    struct splitting *state = splitting_state(scratch);
    *state = (struct splitting){ .next = path };
    splitting_run(scratch);

    uint64_t end = wants_directory ? state->directory_end : state->end;
    if (!end) {
        uint8_t *text = at(scratch, path);
        text[0] = text[0] == '/' ? '/' : '.';
        text[1] = 0;
        return 0;
    }
    *at(scratch, end) = 0;
    if (!wants_directory)
        copy_string(scratch, path, state->start);
    return 0;
}

struct cleaning {
    uint64_t next, out;
    uint64_t root;  /* where the first component goes: after the slash of an absolute path */
    uint64_t floor; /* ".." removes nothing before this, which is the root or another ".." */
    uint64_t is_absolute, is_copying, is_removing;
};

INLINE void start_component(struct scratch *scratch, struct cleaning *state)
{
    const uint8_t *text = at(scratch, state->next);
    if (text[0] == '/' || (text[0] == '.' && (!text[1] || text[1] == '/'))) {
        state->next++;
        return;
    }
    bool is_parent = text[0] == '.' && text[1] == '.' && (!text[2] || text[2] == '/');
    if (is_parent && (state->out > state->floor || state->is_absolute)) {
        state->is_removing = state->out > state->floor;
        state->next += 2;
        return;
    }
    if (state->out > state->root)
        *at(scratch, state->out++) = '/';
    if (is_parent)
        state->floor = state->out + 2;
    state->is_copying = true;
}

INLINE bool cleaning_step(struct scratch *scratch, struct cleaning *state)
{
    uint8_t byte = *at(scratch, state->next);
    if (state->is_removing) {
        state->out--;
        state->is_removing = state->out > state->floor && *at(scratch, state->out) != '/';
    } else if (!byte) {
        return true;
    } else if (!state->is_copying) {
        start_component(scratch, state);
    } else if (byte == '/') {
        state->is_copying = false;
    } else {
        *at(scratch, state->out++) = byte;
        state->next++;
    }
    return false;
}
DEFINE_LOOP(cleaning, 2)

ROUTINE rt_clean_path(struct scratch *scratch, uint64_t result, uint64_t path)
{
    if (!scratch)
        return 0;
    uint8_t first = *at(scratch, path);
    uint64_t root = result + (first == '/');
    *at(scratch, result) = '/';
    struct cleaning *state = cleaning_state(scratch);
    *state = (struct cleaning){ path, root, root, root, .is_absolute = first == '/' };
    cleaning_run(scratch);
    if (state->out == result && first)
        *at(scratch, state->out++) = '.';
    *at(scratch, state->out) = 0;
    return 0;
}

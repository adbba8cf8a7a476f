/* The parts of what generate.h makes. Private to this folder. */
#pragma once

#include <string.h>

#include "dlang/compiler.h"

struct bytes {
    uint8_t *items;
    size_t count, capacity;
};

static inline void bytes_append(struct arena *arena, struct bytes *out, const void *data,
                                size_t size)
{
    while (out->capacity - out->count < size)
        out->items = vec_grow(arena, out->items, &out->capacity, 1);
    if (size)
        memcpy(out->items + out->count, data, size);
    out->count += size;
}

static inline void bytes_append_text(struct arena *arena, struct bytes *out, const char *text)
{
    bytes_append(arena, out, text, strlen(text) + 1);
}

static inline void bytes_align(struct arena *arena, struct bytes *out, size_t alignment)
{
    while (out->count % alignment)
        VEC_PUSH(arena, out, 0);
}

struct type_note {
    struct bytes bytes; /* a whole ELF note */
    const char *group;  /* named after the bytes, so that the linker keeps one copy */
};

struct type_note make_type_note(struct arena *arena, const struct provider_file *file);

/* Fails if two probes would share a macro. `name` is the header's, for the include guard. */
bool write_header(FILE *out, const struct provider_file *file, const struct type_note *note,
                  const char *name, struct error *err);
void write_object(FILE *out, const struct provider_file *file, const struct type_note *note);

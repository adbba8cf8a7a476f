/* Memory that is freed all at once, and arrays that grow inside it. */
#pragma once

#include "base/util.h"

/* A zeroed struct is an empty arena. */
struct arena {
    struct arena_block *newest;
};

/* Zeroed and aligned for any type. Never NULL. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Frees everything and leaves the arena empty, ready for reuse. */
void arena_free(struct arena *arena);

#define AUTO_ARENA __attribute__((cleanup(arena_free)))
#define NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* A zeroed VEC is empty. Pushing may move the items, so keep indexes, not pointers. */
#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

void *vec_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size);

/* The value must not itself push to the same VEC. */
#define VEC_PUSH(arena, vec, ...)                                                         \
    do {                                                                                  \
        if ((vec)->count == (vec)->capacity)                                              \
            (vec)->items =                                                                \
                vec_grow(arena, (vec)->items, &(vec)->capacity, sizeof((vec)->items[0])); \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                       \
        (vec)->count++;                                                                   \
    } while (0)

/* Declares `item` as a pointer to each element in turn. */
#define VEC_EACH(item, vec)                                \
    for (__typeof__((vec)->items[0]) *item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

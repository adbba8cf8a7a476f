#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define GUARD_SIZE 16
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define GUARD_SIZE 0
#endif

#define BLOCK_SIZE (32 * KIB)

struct arena_block {
    struct arena_block *older;
    size_t size, used;
    alignas(max_align_t) unsigned char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t needed)
{
    size_t size = MAX(needed, BLOCK_SIZE);
    struct arena_block *block = must_calloc(1, sizeof(*block) + size);
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);

    /* A block made for one large request is full at once, so it goes behind the current one. */
    struct arena_block **link =
        arena->newest && needed >= BLOCK_SIZE ? &arena->newest->older : &arena->newest;
    block->older = *link;
    *link = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t padded = round_up(size + GUARD_SIZE, alignof(max_align_t));
    struct arena_block *block = arena->newest;
    if (!block || block->size - block->used < padded)
        block = add_block(arena, padded);
    void *memory = block->bytes + block->used;
    block->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);

    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_alloc(arena, size);
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}

void *vec_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size)
{
    size_t grown = MAX(*capacity * 2, 4);
    void *moved = arena_alloc(arena, grown * item_size);
    if (*capacity)
        memcpy(moved, items, *capacity * item_size);
    *capacity = grown;
    return moved;
}

/* Nothing lists a thread's signal frames, so they are recognised by their segment registers. */
#include <sys/ucontext.h>

#include "process/freeze.h"

#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define LARGEST_SEARCH (8 * MIB)
#define MOST_STACKS 4

/* Gives the stack pointer that the outermost frame saved, if that is of another stack; or 0. */
static uint64_t search_stack(struct frozen *frozen, uint64_t pointer, uint64_t thread_pointer,
                             stack_places *places)
{
    const struct mapping *stack = maps_find(&frozen->mappings, pointer);
    if (!stack)
        return 0;
    pointer = round_up(pointer, sizeof(uint64_t));
    uint64_t end = thread_pointer > pointer ? MIN(thread_pointer, stack->end) : stack->end;
    size_t size = MIN(end - pointer, LARGEST_SEARCH);
    AUTO_FREE uint64_t *words = must_realloc(NULL, size + sizeof(uint64_t));
    size_t count = memory_read(frozen->memory, pointer, words, size) / sizeof(uint64_t);
    uint64_t other = 0;
    for (size_t i = 0; i + REG_CSGSFS < count; i++) {
        const uint64_t *saved = &words[i];
        if (saved[REG_CSGSFS] != ((uint64_t)USER_DATA_SEGMENT << 48 | USER_CODE_SEGMENT))
            continue;
        VEC_PUSH(&frozen->arena, places, pointer + (i + REG_RIP) * sizeof(uint64_t));
        if (saved[REG_RSP] - pointer >= size)
            other = saved[REG_RSP];
    }
    return other;
}

stack_places frozen_interruptions(struct frozen *frozen, const struct frozen_thread *thread)
{
    stack_places places = { 0 };
    uint64_t pointer = thread->registers.rsp;
    for (int stacks = 0; pointer && stacks < MOST_STACKS; stacks++)
        pointer = search_stack(frozen, pointer, thread->registers.fs_base, &places);
    return places;
}

/*
 * A signal handler may interrupt a firing and call fork(). The child then goes back into that
 * firing, though it has neither the resident's page nor the world. So it gets a copy of the one,
 * and blank memory in place of the other.
 */
#include <sys/mman.h>

#include "inject/resident/internal.h"

/* As a signal's frame has them, two words after the interrupted address. */
#define SAVED_SEGMENTS ((uint64_t)USER_DATA_SEGMENT << 48 | USER_CODE_SEGMENT)
#define DEEPEST_HANDLER (16 * PAGE)
#define LARGEST_VDSO (4 * PAGE)
#define PIECE_WORDS 32

/* The page before the resident's own, which fork() leaves as it is. */
static inline struct resident *bequest_of(const struct resident *resident)
{
    return pointer_at((uintptr_t)resident - RESIDENT_PAGE);
}

/* All but what makes it live. */
static void copy_resident(struct resident *to, const struct resident *from)
{
    copy_bytes(&to->post, &from->post, sizeof(*to) - offsetof(struct resident, post));
}

static bool may_be_in_firing(const struct resident *resident, uint64_t address)
{
    return range_holds(resident->code, address, 1) ||
           address + LARGEST_VDSO - (uintptr_t)resident->clock_gettime < 2 * LARGEST_VDSO;
}

/* A frame that is left over from an earlier signal gives a false alarm, which does no harm. */
static bool interrupts_firing(const struct native_firing *firing)
{
    uint64_t piece[PIECE_WORDS], last = 0, last_but_one = 0;
    uint64_t start = (uintptr_t)(firing + 1) / sizeof(piece) * sizeof(piece);
    for (uint64_t at = start;
         at < start + DEEPEST_HANDLER && read_memory(firing, piece, sizeof(piece), at);
         at += sizeof(piece)) {
        for (size_t i = 0; i < PIECE_WORDS; i++) {
            if (piece[i] == SAVED_SEGMENTS && may_be_in_firing(firing->resident, last_but_one))
                return true;
            last_but_one = last;
            last = piece[i];
        }
    }
    return false;
}

void provide_for_child(const struct native_firing *firing)
{
    if (interrupts_firing(firing))
        copy_resident(bequest_of(firing->resident), firing->resident);
}

void inherit_from_parent(struct resident *resident)
{
    if (resident->post || !bequest_of(resident)->post)
        return;
    copy_resident(resident, bequest_of(resident));
    /* Whoever may fork may map memory. But the firing must not signal the parent, or wait. */
    resident->is_confined = false;
    SYSTEM(resident, mmap, resident->own[0].start, resident->own[0].size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, UINT64_MAX);
    resident->is_confined = true;
}

/*
 * What each byte of a file's code is, and whether control can arrive there other than from the
 * instruction before: a *landing*. The image knows what comes from afar. Short branches, calls and
 * indirect jumps are found by decoding, which is done only around the places that are explored.
 */
#pragma once

#include "inject/image.h"
#include "x86/survey.h"

/* A patch, the relay of a short jump and every short branch to either lie within this of a site. */
#define TERRAIN_REACH 384

enum terrain_mark {
    MARK_STARTS = 1 << 0, /* an instruction */
    MARK_CONTINUES = 1 << 1,
    MARK_LANDING = 1 << 2,
    MARK_MAY_LAND = 1 << 3, /* nothing shows that it is a landing, or that it is not */
    MARK_PADDING = 1 << 4,  /* nops after a ret or jump; dead unless something lands in them */
    MARK_FIXED = 1 << 5,    /* it must stay as it is */
    MARK_EXPLORED = 1 << 6,
    MARK_TAKEN = 1 << 7, /* by a patch */
};

struct terrain {
    struct elf_file *file;
    struct image image;
    uint8_t *marks; /* for each byte from image.code_start */
};

bool terrain_load(struct terrain *terrain, struct arena *arena, struct elf_file *file);

/* The caller vouches that an instruction starts there. Explore every site before asking more. */
void terrain_explore(struct terrain *terrain, uint64_t site);

/* Whether it has any of the marks. What is not code has none. */
static inline bool terrain_has(const struct terrain *terrain, uint64_t address, unsigned marks)
{
    return image_is_code(&terrain->image, address) &&
           terrain->marks[address - terrain->image.code_start] & marks;
}

static inline void terrain_mark(struct terrain *terrain, uint64_t address, uint64_t size,
                                unsigned marks)
{
    for (uint64_t i = 0; i < size; i++)
        if (image_is_code(&terrain->image, address + i))
            terrain->marks[address + i - terrain->image.code_start] |= (uint8_t)marks;
}

static inline bool terrain_may_land(const struct terrain *terrain, uint64_t address)
{
    return terrain_has(terrain, address, MARK_LANDING | MARK_MAY_LAND) ||
           image_refers_to(&terrain->image, address);
}

/* Whether the byte is padding that never runs. */
bool terrain_is_dead(const struct terrain *terrain, uint64_t address);

/* These give false unless a known instruction starts, or ends, at the address. */
bool terrain_instruction_at(const struct terrain *terrain, uint64_t address, struct surveyed *one);
bool terrain_instruction_before(const struct terrain *terrain, uint64_t address,
                                struct surveyed *one);

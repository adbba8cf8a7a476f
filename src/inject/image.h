/*
 * A file as it is loaded, and every address in it that something seems to refer to. The references
 * come from a scan of the raw bytes, which is a hundred times faster than decoding them and cannot
 * be led astray by data among the code. It finds too many, which only costs a patch now and then.
 */
#pragma once

#include "base/reader.h"
#include "symbols/elf_file.h"

struct image_part {
    uint64_t address, size;
    const uint8_t *bytes;
    bool is_code;
};

struct image {
    VEC(struct image_part) parts;
    uint64_t start, end;           /* of all that is loaded */
    uint64_t code_start, code_end; /* of all that is executable */
    uint8_t *referenced;           /* a bit for each byte from `start` */
};

/* False if the file cannot be read, or is too large for a jump to cross. */
bool image_load(struct image *image, struct arena *arena, struct elf_file *file);

/* From the address to the end of its segment; empty if nothing is there. */
struct reader image_at(const struct image *image, uint64_t address);

/* By a long branch, a lea, a pointer, a switch's table, a symbol or an exception table. */
static inline bool image_refers_to(const struct image *image, uint64_t address)
{
    uint64_t offset = address - image->start;
    return offset < image->end - image->start && image->referenced[offset / 8] >> offset % 8 & 1;
}

static inline bool image_is_code(const struct image *image, uint64_t address)
{
    return address - image->code_start < image->code_end - image->code_start;
}

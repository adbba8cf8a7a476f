#include "inject/image.h"

#include <emmintrin.h>

#include "symbols/eh_frame.h"
#include "symbols/elf_symbols.h"

#define LARGEST_IMAGE (1536 * MIB)
#define LANES sizeof(__m128i)
#define LONGEST_REFERENCE 6 /* two bytes of opcode, and a displacement */

struct scanner {
    struct image *image;
    struct arena *arena;
    VEC(uint64_t) tables; /* what may be those of switches */
};

static void refer_to(struct image *image, uint64_t address)
{
    uint64_t offset = address - image->start;
    if (offset < image->end - image->start)
        image->referenced[offset / 8] |= (uint8_t)(1U << offset % 8);
}

struct reader image_at(const struct image *image, uint64_t address)
{
    VEC_EACH (part, &image->parts) {
        uint64_t offset = address - part->address;
        if (offset < part->size)
            return (struct reader){ part->bytes + offset, part->size - offset };
    }
    return (struct reader){ .truncated = true };
}

static void scan_opcode(struct scanner *scanner, const struct image_part *part, size_t offset)
{
    const uint8_t *at = part->bytes + offset;
    size_t left = part->size - offset;
    if (left < LONGEST_REFERENCE - 1)
        return;
    bool is_call_or_jump = (at[0] & 0xfe) == 0xe8;
    bool is_branch = (at[0] == 0x0f && (at[1] & 0xf0) == 0x80) || (at[0] == 0xc7 && at[1] == 0xf8);
    bool is_lea = at[0] == 0x8d && (at[1] & 0xc7) == 0x05;
    size_t length = LONGEST_REFERENCE - is_call_or_jump;
    if (!(is_call_or_jump || is_branch || is_lea) || left < length)
        return;
    int32_t distance;
    memcpy(&distance, at + length - sizeof(distance), sizeof(distance));
    uint64_t target = part->address + offset + length + (uint64_t)distance;
    if (is_lea && target % sizeof(int32_t) == 0)
        VEC_PUSH(scanner->arena, &scanner->tables, target);
    if (is_lea || image_is_code(scanner->image, target))
        refer_to(scanner->image, target);
}

static unsigned lanes_with(__m128i bytes, uint8_t mask, uint8_t value)
{
    __m128i masked = _mm_and_si128(bytes, _mm_set1_epi8((char)mask));
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(masked, _mm_set1_epi8((char)value)));
}

static void scan_code(struct scanner *scanner, const struct image_part *part)
{
    size_t offset = 0;
    for (; offset + LANES < part->size; offset += LANES) {
        __m128i first = _mm_loadu_si128((const void *)(part->bytes + offset));
        __m128i second = _mm_loadu_si128((const void *)(part->bytes + offset + 1));
        unsigned found = lanes_with(first, 0xfe, 0xe8) |
                         (lanes_with(first, 0xff, 0x0f) & lanes_with(second, 0xf0, 0x80)) |
                         (lanes_with(first, 0xff, 0xc7) & lanes_with(second, 0xff, 0xf8)) |
                         (lanes_with(first, 0xff, 0x8d) & lanes_with(second, 0xc7, 0x05));
        for (; found; found &= found - 1)
            scan_opcode(scanner, part, offset + (size_t)__builtin_ctz(found));
    }
    for (; offset < part->size; offset++)
        scan_opcode(scanner, part, offset);
}

/* The addends of relocations are loaded too, so this finds pointers that the loader fills in. */
static void scan_pointers(struct image *image, const struct image_part *part)
{
    uint64_t word;
    for (size_t at = -part->address % sizeof(word); at + sizeof(word) <= part->size;
         at += sizeof(word)) {
        memcpy(&word, part->bytes + at, sizeof(word));
        if (image_is_code(image, word))
            refer_to(image, word);
    }
}

/* Its entries are distances from its start. It ends where something else begins. */
static void scan_table(struct image *image, uint64_t table)
{
    struct reader entries = image_at(image, table);
    uint64_t at = table;
    do {
        uint64_t target = table + (uint64_t)(int32_t)read_le(&entries, sizeof(int32_t));
        if (entries.truncated || !image_is_code(image, target))
            return;
        refer_to(image, target);
        at += sizeof(int32_t);
    } while (!image_refers_to(image, at));
}

static void scan_frames(struct image *image, struct arena *arena, struct elf_file *file)
{
    landing_pads pads = { 0 };
    VEC_EACH (frame, eh_frame_descriptions(file)) {
        refer_to(image, frame->start);
        pads.count = 0;
        if (frame->handlers &&
            !eh_frame_landing_pads(frame, image_at(image, frame->handlers), arena, &pads))
            for (uint64_t at = MAX(frame->start, image->code_start);
                 at < MIN(frame->end, image->code_end); at++)
                refer_to(image, at);
        VEC_EACH (pad, &pads)
            refer_to(image, *pad);
    }
}

static bool read_parts(struct image *image, struct arena *arena, const struct elf_file *file)
{
    uint64_t total = 0;
    *image = (struct image){ .start = UINT64_MAX, .code_start = UINT64_MAX };
    VEC_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        uint64_t size = MAX(segment->memory_size, segment->file_size);
        total += segment->file_size;
        if (size > LARGEST_IMAGE || total > LARGEST_IMAGE || segment->address > INT64_MAX)
            return false;
        image->start = MIN(image->start, segment->address);
        image->end = MAX(image->end, segment->address + size);
        if (!segment->file_size)
            continue;
        struct image_part part = { segment->address, segment->file_size,
                                   elf_file_read(file, arena, segment->address, segment->file_size),
                                   segment->flags & PF_X };
        if (!part.bytes)
            return false;
        VEC_PUSH(arena, &image->parts, part);
        if (part.is_code) {
            image->code_start = MIN(image->code_start, part.address);
            image->code_end = MAX(image->code_end, part.address + part.size);
        }
    }
    return image->code_end && image->end - image->start <= LARGEST_IMAGE;
}

bool image_load(struct image *image, struct arena *arena, struct elf_file *file)
{
    if (!read_parts(image, arena, file))
        return false;
    image->referenced = arena_alloc(arena, (image->end - image->start) / 8 + 1);
    struct scanner scanner = { image, arena };
    VEC_EACH (part, &image->parts) {
        if (part->is_code)
            scan_code(&scanner, part);
        scan_pointers(image, part);
    }
    VEC_EACH (table, &scanner.tables)
        scan_table(image, *table);
    scan_frames(image, arena, file);
    VEC_EACH (symbol, elf_symbols_of(file))
        refer_to(image, symbol->address);
    refer_to(image, file->entry);
    return true;
}

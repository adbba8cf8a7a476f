/* The notes in a section of an ELF file. */
#pragma once

#include "base/reader.h"
#include "base/util.h"

struct elf_note {
    const uint8_t *owner;
    size_t owner_size; /* with its NUL */
    uint32_t type;
    struct reader description;
};

/* False at the end. If that came too early, `notes->truncated` is set. */
static inline bool elf_note_next(struct reader *notes, struct elf_note *note)
{
    if (!notes->left)
        return false;
    note->owner_size = read_le(notes, 4);
    size_t size = read_le(notes, 4);
    note->type = (uint32_t)read_le(notes, 4);
    note->owner = read_bytes(notes, round_up(note->owner_size, 4));
    note->description = (struct reader){ read_bytes(notes, size), size };
    read_bytes(notes, MIN(notes->left, round_up(size, 4) - size));
    return !notes->truncated;
}

static inline bool elf_note_is_of(const struct elf_note *note, const char *owner)
{
    return note->owner_size == strlen(owner) + 1 && !memcmp(note->owner, owner, note->owner_size);
}

/* A string that ends with a NUL; "" if there is none. */
static inline const char *read_text(struct reader *reader)
{
    size_t length = reader->left ? strnlen((const char *)reader->at, reader->left) : 0;
    const uint8_t *text = read_bytes(reader, length + 1);
    return text ? (const char *)text : "";
}

#include "symbols/usdt.h"

#include "symbols/elf_note.h"
#include "symbols/usdt_note.h"

#define DROPPED_SITE_LIMIT (4 * KIB)
#define MAX_NAME_LENGTH 1024

/* Names reach the terminal, and are matched as parts of a description. */
static bool is_plain_name(const char *name)
{
    size_t length = 0;
    while (name[length] > ' ' && name[length] < 0x7f && name[length] != ':')
        length++;
    return length > 0 && length <= MAX_NAME_LENGTH && !name[length];
}

static bool is_in_segment(const struct elf_file *file, uint64_t address, uint32_t flag)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && (segment->flags & flag) &&
            address - segment->address < segment->memory_size)
            return true;
    return false;
}

/* A probe in the middle of an instruction would wreck the process. */
static bool is_nop(const struct elf_file *file, uint64_t address)
{
    AUTO_ARENA struct arena arena = { 0 };
    const uint8_t *code = elf_file_read(file, &arena, address, 2);
    return code && (code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f));
}

/* Gives NULL, or what is wrong. `base` is the address of .stapsdt.base, or 0. */
static const char *read_site(const struct elf_file *file, struct reader note, uint64_t base,
                             struct usdt_site *site)
{
    site->address = read_le(&note, 8);
    uint64_t linked_base = read_le(&note, 8);
    site->semaphore = read_le(&note, 8);
    site->provider = read_text(&note);
    site->name = read_text(&note);
    site->operand_text = read_text(&note);
    if (note.truncated)
        return "is cut short";
    if (!is_plain_name(site->provider) || !is_plain_name(site->name))
        return "has a name that is empty or not plain text";
    /* Where a linker drops the code but keeps the note, it leaves the offset in the function. */
    if (site->address < DROPPED_SITE_LIMIT &&
        !(is_in_segment(file, site->address, PF_X) && is_nop(file, site->address))) {
        site->address = 0;
        return NULL;
    }

    /* prelink moves sections but leaves the notes as they were. */
    uint64_t moved = base && linked_base ? base - linked_base : 0;
    site->address += moved;
    site->semaphore += site->semaphore ? moved : 0;
    if (!is_in_segment(file, site->address, PF_X))
        return "names a site outside the code";
    if (!is_nop(file, site->address))
        return "names a site that is not a nop";
    if (site->semaphore && (site->semaphore % 2 || !is_in_segment(file, site->semaphore, PF_W)))
        return "names a semaphore that is misaligned or not writable";
    return NULL;
}

struct usdt_sites usdt_read_sites(struct elf_file *file, struct arena *arena)
{
    struct usdt_sites sites = { 0 };
    struct elf_section section, base;
    if (!elf_file_section(file, SITE_NOTE_SECTION, &section))
        return sites;
    if (!elf_file_section(file, ".stapsdt.base", &base))
        base.address = 0;

    struct reader notes = { section.bytes, section.size };
    size_t count = 0, damaged = 0;
    for (struct elf_note note; elf_note_next(&notes, &note);) {
        count++;
        if (!elf_note_is_of(&note, SITE_NOTE_OWNER) || note.type != SITE_NOTE_TYPE)
            continue;
        struct usdt_site site;
        const char *flaw = read_site(file, note.description, base.address, &site);
        if (flaw && damaged++ == 0)
            warn_at(file->warner, NOWHERE, "%s: USDT note %zu %s, and is left out", file->path,
                    count, flaw);
        if (!flaw && site.address)
            VEC_PUSH(arena, &sites, site);
    }
    if (damaged > 1)
        warn_at(file->warner, NOWHERE, "%s: %zu USDT notes in all are damaged", file->path,
                damaged);
    if (notes.truncated)
        warn_at(file->warner, NOWHERE,
                "%s: USDT note %zu runs past its section, so probes may be missing", file->path,
                count + 1);
    return sites;
}

const char *usdt_shown_name(struct arena *arena, const char *name)
{
    char *shown = arena_alloc(arena, strlen(name) + 1);
    for (char *at = shown; *name; at++) {
        bool is_dash = name[0] == '_' && name[1] == '_';
        *at = *name;
        if (is_dash)
            *at = '-';
        name += is_dash ? 2 : 1;
    }
    return shown;
}

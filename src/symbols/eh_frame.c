/* Finds .eh_frame and indexes its entries, whose format the Linux Standard Base gives. */
#include "symbols/eh_frame.h"

#include <dwarf.h>

#include "base/table.h"
#include "symbols/leb128.h"

#define LONG_LENGTH 0xffffffffU
#define FORMAT_MASK 0x0f
#define RELATION_MASK 0x70
#define HEADER_SIZE 12 /* of .eh_frame_hdr, as far as its pointer to .eh_frame */
/* Every function replays these, so a long run would make the work quadratic. */
#define MAX_FAMILY_INSTRUCTIONS 256

struct indexer {
    struct elf_file *file;
    struct elf_section section;
    struct arena passing;
    struct table families; /* by offset */
};

static uint64_t read_encoded(struct reader *reader, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_uleb128:
        return read_uleb(reader);
    case DW_EH_PE_sleb128:
        return read_sleb(reader);
    case DW_EH_PE_udata2:
        return read_le(reader, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_le(reader, 2);
    case DW_EH_PE_udata4:
        return read_le(reader, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_le(reader, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return read_le(reader, 8);
    default:
        reader->truncated = true;
        return 0;
    }
}

static uint64_t read_address(struct reader *reader, uint8_t encoding,
                             const struct elf_section *section)
{
    uint64_t place = section->address + (uint64_t)(reader->at - section->bytes);
    uint64_t value = read_encoded(reader, encoding);
    if ((encoding & RELATION_MASK) == DW_EH_PE_pcrel)
        return place + value;
    reader->truncated |= (encoding & RELATION_MASK) != DW_EH_PE_absptr;
    return value;
}

/* Without section headers, only its start is known; an empty entry ends it. */
static bool find_by_segment(struct elf_file *file, struct elf_section *section)
{
    const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct elf_section header = { segment->address,
                                  elf_file_read(file, &file->arena, segment->address, HEADER_SIZE),
                                  HEADER_SIZE };
    if (!header.bytes)
        return false;
    struct reader reader = { header.bytes + 4, header.size - 4 };
    section->address = read_address(&reader, header.bytes[1], &header);
    VEC_EACH (each, &file->segments) {
        uint64_t inside = section->address - each->address;
        if (reader.truncated || each->type != PT_LOAD || inside >= each->file_size)
            continue;
        section->size = each->file_size - inside;
        section->bytes = elf_file_read(file, &file->arena, section->address, section->size);
        return section->bytes != NULL;
    }
    return false;
}

static struct reader read_entry(struct reader *entries)
{
    uint64_t size = read_le(entries, 4);
    if (size == LONG_LENGTH)
        size = read_le(entries, 8);
    const uint8_t *bytes = read_bytes(entries, size);
    return (struct reader){ bytes, bytes ? size : 0, !bytes };
}

static bool read_augmentation(struct frame_family *family, const char *letters, struct reader data)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            family->address_encoding = (uint8_t)read_le(&data, 1);
        else if (*letters == 'P')
            read_encoded(&data, (uint8_t)read_le(&data, 1));
        else if (*letters == 'L')
            family->handlers_encoding = (uint8_t)read_le(&data, 1);
        else if (*letters == 'S')
            family->is_signal_frame = true;
        else
            break;
    }
    return !data.truncated;
}

static bool read_family(struct reader entry, struct frame_family *family)
{
    uint64_t id = read_le(&entry, 4), version = read_le(&entry, 1);
    if (entry.truncated || id != 0 || (version != 1 && version != 3))
        return false;
    entry.left = MIN(entry.left, MAX_FAMILY_INSTRUCTIONS);
    const char *letters = (const char *)entry.at;
    if (!read_bytes(&entry, strnlen(letters, entry.left) + 1))
        return false;
    family->code_unit = read_uleb(&entry);
    family->data_unit = (int64_t)read_sleb(&entry);
    read_uleb(&entry); /* the return address's column, which the ABI fixes */
    family->has_augmentation = letters[0] == 'z';
    if (letters[0] &&
        !(family->has_augmentation && read_augmentation(family, letters + 1, read_block(&entry))))
        return false;
    family->instructions = entry;
    return !entry.truncated;
}

static const struct frame_family *family_at(struct indexer *indexer, uint64_t offset)
{
    if (offset >= indexer->section.size)
        return NULL;
    struct table_entry *slot =
        table_slot(&indexer->passing, &indexer->families, &offset, sizeof(offset));
    struct reader rest = { indexer->section.bytes + offset, indexer->section.size - offset };
    struct frame_family family = { .handlers_encoding = DW_EH_PE_omit };
    if (!slot->value && read_family(read_entry(&rest), &family))
        slot->value = arena_copy(&indexer->file->arena, &family, sizeof(family));
    return slot->value;
}

static uint64_t read_handlers(const struct indexer *indexer, const struct frame_family *family,
                              struct reader data)
{
    struct reader ahead = data;
    if (family->handlers_encoding == DW_EH_PE_omit ||
        !read_encoded(&ahead, family->handlers_encoding))
        return 0;
    return read_address(&data, family->handlers_encoding, &indexer->section);
}

static bool add_entry(struct indexer *indexer, struct reader entry)
{
    uint64_t offset = (uint64_t)(entry.at - indexer->section.bytes);
    uint64_t distance = read_le(&entry, 4);
    if (distance == 0)
        return !entry.truncated;
    const struct frame_family *family = family_at(indexer, offset - distance);
    if (!family)
        return false;
    uint64_t start = read_address(&entry, family->address_encoding, &indexer->section);
    uint64_t end = start + read_encoded(&entry, family->address_encoding);
    /* It ends with a system call, and a probe in that sees the address after it. */
    end += family->is_signal_frame;
    uint64_t handlers =
        family->has_augmentation ? read_handlers(indexer, family, read_block(&entry)) : 0;
    if (entry.truncated || end < start)
        return false;
    if (start && end > start)
        VEC_PUSH(&indexer->file->arena, indexer->file->frames,
                 (struct frame_description){ start, end, family, entry.at, entry.left, handlers });
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct frame_description *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void put_in_order(struct frame_descriptions *all)
{
    if (!all->count)
        return;
    qsort(all->items, all->count, sizeof(all->items[0]), by_start);
    size_t kept = 1;
    for (size_t i = 1; i < all->count; i++) {
        struct frame_description *last = &all->items[kept - 1];
        if (all->items[i].start == last->start)
            continue;
        last->end = MIN(last->end, all->items[i].start);
        all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

const struct frame_descriptions *eh_frame_descriptions(struct elf_file *file)
{
    if (file->frames)
        return file->frames;
    file->frames = NEW(&file->arena, struct frame_descriptions);
    struct indexer indexer = { file };
    if (!elf_file_section(file, ".eh_frame", &indexer.section) &&
        !find_by_segment(file, &indexer.section))
        return file->frames;

    bool is_sound = true;
    for (struct reader entries = { indexer.section.bytes, indexer.section.size }; entries.left;) {
        struct reader entry = read_entry(&entries);
        is_sound &= !entry.truncated;
        if (!entry.left)
            break;
        is_sound &= add_entry(&indexer, entry);
    }
    arena_free(&indexer.passing);
    if (!is_sound)
        warn_at(file->warner, NOWHERE, "%s: .eh_frame is damaged, so stacks may be cut short",
                file->path);
    put_in_order(file->frames);
    return file->frames;
}

const struct frame_description *eh_frame_from(struct elf_file *file, uint64_t address)
{
    const struct frame_descriptions *all = eh_frame_descriptions(file);
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address < all->items[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return low < all->count ? &all->items[low] : NULL;
}

const struct frame_description *eh_frame_at(struct elf_file *file, uint64_t address)
{
    const struct frame_description *next = eh_frame_from(file, address);
    return next && next->start <= address ? next : NULL;
}

bool eh_frame_landing_pads(const struct frame_description *description, struct reader handlers,
                           struct arena *arena, landing_pads *pads)
{
    struct elf_section section = { description->handlers, handlers.at, handlers.left };
    uint8_t encoding = (uint8_t)read_le(&handlers, 1);
    uint64_t base = encoding == DW_EH_PE_omit ? description->start
                                              : read_address(&handlers, encoding, &section);
    if (read_le(&handlers, 1) != DW_EH_PE_omit)
        read_uleb(&handlers); /* where the types are */
    encoding = (uint8_t)read_le(&handlers, 1);
    struct reader calls = read_block(&handlers);
    while (calls.left && !calls.truncated) {
        read_encoded(&calls, encoding); /* the start and length of the code that may throw */
        read_encoded(&calls, encoding);
        uint64_t pad = read_encoded(&calls, encoding);
        read_uleb(&calls); /* the action */
        if (pad)
            VEC_PUSH(arena, pads, base + pad);
    }
    return !calls.truncated;
}

enum stack_top eh_frame_stack_top(struct elf_file *file, uint64_t address)
{
    const struct frame_description *description = eh_frame_at(file, address);
    if (!description)
        return STACK_TOP_UNKNOWN;
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows rows = { 0 };
    eh_frame_rows(description, &arena, &rows);
    struct unwind_rule rule = { 0 };
    VEC_EACH (row, &rows)
        if (row->address <= address)
            rule = row->rule;
    if (rule.kind == RULE_LOST)
        return STACK_TOP_UNKNOWN;
    bool is_plain =
        rule.kind == RULE_OFFSET || (rule.kind == RULE_PLT && address % 16 < rule.other);
    return is_plain && rule.base == UNWIND_RSP && rule.offset == 8 ? STACK_TOP_IS_RETURN_ADDRESS
                                                                   : STACK_TOP_IS_OTHER;
}

/*
 * The probe sites that a program declares in SystemTap's notes. docs/usdt.md has the format.
 * A damaged note costs a warning and is left out.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/operand.h"

#define USDT_MAX_OPERANDS 32

struct usdt_site {
    const char *provider, *name; /* as in the note, so with "__" where D shows "-" */
    uint64_t address;            /* within an executable segment */
    uint64_t semaphore;          /* the address of a 16-bit counter, or 0 */
    const char *operand_text;
};

struct usdt_sites {
    struct usdt_site *items;
    size_t count, capacity;
};

/* In the order of the notes. The strings last as long as the file. */
struct usdt_sites usdt_read_sites(struct elf_file *file, struct arena *arena);

struct usdt_operands {
    struct operand items[USDT_MAX_OPERANDS];
    size_t count;
};

/*
 * Apart from the above because a symbolic operand needs the symbol tables. What is malformed or out
 * of reach is marked unreadable, with a reason in the arena; the caller warns if a script wants it.
 */
void usdt_read_operands(struct elf_file *file, const struct usdt_site *site, struct arena *arena,
                        struct usdt_operands *operands);

/* The name as D shows it, with "-" for each "__". */
const char *usdt_shown_name(struct arena *arena, const char *name);

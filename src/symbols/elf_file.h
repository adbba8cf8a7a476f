/*
 * An x86-64 program or library. It belongs to whoever is traced, so nothing in it is trusted: it
 * is read, never mapped, because a file that shrinks would raise SIGBUS, and a damaged part costs a
 * warning and is left out. Parts are read when first asked for, and last as long as the file.
 *
 * An "address" here is one of the file's own, before the loader adds its bias.
 */
#pragma once

#include <libelf.h>

#include "base/arena.h"
#include "base/error.h"

struct elf_segment {
    uint64_t address, offset, file_size, memory_size;
    uint32_t type;  /* PT_LOAD, ... */
    uint32_t flags; /* PF_X, ... */
};

struct elf_section {
    uint64_t address;
    const uint8_t *bytes; /* NULL if it takes no room in the file */
    size_t size;
};

struct elf_file {
    const char *path; /* as the process knows it */
    int fd;           /* -1 for an image in memory */
    Elf *elf;
    uint64_t size;
    uint64_t entry;
    VEC(struct elf_segment) segments;
    const uint8_t *build_id; /* NULL if it has none */
    size_t build_id_size;
    struct warner warner;
    struct arena arena; /* for whatever should last as long as the file */

    /* Private. */
    int root;
    bool has_sought_debug_file;
    struct elf_file *debug_file;
    struct symbol_index *symbols;
    struct frame_descriptions *frames;
    struct go_table *go_table;
    struct elf_symbols *stripped_named, *stripped_numbered;
    struct usdt_types *usdt_types;
    struct dwarf_types *dwarf_types;
};

/*
 * Takes over both descriptors, also when it fails and gives NULL. `root` is the root directory of
 * the process, where debug files are sought before ours is tried, or -1.
 */
struct elf_file *elf_file_open(int fd, const char *path, int root, struct warner warner,
                               struct error *err);
/* From a copy of the bytes: for the vDSO. */
struct elf_file *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                      struct warner warner, struct error *err);
/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* False if there is no such section, or it cannot be read. */
bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *section);

/* Where the section of code that holds the address ends; UINT64_MAX if there is none. */
uint64_t elf_file_section_end(const struct elf_file *file, uint64_t address);

/* The first segment of that type, or NULL. */
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);

/* These convert through the loadable segments, and give false for what is in none of them. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* What the loader added to addresses, given an executable mapping of `offset` at `start`. */
bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias);

/* The bytes that get loaded at an address, copied into the arena; NULL unless all are there. */
const uint8_t *elf_file_read(const struct elf_file *file, struct arena *arena, uint64_t address,
                             uint64_t size);

/* The separate debug file, found by build id or .gnu_debuglink and owned by `file`; or NULL. */
struct elf_file *elf_file_debug_file(struct elf_file *file);

/*
 * What a file's .eh_frame says: where its functions lie, even if it is stripped, and how to find
 * the caller from each instruction. Damage costs one warning, and the functions that it touches.
 */
#pragma once

#include "base/reader.h"
#include "runtime/unwind.h"
#include "symbols/elf_file.h"

/* What several functions' descriptions share. */
struct frame_family {
    uint64_t code_unit;
    int64_t data_unit;
    uint8_t address_encoding, handlers_encoding;
    bool has_augmentation, is_signal_frame;
    struct reader instructions;
};

/* A function, or a part of one that the compiler moved away. */
struct frame_description {
    uint64_t start, end;
    const struct frame_family *family;
    const uint8_t *instructions;
    size_t size;
    uint64_t handlers; /* the address of its table of exception handlers (LSDA), or 0 */
};

struct frame_descriptions {
    struct frame_description *items;
    size_t count, capacity;
};

/* By rising address. None overlaps another. */
const struct frame_descriptions *eh_frame_descriptions(struct elf_file *file);

/* The first that ends after the address, or NULL. */
const struct frame_description *eh_frame_from(struct elf_file *file, uint64_t address);

/* The one that covers the address, or NULL. */
const struct frame_description *eh_frame_at(struct elf_file *file, uint64_t address);

typedef VEC(uint64_t) landing_pads;

/* Appends where exceptions resume, given the bytes at its `handlers`. False if they are damaged. */
bool eh_frame_landing_pads(const struct frame_description *description, struct reader handlers,
                           struct arena *arena, landing_pads *pads);

/* A rule holds from its address to that of the next row. */
struct unwind_row {
    uint64_t address;
    struct unwind_rule rule;
};

typedef VEC(struct unwind_row) unwind_rows;

/* Appends the function's rows, at least one. False if damage made the last of them RULE_LOST. */
bool eh_frame_rows(const struct frame_description *description, struct arena *arena,
                   unwind_rows *rows);

enum stack_top {
    STACK_TOP_UNKNOWN,
    STACK_TOP_IS_RETURN_ADDRESS, /* the CFA is rsp + 8, as on entry and at a `ret` */
    STACK_TOP_IS_OTHER,
};

/* Before the instruction at the address runs. */
enum stack_top eh_frame_stack_top(struct elf_file *file, uint64_t address);

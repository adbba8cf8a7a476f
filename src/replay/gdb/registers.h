/* A thread's registers as gdb numbers and describes them. */
#pragma once

#include "replay/gdb/link.h"
#include "replay/play/replayer.h"

#define REGISTER_SIZE_LIMIT 32

/* The XSAVE components are in the order of process/vectors.h, all present. */
struct register_file {
    struct registers registers;
    uint64_t orig_rax;
    uint16_t code_segment, data_segment, null_segment, x87_tags;
    uint8_t legacy[VECTORS_LEGACY_SIZE];
    uint8_t ymm_high[16][16];
    uint64_t masks[8];
    uint8_t zmm_high[16][32];
    uint8_t zmm_extra[16][64];
};

/* A thread within a system call is shown as the kernel would show it: past the instruction. */
struct registers registers_shown(const struct replay_thread *thread);
void registers_get(struct replayer *replayer, struct replay_thread *thread,
                   struct register_file *file);
/* Only for a copy. */
void registers_set(struct replayer *replayer, struct replay_thread *thread,
                   const struct register_file *file);

/* Where a register lies in the file. gdb's form is `size` bytes, with zeros after those stored. */
struct register_place {
    size_t offset, stored_size, size;
};

/* False if a CPU with these XSAVE components has no such register. */
bool register_find(uint64_t components, uint64_t number, struct register_place *place);
void registers_describe(uint64_t components, struct text *xml);

enum {
    GDB_RBP = 6,
    GDB_RSP = 7,
    GDB_RIP = 16
};

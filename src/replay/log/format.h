/*
 * The stored form of a recording, which docs/recording-format.md describes. Every later release
 * must open what this one wrote, so numbers and layouts here never change; new ones are added.
 *
 * A recording is a stream of items, cut into compressed blocks. An event item says where a thread
 * had got to. The items after it, up to the next event, are its effects: what the outside world did
 * to the program there. Effects speak of memory and registers, not of system calls, so a replay
 * needs no knowledge of any call, and stays right when the recorder learns new ones.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_FILE_NAME "events"
#define LOG_MAGIC "unstir recording"
#define LOG_VERSION 1

#define BLOCK_LIMIT (1U << 20) /* of a block's items, before compression */
#define CHUNK_LIMIT (1U << 18) /* of the data in one item */
#define STORED_LIMIT (BLOCK_LIMIT + BLOCK_LIMIT / 8)
#define ITEM_ALIGNMENT 8

struct file_header {
    char magic[16];
    uint32_t version;
    uint32_t crc; /* of what comes before it */
};

struct block_header {
    uint64_t events_before;
    uint32_t event_count;
    uint32_t size, stored_size; /* the first with its pooled writes expanded */
    uint32_t stored_crc;
    uint32_t index;
    uint32_t crc; /* of what comes before it */
};

enum item_type {
    ITEM_SETTINGS = 1,  /* struct settings, then the command's words, each with a NUL */
    ITEM_CPUID = 2,     /* struct cpuid_row, repeated */
    ITEM_END = 3,       /* struct ending, then the reason if the recording stopped early */
    ITEM_EVENT = 4,     /* struct event */
    ITEM_WRITE = 5,     /* an address, then bytes */
    ITEM_REGISTERS = 6, /* struct registers */
    ITEM_VECTORS = 7,   /* as in process/vectors.h */
    ITEM_MAP = 8,       /* struct map */
    ITEM_UNMAP = 9,     /* struct span */
    ITEM_PROTECT = 10,  /* struct span, with the protection */
    ITEM_ADVISE = 11,   /* struct span, with the advice of madvise() */
    ITEM_REMAP = 12,    /* struct remap */
    ITEM_SPAWN = 13,    /* struct spawn */
    ITEM_SELECT = 14,   /* a thread id in 64 bits; later effects of this event are that thread's */
    ITEM_EXEC = 15,     /* the thread's new id in 64 bits, then the path and each argument */
    ITEM_OUTPUT = 16,   /* struct span, with the stream: 1 or 2 */
    ITEM_OUTPUT_DATA = 17, /* the stream in 64 bits, then bytes that never were in memory */
    ITEM_FILE = 18,        /* struct file_place with the size, then the path */
    ITEM_FILE_DATA = 19,   /* struct file_place, then bytes */
    ITEM_FILE_CUT = 20,    /* struct file_place; zeros from there on */
    ITEM_CHECKSUM = 21,    /* struct span, with the checksum */
    ITEM_CLOCK = 22,       /* struct clocks */
    ITEM_SIGINFO = 23,     /* the 128 bytes of a siginfo_t */
    ITEM_NAME = 24,        /* the thread's name from now on */
    ITEM_TYPE_LIMIT,
};

/*
 * Bytes that a program reads again and again are stored once, uncompressed, in a block's *pool*: a
 * skippable zstd frame before its items. In a stored block, this stands for an ITEM_WRITE of them.
 */
#define POOLED_WRITE 0x105
#define POOL_MAGIC 0x184d2a50
#define POOLED_SIZE_MIN 64 /* more than its patches take */
#define PATCHES_LIMIT 8192

struct pooled_write {
    uint64_t address;
    uint64_t file_offset, size;
};

/* Any number may follow a pooled write, each with its bytes. */
struct pool_patch {
    uint32_t at, size;
};

/* `size` bytes follow, then zeros up to a multiple of ITEM_ALIGNMENT. */
struct item_header {
    uint32_t type, size;
};

static inline size_t item_stored_size(struct item_header header)
{
    size_t padding = -(size_t)header.size % ITEM_ALIGNMENT;
    return sizeof(header) + header.size + padding;
}

enum {
    SETTING_CHECKSUMS = 1,
    SETTING_CHAOS = 2
};

struct settings {
    uint64_t start_ns; /* since 1970 */
    uint64_t seed;
    uint32_t flags;
    uint32_t cpu_number; /* what rdpid and rdtscp give */
};

#define ANY_SUBLEAF UINT32_MAX

struct cpuid_row {
    uint32_t leaf, subleaf;
    uint32_t words[4]; /* eax, ebx, ecx, edx */
};

struct ending {
    uint32_t status; /* of the command, as from wait() */
    uint32_t is_early;
};

enum event_kind {
    EVENT_START = 1,       /* the command is loaded; `result` is its parent, or 0 */
    EVENT_SYSCALL = 2,     /* a system call returns; `code` is its number */
    EVENT_ENTER = 3,       /* a system call begins, and returns in a later event or never */
    EVENT_INSTRUCTION = 4, /* `code` is an enum instruction_code */
    EVENT_PAUSE = 5,       /* the thread is preempted */
    EVENT_SIGNAL = 6,      /* `code` is the signal */
    EVENT_EXIT = 7,        /* the thread is gone; `result` is a wait status */
    EVENT_KIND_LIMIT,
};

enum instruction_code {
    INSTRUCTION_RDTSC = 1,
    INSTRUCTION_RDRAND = 2
};

enum {
    EVENT_IN_PROCESS = 1, /* logged without a stop */
    EVENT_SIMPLE = 2,     /* its writes are all to memory that the thread itself may write */
};

/*
 * The other flags of an EVENT_SYSCALL hold the cycles that the call took, as 5 bits of exponent
 * above 9 of mantissa. They are 0 after an EVENT_ENTER, whose own time is that of the entry.
 */
#define DURATION_SHIFT 2
#define DURATION_MANTISSA_BITS 9
#define LONGEST_DURATION ((UINT64_C(1) << 40) - 1)

static inline uint16_t duration_flags(uint64_t cycles)
{
    cycles = cycles < LONGEST_DURATION ? cycles : LONGEST_DURATION;
    unsigned exponent = 0;
    while (cycles >> exponent >> DURATION_MANTISSA_BITS)
        exponent++;
    return (uint16_t)((exponent << DURATION_MANTISSA_BITS | cycles >> exponent) << DURATION_SHIFT);
}

static inline uint64_t duration_of_flags(uint16_t flags)
{
    uint64_t bits = flags >> DURATION_SHIFT;
    return bits % (1U << DURATION_MANTISSA_BITS) << (bits >> DURATION_MANTISSA_BITS);
}

/* In the order of their encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15. */
struct general_registers {
    uint64_t r[16];
    uint64_t pc, flags;
};

struct registers {
    struct general_registers general;
    uint64_t fs_base, gs_base;
};

struct event {
    uint16_t kind, flags;
    uint32_t thread;
    uint64_t code;
    uint64_t ticks;                     /* the thread's own, since it began */
    struct general_registers registers; /* before the event */
    uint64_t result;
    uint64_t timestamp; /* the time stamp counter; ITEM_CLOCK relates it to the clocks */
};

/* Otherwise it came between two instructions, at a moment that only its ticks tell. */
static inline bool comes_from_instruction(const struct event *event)
{
    return event->kind == EVENT_SYSCALL || event->kind == EVENT_ENTER ||
           event->kind == EVENT_INSTRUCTION;
}

struct span {
    uint64_t address, size, value;
};

enum {
    MAPPED_SHARED = 1,
    MAPPED_STABLE = 2, /* the file does not change while it is mapped */
    MAPPED_GROWS_DOWN = 4,
};

#define FILE_ID_LIMIT (1U << 22)
#define FILE_SIZE_LIMIT (UINT64_C(1) << 40)

struct map {
    uint64_t address, size, offset;
    uint32_t file; /* 0 for zeros */
    uint16_t protection, flags;
};

struct remap {
    uint64_t old_address, old_size, address, size;
    uint64_t keeps_old;
};

struct spawn {
    uint32_t thread, process;
    uint64_t shares_memory;
};

struct file_place {
    uint64_t file, offset;
};

struct clocks {
    uint64_t timestamp, monotonic_ns, real_ns;
};

_Static_assert(sizeof(struct event) == 184 && sizeof(struct block_header) == 32, "the format");

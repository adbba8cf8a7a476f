/*
 * The tables by which the stack of a process is walked while a probe fires.
 *
 * A file's .eh_frame is reduced to rows: from this address on, find the caller by this rule. The
 * rows fill the leaves of a tree of equal nodes, which every process that maps the file shares. A
 * process has a chain of such nodes too, which lists its executable regions. Nodes never change,
 * and name each other by number, so that any memory can hold them.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the order of the kernel's struct sigcontext. */
enum unwind_register {
    UNWIND_R8,
    UNWIND_R9,
    UNWIND_R10,
    UNWIND_R11,
    UNWIND_R12,
    UNWIND_R13,
    UNWIND_R14,
    UNWIND_R15,
    UNWIND_RDI,
    UNWIND_RSI,
    UNWIND_RBP,
    UNWIND_RBX,
    UNWIND_RDX,
    UNWIND_RAX,
    UNWIND_RCX,
    UNWIND_RSP,
    UNWIND_RIP,
    UNWIND_REGISTER_COUNT,
};

/* How to find the CFA: the stack pointer before the call. The return address lies just under it. */
enum rule_kind {
    RULE_NONE,      /* nothing describes this code */
    RULE_OFFSET,    /* base + offset */
    RULE_LINK,      /* the same, but register `other` holds the return address */
    RULE_STORED,    /* the word at base + inner, plus outer */
    RULE_INDEXED,   /* the word at base + 8 * other + inner, plus outer */
    RULE_PLT,       /* base + offset, and a word more from byte `other` of each 16 */
    RULE_SIGNAL,    /* the kernel's signal frame holds every register */
    RULE_OUTERMOST, /* there is no caller */
    RULE_LOST,      /* it is described in a way that these cannot express */
    RULE_NODE,      /* look in node `offset` */
};

/* Where the caller's value of a register is. Any other number counts words below the CFA. */
enum {
    SLOT_UNCHANGED = 0,
    SLOT_AT_RBP = 254,
    SLOT_LOST = 255,
};

/* Only rbp and rbx are restored: compilers base no other frame that makes calls on a register. */
struct unwind_rule {
    union {
        int32_t offset;
        struct {
            int16_t inner, outer;
        };
    };
    uint8_t kind;
    uint8_t base : 4, other : 4;
    uint8_t rbp_slot, rbx_slot;
};

#define NODE_ROWS 256
#define NODE_REGIONS 64
#define TREE_HEIGHT 3
#define MOST_NODES 65536

/* Other numbers are those of a tree's root. */
enum {
    TABLE_NONE,    /* the code has only frame pointers, if that */
    TABLE_PENDING, /* no stack has needed it yet */
    FIRST_NODE,
};

struct unwind_region {
    uint64_t start, end;
    uint64_t origin; /* the table's addresses count from here */
    /* A word of the file's header, which shows if another file has taken its place. */
    uint64_t mark_address, mark;
    uint32_t table;
    uint32_t next_node; /* in the last region of a node: where the list goes on, or 0 */
};

#define NO_ROW UINT32_MAX
#define NO_REGION (UINT64_C(1) << 62)

/* Entries rise, and unused ones start at NO_ROW or NO_REGION. */
union unwind_node {
    struct {
        uint32_t starts[NODE_ROWS];
        struct unwind_rule rules[NODE_ROWS];
    };
    struct unwind_region regions[NODE_REGIONS];
};

/*
 * Rules that probes have found lately, by tree and offset. All CPUs write it without a lock: an
 * entry that is half one's and half another's fails its check.
 */
#define CACHED_RULE_BITS 13
struct cached_rule {
    uint64_t check; /* the key XOR the rule */
    uint64_t rule;
};

/* Found by pid. */
struct unwind_process {
    uint64_t stamp;
    uint64_t code_pages; /* how many were executable when the regions were last known complete */
    uint32_t regions;    /* the first node */
    uint32_t owner;
};

/* Tells the programs that one pid runs apart, by what both the kernel and /proc/PID/stat show. */
static inline uint64_t program_stamp(uint64_t end_of_code, uint64_t start_of_stack)
{
    return (end_of_code << 20) + start_of_stack;
}

/* A return address is marked, since the call that it stands for is the instruction before it. */
#define FRAME_IS_RETURN (UINT64_C(1) << 63)

/*
 * A user stack or symbol starts with a word that says whose addresses these are. Without the bits
 * below, it is the number of a list of regions that the tracer keeps, and 0 stands for $target.
 */
#define OWNER_IS_CUT_SHORT (UINT64_C(1) << 63)
#define OWNER_IS_TICKET (UINT64_C(1) << 62) /* the tracer has the rest, from a notice */
#define OWNER_IS_PID (UINT64_C(1) << 61)    /* there was no room for a notice */
#define OWNER_NUMBER_MASK (OWNER_IS_PID - 1)

enum walk_flags {
    WALK_STORES = 1,       /* the frames, and does not only count them */
    WALK_MAY_DEFER = 2,    /* leaving them to the tracer, if a table is missing */
    WALK_MARKS_DEPTH = 4,  /* as cut short, if there are more than were asked for */
    WALK_NEEDS_TABLES = 8, /* unlike the search for one address */
};

/*
 * The tracer learns of new code only after the process may have run it. A probe that finds its
 * tables out of date sends a notice, and then pieces of the stack, which the tracer walks instead.
 */
struct unwind_notice {
    uint64_t ticket;
    uint64_t address; /* always 0, which tells it from a piece */
    uint64_t time_ns, stamp, code_pages;
    uint32_t pid, piece_count;
    uint32_t most_frames; /* 0 if only the regions are wanted */
    uint32_t flags;
    uint64_t registers[UNWIND_REGISTER_COUNT];
};

/* The bytes follow. A later piece overrides an earlier one. */
struct unwind_piece {
    uint64_t ticket, address;
};

#define PIECE_SIZE 1024

enum walk_outcome {
    WALK_GOES_ON,
    WALK_WHOLE,
    WALK_TOO_DEEP,
    WALK_LOST,
    WALK_OUT_OF_DATE,
};

static inline bool is_cut_short(uint64_t outcome, uint64_t flags)
{
    return outcome != WALK_WHOLE && (outcome != WALK_TOO_DEEP || (flags & WALK_MARKS_DEPTH));
}

/* How the current frame was found. */
enum walk_footing {
    FOOTING_EXACT, /* every register is known, and the next instruction has not run */
    FOOTING_TABLE,
    FOOTING_FRAME_POINTER, /* this and the next are guesses */
    FOOTING_INSTRUCTION,
};

/* A walk in progress. Only the probe uses the members after `outcome`. */
struct unwinding {
    uint64_t registers[UNWIND_REGISTER_COUNT]; /* 0 once lost */
    uint64_t rbp_at, rbx_at; /* unless 0, where they are to be read if a rule needs them */
    struct unwind_region region;
    uint64_t count, most_frames;
    uint64_t footing, outcome;

    uint64_t flags, frames_offset;
    uint64_t pid, mm, stamp;
    struct unwind_process process;
    uint64_t regions;             /* the node to search next */
    uint64_t trampoline, returns; /* of the kernel's return probes, and their list */
    uint64_t ticket, piece_count, copy_from, copy_end;
};

#define WINDOW_SIZE 2048

/* A probe's copy of the part of the stack that it is walking. */
struct stack_window {
    uint64_t start;
    uint64_t reach;                 /* it holds the words that start less far in than this */
    uint8_t bytes[WINDOW_SIZE + 8]; /* the verifier knows only that a word starts in it */
};

/*
 * The agent is the little of us that runs inside a recorded process. Translated code enters it
 * through an exit. It answers cpuid, logs or replays the common system calls, and for anything else
 * stops for the supervisor, with the program's registers laid out in its state. The supervisor
 * never returns into it, so it keeps nothing on its stack across a stop.
 *
 * This is the memory that the two share.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "replay/agent/addresses.h"
#include "replay/log/format.h"
#include "x86/decode.h"

enum exit_kind {
    EXIT_MISSING_LANDING, /* an indirect branch, whose tick is not yet counted */
    EXIT_UNTRANSLATED,
    EXIT_STALE, /* the code has changed since it was translated at `link` */
    EXIT_PAUSE, /* the budget is spent, a careful run is over, or a stop was asked for */
    EXIT_UNFETCHABLE,
    EXIT_FOREIGN,
    EXIT_REPEAT, /* a `rep` with the opcode `reg` comes at `link`; the agent may make this a pause
                  */
    /* These run one instruction, and go on at `link`. */
    EXIT_SYSCALL,
    EXIT_RDTSC,
    EXIT_RDTSCP,
    EXIT_RDRAND,
    EXIT_RDPID,
    EXIT_CPUID,
    EXIT_XGETBV,
};

struct exit {
    uint64_t pc;
    uint32_t link;
    uint8_t kind, length;
    uint8_t reg, width_bits; /* the destination of rdrand and rdpid */
};

/* Where an indirect branch to `pc` goes, in a process that has the region. */
struct landing {
    uint64_t pc;
    uint32_t next, code, region;
};

enum agent_mode {
    AGENT_PASSES,
    AGENT_LOGS,
    AGENT_REPLAYS
};

#define KNOWN_FDS 32

/* What the supervisor sets each time that it lets a thread go. */
struct agent_orders {
    uint32_t budget; /* ticks until the thread stops */
    uint8_t must_stop, mode;
    uint64_t tick_limit; /* the thread's ticks are this less the budget */
    uint32_t thread;
    uint32_t events_at, events_end;
    uint8_t fd_rights[KNOWN_FDS];
};

struct agent_state {
    struct agent_orders orders;
    uint32_t exit_address;
    uint64_t resume;
    uint64_t spills[X86_REGISTER_COUNT];
    struct general_registers registers;
    struct exit exit;
};

/* System calls that the supervisor has a process make, all in one go. */
#define BATCH_LIMIT 32
#define FIRST_RESULT UINT64_C(0xf1257f1257f1257) /* as an argument: what the first call gave */

struct agent_call {
    uint64_t number, args[6];
    int64_t result;
};

struct agent_batch {
    uint64_t count;
    struct agent_call calls[BATCH_LIMIT];
};

enum agent_guard {
    GUARD_NEVER,
    GUARD_ALWAYS,
    GUARD_CLOSES, /* may change what a descriptor stands for */
    GUARD_FUTEX,
    GUARD_FCNTL,
    GUARD_IOCTL,
};

/* Arguments count from 1 here, so that 0 is none. */
struct agent_output {
    uint8_t pointer, capacity; /* with a capacity, the result counts bytes */
    uint16_t size;
};

struct agent_rule {
    uint8_t guard;
    uint8_t reads_fd, writes_fd;
    struct agent_output outputs[3];
};

#define SYSCALL_COUNT 512
#define CPUID_ROW_LIMIT 96
#define INODE_SLOTS 8192

struct watched_range {
    uint64_t start, end;
    uint64_t sees_reads;
};

struct watched_ranges {
    size_t count;
    struct watched_range items[32];
};

/* Sees each event that the agent replays: before its effects, and after them with the next. */
typedef void agent_observer(const struct event *event, const struct event *next);

struct agent_file {
    uint64_t device, inode;
};

struct agent_config {
    uint64_t xcr0;
    uint32_t cpu_number, cpuid_count;
    struct cpuid_row cpuid[CPUID_ROW_LIMIT];
    uint8_t xsave_masks[256]; /* each byte, less the components that are hidden */
    struct agent_rule rules[SYSCALL_COUNT];
    agent_observer *observer; /* or NULL */
    /* Files whose use the supervisor must see. */
    uint64_t proc_device;
    struct agent_file outputs[2], own_log;
    uint8_t mapped_inodes[INODE_SLOTS]; /* by inode number: FD_MAY_ bits to withhold */
    struct watched_ranges watched;      /* no `rep` may come near these by itself */
};

enum {
    FD_KNOWN = 1,
    FD_MAY_READ = 2,
    FD_MAY_WRITE = 4
};

#define ARITHMETIC_FLAGS 0x8d5
#define CARRY_FLAG 1
#define DIRECTION_FLAG 0x400
#define SYSCALL_LENGTH 2
#define FLAGS_AFTER_SYSCALL 0x246 /* in r11; the real flags have bits that differ among CPUs */

static inline bool is_restart(int64_t result)
{
    return result <= RESTART_FIRST && result >= RESTART_WITH_BLOCK;
}

static inline uint64_t syscall_argument(const struct general_registers *registers, unsigned index)
{
    static const uint8_t order[] = { RDI, RSI, RDX, R10, R8, R9 };
    return registers->r[order[index]];
}

/* The kind and code of the event that an exit makes. */
static inline void describe_exit(const struct exit *exit, const struct general_registers *registers,
                                 struct event *event)
{
    event->kind = exit->kind == EXIT_SYSCALL ? EVENT_SYSCALL : EVENT_INSTRUCTION;
    if (exit->kind == EXIT_SYSCALL)
        event->code = (uint32_t)registers->r[RAX];
    else
        event->code = exit->kind == EXIT_RDRAND ? INSTRUCTION_RDRAND : INSTRUCTION_RDTSC;
}

/* Does to the registers what the instruction would. An interrupted call is left to run again. */
static inline void complete_exit(const struct exit *exit, uint64_t result, uint32_t cpu_number,
                                 struct general_registers *registers)
{
    uint64_t *r = registers->r;
    registers->pc += exit->length;
    if (exit->kind == EXIT_SYSCALL) {
        r[RCX] = registers->pc;
        r[R11] = FLAGS_AFTER_SYSCALL;
        if (is_restart((int64_t)result))
            registers->pc -= SYSCALL_LENGTH;
        else
            r[RAX] = result;
    } else if (exit->kind == EXIT_RDRAND) {
        uint64_t kept = exit->width_bits == 16 ? r[exit->reg] & ~UINT64_C(0xffff) : 0;
        r[exit->reg] = kept | (result & UINT64_MAX >> (64 - exit->width_bits));
        registers->flags = (registers->flags & ~(uint64_t)ARITHMETIC_FLAGS) | CARRY_FLAG;
    } else {
        r[RAX] = (uint32_t)result;
        r[RDX] = result >> 32;
        if (exit->kind == EXIT_RDTSCP)
            r[RCX] = cpu_number;
    }
}

#define AGENT_OFFSET(member) (AGENT_STATE + offsetof(struct agent_state, member))
_Static_assert(AGENT_OFFSET(orders.must_stop) == STATE_MUST_STOP &&
                   AGENT_OFFSET(exit_address) == STATE_EXIT &&
                   AGENT_OFFSET(resume) == STATE_RESUME && AGENT_OFFSET(spills) == STATE_SPILLS &&
                   AGENT_OFFSET(registers.pc) == STATE_PC &&
                   offsetof(struct landing, region) == LANDING_REGION,
               "addresses.h agrees");
_Static_assert(sizeof(struct agent_config) <= CAREFUL_CODE - AGENT_CONFIG, "the config fits");

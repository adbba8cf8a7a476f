/*
 * The scene: who is running, and when. We set it before each move of the replay, and a host keeps
 * it current through the events that it replays by itself.
 */
#pragma once

#include <asm/ptrace.h>
#include <errno.h>

#include "inject/resident/resident.h"
#include "replay/agent/agent.h"
#include "replay/script/sources.h"
#include "replay/script/stage/addresses.h"

#define COUNTER_LIMIT ((STAGE_IDLE_COUNTERS - STAGE_COUNTERS) / sizeof(uint64_t))
#define SCENE_THREAD_LIMIT (THREAD_SETS * THREAD_WAYS)
#define TASK_NAME_SIZE 16
#define SIGINFO_SIZE 128
#define RATE_BITS 32

/* recorded.d has this structure too, and the next. */
struct scene_task {
    int32_t pid, tid, ppid, thread_count;
    uint32_t uid, euid, gid, egid;
    int32_t argc, status;
    uint64_t argv, envp, start_ns;
    char name[TASK_NAME_SIZE], process_name[TASK_NAME_SIZE], command[COMMAND_LINE_SIZE];
};

/* The fields of an instant's text. With ticks of UINT64_MAX, it is where the event comes. */
struct scene_instant {
    uint64_t event, ticks, pc;
    uint64_t count; /* 0 unless it is within a `rep` */
};

/* From the time stamp counter to the monotonic clock, between two readings of both. */
struct clock_line {
    uint64_t cycles, ns;
    int64_t rate; /* nanoseconds for each cycle, shifted left by RATE_BITS */
};

/* The current thread's run from the last event to the pending one. */
struct stretch {
    uint64_t from_ns, to_ns, from_ticks, to_ticks;
    uint64_t end_ns; /* later than to_ns if the event is a call that took time */
};

struct hooked {
    uint64_t ticks, pc;
};

enum scene_request {
    ASK_CONSUMER,
    ASK_TABLES,
};

struct scene {
    struct scene_instant instant; /* of the firing */
    struct scene_task task;

    uint32_t counters; /* STAGE_COUNTERS or STAGE_IDLE_COUNTERS */
    uint32_t storage;  /* the thread's index among those with self-> variables */
    uint64_t serial, thread_pointer;
    int32_t ancestors[RESIDENT_ANCESTORS];
    struct hooked hooked; /* the thread's last hook, which must not fire again as it resumes */
    uint64_t event;       /* the number of the pending one */
    uint64_t entered;     /* the last event whose call has fired its entry in a host */

    struct clock_line line;
    struct stretch stretch;
    uint64_t absent_ns; /* timestamp less vtimestamp */
    uint64_t given_ns;  /* when the firing is, or 0 if its ticks say */
    uint64_t firing_ns; /* 0 until the firing reads the clock */
    uint64_t clock_ns;  /* one more than the latest reading */

    uint64_t random;
    bool wants_consumer, lacks_tables, has_breakpoint;
    uint32_t request;
    struct scene_instant breakpoint;

    /* What arguments point to. */
    struct scene_task other;
    uint8_t signal[SIGINFO_SIZE];
    uint8_t old_bytes[4096], new_bytes[4096];
};

/* At STAGE_PRIVATE. */
struct stage_private {
    native_program *programs[SCRIPT_SOURCE_COUNT];
    struct control *control;
    uint64_t serial_ns;
    /* Our own copy has these, and reads the program's memory from `host`. */
    void (*answer)(void *context, enum scene_request request);
    void *context;
    int32_t host;
};

/* The image starts with this. */
struct stage_exports {
    /* Calls the function on the stage's stack. */
    void (*call)(void *function, uint64_t a, uint64_t b, uint64_t c);
    void (*fire)(struct script_firing *firing, enum script_source source);
    void (*fire_rows)(struct script_firing *firing, const uint32_t *rows, uint64_t ticks);
    agent_observer *observe;
    const uint64_t *helpers; /* NATIVE_HELPER_LIMIT of them */
};

/* NOLINTBEGIN(performance-no-int-to-ptr) */
#define SCENE ((struct scene *)STAGE_SCENE)
#define PRIVATE ((struct stage_private *)STAGE_PRIVATE)
/* NOLINTEND(performance-no-int-to-ptr) */

_Static_assert(sizeof(struct scene) <= STAGE_COUNTERS - STAGE_SCENE, "the scene fits");

static inline uint64_t time_at_cycles(const struct clock_line *line, uint64_t cycles)
{
    __int128 passed = (__int128)(int64_t)(cycles - line->cycles) * line->rate;
    return line->ns + (uint64_t)(passed >> RATE_BITS);
}

/* part * whole / parts, where part < parts. */
static inline uint64_t share_of(uint64_t whole, uint64_t part, uint64_t parts)
{
    uint64_t high;
    __asm__("mulq %2; divq %3" : "+&a"(whole), "=&d"(high) : "r"(part), "r"(parts) : "cc");
    return whole;
}

/* The event itself counts as one more tick. */
static inline uint64_t stretch_parts(const struct stretch *stretch)
{
    return MIN(stretch->to_ticks - stretch->from_ticks, UINT64_MAX - 1) + 1;
}

static inline uint64_t time_at_ticks(const struct stretch *stretch, uint64_t ticks)
{
    uint64_t parts = stretch_parts(stretch);
    return stretch->from_ns + share_of(stretch->to_ns - stretch->from_ns,
                                       MIN(ticks - stretch->from_ticks, parts - 1), parts);
}

/* The stretch that begins where the last one ended. */
static inline void begin_stretch(struct scene *scene, uint64_t ticks, const struct event *next)
{
    uint64_t from_ns = scene->stretch.end_ns;
    uint64_t to_ns = time_at_cycles(&scene->line, next->timestamp - duration_of_flags(next->flags));
    uint64_t end_ns = time_at_cycles(&scene->line, next->timestamp);
    scene->stretch =
        (struct stretch){ from_ns, MAX(from_ns, to_ns), ticks, next->ticks, MAX(from_ns, end_ns) };
}

static inline struct pt_regs *registers_of(struct script_firing *firing)
{
    return (struct pt_regs *)firing->native.registers;
}

/* All of the firing but its arguments, for a thread that is in no system call. */
static inline void begin_firing(struct script_firing *firing, uint64_t cookie,
                                const struct general_registers *registers)
{
    const uint64_t *r = registers->r;
    *registers_of(firing) = (struct pt_regs){
        r[R15], r[R14],     r[R13],        r[R12], r[RBP],           r[RBX], r[R11],
        r[R10], r[R9],      r[R8],         r[RAX], r[RCX],           r[RDX], r[RSI],
        r[RDI], UINT64_MAX, registers->pc, 0x33,   registers->flags, r[RSP], 0x2b,
    };
    firing->native.resident = (struct resident *)STAGE_RESIDENT; /* NOLINT(*-int-to-ptr) */
    firing->native.cookie = (uint32_t)cookie;
    firing->native.cpu = firing->native.signal = firing->native.error_number = 0;
}

/* As the kernel would show the thread within the call that it stands before. */
static inline void begin_call_firing(struct script_firing *firing,
                                     const struct general_registers *registers)
{
    struct pt_regs *saved = registers_of(firing);
    begin_firing(firing, registers->r[RAX], registers);
    saved->orig_rax = saved->rax;
    saved->rax = (uint64_t)-ENOSYS;
    saved->rcx = saved->rip += SYSCALL_LENGTH;
    saved->r11 = FLAGS_AFTER_SYSCALL;
    for (unsigned i = 0; i < SCRIPT_ARGUMENTS; i++)
        firing->arguments[i] = syscall_argument(registers, i);
}

static inline void end_call_firing(struct script_firing *firing, uint64_t result)
{
    registers_of(firing)->rax = firing->arguments[0] = result;
    firing->native.error_number = result >= (uint64_t)-4095 ? (uint32_t)-result : 0;
}

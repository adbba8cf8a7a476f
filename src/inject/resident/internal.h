/* What the files of the resident share. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "inject/resident/resident.h"
#include "runtime/rows.h"

#pragma GCC visibility push(hidden)

#define PAGE UINT64_C(4096)
#define NS_PER_SECOND INT64_C(1000000000)
#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define UNUSED __attribute__((unused))

/* The words of struct pt_regs that the resident names. */
enum {
    SAVED_RSI = 13,
    SAVED_RDI,
    SAVED_RSP = 19,
};

#define X(name, number) native_program native_##name;
NATIVE_HELPERS(X)
#undef X

/* Starts the definition of a helper, whose parameters are a to e and `firing`. */
#define HELPER(name)                                                                \
    uint64_t native_##name(UNUSED uint64_t a, UNUSED uint64_t b, UNUSED uint64_t c, \
                           UNUSED uint64_t d, UNUSED uint64_t e,                    \
                           UNUSED struct native_firing *firing)

static inline void *pointer_at(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): BPF passes only numbers */
}

static inline bool range_holds(struct memory_range range, uint64_t address, uint64_t size)
{
    return address - range.start < range.size && size <= range.size - (address - range.start);
}

static inline uint64_t thread_word(int64_t offset)
{
    uint64_t word;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(word) : "r"(offset));
    return word;
}

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SWAP_IF(place, old, new) __sync_bool_compare_and_swap(&(place), old, new)

/* system.agent.c. Gives a result or a negated errno. */
int64_t system_call(const struct resident *resident, int64_t number, const uint64_t arguments[6]);
#define SYSTEM(resident, name, ...) \
    system_call(resident, SYS_##name, (const uint64_t[6]){ __VA_ARGS__ })

uint64_t now_ns(const struct resident *resident);
uint32_t own_tid(const struct resident *resident);
/* 0 where that would take a system call. */
uint64_t thread_pointer(const struct resident *resident);
uint32_t cpu_by_segment(const struct resident *resident);
/* Lets another thread run. False once the caller has waited too long. Start *since_ns at 0. */
bool give_way(const struct resident *resident, uint64_t *since_ns);

/* memory.agent.c */
void copy_bytes(void *to, const void *from, uint64_t size);
void zero_words(void *to, uint64_t size);
bool read_memory(const struct native_firing *firing, void *to, uint64_t size, uint64_t address);
/* The part of the firing thread's stack that is in use, as far as it is sure to be readable. */
struct memory_range known_stack(const struct native_firing *firing);

/* threads.agent.c. NULL if there is none, or no room for one. */
struct thread_entry *find_thread(const struct resident *resident, bool creates);

/* errands.agent.c */
void run_errand(struct native_firing *firing);
void ring_bell(const struct resident *resident, enum bell_reason reason);
/* Returns when the tracer has answered, or has kept silent for too long. */
void wait_at_gate(const struct resident *resident, enum errand errand, uint64_t argument);

/* forks.agent.c: before fork(), and after it */
void provide_for_child(const struct native_firing *firing);
void inherit_from_parent(struct resident *resident);

/* fire.agent.c */
void resident_fire(struct native_firing *firing);
void resident_raise(const struct native_firing *firing);
resident_run resident_fire_program;

#pragma GCC visibility pop

/* What routines may use of the place where they run. Only the .bpf.c files include this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/scratch.h"

#define INLINE static inline __attribute__((always_inline, unused))

/* BPF calls a helper by its number. */
#define HELPER(number, result, name, ...) \
    static result (*const name)(__VA_ARGS__) __attribute__((unused)) = (void *)(number)

HELPER(1, void *, map_find, const void *map, const void *key);
HELPER(2, long, map_update, const void *map, const void *key, const void *value, uint64_t flags);
HELPER(8, uint32_t, current_cpu, void);
HELPER(35, uint64_t, current_task, void);
HELPER(112, long, read_user, void *to, uint64_t size, uint64_t from);
HELPER(113, long, read_kernel, void *to, uint64_t size, uint64_t from);
HELPER(115, long, read_kernel_string, void *to, uint64_t size, uint64_t from);
HELPER(130, long, ring_output, const void *map, const void *bytes, uint64_t size, uint64_t flags);
HELPER(131, void *, ring_reserve, const void *map, uint64_t size, uint64_t flags);
HELPER(132, void, ring_submit, void *record, uint64_t flags);
HELPER(133, void, ring_discard, void *record, uint64_t flags);
HELPER(181, long, repeat, uint32_t times, void *callback, void *context, uint64_t flags);

/*
 * The linker puts a value in place of the address of each of these symbols. Being weak keeps the
 * compiler from assuming that it is not zero.
 */
#define LINKED(symbol)                                  \
    __extension__({                                     \
        extern const char symbol __attribute__((weak)); \
        uint64_t linked_value = (uint64_t) & (symbol);  \
        __asm__("" : "+r"(linked_value));               \
        linked_value;                                   \
    })
#define SETTING(name) LINKED(setting_##name)
#define MAP(name) ((const void *)LINKED(map_##name))
#define CONTROL ((struct control *)LINKED(region_state))
/* From the running kernel's BTF. */
#define OFFSET_OF(structure, member) LINKED(offset_##structure##__##member)
#define OFFSET_OR_ZERO(structure, member) LINKED(optional_##structure##__##member)
#define SIZE_OF(structure) LINKED(size_##structure)

/*
 * These bound a number where the verifier sees it. They are in assembly because the compiler would
 * drop a check that it can prove, or make it on a copy.
 */
INLINE uint64_t masked(uint64_t value, uint64_t mask)
{
    __asm__ volatile("%0 &= %1" : "+r"(value) : "r"(mask));
    return value;
}

INLINE uint64_t at_most(uint64_t value, uint64_t limit)
{
    __asm__ volatile("if %0 <= %1 goto +1; %0 = %1" : "+&r"(value) : "r"(limit));
    return value;
}

/* A swap to little-endian does nothing on x86, but the verifier takes its result for a number. */
INLINE uint64_t address_of(const volatile void *pointer)
{
    uint64_t address = (uint64_t)pointer;
    __asm__ volatile("%0 = le64 %0" : "+r"(address));
    return address;
}

INLINE uint8_t *at(struct scratch *scratch, uint64_t offset)
{
    return (uint8_t *)scratch + masked(offset, SETTING(scratch_mask));
}

INLINE uint64_t *word_at(struct scratch *scratch, uint64_t offset)
{
    return (uint64_t *)at(scratch, offset);
}

/* Copies a string within scratch space, and returns its length. The two may be the same. */
INLINE uint64_t copy_string(struct scratch *scratch, uint64_t to, uint64_t from)
{
    return (uint64_t)read_kernel_string(at(scratch, to), SETTING(string_size),
                                        address_of(scratch) + from) -
           1;
}

INLINE struct cpu_state *this_cpu(void)
{
    uint32_t cpu = current_cpu();
    return map_find(MAP(cpus), &cpu);
}

INLINE void count_drop(enum drop_kind kind)
{
    struct cpu_state *cpu = this_cpu();
    if (cpu)
        __sync_fetch_and_add(&cpu->drops[kind], 1);
}

/*
 * A ring has a spin lock, and taking it may fire a probe, which must not wait for that same lock.
 * If this gives true, write to the ring and then call leave_ring().
 */
INLINE bool enter_ring(struct cpu_state *cpu, enum ring_kind ring)
{
    if (!cpu || *(volatile uint32_t *)&cpu->ring_writers[ring])
        return false;
    __sync_fetch_and_add(&cpu->ring_writers[ring], 1);
    return true;
}

INLINE void leave_ring(struct cpu_state *cpu, enum ring_kind ring)
{
    __sync_fetch_and_add(&cpu->ring_writers[ring], UINT32_MAX);
}

INLINE void wake_consumer(void)
{
    struct cpu_state *cpu = this_cpu();
    uint64_t nothing = 0;
    if (!enter_ring(cpu, RING_DOORBELL))
        return;
    ring_output(MAP(doorbell), &nothing, sizeof(nothing), 0);
    leave_ring(cpu, RING_DOORBELL);
}

#define MOST_REPEATS (1 << 23)

/*
 * Defines `NAME_run(scratch)`, which calls `NAME_step(scratch, state)` until it returns true, and
 * `NAME_state(scratch)`, the `struct NAME` that carries everything from one step to the next. A
 * return costs several nanoseconds under Spectre mitigations, so each callback takes several steps.
 */
#define DEFINE_LOOP(name, steps)                                                            \
    _Static_assert(sizeof(struct name) <= LOOP_WORDS * sizeof(uint64_t), "too much state"); \
    INLINE struct name *name##_state(struct scratch *scratch)                               \
    {                                                                                       \
        return (struct name *)scratch->loop;                                                \
    }                                                                                       \
    static long name##_callback(uint32_t round, struct scratch **context)                   \
    {                                                                                       \
        (void)round;                                                                        \
        struct scratch *scratch = *context;                                                 \
        _Pragma("unroll") for (int i = 0; i < (steps); i++)                                 \
        {                                                                                   \
            if (name##_step(scratch, name##_state(scratch)))                                \
                return 1;                                                                   \
            __asm__ volatile("" ::: "memory");                                              \
        }                                                                                   \
        return 0;                                                                           \
    }                                                                                       \
    INLINE void name##_run(struct scratch *scratch)                                         \
    {                                                                                       \
        repeat(MOST_REPEATS, (void *)name##_callback, &scratch, 0);                         \
    }

/* Routines stay whole functions. The verifier insists that each checks its pointer for null. */
#define ROUTINE __attribute__((noinline)) uint64_t

/* What differs from run to run without a signal or another thread. */
#include <cpuid.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <x86intrin.h>

#include "scenes.h"

#define PRCTL_GET_AUXV 0x41555856L

static void clocks(void)
{
    struct timeval day;
    uint64_t first = now_ns();
    for (int i = 0; i < 2500; i++) /* more than the agent's buffer holds */
        MUST(now_ns() >= first);
    MUST(gettimeofday(&day, NULL) == 0);
    show("elapsed", now_ns() - first);
    show("microseconds", (uint64_t)day.tv_usec);
    show("time", (uint64_t)time(NULL));
    show("cpu", (uint64_t)sched_getcpu());
}

static void time_stamps(void)
{
    unsigned core;
    uint64_t first = __rdtsc(), second = __rdtscp(&core);
    MUST(second >= first);
    show("rdtsc", first);
    show("rdtscp", second);
    show("core", core);
}

static void random_instructions(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    uint64_t wide = 0, narrow = UINT64_MAX, seed = 0, core = 0;
    __get_cpuid(1, &a, &b, &c, &d);
    if (c & bit_RDRND)
        __asm__ volatile("1: rdrand %0; jnc 1b; 2: rdrand %w1; jnc 2b" : "+r"(wide), "+r"(narrow));
    MUST(narrow >> 16 == UINT64_MAX >> 16);
    show("apic", b);
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    if (b & bit_RDSEED)
        __asm__ volatile("1: rdseed %0; jnc 1b" : "=r"(seed));
    if (c & bit_RDPID)
        __asm__ volatile("rdpid %0" : "=r"(core));
    show("rdrand", wide);
    show("rdrand16", narrow);
    show("rdseed", seed);
    show("rdpid", core);
}

static void features(void)
{
    printf("%d %d %d\n", !!__builtin_cpu_supports("sse4.2"), !!__builtin_cpu_supports("avx2"),
           !!__builtin_cpu_supports("avx512f"));
}

static void entropy(void)
{
    uint64_t word;
    MUST(getrandom(&word, sizeof(word), 0) == sizeof(word));
    show("getrandom", word);
    show("AT_RANDOM", hash((const void *)getauxval(AT_RANDOM), 16));
    show("pid", (uint64_t)getpid());
}

/* Some runtimes look for the vDSO in the kernel's own copy of the auxiliary vector. */
static void vdso_asked_of_the_kernel(void)
{
    Elf64_auxv_t entries[64] = { 0 };
    syscall(SYS_prctl, PRCTL_GET_AUXV, entries, sizeof(entries), 0L, 0L);
    for (const Elf64_auxv_t *entry = entries; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_SYSINFO_EHDR)
            MUST(memcmp((const void *)entry->a_un.a_val, ELFMAG, SELFMAG) == 0);
    show("now", now_ns());
}

static void layout(void)
{
    show("stack", (uint64_t)__builtin_frame_address(0));
    show("code", (uint64_t)layout);
    show("heap", (uint64_t)sbrk(0));
    show("mapping", (uint64_t)map(PAGE, PROT_READ, MAP_PRIVATE, -1));
}

/* Each result is known, so a wrong translation shows even if it replays. */
static void odd_instructions(void)
{
    static uint64_t far = 5;
    uint64_t sum = 0, count = 7, flags, here, popped;
    __asm__ volatile("1: add %%rcx, %0; loop 1b; jrcxz 2f; ud2; 2:" : "+r"(sum), "+c"(count));
    MUST(sum == 28);
    __asm__ volatile("sub $128, %%rsp; call 1f; 1: pop %0; lea 1b(%%rip), %1; add $128, %%rsp"
                     : "=r"(popped), "=r"(here));
    MUST(popped == here);
    /* Flags live across a backward jump, an indirect one, and a return that pops. */
    __asm__ volatile("lea -128(%%rsp), %%rsp; lea 2f(%%rip), %0; jmp 3f; 1: jmp *%0;"
                     "4: ret $8;"
                     "3: mov $0x7f, %b1; add $1, %b1; jmp 1b;"
                     "2: push %0; call 4b; pushf; pop %0; lea 128(%%rsp), %%rsp"
                     : "=&r"(flags), "=&q"(sum));
    MUST((flags & 0x8d5) == 0x890);
    __asm__ volatile("lock xadd %1, %0; mulq %0" : "+m"(far), "+a"(count) : : "rdx");
    MUST(far == 5 && count == 25);
    volatile long double third = 1.0L / (long double)(now_ns() % 1000 + 3);
    show("x87", (uint64_t)(third * 1e18L));
}

MAIN(SCENE(clocks), SCENE(time_stamps), SCENE(random_instructions), SCENE(entropy), SCENE(layout),
     SCENE(odd_instructions), SCENE(vdso_asked_of_the_kernel), HELPED_SCENE(features))

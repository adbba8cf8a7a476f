/* What D scripts over recordings are tested on. */
#include <emmintrin.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "scenes.h"

#define PROBED __attribute__((noinline, used))
#define FIXED_ADDRESS 0x10000000
#define NS_PER_MS 1000000

volatile int level;
_Alignas(16) char buffer[64];
char wide[3 * PAGE];

PROBED static void set_level(int value)
{
    level = value;
}

PROBED static void store_vector(void)
{
    _mm_store_si128((__m128i *)(buffer + 16), _mm_set1_epi8('v'));
}

PROBED static void store_string(void *to, size_t count, char byte)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(byte) : "memory");
}

static void stores(void)
{
    set_level(5);
    set_level(5);
    set_level(-2);
    store_vector();
    store_string(buffer + 4, 40, 'r');
    int fd = open("/dev/zero", O_RDONLY), file = open("/proc/self/exe", O_RDONLY);
    MUST(read(fd, buffer + 2, 3) == 3 && read(file, buffer + 8, 4) == 4);
    store_string(wide + 100, 2 * PAGE, 'w');
}

static void fixed(void)
{
    volatile short *shorts = mmap((void *)FIXED_ADDRESS, PAGE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    MUST(shorts != MAP_FAILED);
    for (short i = 0; i < 8; i++)
        shorts[i] = (short)(i + 1);
}

PROBED static long step(long n)
{
    __asm__ volatile("" : "+r"(n));
    return n + 1;
}

static void *take_steps(void *count)
{
    for (long n = 0; n < (long)count;)
        n = step(n);
    return NULL;
}

static void *take_named_steps(void *count)
{
    prctl(PR_SET_NAME, "walker");
    return take_steps(count);
}

static void steps(void)
{
    take_steps((void *)strtol(argument, NULL, 10));
}

/* Signals and preemption stop threads at all kinds of instruction. */
static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void crowd(void)
{
    handle(SIGALRM, ignore, SA_RESTART);
    alarm_every(200);
    pthread_t walker = start(take_named_steps, (void *)300000);
    long child = fork();
    take_steps((void *)(child ? 200000L : 1000L));
    if (!child)
        _exit(0);
    for (int i = 0; i < 20; i++)
        store_string(map(1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), 1 << 20, 1);
    join(walker);
    MUST(status_of(child) == 0);
}

PROBED static void note_time(uint64_t ns)
{
    __asm__ volatile("" : : "r"(ns));
}

PROBED static void spin(void)
{
    for (uint64_t end_ns = now_ns() + UINT64_C(100) * NS_PER_MS; now_ns() < end_ns;)
        take_steps((void *)100000);
}

static void times(void)
{
    note_time(now_ns());
    spin();
    note_time(now_ns());
    nanosleep(&(struct timespec){ .tv_nsec = 150L * NS_PER_MS }, NULL);
    note_time(now_ns());
    nanosleep(&(struct timespec){ .tv_nsec = 2L * NS_PER_MS }, NULL);
    note_time(now_ns());
}

PROBED static int load(const volatile int *from)
{
    return *from;
}

static void crash(void)
{
    load((const int *)(uintptr_t)strtol(argument, NULL, 10));
}

static void talk(void)
{
    for (int i = 0; i < 2; i++)
        show("step", (uint64_t)step(i));
}

MAIN(SCENE(stores), SCENE(fixed), HELPED_SCENE(steps), SCENE(crowd), SCENE(times),
     HELPED_SCENE(crash), SCENE(talk))

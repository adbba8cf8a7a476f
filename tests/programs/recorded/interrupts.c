/* Signals at awkward moments. */
#include <poll.h>
#include <setjmp.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "scenes.h"

#define REGISTER(context, name) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_##name])

extern const char __executable_start[], etext[];
static volatile uint64_t taken, progress, trail;
static sigjmp_buf escape;
static int ends[2];

static void note(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    trail = trail * 31 + progress + (uint64_t)(REGISTER(context, RIP) + REGISTER(context, RAX));
    taken++;
}

static void note_own_address(int number, siginfo_t *info, void *context)
{
    const char *pc = (const char *)REGISTER(context, RIP);
    MUST(!progress || (pc >= __executable_start && pc < etext));
    note(number, info, context);
}

static __attribute__((noinline)) uint64_t twist(uint64_t value)
{
    return value & 1 ? value * 3 + 1 : value / 2 + 12345;
}

static __attribute__((noinline)) uint64_t halve(uint64_t value)
{
    return (uint64_t)((double)(value >> 12) * 0.5) ^ value << 7;
}

static uint64_t churn(uint64_t rounds)
{
    static uint64_t (*volatile steps[])(uint64_t) = { twist, halve };
    uint64_t value = 1;
    for (progress = 1; rounds ? progress < rounds : taken < 100; progress++)
        value = steps[value >> 5 & 1](value) + progress;
    return value;
}

static void timer(void)
{
    handle(SIGALRM, note_own_address, 0);
    alarm_every(500);
    uint64_t value = churn(0), rounds = progress;
    progress = 0;
    alarm_every(0);
    MUST(churn(rounds) == value);
    show("trail", trail);
}

static void alarm_each_microsecond(void)
{
    handle(SIGALRM, note, 0);
    alarm_every(1);
    churn(20000);
    alarm_every(0);
    show("trail", trail);
}

static void posix_timer_each_microsecond(void)
{
    timer_t id;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };
    handle(SIGRTMIN, note, 0);
    MUST(timer_create(CLOCK_MONOTONIC, &event, &id) == 0);
    MUST(timer_settime(id, 0, &(struct itimerspec){ { 0, 1000 }, { 0, 1000 } }, NULL) == 0);
    churn(20000);
    MUST(timer_delete(id) == 0);
    show("trail", trail);
}

static void profiling_timer(void)
{
    handle(SIGPROF, note, 0);
    MUST(setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL) == 0);
    while (taken < 5)
        progress++;
    show("trail", trail);
}

/* These calls are logged in the process, so signals come inside the agent. */
static void timer_among_calls(void)
{
    sigset_t blocked, before, during;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    handle(SIGALRM, note, 0);
    for (alarm_every(300); taken < 100; progress++) {
        MUST(sigprocmask(SIG_BLOCK, &blocked, &before) == 0);
        MUST(sigprocmask(SIG_SETMASK, &before, &during) == 0);
        MUST(!sigismember(&before, SIGUSR1) && !sigismember(&before, SIGTERM));
        MUST(sigismember(&during, SIGUSR1) && !sigismember(&during, SIGTERM));
    }
    alarm_every(0);
    show("trail", trail);
}

static void feed_at_third(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    if (taken == 3)
        MUST(write(ends[1], "x", 1) == 1);
}

static void restarted_call(void)
{
    char byte;
    MUST(pipe(ends) == 0);
    handle(SIGALRM, feed_at_third, SA_RESTART);
    alarm_every(5000);
    MUST(read(ends[0], &byte, 1) == 1 && taken >= 3);
    alarm_every(0);
    show("trail", trail + now_ns());
}

static void interrupted_call(void)
{
    char byte;
    struct timespec left = { 0 };
    MUST(pipe(ends) == 0);
    handle(SIGALRM, note, 0);
    alarm_every(5000);
    MUST(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    MUST(nanosleep(&(struct timespec){ 100 }, &left) == -1 && errno == EINTR && left.tv_sec > 50);
    MUST(poll(NULL, 0, 100000) == -1 && errno == EINTR);
    alarm_every(0);
    show("left", (uint64_t)left.tv_nsec);
}

static void ignored_signal_in_sleep(void)
{
    MUST(signal(SIGALRM, SIG_IGN) != SIG_ERR);
    alarm_every(3000);
    uint64_t before = now_ns();
    MUST(usleep(30000) == 0 && poll(NULL, 0, 20) == 0);
    MUST(now_ns() - before >= 50000000);
    show("slept", now_ns() - before);
}

static void suspension(void)
{
    sigset_t all, none, after;
    sigfillset(&all);
    sigemptyset(&none);
    handle(SIGRTMIN, note, 0);
    MUST(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    for (int i = 0; i < 20; i++)
        MUST(sigqueue(getpid(), SIGRTMIN, (union sigval){ i }) == 0);
    MUST(sigsuspend(&none) == -1 && taken == 1);
    MUST(sigprocmask(SIG_SETMASK, &none, &after) == 0 && sigismember(&after, SIGRTMIN));
    MUST(taken == 20);
    show("trail", trail + now_ns());
}

static void note_count(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const uint8_t *pc = (const uint8_t *)REGISTER(context, RIP);
    uint64_t count = (uint64_t)REGISTER(context, RCX);
    if (pc[0] == 0xf3 && count && count < progress && taken++ < 5)
        show("rcx", count);
}

static void within_rep(void)
{
    progress = 4 << 20;
    char *bytes = map(2 * progress, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    handle(SIGALRM, note_count, 0);
    alarm_every(500);
    for (int kind = 0; kind < 3; kind++) {
        for (taken = 0; taken < 2;) {
            char *to = bytes, *from = bytes + progress;
            uint64_t count = progress;
            if (kind == 0)
                __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(7) : "memory");
            else if (kind == 1)
                __asm__ volatile("rep movsb" : "+D"(from), "+S"(to), "+c"(count) : : "memory");
            else
                __asm__ volatile("repe cmpsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
            MUST(count == 0 && to == bytes + progress);
        }
    }
    alarm_every(0);
}

/* Each round is one tick, and takes milliseconds. */
static void alarm_among_long_reps(void)
{
    size_t size = 4 << 20;
    char *bytes = map(size, PROT_READ, MAP_PRIVATE, -1);
    handle(SIGALRM, note, 0);
    alarm_every(1);
    for (; taken < 6; progress++) {
        char *to = bytes, *from = bytes;
        uint64_t count = size;
        __asm__ volatile("repe cmpsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    }
    alarm_every(0);
    show("rounds", progress);
}

static void open_page(int number, siginfo_t *info, void *context)
{
    (void)number;
    show("rcx", (uint64_t)REGISTER(context, RCX));
    MUST(mprotect((void *)((uint64_t)info->si_addr & -(uint64_t)PAGE), PAGE, PROT_WRITE) == 0);
}

static void fault_within_rep(void)
{
    char *bytes = map(3 * PAGE, PROT_NONE, MAP_PRIVATE, -1), *to = bytes + 100;
    uint64_t count = 2 * PAGE;
    handle(SIGSEGV, open_page, 0);
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(7) : "memory");
    MUST(bytes[2 * PAGE + 99] == 7 && bytes[2 * PAGE + 100] == 0);
}

static void leave(int number, siginfo_t *info, void *context)
{
    trail = (uint64_t)REGISTER(context, RIP);
    progress = (uint64_t)info->si_addr;
    siglongjmp(escape, number);
}

/* The handler must be told of the place that is labelled 1. */
#define EXPECT(number, code)                                                               \
    do {                                                                                   \
        static uint64_t place;                                                             \
        handle(number, leave, SA_ONSTACK);                                                 \
        if (!sigsetjmp(escape, 1)) {                                                       \
            __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, %0; xor %%eax, %%eax;" code \
                             : "=m"(place)                                                 \
                             :                                                             \
                             : "rax", "rdx", "memory");                                    \
            _exit(3);                                                                      \
        }                                                                                  \
        MUST(trail == place);                                                              \
    } while (0)

static void faults(void)
{
    EXPECT(SIGSEGV, "1: movl $1, 8(%%rax)");
    MUST(progress == 8);
    EXPECT(SIGSEGV, "1: call *16(%%rax)");
    EXPECT(SIGSEGV, "1: movl $1, etext - 8(%%rip)");
    EXPECT(SIGSEGV, "1: hlt");
    EXPECT(SIGILL, "1: ud2");
    MUST(progress == trail);
    EXPECT(SIGILL, "1: .byte 0x06");
    EXPECT(SIGFPE, "1: div %%eax");
    MUST(progress == trail);
    EXPECT(SIGTRAP, "int3; 1:");
    if (!sigsetjmp(escape, 1))
        ((void (*)(void)) & taken)();
    MUST(trail == (uint64_t)&taken && progress == trail);
    show("now", now_ns());
}

static __attribute__((noinline)) uint64_t descend(const volatile char *above)
{
    volatile char frame[200] = { *above };
    return ++taken ? descend(frame) + (uint64_t)frame[1] : 0;
}

static void stack_overflow(void)
{
    stack_t spare = { map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), 0, 16 * PAGE };
    MUST(setrlimit(RLIMIT_STACK, &(struct rlimit){ 1 << 20, 1 << 20 }) == 0);
    MUST(sigaltstack(&spare, NULL) == 0);
    handle(SIGSEGV, leave, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        descend("");
    show("depth", taken);
}

static void *spin_until_signalled(void *unused)
{
    while (taken < 20)
        progress++;
    return unused;
}

static void between_threads(void)
{
    handle(SIGUSR1, note, 0);
    pthread_t thread = start(spin_until_signalled, NULL);
    while (taken < 20 && pthread_kill(thread, SIGUSR1) == 0)
        usleep(100);
    join(thread);
    show("trail", trail);
}

static void crash(void)
{
    show("now", now_ns());
    __asm__ volatile("movl $1, 0");
}

static void crash_without_stack(void)
{
    handle(SIGSEGV, note, 0);
    show("now", now_ns());
    __asm__ volatile("xor %esp, %esp; push %rax");
}

static void spin(void)
{
    show("pid", (uint64_t)getpid());
    for (;;)
        progress++;
}

MAIN(SCENE(timer), SCENE(profiling_timer), SCENE(timer_among_calls), SCENE(restarted_call),
     SCENE(interrupted_call), SCENE(ignored_signal_in_sleep), SCENE(suspension), SCENE(within_rep),
     SCENE(fault_within_rep), SCENE(faults), SCENE(stack_overflow), SCENE(between_threads),
     HELPED_SCENE(alarm_each_microsecond), HELPED_SCENE(posix_timer_each_microsecond),
     HELPED_SCENE(alarm_among_long_reps), HELPED_SCENE(crash), HELPED_SCENE(crash_without_stack),
     HELPED_SCENE(spin))

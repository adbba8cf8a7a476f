/* signals SCENARIO COUNT: sends signals to itself. See scenario.h. */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

static void do_nothing(int number)
{
    (void)number;
}

static void handle_once(long round)
{
    MUST(signal(SIGUSR1, do_nothing) != SIG_ERR);
    MUST(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_int = (int)round }) == 0);
}

static void ignore_once(long round)
{
    (void)round;
    MUST(signal(SIGUSR2, SIG_IGN) != SIG_ERR && kill(getpid(), SIGUSR2) == 0);
}

/* The second wait finds nothing. */
static void wait_once(long round)
{
    (void)round;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    MUST(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && kill(getpid(), SIGHUP) == 0);
    MUST(sigwaitinfo(&set, NULL) == SIGHUP);
    MUST(sigtimedwait(&set, NULL, &(struct timespec){ 0 }) < 0);
}

/* Each instruction that faults below is two bytes long. */
static void step_over(int number, siginfo_t *information, void *context)
{
    if (number != SIGTRAP && information->si_code > 0)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

/* Five faults, and then a signal that only looks like one. */
static void fault_once(long round)
{
    (void)round;
    static const int numbers[] = { SIGSEGV, SIGFPE, SIGILL, SIGTRAP };
    struct sigaction action = { .sa_sigaction = step_over, .sa_flags = SA_SIGINFO };
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
        sigaction(numbers[i], &action, NULL);
    void *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __asm__ volatile("movl %%eax, (%0)" : : "a"(24L) : "memory");
    __asm__ volatile("movl %%eax, (%0)" : : "a"(forbidden) : "memory");
    __asm__ volatile("divl %0" : : "c"(0) : "rax", "rdx");
    __asm__ volatile("ud2; int3");
    kill(getpid(), SIGSEGV);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        { "handle", handle_once },
        { "ignore", ignore_once },
        { "wait", wait_once },
        { "fault", fault_once },
        { NULL },
    };
    return play(scenarios, argc, argv);
}

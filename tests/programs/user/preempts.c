/* Two coroutines, between which a timer's handler switches wherever they happen to be. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <ucontext.h>

void spin(void);

static ucontext_t contexts[2];
static volatile sig_atomic_t current, rounds;

__attribute__((noinline)) void spin(void)
{
    rounds = !rounds;
}

static void run(void)
{
    for (;;)
        spin();
}

static void switch_over(int signal)
{
    (void)signal;
    current = !current;
    swapcontext(&contexts[!current], &contexts[current]);
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
    makecontext(&contexts[1], run, 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = switch_over }, NULL);
    (void)puts("running");
    (void)fflush(stdout);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
    run();
}

/* schedule SCENARIO COUNT: sleeps, wakes, yields and competes for a CPU. See scenario.h. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "pin.h"
#include "scenario.h"

static struct rusage usage(void)
{
    struct rusage own;
    getrusage(RUSAGE_THREAD, &own);
    return own;
}

/* A short sleep can be over before it begins. */
static void nap_once(long round)
{
    (void)round;
    for (long before = usage().ru_nvcsw; usage().ru_nvcsw == before;)
        usleep(1000);
}

static void hop_once(long round)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pin_to_nth_cpu(&allowed, round);
    nap_once(round);
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

static void wait_until_asleep(long thread)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/proc/%ld/stat", thread);
    for (char text[512] = ""; !strstr(text, ") S "); usleep(100)) {
        int fd = open(path, O_RDONLY);
        MUST(read(fd, text, sizeof(text) - 1) > 0);
        close(fd);
    }
}

/* The child takes a name by which a test knows it. */
static void wake_once(long round)
{
    int ends[2];
    MUST(pipe(ends) == 0);
    pid_t child = fork();
    if (!child)
        _exit(prctl(PR_SET_NAME, "sleeper") || read(ends[0], &round, 1) != 1);
    wait_until_asleep(child);
    MUST(write(ends[1], "", 1) == 1);
    reap(child);
    close(ends[0]);
    close(ends[1]);
}

static void start_rival(long count)
{
    (void)count;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pin_to_nth_cpu(&allowed, 0);
    pid_t parent = getpid();
    if (fork())
        return;
    while (getppid() == parent)
        continue;
    _exit(0);
}

static void compete_once(long round)
{
    (void)round;
    for (long before = usage().ru_nivcsw; usage().ru_nivcsw == before;)
        continue;
}

static void yield_once(long round)
{
    (void)round;
    sched_yield();
}

/* The kernel looks at a timer of CPU time only in a tick that interrupts the thread. */
static void tick_once(long round)
{
    (void)round;
    timer_t timer;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    MUST(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0);
    MUST(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 100000 }, NULL) == 0);
    while (sigtimedwait(&set, NULL, &(struct timespec){ 0 }) < 0)
        continue;
    timer_delete(timer);
    mark(1);
}

/* The second call of each pair changes nothing. */
static void renice_once(long round)
{
    for (int i = 0; i < 2; i++)
        MUST(setpriority(PRIO_PROCESS, 0, (int)round + 1) == 0);
}

static void change_policy_once(long round)
{
    struct sched_param urgency = { (int)round + 1 };
    for (int i = 0; i < 2; i++)
        MUST(sched_setscheduler(0, SCHED_FIFO, &urgency) == 0);
}

struct loan {
    pthread_mutex_t lock;
    atomic_long lender;
};

static void *lend_priority(void *context)
{
    struct loan *loan = context;
    MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 9 }) == 0);
    loan->lender = gettid();
    pthread_mutex_lock(&loan->lock);
    pthread_mutex_unlock(&loan->lock);
    return NULL;
}

static void inherit_once(long round)
{
    (void)round;
    struct loan loan = { .lender = 0 };
    pthread_mutexattr_t kind;
    pthread_t thread;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&loan.lock, &kind);
    pthread_mutex_lock(&loan.lock);
    MUST(pthread_create(&thread, NULL, lend_priority, &loan) == 0);
    while (!loan.lender)
        usleep(100);
    wait_until_asleep(loan.lender);
    pthread_mutex_unlock(&loan.lock);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        { "nap", nap_once },         { "hop", hop_once },
        { "wake", wake_once },       { "compete", compete_once, start_rival },
        { "yield", yield_once },     { "tick", tick_once },
        { "renice", renice_once },   { "policy", change_policy_once },
        { "inherit", inherit_once }, { NULL },
    };
    return play(scenarios, argc, argv);
}

#include "replay/record/relay.h"

#include <errno.h>
#include <sys/time.h>

#define TIMER_US 20000
/* For the command's children to put the terminal right, and to clean up after an interruption. */
#define STOP_DELAY_NS (100 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_S)

/* The timer only breaks off a wait. A full disk or a closed pipe must not kill us. */
static const int caught_signals[] = { SIGALRM, SIGXFSZ, SIGPIPE, SIGINT,  SIGQUIT, SIGTERM, SIGHUP,
                                      SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT };

static struct sigaction saved[COUNT_OF(caught_signals)];
static volatile sig_atomic_t forward_to, sender, stop_signal_due;
static volatile sig_atomic_t was_interrupted, was_interrupted_late;
static uint64_t root_ran_ns, root_lived_ns;

/* A terminal signals a whole process group, but tells only the session's leader of a hang-up. */
static bool has_reached_root(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && getpgid(forward_to) == getpgrp() &&
           !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGALRM || number == SIGXFSZ || number == SIGPIPE)
        return;
    bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    if (stops || number == SIGCONT)
        stop_signal_due = stops ? number : 0;
    if (sender && info->si_code == SI_USER && info->si_pid == sender)
        return;
    if (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP) {
        was_interrupted = true;
        was_interrupted_late = !forward_to;
    }
    int cause = errno;
    if (forward_to && !has_reached_root(info))
        kill(forward_to, number);
    errno = cause;
}

void relay_begin(pid_t root)
{
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    forward_to = root;
    root_ran_ns = root_lived_ns = monotonic_ns();
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        sigaction(caught_signals[i], &action, &saved[i]);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TIMER_US }, { 0, TIMER_US } }, NULL);
}

bool relay_end(void)
{
    forward_to = sender = stop_signal_due = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        sigaction(caught_signals[i], &saved[i], NULL);
    return was_interrupted;
}

void relay_set_sender(pid_t process)
{
    sender = process;
}

void relay_expect_stop(int signal)
{
    stop_signal_due = signal;
}

static bool root_runs(const struct recorder *recorder)
{
    VEC_EACH (thread, &recorder->threads)
        if ((*thread)->process == recorder->root && (*thread)->state == THREAD_STOPPED &&
            !(*thread)->has_status)
            return false;
    return !recorder->root_has_ended;
}

static void stop_self(int number)
{
    struct sigaction ours;
    stop_signal_due = 0;
    sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
    (void)raise(number);
    sigaction(number, &ours, NULL);
}

void relay_tend(struct recorder *recorder, uint64_t now_ns)
{
    if (recorder->root_has_ended)
        forward_to = 0;
    else
        root_lived_ns = now_ns;
    /* Nothing runs while we are stopped, so the command goes first: it may have a handler. */
    int number = stop_signal_due;
    if (!number || root_runs(recorder)) {
        root_ran_ns = now_ns;
    } else if (now_ns - root_ran_ns > STOP_DELAY_NS) {
        log_flush(recorder->log);
        stop_self(number);
    }
    if (was_interrupted &&
        now_ns - root_lived_ns > (was_interrupted_late ? STOP_DELAY_NS : GRACE_NS))
        recorder_stop(recorder, NULL, "interrupted while children of the command still ran");
}

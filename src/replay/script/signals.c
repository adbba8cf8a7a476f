/* What the kernel knew of signals, as far as the program's own calls tell. */
#include <sys/syscall.h>

#include "replay/script/internal.h"

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

/* As dlib/proc.d numbers them. */
enum fault_kind {
    FLTILL = 1,
    FLTPRIV,
    FLTBPT,
    FLTTRACE,
    FLTACCESS,
    FLTBOUNDS,
    FLTIOVF,
    FLTIZDIV,
    FLTFPE,
};

uint64_t signals_fault_kind(const siginfo_t *info)
{
    int code = info->si_code;
    switch (info->si_signo) {
    case SIGSEGV:
        return code == SEGV_ACCERR ? FLTACCESS : FLTBOUNDS;
    case SIGILL:
        return code == ILL_PRVOPC ? FLTPRIV : FLTILL;
    case SIGFPE:
        return code == FPE_INTDIV ? FLTIZDIV : code == FPE_INTOVF ? FLTIOVF : FLTFPE;
    case SIGTRAP:
        return code == TRAP_TRACE ? FLTTRACE : FLTBPT;
    default:
        return FLTACCESS;
    }
}

static void note_action(struct troupe *troupe, uint64_t signal, uint64_t handler)
{
    uint64_t bit = signal - 1 < 64 ? SIGNAL_BIT(signal) : 0;
    troupe->ignored_signals &= ~bit;
    troupe->handled_signals &= ~bit;
    if (handler == (uintptr_t)SIG_IGN)
        troupe->ignored_signals |= bit;
    else if (handler != (uintptr_t)SIG_DFL)
        troupe->handled_signals |= bit;
}

void signals_note_call(struct actor *actor, const struct replay_thread *thread,
                       const struct event *event)
{
    uint64_t first = (uint32_t)syscall_argument(&event->registers, 0), given;
    uint64_t address = syscall_argument(&event->registers, 1);
    if ((event->code != SYS_rt_sigaction && event->code != SYS_rt_sigprocmask) || event->result ||
        !address || task_read(&thread->task, address, &given, sizeof(given)) != sizeof(given))
        return;
    if (event->code == SYS_rt_sigaction)
        note_action(actor->troupe, first, given);
    else if (first == SIG_UNBLOCK)
        actor->blocked_signals &= ~given;
    else
        actor->blocked_signals = given | (first == SIG_BLOCK ? actor->blocked_signals : 0);
}

bool signals_would_discard(const struct actor *receiver, uint64_t signal)
{
    const struct troupe *troupe = receiver->troupe;
    uint64_t ignored = troupe->ignored_signals | (IGNORED_BY_DEFAULT & ~troupe->handled_signals);
    return signal - 1 < 64 && SIGNAL_BIT(signal) & ignored & ~receiver->blocked_signals;
}

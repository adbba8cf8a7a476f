/*
 * A thread under ptrace. Anyone may kill it at any moment, so a request that fails is no error:
 * the next wait reports the death.
 */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Follows the thread and all that it starts. They die with the tracer. */
bool tracee_seize(pid_t tid, struct error *err);

/* `how` is PTRACE_CONT, PTRACE_SYSCALL, PTRACE_SINGLESTEP, PTRACE_LISTEN or PTRACE_INTERRUPT. */
bool tracee_resume(pid_t tid, enum __ptrace_request how, int signal);

/* The next wait status of this thread. One that cannot be waited for counts as killed. */
int tracee_wait(pid_t tid);

bool tracee_get_registers(pid_t tid, struct user_regs_struct *registers);
bool tracee_set_registers(pid_t tid, const struct user_regs_struct *registers);
bool tracee_get_signal(pid_t tid, siginfo_t *info);
bool tracee_set_signal(pid_t tid, const siginfo_t *info);
uint64_t tracee_get_mask(pid_t tid);
void tracee_set_mask(pid_t tid, uint64_t mask);
uint64_t tracee_event_message(pid_t tid);

/* The PTRACE_EVENT_ of a wait status, or 0. */
int stop_event(int status);
/* The signal that is about to be delivered, or 0 for any other kind of status. */
int stop_signal(int status);
bool stop_is_syscall(int status);
/* The thread has died, or has stopped on its way there. */
bool stop_is_final(int status);

/* The letter that ps shows, or 'X' if the thread is gone. */
char tracee_state(pid_t tid);
/* A numeric field of /proc/TID/stat, counted from 1 as in proc(5), or 0. */
uint64_t tracee_stat_field(pid_t tid, int field);
/* The thread's id in its own pid namespace. */
pid_t tracee_own_id(pid_t tid);

enum disposition {
    SIGNAL_IGNORED,
    SIGNAL_HANDLED,
    SIGNAL_STOPS,
    SIGNAL_KILLS
};
enum disposition tracee_disposition(pid_t tid, int signal);

/*
 * A descriptor for the thread's memory, or -1. It ignores page protections, and lasts as long as
 * the address space does. Reading and writing give the number of bytes that could be reached.
 */
int memory_open(pid_t tid);
size_t memory_read(int memory, uint64_t address, void *bytes, size_t size);
size_t memory_write(int memory, uint64_t address, const void *bytes, size_t size);

/* The same with one copy fewer, but only where the thread itself may read or write. */
size_t tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size);
size_t tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

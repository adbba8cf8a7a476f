/* The system calls of x86-64, under the names that strace gives them. */
#pragma once

#include "provider/provider.h"

#define SYSCALL_LIMIT 1000

/* NULL if no call has that number. Calls newer than this program count once they are sought. */
const char *syscall_name(const struct catalog *catalog, uint32_t number);
/* Accepts a trace event's spelling too. False if there is no such call. */
bool syscall_number(struct catalog *catalog, const char *name, uint32_t *number);
/* Asks the kernel, once, for calls that are newer than this program. */
void seek_new_syscalls(struct catalog *catalog);

/* What follows "sys_enter_" in the name of its trace event. */
const char *syscall_event_name(const char *name);

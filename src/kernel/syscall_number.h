/* The number of a system call that is newer than this program. */
#pragma once

#include "types/btf.h"

/*
 * The kernel publishes the names of its calls but not their numbers, so this reads the number from
 * the structure behind the trace event sys_enter_NAME. False if that cannot be done.
 */
bool find_syscall_number(struct kernel_types *types, int events_fd, const char *name,
                         uint32_t *number);

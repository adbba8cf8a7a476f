/* Old names for system calls: those of Solaris, and those of calls that Linux programs have left.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The Linux name for a Solaris one, or the name itself. */
const char *syscall_linux_name(const char *name);

/* Whether it is a Solaris call that has no twin on Linux. */
bool syscall_is_only_in_solaris(const char *name);

/* A newer call, seen as the old one that it does the work of. */
struct syscall_view {
    const char *old_name, *new_name;
    const char *condition; /* in D, on the registers, which hold at return too; may be NULL */
    const char *arguments; /* for each old argument, the digit of the new one */
};

extern const struct syscall_view syscall_views[];
extern const size_t syscall_view_count;

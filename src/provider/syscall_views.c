#include "provider/syscall_views.h"

#include <string.h>

#include "base/util.h"

static const struct {
    const char *solaris_name, *linux_name;
} twins[] = {
    { "brk64", "brk" },
    { "creat64", "creat" },
    { "exec", "execve" },
    { "exece", "execve" },
    { "fdsync", "fsync" },
    { "fork1", "fork" },
    { "forkall", "fork" },
    { "forksys", "fork" },
    { "fstat64", "fstat" },
    { "fstatat", "newfstatat" },
    { "fstatat64", "newfstatat" },
    { "fstatvfs", "fstatfs" },
    { "fstatvfs64", "fstatfs" },
    { "getrlimit64", "getrlimit" },
    { "gtime", "time" },
    { "llseek", "lseek" },
    { "lstat64", "lstat" },
    { "lwp_exit", "exit" },
    { "lwp_kill", "tgkill" },
    { "lwp_park", "futex" },
    { "lwp_self", "gettid" },
    { "lwp_sigmask", "rt_sigprocmask" },
    { "memcntl", "madvise" },
    { "mmap64", "mmap" },
    { "open64", "open" },
    { "openat64", "openat" },
    { "pollsys", "ppoll" },
    { "pread", "pread64" },
    { "pwrite", "pwrite64" },
    { "recv", "recvfrom" },
    { "rexit", "exit_group" },
    { "send", "sendto" },
    { "setcontext", "rt_sigreturn" },
    { "setpgrp", "setpgid" },
    { "setrlimit64", "setrlimit" },
    { "sigaction", "rt_sigaction" },
    { "sigpending", "rt_sigpending" },
    { "sigprocmask", "rt_sigprocmask" },
    { "sigqueue", "rt_sigqueueinfo" },
    { "sigsuspend", "rt_sigsuspend" },
    { "sigtimedwait", "rt_sigtimedwait" },
    { "so_socket", "socket" },
    { "so_socketpair", "socketpair" },
    { "stat64", "stat" },
    { "statvfs", "statfs" },
    { "statvfs64", "statfs" },
    { "syssync", "sync" },
    { "wait", "wait4" },
    { "waitsys", "waitid" },
    { "yield", "sched_yield" },
};

static const char *const only_in_solaris[] = {
    "acl",
    "auditsys",
    "corectl",
    "door",
    "doorfs",
    "exacctsys",
    "facl",
    "fsat",
    "fxstat",
    "getcontext",
    "getmsg",
    "issetugid",
    "kaio",
    "lgrpsys",
    "lwp_cond_broadcast",
    "lwp_cond_signal",
    "lwp_cond_wait",
    "lwp_continue",
    "lwp_create",
    "lwp_mutex_lock",
    "lwp_mutex_timedlock",
    "lwp_mutex_unlock",
    "lwp_mutex_wakeup",
    "lwp_private",
    "lwp_suspend",
    "lwp_wait",
    "lxstat",
    "mmapobj",
    "modctl",
    "msgsys",
    "p_online",
    "portfs",
    "priocntlsys",
    "privsys",
    "processor_bind",
    "pset",
    "putmsg",
    "rctlsys",
    "resolvepath",
    "rusagesys",
    "schedctl",
    "semsys",
    "shmsys",
    "sysconfig",
    "sysi86",
    "systeminfo",
    "tasksys",
    "uadmin",
    "ucredsys",
    "utssys",
    "xmknod",
    "xstat",
    "zone",
};

const char *syscall_linux_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(twins); i++)
        if (strcmp(twins[i].solaris_name, name) == 0)
            return twins[i].linux_name;
    return name;
}

bool syscall_is_only_in_solaris(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(only_in_solaris); i++)
        if (strcmp(only_in_solaris[i], name) == 0)
            return true;
    return false;
}

/* AT_EMPTY_PATH is 0x1000, AT_SYMLINK_NOFOLLOW 0x100 and AT_REMOVEDIR 0x200. */
#define FOLLOWS(flags) "(" flags " & 0x1100) == 0"
#define DOES_NOT_FOLLOW(flags) "(" flags " & 0x1100) == 0x100"
#define HAS_NO_PATH(flags) flags " & 0x1000"
/* CLONE_THREAD is 0x10000 and CLONE_VFORK 0x4000. */
#define FORKS(flags) "(" flags " & 0x14000) == 0"
#define VFORKS(flags) "(" flags " & 0x14000) == 0x4000"
#define FIRST "uregs[R_RDI]"
#define THIRD "uregs[R_RDX]"
#define FOURTH "uregs[R_R10]"
#define FIFTH "uregs[R_R8]"
/* A new thread's creator may have reused the structure by the time that the thread returns. */
#define CLONE3_FLAGS                                                           \
    "(uregs[R_RAX] == 0 && __is_later_thread ? 0x10000 : *(userland uint64_t " \
    "*)" FIRST ")"

const struct syscall_view syscall_views[] = {
    { "accept", "accept4", NULL, "012" },
    { "access", "faccessat", NULL, "12" },
    { "access", "faccessat2", NULL, "12" },
    { "chmod", "fchmodat", NULL, "12" },
    { "chown", "fchownat", FOLLOWS(FIFTH), "123" },
    { "fork", "clone", FORKS(FIRST), "" },
    { "fork", "clone3", FORKS(CLONE3_FLAGS), "" },
    { "fstat", "newfstatat", HAS_NO_PATH(FOURTH), "02" },
    { "fstat", "statx", HAS_NO_PATH(THIRD), "04" },
    { "getdents", "getdents64", NULL, "012" },
    { "lchown", "fchownat", DOES_NOT_FOLLOW(FIFTH), "123" },
    { "link", "linkat", NULL, "13" },
    { "lstat", "newfstatat", DOES_NOT_FOLLOW(FOURTH), "12" },
    { "lstat", "statx", DOES_NOT_FOLLOW(THIRD), "14" },
    { "mkdir", "mkdirat", NULL, "12" },
    { "mknod", "mknodat", NULL, "123" },
    { "nanosleep", "clock_nanosleep", NULL, "23" },
    { "open", "openat", NULL, "123" },
    { "pipe", "pipe2", NULL, "0" },
    { "readlink", "readlinkat", NULL, "123" },
    { "rename", "renameat", NULL, "13" },
    { "rename", "renameat2", NULL, "13" },
    { "rmdir", "unlinkat", THIRD " & 0x200", "1" },
    { "stat", "newfstatat", FOLLOWS(FOURTH), "12" },
    { "stat", "statx", FOLLOWS(THIRD), "14" },
    { "symlink", "symlinkat", NULL, "02" },
    { "unlink", "unlinkat", "!(" THIRD " & 0x200)", "1" },
    { "vfork", "clone", VFORKS(FIRST), "" },
    { "vfork", "clone3", VFORKS(CLONE3_FLAGS), "" },
};
const size_t syscall_view_count = COUNT_OF(syscall_views);

#include "provider/syscall_names.h"

#include <string.h>

#include "kernel/syscall_number.h"
#include "kernel/tracefs.h"

/* clang-format off */
static const char *const known_names[] = {
    [0] = "read", "write", "open", "close", "stat", "fstat", "lstat", "poll", "lseek", "mmap",
    [10] = "mprotect", "munmap", "brk", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "ioctl",
    "pread64", "pwrite64", "readv",
    [20] = "writev", "access", "pipe", "select", "sched_yield", "mremap", "msync", "mincore",
    "madvise", "shmget",
    [30] = "shmat", "shmctl", "dup", "dup2", "pause", "nanosleep", "getitimer", "alarm",
    "setitimer", "getpid",
    [40] = "sendfile", "socket", "connect", "accept", "sendto", "recvfrom", "sendmsg", "recvmsg",
    "shutdown", "bind",
    [50] = "listen", "getsockname", "getpeername", "socketpair", "setsockopt", "getsockopt",
    "clone", "fork", "vfork", "execve",
    [60] = "exit", "wait4", "kill", "uname", "semget", "semop", "semctl", "shmdt", "msgget",
    "msgsnd",
    [70] = "msgrcv", "msgctl", "fcntl", "flock", "fsync", "fdatasync", "truncate", "ftruncate",
    "getdents", "getcwd",
    [80] = "chdir", "fchdir", "rename", "mkdir", "rmdir", "creat", "link", "unlink", "symlink",
    "readlink",
    [90] = "chmod", "fchmod", "chown", "fchown", "lchown", "umask", "gettimeofday", "getrlimit",
    "getrusage", "sysinfo",
    [100] = "times", "ptrace", "getuid", "syslog", "getgid", "setuid", "setgid", "geteuid",
    "getegid", "setpgid",
    [110] = "getppid", "getpgrp", "setsid", "setreuid", "setregid", "getgroups", "setgroups",
    "setresuid", "getresuid", "setresgid",
    [120] = "getresgid", "getpgid", "setfsuid", "setfsgid", "getsid", "capget", "capset",
    "rt_sigpending", "rt_sigtimedwait", "rt_sigqueueinfo",
    [130] = "rt_sigsuspend", "sigaltstack", "utime", "mknod", "uselib", "personality", "ustat",
    "statfs", "fstatfs", "sysfs",
    [140] = "getpriority", "setpriority", "sched_setparam", "sched_getparam", "sched_setscheduler",
    "sched_getscheduler", "sched_get_priority_max", "sched_get_priority_min",
    "sched_rr_get_interval", "mlock",
    [150] = "munlock", "mlockall", "munlockall", "vhangup", "modify_ldt", "pivot_root", "_sysctl",
    "prctl", "arch_prctl", "adjtimex",
    [160] = "setrlimit", "chroot", "sync", "acct", "settimeofday", "mount", "umount2", "swapon",
    "swapoff", "reboot",
    [170] = "sethostname", "setdomainname", "iopl", "ioperm", "create_module", "init_module",
    "delete_module", "get_kernel_syms", "query_module", "quotactl",
    [180] = "nfsservctl", "getpmsg", "putpmsg", "afs_syscall", "tuxcall", "security", "gettid",
    "readahead", "setxattr", "lsetxattr",
    [190] = "fsetxattr", "getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr",
    "flistxattr", "removexattr", "lremovexattr", "fremovexattr",
    [200] = "tkill", "time", "futex", "sched_setaffinity", "sched_getaffinity", "set_thread_area",
    "io_setup", "io_destroy", "io_getevents", "io_submit",
    [210] = "io_cancel", "get_thread_area", "lookup_dcookie", "epoll_create", "epoll_ctl_old",
    "epoll_wait_old", "remap_file_pages", "getdents64", "set_tid_address", "restart_syscall",
    [220] = "semtimedop", "fadvise64", "timer_create", "timer_settime", "timer_gettime",
    "timer_getoverrun", "timer_delete", "clock_settime", "clock_gettime", "clock_getres",
    [230] = "clock_nanosleep", "exit_group", "epoll_wait", "epoll_ctl", "tgkill", "utimes",
    "vserver", "mbind", "set_mempolicy", "get_mempolicy",
    [240] = "mq_open", "mq_unlink", "mq_timedsend", "mq_timedreceive", "mq_notify",
    "mq_getsetattr", "kexec_load", "waitid", "add_key", "request_key",
    [250] = "keyctl", "ioprio_set", "ioprio_get", "inotify_init", "inotify_add_watch",
    "inotify_rm_watch", "migrate_pages", "openat", "mkdirat", "mknodat",
    [260] = "fchownat", "futimesat", "newfstatat", "unlinkat", "renameat", "linkat", "symlinkat",
    "readlinkat", "fchmodat", "faccessat",
    [270] = "pselect6", "ppoll", "unshare", "set_robust_list", "get_robust_list", "splice", "tee",
    "sync_file_range", "vmsplice", "move_pages",
    [280] = "utimensat", "epoll_pwait", "signalfd", "timerfd_create", "eventfd", "fallocate",
    "timerfd_settime", "timerfd_gettime", "accept4", "signalfd4",
    [290] = "eventfd2", "epoll_create1", "dup3", "pipe2", "inotify_init1", "preadv", "pwritev",
    "rt_tgsigqueueinfo", "perf_event_open", "recvmmsg",
    [300] = "fanotify_init", "fanotify_mark", "prlimit64", "name_to_handle_at",
    "open_by_handle_at", "clock_adjtime", "syncfs", "sendmmsg", "setns", "getcpu",
    [310] = "process_vm_readv", "process_vm_writev", "kcmp", "finit_module", "sched_setattr",
    "sched_getattr", "renameat2", "seccomp", "getrandom", "memfd_create",
    [320] = "kexec_file_load", "bpf", "execveat", "userfaultfd", "membarrier", "mlock2",
    "copy_file_range", "preadv2", "pwritev2", "pkey_mprotect",
    [330] = "pkey_alloc", "pkey_free", "statx", "io_pgetevents", "rseq", "uretprobe", "uprobe",
    [424] = "pidfd_send_signal", "io_uring_setup", "io_uring_enter", "io_uring_register",
    "open_tree", "move_mount",
    [430] = "fsopen", "fsconfig", "fsmount", "fspick", "pidfd_open", "clone3", "close_range",
    "openat2", "pidfd_getfd", "faccessat2",
    [440] = "process_madvise", "epoll_pwait2", "mount_setattr", "quotactl_fd",
    "landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self", "memfd_secret",
    "process_mrelease", "futex_waitv",
    [450] = "set_mempolicy_home_node", "cachestat", "fchmodat2", "map_shadow_stack", "futex_wake",
    "futex_wait", "futex_requeue", "statmount", "listmount", "lsm_get_self_attr",
    [460] = "lsm_set_self_attr", "lsm_list_modules", "mseal", "setxattrat", "getxattrat",
    "listxattrat", "removexattrat", "open_tree_attr", "file_getattr", "file_setattr",
};
/* clang-format on */

/* Trace events take the names of the kernel's functions. */
static const struct {
    const char *name, *event_name;
} respelt[] = {
    { "stat", "newstat" },   { "fstat", "newfstat" },      { "lstat", "newlstat" },
    { "uname", "newuname" }, { "sendfile", "sendfile64" }, { "umount2", "umount" },
};

struct syscall_names {
    const char *new_names[SYSCALL_LIMIT];
};

const char *syscall_name(const struct catalog *catalog, uint32_t number)
{
    if (number < COUNT_OF(known_names) && known_names[number])
        return known_names[number];
    return catalog->syscall_names ? catalog->syscall_names->new_names[number] : NULL;
}

const char *syscall_event_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(respelt); i++)
        if (strcmp(respelt[i].name, name) == 0)
            return respelt[i].event_name;
    return name;
}

static bool find_number(const struct catalog *catalog, const char *name, uint32_t *number)
{
    for (size_t i = 0; i < COUNT_OF(respelt); i++)
        if (strcmp(respelt[i].event_name, name) == 0)
            name = respelt[i].name;
    for (*number = 0; *number < SYSCALL_LIMIT; ++*number) {
        const char *candidate = syscall_name(catalog, *number);
        if (candidate && strcmp(candidate, name) == 0)
            return true;
    }
    return false;
}

void seek_new_syscalls(struct catalog *catalog)
{
    if (catalog->syscall_names || catalog->recording)
        return;
    catalog->syscall_names = NEW(catalog->arena, struct syscall_names);
    int events = catalog_events(catalog);
    const char *prefix = "sys_enter_";
    name_list names = tracefs_list(catalog->arena, events, "syscalls");
    VEC_EACH (event, &names) {
        if (strncmp(*event, prefix, strlen(prefix)) != 0)
            continue;
        const char *name = *event + strlen(prefix);
        uint32_t number;
        if (!find_number(catalog, name, &number) &&
            find_syscall_number(catalog->types, events, name, &number) && number < SYSCALL_LIMIT)
            catalog->syscall_names->new_names[number] = name;
    }
}

bool syscall_number(struct catalog *catalog, const char *name, uint32_t *number)
{
    if (find_number(catalog, name, number))
        return true;
    seek_new_syscalls(catalog);
    return find_number(catalog, name, number);
}

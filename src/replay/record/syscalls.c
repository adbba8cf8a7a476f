#include "replay/record/syscalls.h"

#include <sys/syscall.h>

/* Calls that are newer than the oldest headers that we build with. */
enum {
    NEW_uretprobe = 335,
    NEW_uprobe = 336,
    NEW_cachestat = 451,
    NEW_fchmodat2,
    NEW_map_shadow_stack,
    NEW_futex_wake,
    NEW_futex_wait,
    NEW_futex_requeue,
    NEW_statmount,
    NEW_listmount,
    NEW_lsm_get_self_attr,
    NEW_lsm_set_self_attr,
    NEW_lsm_list_modules,
    NEW_mseal,
    NEW_setxattrat,
    NEW_getxattrat,
    NEW_listxattrat,
    NEW_removexattrat,
    NEW_open_tree_attr,
    NEW_file_getattr,
    NEW_file_setattr,
};

/* The sizes of the kernel's structures. */
enum {
    INT = 4,
    LONG = 8,
    TIME = 16,
    INTERVAL = 32,
    STAT = 144,
    STATX = 256,
    STATFS = 120,
    RUSAGE = 144,
    RLIMIT = 16,
    SIGINFO = 128,
    SIGSET = 8,
    SIGACTION = 32,
    STACK = 24,
    UTSNAME = 390,
    SYSINFO = 112,
    TMS = 32,
    TIMEX = 208,
    POLLFD = 8,
    EPOLL_EVENT = 12,
    MQ_ATTR = 64,
};

#define CALL(call, arguments, ...) [SYS_##call] = { #call, arguments, __VA_ARGS__ }
#define NEW_CALL(call, arguments, ...) [NEW_##call] = { #call, arguments, __VA_ARGS__ }

#define PLAIN .flags = 0
#define WAITS .flags = MAY_WAIT
#define NOT_SUPPORTED .flags = UNSUPPORTED
#define QUICK .guard = GUARD_ALWAYS
#define READS(fd) .reads_fd = (fd)
#define WRITES(fd, shape) .writes_fd = (fd), .data = DATA_##shape
#define OUT(...) .outputs = { __VA_ARGS__ }
#define FIXED(pointer, size)           \
    {                                  \
        OUTPUT_FIXED, pointer, 0, size \
    }
#define UPDATED(pointer, size)           \
    {                                    \
        OUTPUT_UPDATED, pointer, 0, size \
    }
#define BYTES(pointer, count)             \
    {                                     \
        OUTPUT_COUNTED, pointer, count, 1 \
    }
#define COUNTED(pointer, count, size)        \
    {                                        \
        OUTPUT_COUNTED, pointer, count, size \
    }
#define ARRAY(pointer, count, size)        \
    {                                      \
        OUTPUT_ARRAY, pointer, count, size \
    }
#define SIZED(pointer, count)        \
    {                                \
        OUTPUT_SIZED, pointer, count \
    }
#define BITS(pointer, count)        \
    {                               \
        OUTPUT_BITS, pointer, count \
    }
#define VECTOR(pointer, count)        \
    {                                 \
        OUTPUT_VECTOR, pointer, count \
    }
#define MESSAGES(pointer, count)        \
    {                                   \
        OUTPUT_MESSAGES, pointer, count \
    }

/* clang-format off */
static const struct syscall table[SYSCALL_COUNT] = {
    /* Reading and writing. */
    CALL(read, 3, WAITS, QUICK, READS(1), OUT(BYTES(2, 3))),
    CALL(pread64, 4, WAITS, QUICK, READS(1), OUT(BYTES(2, 3))),
    CALL(readv, 3, WAITS, READS(1), OUT(VECTOR(2, 3))),
    CALL(preadv, 5, WAITS, READS(1), OUT(VECTOR(2, 3))),
    CALL(preadv2, 6, WAITS, READS(1), OUT(VECTOR(2, 3))),
    CALL(write, 3, QUICK, WRITES(1, BYTES)),
    CALL(pwrite64, 4, QUICK, WRITES(1, BYTES)),
    CALL(writev, 3, QUICK, WRITES(1, VECTOR)),
    CALL(pwritev, 5, QUICK, WRITES(1, VECTOR)),
    CALL(pwritev2, 6, QUICK, WRITES(1, VECTOR)),
    CALL(sendfile, 4, WAITS, QUICK, READS(2), WRITES(1, FILE), OUT(FIXED(3, LONG))),
    CALL(splice, 6, WAITS, READS(1), WRITES(3, FILE), OUT(FIXED(2, LONG), FIXED(4, LONG))),
    CALL(copy_file_range, 6, QUICK, READS(1), WRITES(3, FILE), OUT(FIXED(2, LONG), FIXED(4, LONG))),
    CALL(tee, 4, READS(1), WRITES(2, FILE)),
    CALL(vmsplice, 4, WAITS, WRITES(1, VECTOR), .before = before_vmsplice),
    CALL(ftruncate, 2, QUICK, WRITES(1, NONE)),
    CALL(fallocate, 4, QUICK, WRITES(1, NONE)),
    CALL(fsync, 1, QUICK, READS(1)),
    CALL(fdatasync, 1, QUICK, READS(1)),
    CALL(sync_file_range, 4, QUICK, READS(1)),
    CALL(sync, 0, .flags = FLUSHES),
    CALL(syncfs, 1, .flags = FLUSHES),
    CALL(lseek, 3, QUICK),
    CALL(fadvise64, 4, QUICK),
    CALL(readahead, 3, QUICK),
    NEW_CALL(cachestat, 4, OUT(FIXED(3, 40))),

    /* Descriptors. */
    CALL(open, 3, QUICK),
    CALL(openat, 4, QUICK),
    CALL(openat2, 4, QUICK),
    CALL(creat, 2, QUICK),
    CALL(close, 1, .guard = GUARD_CLOSES),
    CALL(dup2, 2, .guard = GUARD_CLOSES),
    CALL(dup3, 3, .guard = GUARD_CLOSES),
    CALL(close_range, 3, PLAIN),
    CALL(dup, 1, QUICK),
    CALL(pipe, 1, QUICK, OUT(FIXED(1, 2 * INT))),
    CALL(pipe2, 2, QUICK, OUT(FIXED(1, 2 * INT))),
    CALL(fcntl, 3, .guard = GUARD_FCNTL, .before = before_fcntl),
    CALL(ioctl, 3, WAITS, .guard = GUARD_IOCTL, .before = before_ioctl),
    CALL(flock, 2, PLAIN),
    CALL(memfd_create, 2, PLAIN),
    CALL(memfd_secret, 1, NOT_SUPPORTED),
    CALL(eventfd, 1, QUICK),
    CALL(eventfd2, 2, QUICK),
    CALL(name_to_handle_at, 5, .before = before_file_handle),
    CALL(open_by_handle_at, 3, PLAIN),

    /* Names and attributes. */
    CALL(stat, 2, QUICK, OUT(FIXED(2, STAT))),
    CALL(lstat, 2, QUICK, OUT(FIXED(2, STAT))),
    CALL(fstat, 2, QUICK, OUT(FIXED(2, STAT))),
    CALL(newfstatat, 4, QUICK, OUT(FIXED(3, STAT))),
    CALL(statx, 5, QUICK, OUT(FIXED(5, STATX))),
    CALL(statfs, 2, QUICK, OUT(FIXED(2, STATFS))),
    CALL(fstatfs, 2, QUICK, OUT(FIXED(2, STATFS))),
    CALL(ustat, 2, OUT(FIXED(2, 32))),
    CALL(getdents, 3, QUICK, OUT(BYTES(2, 3))),
    CALL(getdents64, 3, QUICK, OUT(BYTES(2, 3))),
    CALL(getcwd, 2, QUICK, OUT(BYTES(1, 2))),
    CALL(readlink, 3, QUICK, OUT(BYTES(2, 3))),
    CALL(readlinkat, 4, QUICK, OUT(BYTES(3, 4))),
    CALL(access, 2, QUICK), CALL(faccessat, 3, QUICK), CALL(faccessat2, 4, QUICK),
    CALL(chdir, 1, QUICK), CALL(fchdir, 1, QUICK), CALL(umask, 1, QUICK),
    CALL(mkdir, 2, QUICK), CALL(mkdirat, 3, QUICK), CALL(rmdir, 1, QUICK),
    CALL(mknod, 3, QUICK), CALL(mknodat, 4, QUICK),
    CALL(link, 2, QUICK), CALL(linkat, 5, QUICK), CALL(unlink, 1, QUICK), CALL(unlinkat, 3, QUICK),
    CALL(symlink, 2, QUICK), CALL(symlinkat, 3, QUICK),
    CALL(rename, 2, QUICK), CALL(renameat, 4, QUICK), CALL(renameat2, 5, QUICK),
    CALL(chmod, 2, QUICK), CALL(fchmod, 2, QUICK), CALL(fchmodat, 3, QUICK),
    NEW_CALL(fchmodat2, 4, QUICK),
    CALL(chown, 3, QUICK), CALL(fchown, 3, QUICK), CALL(lchown, 3, QUICK), CALL(fchownat, 5, QUICK),
    CALL(utime, 2, QUICK), CALL(utimes, 2, QUICK), CALL(futimesat, 3, QUICK),
    CALL(utimensat, 4, QUICK),
    CALL(truncate, 2, .flags = FLUSHES),
    CALL(getxattr, 4, QUICK, OUT(BYTES(3, 4))),
    CALL(lgetxattr, 4, QUICK, OUT(BYTES(3, 4))),
    CALL(fgetxattr, 4, QUICK, OUT(BYTES(3, 4))),
    CALL(listxattr, 3, QUICK, OUT(BYTES(2, 3))),
    CALL(llistxattr, 3, QUICK, OUT(BYTES(2, 3))),
    CALL(flistxattr, 3, QUICK, OUT(BYTES(2, 3))),
    NEW_CALL(listxattrat, 5, QUICK, OUT(BYTES(4, 5))),
    NEW_CALL(getxattrat, 6, .before = before_getxattrat),
    CALL(setxattr, 5, QUICK), CALL(lsetxattr, 5, QUICK), CALL(fsetxattr, 5, QUICK),
    CALL(removexattr, 2, QUICK), CALL(lremovexattr, 2, QUICK), CALL(fremovexattr, 2, QUICK),
    NEW_CALL(setxattrat, 6, QUICK), NEW_CALL(removexattrat, 4, QUICK),
    NEW_CALL(file_getattr, 5, OUT(ARRAY(3, 4, 1))), NEW_CALL(file_setattr, 5, PLAIN),
    CALL(inotify_init, 0, PLAIN), CALL(inotify_init1, 1, PLAIN),
    CALL(inotify_add_watch, 3, PLAIN), CALL(inotify_rm_watch, 2, PLAIN),
    CALL(fanotify_init, 2, PLAIN), CALL(fanotify_mark, 5, PLAIN),

    /* Waiting for descriptors. */
    CALL(poll, 3, WAITS, OUT(ARRAY(1, 2, POLLFD))),
    CALL(ppoll, 5, WAITS, OUT(ARRAY(1, 2, POLLFD), UPDATED(3, TIME))),
    CALL(select, 5, WAITS, OUT(BITS(2, 1), BITS(3, 1), BITS(4, 1), UPDATED(5, TIME))),
    CALL(pselect6, 6, WAITS, OUT(BITS(2, 1), BITS(3, 1), BITS(4, 1), UPDATED(5, TIME))),
    CALL(epoll_create, 1, QUICK), CALL(epoll_create1, 1, QUICK), CALL(epoll_ctl, 4, QUICK),
    CALL(epoll_wait, 4, WAITS, OUT(COUNTED(2, 3, EPOLL_EVENT))),
    CALL(epoll_pwait, 6, WAITS, OUT(COUNTED(2, 3, EPOLL_EVENT))),
    CALL(epoll_pwait2, 6, WAITS, OUT(COUNTED(2, 3, EPOLL_EVENT))),

    /* Sockets. */
    CALL(socket, 3, QUICK), CALL(bind, 3, QUICK), CALL(listen, 2, QUICK), CALL(shutdown, 2, QUICK),
    CALL(connect, 3, PLAIN), CALL(setsockopt, 5, QUICK),
    CALL(socketpair, 4, OUT(UPDATED(4, 2 * INT))),
    CALL(accept, 3, WAITS, OUT(SIZED(2, 3))),
    CALL(accept4, 4, WAITS, OUT(SIZED(2, 3))),
    CALL(getsockname, 3, OUT(SIZED(2, 3))),
    CALL(getpeername, 3, OUT(SIZED(2, 3))),
    CALL(getsockopt, 5, OUT(SIZED(4, 5)), .before = before_getsockopt),
    CALL(recvfrom, 6, WAITS, OUT(BYTES(2, 3), SIZED(5, 6))),
    CALL(recvmsg, 3, WAITS, OUT(MESSAGES(2, 0))),
    CALL(recvmmsg, 5, WAITS, OUT(MESSAGES(2, 3), UPDATED(5, TIME))),
    CALL(sendto, 6, WRITES(1, BYTES)),
    CALL(sendmsg, 3, WRITES(1, MESSAGE)),
    CALL(sendmmsg, 4, WAITS, WRITES(1, MESSAGES), OUT(ARRAY(2, 3, 64))),

    /* Memory. */
    CALL(mmap, 6, .before = before_mmap, .after = after_mmap),
    CALL(munmap, 2, .before = before_range, .after = after_munmap),
    CALL(mprotect, 3, .before = before_mprotect, .after = after_mprotect),
    CALL(pkey_mprotect, 4, .before = before_mprotect, .after = after_mprotect),
    CALL(madvise, 3, .before = before_madvise, .after = after_madvise),
    CALL(mremap, 5, .before = before_mremap, .after = after_mremap),
    CALL(brk, 1, .after = after_brk),
    CALL(msync, 3, .flags = FLUSHES),
    CALL(mincore, 3, .before = before_mincore),
    CALL(mlock, 2, PLAIN), CALL(mlock2, 3, PLAIN), CALL(munlock, 2, PLAIN),
    CALL(mlockall, 1, PLAIN), CALL(munlockall, 0, PLAIN),
    NEW_CALL(mseal, 3, .before = before_range),
    CALL(pkey_alloc, 2, .before = before_pkey_alloc), CALL(pkey_free, 1, PLAIN),
    CALL(mbind, 6, PLAIN), CALL(set_mempolicy, 3, PLAIN), CALL(set_mempolicy_home_node, 4, PLAIN),
    CALL(get_mempolicy, 5, OUT(FIXED(1, INT), BITS(2, 3))),
    CALL(migrate_pages, 4, PLAIN), CALL(move_pages, 6, OUT(ARRAY(5, 2, INT))),
    CALL(membarrier, 3, QUICK),
    CALL(process_vm_readv, 6, OUT(VECTOR(2, 3))),
    CALL(process_mrelease, 2, PLAIN),
    CALL(process_vm_writev, 6, NOT_SUPPORTED), CALL(process_madvise, 5, NOT_SUPPORTED),
    CALL(remap_file_pages, 5, NOT_SUPPORTED), NEW_CALL(map_shadow_stack, 3, NOT_SUPPORTED),

    /* Processes and threads. */
    CALL(clone, 5, .before = before_clone), CALL(clone3, 2, .before = before_clone),
    CALL(fork, 0, .before = before_clone), CALL(vfork, 0, .before = before_clone),
    CALL(execve, 3, .flags = FLUSHES, .before = before_exec),
    CALL(execveat, 5, .flags = FLUSHES, .before = before_exec),
    CALL(exit, 1, .before = before_exit), CALL(exit_group, 1, .before = before_exit),
    CALL(wait4, 4, WAITS, OUT(UPDATED(2, INT), UPDATED(4, RUSAGE))),
    CALL(waitid, 5, WAITS, OUT(UPDATED(3, SIGINFO), UPDATED(5, RUSAGE))),
    CALL(set_tid_address, 1, .after = after_set_tid_address),
    CALL(set_robust_list, 2, QUICK), CALL(get_robust_list, 3, OUT(FIXED(2, LONG), FIXED(3, LONG))),
    CALL(futex, 6, .guard = GUARD_FUTEX, .before = before_futex),
    CALL(futex_waitv, 5, PLAIN),
    NEW_CALL(futex_wake, 4, QUICK), NEW_CALL(futex_wait, 6, PLAIN), NEW_CALL(futex_requeue, 4, PLAIN),
    CALL(prctl, 5, .before = before_prctl, .after = after_prctl),
    CALL(arch_prctl, 2, .before = before_arch_prctl, .after = after_registers_changed),
    CALL(personality, 1, .before = before_personality),
    CALL(seccomp, 3, .before = before_seccomp),
    CALL(pidfd_open, 2, PLAIN), CALL(pidfd_getfd, 3, PLAIN), CALL(kcmp, 5, PLAIN),
    CALL(unshare, 1, PLAIN), CALL(setns, 2, PLAIN),
    CALL(getpid, 0, QUICK), CALL(getppid, 0, QUICK), CALL(gettid, 0, QUICK),
    CALL(getpgrp, 0, QUICK), CALL(getpgid, 1, QUICK), CALL(getsid, 1, QUICK),
    CALL(setpgid, 2, PLAIN), CALL(setsid, 0, PLAIN),
    CALL(getrlimit, 2, QUICK, OUT(FIXED(2, RLIMIT))), CALL(setrlimit, 2, PLAIN),
    CALL(prlimit64, 4, QUICK, OUT(FIXED(4, RLIMIT))),
    CALL(getrusage, 2, QUICK, OUT(FIXED(2, RUSAGE))),
    CALL(getpriority, 2, QUICK), CALL(setpriority, 3, PLAIN),
    CALL(ioprio_get, 2, PLAIN), CALL(ioprio_set, 3, PLAIN),
    CALL(sched_yield, 0, .before = before_yield),
    CALL(sched_getaffinity, 3, OUT(BYTES(3, 2)), .after = after_get_affinity),
    CALL(sched_setaffinity, 3, .before = before_set_affinity),
    CALL(sched_getparam, 2, OUT(FIXED(2, INT))), CALL(sched_setparam, 2, PLAIN),
    CALL(sched_getscheduler, 1, QUICK), CALL(sched_setscheduler, 3, PLAIN),
    CALL(sched_getattr, 4, OUT(ARRAY(2, 3, 1))), CALL(sched_setattr, 3, OUT(UPDATED(2, INT))),
    CALL(sched_get_priority_max, 1, QUICK), CALL(sched_get_priority_min, 1, QUICK),
    CALL(sched_rr_get_interval, 2, OUT(FIXED(2, TIME))),
    CALL(getcpu, 3, QUICK, OUT(FIXED(1, INT), FIXED(2, INT))),
    CALL(ptrace, 4, NOT_SUPPORTED), CALL(modify_ldt, 3, NOT_SUPPORTED),
    CALL(set_thread_area, 1, NOT_SUPPORTED), CALL(get_thread_area, 1, NOT_SUPPORTED),

    /* Credentials. */
    CALL(getuid, 0, QUICK), CALL(geteuid, 0, QUICK), CALL(getgid, 0, QUICK), CALL(getegid, 0, QUICK),
    CALL(getresuid, 3, QUICK, OUT(FIXED(1, INT), FIXED(2, INT), FIXED(3, INT))),
    CALL(getresgid, 3, QUICK, OUT(FIXED(1, INT), FIXED(2, INT), FIXED(3, INT))),
    CALL(getgroups, 2, OUT(COUNTED(2, 1, INT))), CALL(setgroups, 2, PLAIN),
    CALL(setuid, 1, PLAIN), CALL(setreuid, 2, PLAIN), CALL(setresuid, 3, PLAIN),
    CALL(setgid, 1, PLAIN), CALL(setregid, 2, PLAIN), CALL(setresgid, 3, PLAIN),
    CALL(setfsuid, 1, PLAIN), CALL(setfsgid, 1, PLAIN),
    CALL(capget, 2, .before = before_capget), CALL(capset, 2, OUT(UPDATED(1, INT))),
    CALL(add_key, 5, PLAIN), CALL(request_key, 4, PLAIN), CALL(keyctl, 5, .before = before_keyctl),
    CALL(landlock_create_ruleset, 3, PLAIN), CALL(landlock_add_rule, 4, PLAIN),
    CALL(landlock_restrict_self, 2, PLAIN),
    NEW_CALL(lsm_get_self_attr, 4, OUT(SIZED(2, 3))), NEW_CALL(lsm_set_self_attr, 4, PLAIN),
    NEW_CALL(lsm_list_modules, 3, OUT(SIZED(1, 2))),

    /* Signals. */
    CALL(rt_sigaction, 4, QUICK, OUT(FIXED(3, SIGACTION))),
    CALL(rt_sigprocmask, 4, QUICK, OUT(FIXED(3, SIGSET))),
    CALL(rt_sigpending, 2, OUT(ARRAY(1, 2, 1))),
    CALL(rt_sigtimedwait, 4, WAITS, OUT(FIXED(2, SIGINFO))),
    CALL(rt_sigreturn, 0, .after = after_sigreturn),
    CALL(rt_sigsuspend, 2, PLAIN), CALL(pause, 0, PLAIN), CALL(restart_syscall, 0, PLAIN),
    CALL(sigaltstack, 2, OUT(FIXED(2, STACK))),
    CALL(kill, 2, .before = before_kill, .after = after_kill), CALL(tkill, 2, .after = after_kill),
    CALL(tgkill, 3, .after = after_kill), CALL(pidfd_send_signal, 4, .after = after_kill),
    CALL(rt_sigqueueinfo, 3, .after = after_kill), CALL(rt_tgsigqueueinfo, 4, .after = after_kill),
    CALL(signalfd, 3, PLAIN), CALL(signalfd4, 4, PLAIN),

    /* Time. */
    CALL(clock_gettime, 2, QUICK, OUT(FIXED(2, TIME))),
    CALL(clock_getres, 2, QUICK, OUT(FIXED(2, TIME))),
    CALL(gettimeofday, 2, QUICK, OUT(FIXED(1, TIME), FIXED(2, 2 * INT))),
    CALL(time, 1, QUICK, OUT(FIXED(1, LONG))),
    CALL(times, 1, QUICK, OUT(FIXED(1, TMS))),
    CALL(nanosleep, 2, WAITS, OUT(UPDATED(2, TIME))),
    CALL(clock_nanosleep, 4, WAITS, OUT(UPDATED(4, TIME))),
    CALL(alarm, 1, QUICK),
    CALL(getitimer, 2, QUICK, OUT(FIXED(2, INTERVAL))),
    CALL(setitimer, 3, QUICK, OUT(FIXED(3, INTERVAL))),
    CALL(timer_create, 3, OUT(FIXED(3, INT))), CALL(timer_delete, 1, PLAIN),
    CALL(timer_settime, 4, QUICK, OUT(FIXED(4, INTERVAL))),
    CALL(timer_gettime, 2, QUICK, OUT(FIXED(2, INTERVAL))),
    CALL(timer_getoverrun, 1, QUICK), CALL(timerfd_create, 2, QUICK),
    CALL(timerfd_settime, 4, QUICK, OUT(FIXED(4, INTERVAL))),
    CALL(timerfd_gettime, 2, QUICK, OUT(FIXED(2, INTERVAL))),
    CALL(adjtimex, 1, OUT(UPDATED(1, TIMEX))), CALL(clock_adjtime, 2, OUT(UPDATED(2, TIMEX))),
    CALL(clock_settime, 2, PLAIN), CALL(settimeofday, 2, PLAIN),

    /* System V and POSIX IPC. */
    CALL(shmget, 3, PLAIN), CALL(shmctl, 3, .before = before_shmctl),
    CALL(shmat, 3, .before = before_shmat, .after = after_shmat),
    CALL(shmdt, 1, .after = after_shmdt),
    CALL(semget, 3, PLAIN), CALL(semop, 3, PLAIN), CALL(semtimedop, 4, PLAIN),
    CALL(semctl, 4, .before = before_semctl),
    CALL(msgget, 2, PLAIN), CALL(msgsnd, 4, PLAIN), CALL(msgctl, 3, .before = before_msgctl),
    CALL(msgrcv, 5, WAITS, .before = before_msgrcv),
    CALL(mq_open, 4, PLAIN), CALL(mq_unlink, 1, PLAIN), CALL(mq_notify, 2, PLAIN),
    CALL(mq_timedsend, 5, PLAIN), CALL(mq_timedreceive, 5, WAITS, OUT(BYTES(2, 3), FIXED(4, INT))),
    CALL(mq_getsetattr, 3, OUT(FIXED(3, MQ_ATTR))),

    /* The system. Most of these need privileges, and change no memory. */
    CALL(uname, 1, QUICK, OUT(FIXED(1, UTSNAME))),
    CALL(sysinfo, 1, QUICK, OUT(FIXED(1, SYSINFO))),
    CALL(getrandom, 3, QUICK, OUT(BYTES(1, 2))),
    CALL(syslog, 3, WAITS, .before = before_syslog),
    NEW_CALL(statmount, 4, OUT(ARRAY(2, 3, 1))), NEW_CALL(listmount, 4, OUT(COUNTED(2, 3, LONG))),
    CALL(mount, 5, PLAIN), CALL(umount2, 2, PLAIN), CALL(mount_setattr, 5, PLAIN),
    CALL(open_tree, 3, PLAIN), NEW_CALL(open_tree_attr, 5, PLAIN), CALL(move_mount, 5, PLAIN),
    CALL(fsopen, 2, PLAIN), CALL(fsconfig, 5, PLAIN), CALL(fsmount, 3, PLAIN), CALL(fspick, 3, PLAIN),
    CALL(chroot, 1, PLAIN), CALL(pivot_root, 2, PLAIN), CALL(acct, 1, PLAIN), CALL(vhangup, 0, PLAIN),
    CALL(sethostname, 2, PLAIN), CALL(setdomainname, 2, PLAIN), CALL(reboot, 4, PLAIN),
    CALL(swapon, 2, PLAIN), CALL(swapoff, 1, PLAIN), CALL(delete_module, 2, PLAIN),
    CALL(init_module, 3, PLAIN), CALL(finit_module, 3, PLAIN),
    CALL(kexec_load, 4, PLAIN), CALL(kexec_file_load, 5, PLAIN),
    CALL(iopl, 1, NOT_SUPPORTED), CALL(ioperm, 3, NOT_SUPPORTED), CALL(sysfs, 3, NOT_SUPPORTED),
    CALL(quotactl, 4, NOT_SUPPORTED), CALL(quotactl_fd, 4, NOT_SUPPORTED),
    CALL(uselib, 1, NOT_SUPPORTED), CALL(lookup_dcookie, 3, NOT_SUPPORTED),
    NEW_CALL(uretprobe, 0, NOT_SUPPORTED), NEW_CALL(uprobe, 0, NOT_SUPPORTED),

    /* The kernel would write memory behind our back. Programs expect that these may be absent. */
    CALL(io_uring_setup, 2, .flags = REFUSED), CALL(io_uring_enter, 6, .flags = REFUSED),
    CALL(io_uring_register, 4, .flags = REFUSED), CALL(rseq, 4, .flags = REFUSED),
    CALL(userfaultfd, 1, .flags = REFUSED), CALL(perf_event_open, 5, .flags = REFUSED),
    CALL(bpf, 3, .flags = REFUSED),
    CALL(io_setup, 2, NOT_SUPPORTED), CALL(io_destroy, 1, PLAIN), CALL(io_submit, 3, PLAIN),
    CALL(io_cancel, 3, PLAIN), CALL(io_getevents, 5, PLAIN), CALL(io_pgetevents, 6, PLAIN),

    /* Numbers that the kernel itself no longer serves, or never did. */
    CALL(_sysctl, 1, PLAIN), CALL(create_module, 2, PLAIN), CALL(get_kernel_syms, 1, PLAIN),
    CALL(query_module, 5, PLAIN), CALL(nfsservctl, 3, PLAIN), CALL(getpmsg, 5, PLAIN),
    CALL(putpmsg, 5, PLAIN), CALL(afs_syscall, 5, PLAIN), CALL(tuxcall, 3, PLAIN),
    CALL(security, 3, PLAIN), CALL(vserver, 5, PLAIN), CALL(epoll_ctl_old, 4, PLAIN),
    CALL(epoll_wait_old, 4, PLAIN),
};
/* clang-format on */

const struct syscall *syscall_find(uint64_t number)
{
    return number < SYSCALL_COUNT && table[number].name ? &table[number] : NULL;
}

void syscall_fill_rules(struct agent_rule rules[SYSCALL_COUNT])
{
    for (size_t number = 0; number < SYSCALL_COUNT; number++) {
        const struct syscall *row = &table[number];
        struct agent_rule *rule = &rules[number];
        *rule = (struct agent_rule){ row->guard, row->reads_fd, row->writes_fd };
        for (size_t i = 0; i < COUNT_OF(rule->outputs); i++)
            rule->outputs[i] = (struct agent_output){ row->outputs[i].pointer,
                                                      row->outputs[i].count, row->outputs[i].size };
    }
}

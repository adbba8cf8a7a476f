#!/usr/sbin/dtrace -s
/*
 * Prints each system call with its arguments decoded and its result, as strace does, but without
 * stopping the process. With -c or -p, only in that process tree.
 */
#pragma D option quiet

inline int is_watched = $target ? progenyof($target) : pid != $pid;
inline int SHOWN_BYTES = 32;

/*
 * A letter for each argument, or - if there are none:
 *   d int   l long   u unsigned   x hex   o octal   a directory descriptor
 *   s string   S string that the call writes   R, W bytes that it reads or writes
 *   f open's flags   p memory protection
 */
string shape[string];

BEGIN
{
	shape["read"] = "dRu"; shape["write"] = "dWu"; shape["open"] = "sfo"; shape["close"] = "d";
	shape["stat"] = "sx"; shape["fstat"] = "dx"; shape["lstat"] = "sx"; shape["poll"] = "xud";
	shape["lseek"] = "dld"; shape["mmap"] = "xupxdx"; shape["mprotect"] = "xup";
	shape["munmap"] = "xu"; shape["brk"] = "x"; shape["rt_sigaction"] = "dxxu";
	shape["rt_sigprocmask"] = "dxxu"; shape["ioctl"] = "dxx"; shape["pread64"] = "dRul";
	shape["pwrite64"] = "dWul"; shape["readv"] = "dxd"; shape["writev"] = "dxd";
	shape["access"] = "so"; shape["pipe"] = "x"; shape["select"] = "dxxxx";
	shape["sched_yield"] = "-"; shape["mremap"] = "xuuxx"; shape["madvise"] = "xud";
	shape["dup"] = "d"; shape["dup2"] = "dd"; shape["pause"] = "-"; shape["nanosleep"] = "xx";
	shape["alarm"] = "u"; shape["getpid"] = "-"; shape["sendfile"] = "ddxu";
	shape["socket"] = "ddd"; shape["connect"] = "dxu"; shape["accept"] = "dxx";
	shape["sendto"] = "dWuxxu"; shape["recvfrom"] = "dRuxxx"; shape["sendmsg"] = "dxx";
	shape["recvmsg"] = "dxx"; shape["shutdown"] = "dd"; shape["bind"] = "dxu";
	shape["listen"] = "dd"; shape["getsockname"] = "dxx"; shape["getpeername"] = "dxx";
	shape["socketpair"] = "dddx"; shape["setsockopt"] = "dddxu"; shape["getsockopt"] = "dddxx";
	shape["clone"] = "xxxxx"; shape["fork"] = "-"; shape["vfork"] = "-";
	shape["execve"] = "sxx"; shape["exit"] = "d"; shape["wait4"] = "dxxx";
	shape["kill"] = "dd"; shape["uname"] = "x"; shape["fcntl"] = "ddx"; shape["flock"] = "dd";
	shape["fsync"] = "d"; shape["fdatasync"] = "d"; shape["truncate"] = "sl";
	shape["ftruncate"] = "dl"; shape["getcwd"] = "Su"; shape["chdir"] = "s";
	shape["fchdir"] = "d"; shape["rename"] = "ss"; shape["mkdir"] = "so"; shape["rmdir"] = "s";
	shape["creat"] = "so"; shape["link"] = "ss"; shape["unlink"] = "s";
	shape["symlink"] = "ss"; shape["readlink"] = "sRu"; shape["chmod"] = "so";
	shape["fchmod"] = "do"; shape["chown"] = "sdd"; shape["fchown"] = "ddd";
	shape["lchown"] = "sdd"; shape["umask"] = "o"; shape["getuid"] = "-";
	shape["getgid"] = "-"; shape["geteuid"] = "-"; shape["getegid"] = "-";
	shape["setuid"] = "d"; shape["setgid"] = "d"; shape["setpgid"] = "dd";
	shape["getppid"] = "-"; shape["getpgrp"] = "-"; shape["setsid"] = "-";
	shape["statfs"] = "sx"; shape["fstatfs"] = "dx"; shape["getpriority"] = "dd";
	shape["setpriority"] = "ddd"; shape["prctl"] = "dxxxx"; shape["arch_prctl"] = "xx";
	shape["chroot"] = "s"; shape["sync"] = "-"; shape["umount2"] = "sx"; shape["gettid"] = "-";
	shape["getxattr"] = "ssxu"; shape["lgetxattr"] = "ssxu"; shape["futex"] = "xddxxd";
	shape["sched_getaffinity"] = "dux"; shape["getdents64"] = "dxu";
	shape["set_tid_address"] = "x"; shape["fadvise64"] = "dlud"; shape["clock_gettime"] = "dx";
	shape["clock_nanosleep"] = "ddxx"; shape["exit_group"] = "d"; shape["epoll_wait"] = "dxdd";
	shape["epoll_ctl"] = "dddx"; shape["tgkill"] = "ddd"; shape["waitid"] = "ddxxx";
	shape["openat"] = "asfo"; shape["mkdirat"] = "aso"; shape["fchownat"] = "asddx";
	shape["newfstatat"] = "asxx"; shape["unlinkat"] = "asx"; shape["renameat"] = "asas";
	shape["linkat"] = "asasx"; shape["symlinkat"] = "sas"; shape["readlinkat"] = "asRu";
	shape["fchmodat"] = "aso"; shape["faccessat"] = "aso"; shape["pselect6"] = "dxxxxx";
	shape["ppoll"] = "xuxxu"; shape["set_robust_list"] = "xu"; shape["epoll_pwait"] = "dxddxu";
	shape["accept4"] = "dxxx"; shape["eventfd2"] = "ux"; shape["epoll_create1"] = "x";
	shape["dup3"] = "ddx"; shape["pipe2"] = "xx"; shape["prlimit64"] = "ddxx";
	shape["renameat2"] = "asasx"; shape["getrandom"] = "xux"; shape["memfd_create"] = "sx";
	shape["execveat"] = "asxxx"; shape["statx"] = "asxxx"; shape["rseq"] = "xuxx";
	shape["clone3"] = "xu"; shape["close_range"] = "uux"; shape["openat2"] = "asxu";
	shape["faccessat2"] = "asox";
	shape["rt_sigreturn"] = "-";
}

self int64_t argument[6];
self string program;
self int is_inside;
this string shape;
this int64_t result;
this int has_returned;

inline string flag[int64_t value, int bit, string name] = value & bit ? name : "";
inline string open_flags[int64_t v] =
    strjoin(strjoin(strjoin((v & 3) == O_RDONLY ? "O_RDONLY" : (v & 3) == O_WRONLY ? "O_WRONLY" : "O_RDWR",
    strjoin(flag[v, O_CREAT, "|O_CREAT"], flag[v, O_EXCL, "|O_EXCL"])),
    strjoin(flag[v, O_TRUNC, "|O_TRUNC"], flag[v, O_APPEND, "|O_APPEND"])),
    strjoin(strjoin(flag[v, O_NONBLOCK, "|O_NONBLOCK"], flag[v, O_CLOEXEC, "|O_CLOEXEC"]),
    other_flags[v & ~(3 | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_CLOEXEC)]));
inline string other_flags[int v] = v ? strjoin("|", lltostr(v, 16)) : "";
inline string protection[int64_t v] = !(v & 7) ? "PROT_NONE" :
    substr(strjoin(strjoin(flag[v, 1, "|PROT_READ"], flag[v, 2, "|PROT_WRITE"]), flag[v, 4, "|PROT_EXEC"]), 1);

inline char kind[int i] = i < strlen(this->shape) ? this->shape[i] : '-';
/* After a failure, what the call would have read or written may not be there. */
inline int is_text[int i] = self->argument[i] != 0 && (kind[i] == 's' ? errno != EFAULT :
    (kind[i] == 'S' || kind[i] == 'R' || kind[i] == 'W') && this->result > 0);

inline string text[char kind, int64_t value] =
    kind == 'R' || kind == 'W' ? copyinstr(value, this->result < SHOWN_BYTES ? this->result : SHOWN_BYTES) :
    self->program != "" ? self->program : copyinstr(value);
inline string number[char kind, int64_t value] =
    kind == '-' ? "" :
    kind == 'a' && (int)value == -100 ? "AT_FDCWD" :
    kind == 'd' || kind == 'a' ? lltostr((int)value) :
    kind == 'l' || kind == 'u' || value == 0 && kind != 'f' && kind != 'p' ? lltostr(value) :
    kind == 'o' ? lltostr((uint32_t)value, 8) :
    kind == 'f' ? open_flags[value] :
    kind == 'p' ? protection[value] : lltostr(value, 16);

inline string before[int i] = strjoin(i > 0 && kind[i] != '-' ? ", " : "", is_text[i] ? "\"" : "");
inline string shown[int i] = is_text[i] ? text[kind[i], self->argument[i]] : number[kind[i], self->argument[i]];
inline string after[int i] = !is_text[i] ? "" :
    (kind[i] == 'R' || kind[i] == 'W') && this->result > strlen(shown[i]) ? "\"..." : "\"";
inline string outcome =
    !this->has_returned ? "?" :
    errno ? strjoin("-1 ", errno_name[errno]) :
    lltostr(this->result, probefunc == "mmap" || probefunc == "mremap" || probefunc == "brk" ? 16 : 10);

syscall:::entry
/is_watched/
{
	self->is_inside = 1;
	self->argument[0] = arg0; self->argument[1] = arg1; self->argument[2] = arg2;
	self->argument[3] = arg3; self->argument[4] = arg4; self->argument[5] = arg5;
}

/* Strings are read at return, when their pages are sure to be in memory, but exec's are gone by then. */
syscall::execve:entry, syscall::execveat:entry
/self->is_inside/
{
	self->program = "?";
	self->program = copyinstr(probefunc == "execve" ? arg0 : arg1);
}

syscall:::return
/self->is_inside/
{
	this->has_returned = 1;
	this->result = arg0;
}

syscall:::return, syscall::exit:entry, syscall::exit_group:entry, syscall::rt_sigreturn:entry
/self->is_inside/
{
	this->shape = shape[probefunc] != "" ? shape[probefunc] : "xxxxxx";
	printf("%7d %s(%s%S%s%s%S%s%s%S%s%s%S%s%s%S%s%s%S%s) = %s\n", tid, probefunc,
	    before[0], shown[0], after[0], before[1], shown[1], after[1], before[2], shown[2], after[2],
	    before[3], shown[3], after[3], before[4], shown[4], after[4], before[5], shown[5], after[5],
	    outcome);
}

syscall:::return
/self->is_inside/
{
	self->is_inside = 0;
	self->program = 0;
}

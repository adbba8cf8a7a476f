#!/usr/sbin/dtrace -s
/*
 * Each signal, with its sender and receiver. -c and -p narrow it to those that a process tree sends
 * or is sent. A signal from a timer or device is put down to the thread that was interrupted.
 */
#pragma D option quiet

BEGIN
{
	name[SIGHUP] = "HUP";       name[SIGINT] = "INT";       name[SIGQUIT] = "QUIT";
	name[SIGILL] = "ILL";       name[SIGTRAP] = "TRAP";     name[SIGABRT] = "ABRT";
	name[SIGBUS] = "BUS";       name[SIGFPE] = "FPE";       name[SIGKILL] = "KILL";
	name[SIGUSR1] = "USR1";     name[SIGSEGV] = "SEGV";     name[SIGUSR2] = "USR2";
	name[SIGPIPE] = "PIPE";     name[SIGALRM] = "ALRM";     name[SIGTERM] = "TERM";
	name[SIGSTKFLT] = "STKFLT"; name[SIGCHLD] = "CHLD";     name[SIGCONT] = "CONT";
	name[SIGSTOP] = "STOP";     name[SIGTSTP] = "TSTP";     name[SIGTTIN] = "TTIN";
	name[SIGTTOU] = "TTOU";     name[SIGURG] = "URG";       name[SIGXCPU] = "XCPU";
	name[SIGXFSZ] = "XFSZ";     name[SIGVTALRM] = "VTALRM"; name[SIGPROF] = "PROF";
	name[SIGWINCH] = "WINCH";   name[SIGIO] = "IO";         name[SIGPWR] = "PWR";
	name[SIGSYS] = "SYS";

	printf("%7s %-16s %7s %-16s %-7s %s\n", "PID", "SENDER", "TO", "RECEIVER", "SIGNAL", "FATE");
}

proc:::signal-send,
proc:::signal-discard
/$target == 0 || progenyof($target) || progenyof($target, args[1]->pr_addr)/
{
	printf("%7d %-16s %7d %-16s %-7s %s\n", pid, execname, args[1]->pr_pid, args[1]->pr_fname,
	    args[2] < SIGRTMIN ? name[args[2]] : lltostr(args[2]),
	    probename == "signal-send" ? "sent" : "ignored");
}

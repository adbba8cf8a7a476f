#include "cli/help.h"

static const char usage[] =
    "Usage: dtrace [FLAG...] -n 'PROBE [/PREDICATE/] [{ ACTIONS }]' [ARGUMENT...]\n"
    "       dtrace [FLAG...] -s SCRIPT [ARGUMENT...]\n"
    "       dtrace -l [-v] [-n PROBE]\n";

static const char details[] =
    "\n"
    "Traces the running system with programs in the D language. ARGUMENTs become $1, $2...\n"
    "\n"
    "Program (each may be repeated, and may have a predicate and actions):\n"
    "  -s FILE                          a script; - reads standard input\n"
    "  -n [[[PROV:]MOD:]FUNC:]NAME      probes by name\n"
    "  -f [[PROV:]MOD:]FUNC             probes by function\n"
    "  -m [PROV:]MOD                    probes by module\n"
    "  -P PROV                          probes by provider\n"
    "  -i ID                            a probe by its number\n"
    "\n"
    "Target (the first is $target; tracing stops when all have ended):\n"
    "  -c COMMAND     run a command, without a shell\n"
    "  -p PID         follow a running process\n"
    "  --replay DIR   trace a recording of unstir record, and not the running system\n"
    "\n"
    "Output:\n"
    "  -q             print only what the program prints\n"
    "  -F             indent by entry and return\n"
    "  -o FILE        append the output to a file\n"
    "  -x oformat=FMT print json, folded stacks or a flamegraph in place of text\n"
    "  -b SIZE        size of each CPU's buffer, such as 16m\n"
    "\n"
    "Inspection:\n"
    "  -l             list probes, and do not enable them\n"
    "  -v             report stability; with -l, the types of arguments\n"
    "  -e             compile, then exit\n"
    "  -S             show the compiled code\n"
    "  -V             show the version\n"
    "\n"
    "Preprocessor and libraries:\n"
    "  -C             run cpp over scripts\n"
    "  -D NAME[=VAL]  define a macro\n"
    "  -U NAME        undefine a macro\n"
    "  -I DIR         look there for included files\n"
    "  -H             show the files that are included\n"
    "  -L DIR         load the D libraries there\n"
    "\n"
    "Building programs with probes (-s names the provider file; -o is overwritten):\n"
    "  -h             write a C header\n"
    "  -G             write an object to link with\n"
    "\n"
    "Other:\n"
    "  -x OPT[=VAL]   set an option, overriding #pragma D option\n"
    "  -w             allow destructive actions\n"
    "  -Z             allow descriptions that match no probe\n"
    "  -64, -X a|c|s|t  accepted for old scripts; no effect\n"
    "\n"
    "Examples:\n"
    "  Count a command's system calls:\n"
    "    dtrace -n 'syscall:::entry /pid == $target/ { @[probefunc] = count(); }' -c 'ls -l'\n"
    "  Show the files that are being opened:\n"
    "    dtrace -qn 'syscall::openat:entry { printf(\"%s %s\\n\", execname, copyinstr(arg1)); }'\n"
    "  Chart the sizes of reads, for each program, until Ctrl-C:\n"
    "    dtrace -n 'syscall::read:return /arg0 >= 0/ { @[execname] = quantize(arg0); }'\n"
    "  See what is on the CPUs for five seconds:\n"
    "    dtrace -n 'profile-997 { @[execname] = count(); } tick-5s { exit(0); }'\n"
    "  List probes:\n"
    "    dtrace -l -n 'syscall::*read*:entry'\n"
    "\n"
    "Exit status: 0, or the value given to exit(); 1 on failure; 2 for bad usage.\n"
    "See dtrace(8) for more.\n";

void help_print_usage(FILE *out)
{
    (void)fprintf(out, "%sTry 'dtrace --help' for the flags and some examples.\n", usage);
}

void help_print_full(FILE *out)
{
    (void)fprintf(out, "%s%s", usage, details);
}

void help_print_version(FILE *out)
{
    (void)fputs("dtrace: unstir " UNSTIR_VERSION "\n", out);
}

const char *help_version(void)
{
    return UNSTIR_VERSION;
}

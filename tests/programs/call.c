/*
 * call NAME [ARGUMENT...] [, NAME...]: makes those system calls and ignores their results.
 * An argument that is not a number is passed as a pointer to its text.
 */
#include <string.h>
#include <sys/syscall.h>

#include "base/util.h"

static const struct {
    const char *name;
    long number;
} calls[] = {
    { "close", SYS_close },   { "getpriority", SYS_getpriority },
    { "lseek", SYS_lseek },   { "openat", SYS_openat },
    { "read", SYS_read },     { "umask", SYS_umask },
    { "sendto", SYS_sendto }, { "write", SYS_write },
};

static long argument_value(const char *word)
{
    char *end;
    long number = strtol(word, &end, 0);
    return *word && !*end ? number : (long)word;
}

static long call_number(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strcmp(calls[i].name, name) == 0)
            return calls[i].number;
    exit(2);
}

int main(int argc, char **argv)
{
    for (int at = 1; at < argc; at++) {
        long number = call_number(argv[at++]);
        long with[6] = { 0 };
        for (size_t i = 0; at < argc && strcmp(argv[at], ",") != 0 && i < COUNT_OF(with); i++)
            with[i] = argument_value(argv[at++]);
        syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
    }
    return 0;
}

/* What the subcommands for recordings share. */
#include "cli/recordings.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define FIRST_SHOWN_NS NS_PER_S
#define REFRESH_NS (250 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"
#define SHELL_SIGNAL_BASE 128

void hold_closed_streams(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close_fd(&fd);
}

int pass_on_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t only;
    (void)fflush(stdout);
    prctl(PR_SET_DUMPABLE, 0); /* a core of ours would be of no use */
    (void)signal(WTERMSIG(status), SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), WTERMSIG(status));
    return SHELL_SIGNAL_BASE + WTERMSIG(status);
}

int usage_error(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, "unstir %s: ", command);
    (void)vfprintf(stderr, format, arguments);
    (void)fprintf(stderr, "\nSee unstir %s --help.\n", command);
    va_end(arguments);
    return EXIT_OWN_FAILURE;
}

int option_error(const char *command, int letter, char *const *argv)
{
    if (letter == ':')
        return usage_error(command, "%s needs a value", argv[optind - 1]);
    if (optopt && optopt < CHAR_MAX)
        return usage_error(command, "there is no option -%c", optopt);
    return usage_error(command, "there is no option %s", argv[optind - 1]);
}

bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

bool parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMGT";
    char digits[32];
    size_t length = strspn(text, "0123456789");
    const char *unit = text[length] ? strchr(units, text[length] & ~' ') : NULL;
    if (length >= sizeof(digits) || (text[length] && (!unit || !*unit || text[length + 1])))
        return false;
    (void)snprintf(digits, sizeof(digits), "%.*s", (int)length, text);
    return parse_number(digits, size) &&
           !__builtin_mul_overflow(*size, UINT64_C(1) << (unit ? 10 * (unit - units + 1) : 0),
                                   size);
}

bool status_line_is_due(struct status_line *line)
{
    if (line->due_ns == UINT64_MAX)
        return false;
    uint64_t now_ns = monotonic_ns();
    if (!line->due_ns)
        line->due_ns = isatty(STDERR_FILENO) ? now_ns + FIRST_SHOWN_NS : UINT64_MAX;
    if (now_ns < line->due_ns)
        return false;
    line->due_ns = now_ns + REFRESH_NS;
    return tcgetpgrp(STDERR_FILENO) == getpgrp() || tcgetpgrp(STDERR_FILENO) < 0;
}

void status_line_show(struct status_line *line, const char *format, ...)
{
    char text[80];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, ERASE_LINE "%s", text);
    line->is_shown = true;
}

void status_line_clear(struct status_line *line)
{
    if (line->is_shown)
        (void)fputs(ERASE_LINE, stderr);
    line->is_shown = false;
    if (line->due_ns && line->due_ns != UINT64_MAX)
        line->due_ns = monotonic_ns() + FIRST_SHOWN_NS;
}

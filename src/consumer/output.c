#include "consumer/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define STATUS_OF_SIGNALS 128
#define MAX_CAPTURED_SIZE (64 * MIB)

static bool destination_open(struct destination *destination, const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        return fail(err, NOWHERE, errno, "cannot open %s", path);
    size_t size = strlen(path) + 1;
    *destination = (struct destination){ fd, memcpy(must_calloc(1, size), path, size) };
    return true;
}

static void destination_close(struct destination *destination)
{
    if (destination->path)
        close_fd(&destination->fd);
    free(destination->path);
    destination->path = NULL;
}

static const struct destination *current(const struct output *output)
{
    return output->redirected.path ? &output->redirected : &output->original;
}

static const char *current_name(const struct output *output)
{
    return current(output)->path ? current(output)->path : "standard output";
}

bool output_is_named(const struct output *output)
{
    return current(output)->path != NULL;
}

bool output_open(struct output *output, const char *path, struct error *err)
{
    *output = (struct output){ .original.fd = STDOUT_FILENO };
    return !path || destination_open(&output->original, path, err);
}

void output_close(struct output *output)
{
    destination_close(&output->redirected);
    destination_close(&output->original);
    chars_free(&output->pending);
}

/* Returns 0 or an errno. */
static int write_all(int fd, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            /* Whoever shares the terminal or pipe has made it non-blocking. */
            (void)poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

void output_flush(struct output *output)
{
    size_t size = output->pending.length;
    output->pending.length = 0;
    if (output->has_failed)
        return;
    int cause = write_all(current(output)->fd, output->pending.bytes, size);
    if (cause) {
        output->has_failed = true;
        error_set(&output->failure, NOWHERE, cause, "cannot write to %s", current_name(output));
    }
}

void output_fail(struct output *output, const struct error *failure)
{
    output->has_failed = true;
    output->failure = *failure;
}

bool output_check(struct output *output, struct error *err)
{
    output_flush(output);
    if (output->has_failed)
        *err = output->failure;
    return !output->has_failed;
}

bool output_redirect(struct output *output, const char *path, struct error *err)
{
    output_flush(output);
    struct destination next = { 0 };
    if (path[0] && !destination_open(&next, path, err))
        return false;
    destination_close(&output->redirected);
    output->redirected = next;
    return true;
}

bool output_truncate(struct output *output, struct error *err)
{
    output_flush(output);
    int fd = current(output)->fd;
    if (ftruncate(fd, 0) == 0) {
        (void)lseek(fd, 0, SEEK_SET);
        return true;
    }
    return errno == EINVAL || fail(err, NOWHERE, errno, "cannot truncate %s", current_name(output));
}

/* Returns 0 or an errno. The child inherits neither the tracer's blocked nor ignored signals. */
static int spawn_shell(const char *command, int output_fd, pid_t *child)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (!cause) {
        char shell[] = "sh";
        char flag[] = "-c";
        char end_of_flags[] = "--";
        AUTO_FREE char *text = strdup(command);
        char *arguments[] = { shell, flag, end_of_flags, text, NULL };
        cause = text ? posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ)
                     : ENOMEM;
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static int wait_for_shell(pid_t child)
{
    int ending = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    return WIFSIGNALED(ending) ? STATUS_OF_SIGNALS + WTERMSIG(ending) : WEXITSTATUS(ending);
}

bool output_run_command(struct output *output, const char *command, struct error *err)
{
    output_flush(output);
    pid_t child = 0;
    int cause = spawn_shell(command, current(output)->fd, &child);
    if (cause)
        return fail(err, NOWHERE, cause, "cannot run /bin/sh");
    wait_for_shell(child);
    return true;
}

/* Stops when the shell has ended and the pipe is empty: a job that it left may hold that open. */
static bool gather(int pipe_fd, pid_t child, struct chars *printed)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd waits[] = { { pipe_fd, POLLIN }, { pidfd, POLLIN } };
    while (TEMP_FAILURE_RETRY(poll(waits, COUNT_OF(waits), -1)) > 0) {
        char block[4096];
        ssize_t size = read(pipe_fd, block, sizeof(block));
        if (size <= 0)
            break;
        put_bytes(printed, block, (size_t)size);
        if (printed->length > MAX_CAPTURED_SIZE)
            return false;
    }
    return true;
}

bool capture_command(const char *command, struct chars *printed, int *status, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(err, NOWHERE, errno, "cannot make a pipe");
    AUTO_CLOSE int reading = ends[0];
    (void)fcntl(reading, F_SETFL, O_NONBLOCK);
    pid_t child = 0;
    int cause = spawn_shell(command, ends[1], &child);
    close(ends[1]);
    if (cause)
        return fail(err, NOWHERE, cause, "cannot run /bin/sh");
    bool is_whole = gather(reading, child, printed);
    close_fd(&reading);
    *status = wait_for_shell(child);
    return is_whole || fail(err, NOWHERE, 0, "it printed more than 64 MiB; redirect it to a file");
}

/* Opens a recording, and meets the debugger. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "replay/gdb/server.h"
#include "replay/log/folder.h"
#include "replay/timeline/bookmarks.h"
#include "replay/timeline/landmarks.h"

#define MEMORY_SHARE 4
#define TEMPORARY_PATH_LIMIT 70 /* so that the socket's name fits */

/* For the handler of signals, which ends the session in good order. */
static volatile sig_atomic_t connection = -1, listener = -1, ending_signal;

static void end_session(int number)
{
    ending_signal = number;
    shutdown(connection, SHUT_RDWR);
    shutdown(listener, SHUT_RDWR);
}

static void handle_signals(bool has_own_gdb)
{
    struct sigaction ends = { .sa_handler = end_session }, ignores = { .sa_handler = SIG_IGN };
    sigaction(SIGTERM, &ends, NULL);
    sigaction(SIGHUP, &ends, NULL);
    sigaction(SIGINT, has_own_gdb ? &ignores : &ends, NULL);
    sigaction(SIGPIPE, &ignores, NULL);
}

static void pass_output(void *context, int stream, const void *bytes, size_t size)
{
    const struct debugger_options *options = ((struct server *)context)->options;
    if (options->output)
        options->output(options->context, stream, bytes, size);
}

static bool is_interrupted(void *context)
{
    return link_is_interrupted(&((struct server *)context)->session.link);
}

static void show_progress(void *context)
{
    const struct server *server = context;
    if (server->is_starting)
        server->options->progress(server->options->context, server->replayer->pending_number,
                                  log_extent(server->replayer->log)->event_count);
}

static bool open_recording(struct server *server, struct error *err)
{
    const struct debugger_options *options = server->options;
    struct timeline_hooks hooks = { server, pass_output, is_interrupted, show_progress,
                                    accepts_condition };
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    int fd = folder_open_log(options->recording, err);
    if (fd < 0)
        return false;
    AUTO_FREE char *path = realpath(arena_printf(&server->arena, "/proc/self/fd/%d", fd), NULL);
    server->folder =
        path ? arena_strndup(&server->arena, path, (size_t)(basename(path) - path - 1)) : "";
    uint64_t budget = machine.totalram * machine.mem_unit / MEMORY_SHARE;
    server->timeline = timeline_open(
        fd, hooks, options->checkpoint_bytes ? options->checkpoint_bytes : budget, err);
    server->replayer = server->timeline ? server->timeline->replayer : NULL;
    return server->timeline;
}

static bool go_to_start(struct server *server, struct error *err)
{
    const struct debugger_options *options = server->options;
    struct replayer *replayer = server->replayer;
    uint32_t process = options->process;
    server->start = (struct instant){ 1, .count = NO_COUNT };
    if (options->start && !bookmarks_resolve(server->folder, options->start, &server->start, err))
        return false;
    if (!options->start && process &&
        !landmark_of_process(replayer->log, server->timeline->process, process, &server->start,
                             err))
        return false;
    server->is_starting = true;
    bool has_arrived =
        (!options->start && !process) || jump_to(server, server->start, process, err);
    server->is_starting = false;
    options->progress(options->context, 0, 0);
    if (has_arrived && !process)
        process = (replayer->current ? replayer->current : replayer->threads.items[0])->process;
    server->timeline->process = server->start_process = process;
    return has_arrived;
}

static bool make_workspace(struct server *server, struct error *err)
{
    const char *top = getenv("TMPDIR");
    if (!top || top[0] != '/' || strlen(top) > TEMPORARY_PATH_LIMIT || strpbrk(top, ":\n"))
        top = "/tmp";
    server->workspace = mkdtemp(arena_printf(&server->arena, "%s/unstir-XXXXXX", top));
    return server->workspace || fail(err, NOWHERE, errno, "cannot make a folder in %s", top);
}

/* Gives the address as gdb's `target` takes it, or NULL. */
static const char *listen_on(struct server *server, int port, struct error *err)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in loopback;
    } address = { .local.sun_family = AF_UNIX };
    socklen_t size = sizeof(address);
    if (port == NO_PORT)
        (void)snprintf(address.local.sun_path, sizeof(address.local.sun_path), "%s/socket",
                       server->workspace);
    else
        address.loopback =
            (struct sockaddr_in){ AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) } };
    listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (listener >= 0 && bind(listener, &address.any, sizeof(address.local)) == 0 &&
        listen(listener, 1) == 0 && getsockname(listener, &address.any, &size) == 0)
        return port == NO_PORT
                   ? arena_strdup(&server->arena, address.local.sun_path)
                   : arena_printf(&server->arena, "127.0.0.1:%u", ntohs(address.loopback.sin_port));
    if (port == NO_PORT)
        error_set(err, NOWHERE, errno, "cannot make a socket in %s", server->workspace);
    else
        error_set(err, NOWHERE, errno, "cannot listen on 127.0.0.1:%d", port);
    return NULL;
}

static const char *open_server(struct server *server, int port, struct error *err)
{
    if (!open_recording(server, err) || !go_to_start(server, err) || !make_workspace(server, err))
        return NULL;
    const char *address = listen_on(server, port, err);
    return address && write_init_script(server, address, err) ? address : NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    (void)remove(path);
    return 0;
}

static void close_server(struct server *server)
{
    if (listener >= 0)
        close(listener);
    if (server->workspace)
        nftw(server->workspace, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    timeline_close(server->timeline);
    free(server->packet.bytes);
    free(server->reply.bytes);
    arena_free(&server->arena);
    if (ending_signal) {
        (void)signal(ending_signal, SIG_DFL);
        (void)raise(ending_signal);
    }
}

/* Serves one connection. False if there will be none, or the process behind `pidfd` has ended. */
static bool serve_next(struct server *server, int pidfd)
{
    struct pollfd waits[] = { { listener, POLLIN }, { pidfd, POLLIN } };
    if (ending_signal || !find_thread(server, (struct thread_name){ 0 }))
        return false;
    if (poll(waits, COUNT_OF(waits), -1) < 0)
        return errno == EINTR;
    AUTO_CLOSE int fd = waits[1].revents ? -1 : accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return false;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    connection = fd;
    if (!ending_signal)
        serve(server, fd);
    connection = -1;
    return true;
}

static pid_t start_gdb(struct server *server, char *const *arguments, struct error *err)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    const char *script = arena_printf(&server->arena, "%s/" INIT_SCRIPT, server->workspace);
    const char *ours[] = { "gdb", "-q", "-x", script };
    char **argv = NEW_ARRAY(&server->arena, char *, COUNT_OF(ours) + count + 1);
    memcpy(argv, ours, sizeof(ours));
    memcpy(argv + COUNT_OF(ours), arguments, count * sizeof(argv[0]));
    int ends[2], cause = 0;
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        surroundings_leave(&server->replayer->surroundings);
        execvp(argv[0], argv);
        cause = errno;
        _exit(write(ends[1], &cause, sizeof(cause)) < 0);
    }
    if (pid < 0) {
        error_set(err, NOWHERE, errno, "cannot fork");
        return -1;
    }
    close(ends[1]);
    bool has_failed = read(ends[0], &cause, sizeof(cause)) > 0;
    close(ends[0]);
    if (!has_failed)
        return pid;
    tracee_wait(pid);
    error_set(err, NOWHERE, cause, "cannot run gdb (Debian's package is gdb)");
    return -1;
}

bool debugger_run_gdb(const struct debugger_options *options, char *const *arguments, int *status,
                      struct error *err)
{
    struct server server = { options };
    pid_t pid = open_server(&server, NO_PORT, err) ? start_gdb(&server, arguments, err) : -1;
    if (pid > 0) {
        AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
        handle_signals(true);
        while (serve_next(&server, pidfd) && pidfd >= 0)
            continue;
        if (ending_signal)
            kill(pid, ending_signal);
        *status = tracee_wait(pid);
    }
    close_server(&server);
    return pid > 0;
}

bool debugger_listen(const struct debugger_options *options, int port, FILE *out, struct error *err)
{
    struct server server = { options };
    const char *address = open_server(&server, port, err);
    if (address) {
        handle_signals(false);
        (void)fprintf(out, "Listening on %s\nConnect with: gdb -x %s/" INIT_SCRIPT "\n", address,
                      server.workspace);
        (void)fflush(out);
        while (serve_next(&server, -1) && !server.session.has_ended)
            continue;
    }
    close_server(&server);
    return address;
}

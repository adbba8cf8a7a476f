#include "net/host/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"

#define LONGEST_ANSWER (4096 * MIB)

union files {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static struct sockaddr_un socket_address(void)
{
    struct stat space = { 0 };
    (void)stat("/proc/thread-self/ns/net", &space);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    (void)snprintf(address.sun_path, sizeof(address.sun_path), RUN_DIRECTORY "/net-%ju.sock",
                   (uintmax_t)space.st_ino);
    return address;
}

static struct ucred other_end(int connection)
{
    struct ucred who = { .uid = (uid_t)-1 };
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){ sizeof(who) });
    return who;
}

int control_connect(pid_t *engine, struct error *err)
{
    struct sockaddr_un address = socket_address();
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd >= 0 && !connect(fd, (const struct sockaddr *)&address, sizeof(address))) {
        if (engine)
            *engine = other_end(fd).pid;
        return fd;
    }
    if (errno == ENOENT || errno == ECONNREFUSED)
        error_set(err, NOWHERE, 0,
                  "no engine is running in this network namespace; -n NAME picks another");
    else
        error_set(err, NOWHERE, errno, "cannot reach the engine%s",
                  errno == EACCES ? ", which only root may do" : "");
    close_fd(&fd);
    return -1;
}

int control_listen(struct error *err)
{
    (void)mkdir(RUN_DIRECTORY, 0700);
    /* Held until the socket listens, so that of two engines that start at once, one finds the
     * other. */
    AUTO_CLOSE int lock = open(RUN_DIRECTORY, O_RDONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX)) {
        error_set(err, NOWHERE, errno, "cannot use " RUN_DIRECTORY "%s",
                  geteuid() ? " (the engine needs root)" : "");
        return -1;
    }
    pid_t other;
    AUTO_CLOSE int rival = control_connect(&other, err);
    if (rival >= 0) {
        error_set(err, NOWHERE, 0, "process %d is already the engine of this network namespace",
                  other);
        return -1;
    }
    control_remove();
    struct sockaddr_un address = socket_address();
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || fchmod(fd, 0600) ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN)) {
        error_set(err, NOWHERE, errno, "cannot listen on %s", address.sun_path);
        close_fd(&fd);
    }
    return fd;
}

void control_remove(void)
{
    unlink(socket_address().sun_path);
}

int control_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0 && other_end(fd).uid != 0)
        close_fd(&fd);
    return fd;
}

static struct msghdr message_with(struct iovec *part, union files *files)
{
    return (struct msghdr){
        .msg_iov = part, .msg_iovlen = 1, .msg_control = files, .msg_controllen = sizeof(*files)
    };
}

void control_answer(int connection, bool succeeded, int output, int messages)
{
    const int fds[] = { output, messages };
    union files files = { { CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS } };
    memcpy(CMSG_DATA(&files.header), fds, sizeof(fds));
    struct iovec part = { &succeeded, 1 };
    struct msghdr message = message_with(&part, &files);
    sendmsg(connection, &message, MSG_NOSIGNAL);
}

static bool read_back(struct arena *arena, int fd, char **text, struct error *err)
{
    struct file_contents contents;
    lseek(fd, 0, SEEK_SET);
    if (!file_read_fd(arena, fd, "the engine's answer", LONGEST_ANSWER, &contents, err))
        return false;
    *text = contents.bytes;
    return true;
}

bool control_ask(struct arena *arena, int connection, size_t count, const char *const *words,
                 struct answer *answer, struct error *err)
{
    char *request = arena_alloc(arena, LONGEST_REQUEST), *end = request;
    for (size_t i = 0; i < count; i++) {
        if (strlen(words[i]) >= (size_t)(request + LONGEST_REQUEST - end))
            return fail(err, NOWHERE, 0, "a command has at most %d bytes", LONGEST_REQUEST);
        end = stpcpy(end, words[i]) + 1;
    }
    union files files = { 0 };
    struct iovec part = { &answer->succeeded, 1 };
    struct msghdr message = message_with(&part, &files);
    int fds[2];
    errno = 0;
    if (send(connection, request, (size_t)(end - request), MSG_NOSIGNAL) < 0 ||
        recvmsg(connection, &message, MSG_CMSG_CLOEXEC) != 1 ||
        files.header.cmsg_len != CMSG_LEN(sizeof(fds)))
        return fail(err, NOWHERE, errno, "the engine did not answer");
    memcpy(fds, CMSG_DATA(&files.header), sizeof(fds));
    AUTO_CLOSE int output = fds[0];
    AUTO_CLOSE int messages = fds[1];
    return read_back(arena, output, &answer->output, err) &&
           read_back(arena, messages, &answer->messages, err);
}

bool enter_namespace(const char *name, struct error *err)
{
    char path[512];
    (void)snprintf(path, sizeof(path), "/run/netns/%s", name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || setns(fd, CLONE_NEWNET))
        return fail(err, NOWHERE, errno, "cannot enter the network namespace %s%s", name,
                    errno == EPERM ? " (that needs root)" : "");
    return true;
}

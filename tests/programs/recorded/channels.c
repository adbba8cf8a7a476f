/* Descriptors of each kind, and calls that the recorder treats in its own way. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <poll.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include "scenes.h"

static int ends[2];
static uint64_t block[32768];

static void *fill(void *unused)
{
    for (size_t i = 0; i < COUNT_OF(block); i++)
        block[i] = i % 1024 ? i : now_ns();
    MUST(write(ends[1], block, sizeof(block)) == sizeof(block) && close(ends[1]) == 0);
    return unused;
}

static void drain(void)
{
    uint8_t bytes[3000];
    struct iovec parts[] = { { bytes, 1000 }, { bytes + 1000, 2000 } };
    uint64_t total = 0, sum = 0;
    for (ssize_t count; (count = readv(ends[0], parts, 2)) > 0; total += (uint64_t)count)
        sum += hash(bytes, (size_t)count);
    MUST(total == sizeof(block));
    show("sum", sum);
}

static void pipes(void)
{
    MUST(pipe(ends) == 0);
    pthread_t thread = start(fill, NULL);
    drain();
    join(thread);
}

static size_t asked = sizeof(uint64_t);

static void *read_word(void *word)
{
    MUST(read(ends[0], word, asked) == sizeof(uint64_t));
    return NULL;
}

/* The kernel's write must reach the spinning thread at the same moment in a replay. */
static void watch_buffer(void)
{
    volatile uint64_t *word = map(asked, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, -1);
    uint64_t mark = now_ns(), spins = 0;
    pthread_t thread = start(read_word, (void *)word);
    pid_t child = fork();
    if (!child)
        _exit(usleep(5000) || write(ends[1], &mark, sizeof(mark)) < 0);
    while (!*word)
        spins++;
    join(thread);
    MUST(*word == mark && status_of(child) == 0);
    show("spins", spins);
}

static void buffer_watched_by_thread(void)
{
    MUST(pipe(ends) == 0);
    watch_buffer();
}

static void huge_buffer_watched_by_thread(void)
{
    asked = 1 << 28;
    buffer_watched_by_thread();
}

static void huge_buffer_for_datagram(void)
{
    asked = 1 << 28;
    MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    watch_buffer();
}

static void named_pipe(void)
{
    unlink("fifo");
    MUST(mkfifo("fifo", 0600) == 0);
    pid_t child = fork();
    if (!child) {
        ends[1] = open("fifo", O_WRONLY);
        fill(NULL);
        _exit(0);
    }
    ends[0] = open("fifo", O_RDONLY);
    drain();
    MUST(status_of(child) == 0);
}

static void tcp(void)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } }, peer = { 0 };
    socklen_t size = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(server, &address, size) == 0 && listen(server, 1) == 0);
    MUST(getsockname(server, &address, &size) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(ends[1], &address, size) == 0);
    pthread_t thread = start(fill, NULL);
    ends[0] = accept(server, &peer, &size);
    drain();
    join(thread);
    show("port", peer.sin_port);
}

static void messages(void)
{
    uint64_t mark = now_ns(), got[2] = { 0 };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct iovec part = { &mark, sizeof(mark) }, parts[] = { { got, 8 }, { got + 1, 8 } };
    struct msghdr message = { NULL, 0, &part, 1, control, sizeof(control) };
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &ends[0], sizeof(int));
    for (int i = 0; i < 3; i++)
        MUST(sendmsg(ends[0], &message, 0) == sizeof(mark));
    MUST(recvmsg(ends[1], &message, 0) == sizeof(mark));
    struct mmsghdr both[] = { { { NULL, 0, parts, 1 } }, { { NULL, 0, parts + 1, 1 } } };
    MUST(recvmmsg(ends[1], both, 2, 0, NULL) == 2 && got[1] == mark && both[1].msg_len == 8);
    show("control", hash(control, sizeof(control)) + got[0]);

    long letter[2] = { 1, (long)mark }, opened[2] = { 0 };
    int queue = msgget(IPC_PRIVATE, 0600);
    MUST(msgsnd(queue, letter, 8, 0) == 0 && msgrcv(queue, opened, 8, 0, 0) == 8);
    MUST(msgctl(queue, IPC_RMID, NULL) == 0);
    show("letter", (uint64_t)opened[1]);
}

static void waiting_for_many(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGUSR1);
    MUST(sigprocmask(SIG_BLOCK, &only, NULL) == 0 && raise(SIGUSR1) == 0);
    int fds[] = { timerfd_create(CLOCK_MONOTONIC, 0), eventfd(3, 0), signalfd(-1, &only, 0),
                  inotify_init() };
    int epoll = epoll_create1(0);
    MUST(timerfd_settime(fds[0], 0, &(struct itimerspec){ { 0 }, { 0, 3000000 } }, NULL) == 0);
    MUST(inotify_add_watch(fds[3], ".", IN_OPEN) >= 0 && open(".", O_RDONLY) >= 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i],
                        &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .fd = fds[i] } }));
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct epoll_event event;
        struct timeval patience = { 100 };
        char bytes[512] = "";
        fd_set set;
        MUST(epoll_wait(epoll, &event, 1, -1) == 1);
        struct pollfd one = { event.data.fd, POLLIN };
        FD_ZERO(&set);
        FD_SET(one.fd, &set);
        MUST(poll(&one, 1, -1) == 1 && one.revents == POLLIN);
        MUST(select(one.fd + 1, &set, NULL, NULL, &patience) == 1 && read(one.fd, bytes, 512) > 0);
        show("read", hash(bytes, sizeof(bytes)) + (uint64_t)patience.tv_usec);
    }
}

static void terminal(void)
{
    int master, slave, waiting = 0;
    struct winsize size = { (unsigned short)now_ns(), 80 }, seen;
    struct termios modes;
    char line[16] = "";
    MUST(openpty(&master, &slave, NULL, NULL, &size) == 0 && isatty(slave));
    MUST(tcgetattr(slave, &modes) == 0 && modes.c_lflag & ICANON);
    modes.c_lflag &= ~(unsigned)ECHO;
    MUST(tcsetattr(slave, TCSANOW, &modes) == 0 && ioctl(slave, TIOCGWINSZ, &seen) == 0);
    MUST(write(master, "ab\177c\n", 5) == 5 && poll(&(struct pollfd){ slave, POLLIN }, 1, -1) == 1);
    MUST(ioctl(slave, FIONREAD, &waiting) == 0 && waiting == 3);
    MUST(read(slave, line, sizeof(line)) == 3 && !strcmp(line, "ac\n"));
    show("rows", seen.ws_row);
}

static void ways_to_print(void)
{
    char text[32];
    int fd = open("text", O_RDWR | O_CREAT | O_TRUNC, 0600), copy = dup(STDOUT_FILENO);
    size_t size = (size_t)snprintf(text, sizeof(text), "%lu\n", now_ns());
    MUST(write(fd, text, size) > 0 && write(copy, text, size) > 0);
    MUST(writev(STDERR_FILENO, (struct iovec[]){ { text, 3 }, { text, size } }, 2) > 0);
    MUST(sendfile(STDOUT_FILENO, fd, &(off_t){ 2 }, size) > 0);
    MUST(dup2(fd, STDOUT_FILENO) >= 0 && write(STDOUT_FILENO, "hidden", 6) == 6);
}

static void bad_buffers(void)
{
    static const struct timespec fixed = { 0, 1 };
    char *edge = (char *)map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1) + PAGE;
    int fd = open("/proc/self/exe", O_RDONLY);
    MUST(mprotect(edge, PAGE, PROT_NONE) == 0);
    MUST(read(fd, edge, 10) == -1 && errno == EFAULT && read(fd, edge - 4, 10) == 4);
    MUST(syscall(SYS_fstat, fd, edge - 64) == -1 && errno == EFAULT);
    MUST(syscall(SYS_nanosleep, &fixed, &fixed) == 0);
    show("edge", hash(edge - 64, 64) + now_ns());
}

static void own_seccomp_filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ COUNT_OF(code), code }));
    MUST(syscall(SYS_getppid) == -1 && errno == EPERM);
    show("now", now_ns());
}

/* In a network namespace of its own. */
static void interfaces(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ethtool_value link = { ETHTOOL_GLINK, 7 };
    struct ifreq request = { .ifr_name = "lo", .ifr_mtu = 2000 };
    MUST(ioctl(fd, SIOCSIFMTU, &request) == 0);
    request.ifr_data = (void *)&link;
    MUST(ioctl(fd, SIOCETHTOOL, &request) == 0 && link.data == 0);
}

/* The argument is a number, and perhaps its second argument after a comma. */
static void one_call(void)
{
    char *rest;
    long number = strtol(argument, &rest, 0), second = *rest ? strtol(rest + 1, NULL, 0) : 0;
    show("before", 0);
    show("errno", syscall(number, 0L, second, 0L, 0L, 0L, 0L) < 0 ? (uint64_t)errno : 0);
}

static void old_interrupt(void)
{
    __asm__ volatile("int $0x80" : : "a"(20));
}

MAIN(SCENE(pipes), SCENE(buffer_watched_by_thread), SCENE(named_pipe), SCENE(tcp), SCENE(messages),
     SCENE(waiting_for_many), SCENE(terminal), SCENE(ways_to_print), SCENE(bad_buffers),
     SCENE(own_seccomp_filter), SCENE(huge_buffer_watched_by_thread),
     HELPED_SCENE(huge_buffer_for_datagram), HELPED_SCENE(interfaces), HELPED_SCENE(one_call),
     HELPED_SCENE(old_interrupt))

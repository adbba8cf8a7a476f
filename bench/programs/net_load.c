/*
 * net_load udp|tcp FROM TO ADDRESS SECONDS: sends small datagrams, or opens connections, from one
 * network namespace to an address in another. Prints how many arrived, and the time for each.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "workload.h"

#define BATCH 32
#define DATAGRAM_SIZE 18 /* which makes the shortest Ethernet frame */

static struct sockaddr_in server = { .sin_family = AF_INET };
static atomic_long arrived;
static bool is_udp;

static void must(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void settle_in(const char *name, unsigned cpu)
{
    char path[256];
    (void)snprintf(path, sizeof(path), "/run/netns/%s", name);
    must(!setns(open(path, O_RDONLY), CLONE_NEWNET), path);
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static long move_datagrams(int fd, bool sends)
{
    char data[DATAGRAM_SIZE] = "";
    struct iovec part = { data, sizeof(data) };
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        messages[i] = (struct mmsghdr){ { .msg_iov = &part, .msg_iovlen = 1 } };
    return sends ? sendmmsg(fd, messages, BATCH, 0)
                 : recvmmsg(fd, messages, BATCH, MSG_DONTWAIT, NULL);
}

/* A receiver of datagrams never sleeps, so that the sender does not pay for waking it. */
static void *receive(void *socket)
{
    int fd = *(int *)socket;
    for (;;) {
        long count = is_udp ? move_datagrams(fd, false) : !close(accept(fd, NULL, NULL));
        if (count > 0)
            arrived += count;
        else
            for (int i = 0; i < 2000; i++)
                __builtin_ia32_pause();
    }
    return NULL;
}

/* Each ends with a reset, so that no port is left waiting. */
static void open_connections(void)
{
    const struct linger at_once = { 1, 0 };
    struct pollfd waits[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        waits[i] = (struct pollfd){ socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT };
        setsockopt(waits[i].fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
        (void)connect(waits[i].fd, (struct sockaddr *)&server, sizeof(server));
    }
    for (size_t i = 0; i < BATCH; i++) {
        poll(&waits[i], 1, 100);
        close(waits[i].fd);
    }
}

int main(int argc, char **argv)
{
    if (argc != 6 || inet_pton(AF_INET, argv[4], &server.sin_addr) != 1)
        return 2;
    is_udp = !strcmp(argv[1], "udp");
    settle_in(argv[3], 1);
    static int listener;
    listener = socket(AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 16 << 20 }, sizeof(int));
    must(!bind(listener, (struct sockaddr *)&server, sizeof(server)) &&
             !getsockname(listener, (struct sockaddr *)&server, &(socklen_t){ sizeof(server) }) &&
             (is_udp || !listen(listener, SOMAXCONN)),
         "listen");
    pthread_t receiver;
    pthread_create(&receiver, NULL, receive, &listener);

    settle_in(argv[2], 0);
    int sender = socket(AF_INET, SOCK_DGRAM, 0);
    must(!connect(sender, (struct sockaddr *)&server, sizeof(server)), "connect");
    for (int tries = 0; is_udp && !arrived && tries < 100; tries++) {
        send(sender, "", 1, 0);
        usleep(10000);
    }
    double start_ns = now_ns(), end_ns = start_ns + strtod(argv[5], NULL) * 1e9;
    while (now_ns() < end_ns)
        if (is_udp)
            move_datagrams(sender, true);
        else
            open_connections();
    long count = arrived;
    must(count > 1, "nothing arrived");
    printf("workload: %ld %.2f\n", count, (now_ns() - start_ns) / (double)count);
    return 0;
}

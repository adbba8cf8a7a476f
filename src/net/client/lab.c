#include "net/client/lab.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "net/client/offloads.h"
#include "net/fastpath/fastpath.h"
#include "net/host/control.h"
#include "net/host/links.h"

#define PATIENCE_MS 120000
#define PAUSE_MS 5
#define SIDES 2

static const struct side {
    char letter;
    int number;
} sides[SIDES] = { { 'a', 11 }, { 'b', 12 } };

static const char *const roles[] = { "host", "guest" };

struct builder {
    const struct lab *lab;
    struct arena arena;
    struct error *err;
    int home; /* the network namespace that we came from */
};

static const char *space(struct builder *b, const char *role, const struct side *side)
{
    return arena_printf(&b->arena, "%s-%s-%c", b->lab->name, role, side->letter);
}

static const char *host_file(struct builder *b, const struct side *side, const char *extension)
{
    return arena_printf(&b->arena, RUN_DIRECTORY "/%s.%s", space(b, "host", side), extension);
}

static bool exists(struct builder *b, const char *name)
{
    return !access(arena_printf(&b->arena, "/run/netns/%s", name), F_OK);
}

/* Runs lines of iproute2's commands, in the namespace that we are in. */
PRINTF_LIKE(2, 3) static bool ip(struct builder *b, const char *format, ...)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return fail(b->err, NOWHERE, errno, "cannot make a pipe");
    AUTO_CLOSE int input = ends[0];
    va_list args;
    va_start(args, format);
    (void)vdprintf(ends[1], format, args);
    va_end(args);
    close(ends[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    char *const argv[] = { (char *)"ip", (char *)"-batch", (char *)"-", NULL };
    pid_t child;
    int status, cause = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        return fail(b->err, NOWHERE, cause, "cannot run ip, of the package iproute2");
    return (waitpid(child, &status, 0) == child && !status) ||
           fail(b->err, NOWHERE, 0, "ip failed");
}

static bool write_file(struct builder *b, const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text)) ||
           fail(b->err, NOWHERE, errno, "cannot write %s", path);
}

static bool enter(struct builder *b, const char *role, const struct side *side)
{
    return enter_namespace(space(b, role, side), b->err);
}

static bool make_namespaces(struct builder *b, const struct side *side)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (!ip(b, "netns add %s\n", space(b, roles[i], side)) || !enter(b, roles[i], side) ||
            !write_file(b, "/proc/sys/net/ipv6/conf/default/accept_dad", "0") ||
            !write_file(b, "/proc/sys/net/ipv6/conf/all/accept_dad", "0"))
            return false;
    return true;
}

static bool make_host(struct builder *b, const struct side *side)
{
    static const char *const large_sends[] = {
        "tx-tcp-segmentation",        "tx-tcp6-segmentation",
        "tx-tcp-ecn-segmentation",    "tx-tcp-mangleid-segmentation",
        "tx-tcp-accecn-segmentation", "tx-udp-segmentation",
        "tx-sctp-segmentation",       NULL
    };
    static const char *const coalescing[] = { "rx-gro", NULL };
    if (!enter(b, "host", side) ||
        (side == sides &&
         !ip(b, "link add wire type veth peer name wire netns %s\n", space(b, "host", &sides[1]))))
        return false;
    if (!b->lab->passes_large_sends && !(offloads_set("wire", large_sends, false, b->err) &&
                                         offloads_set("wire", coalescing, true, b->err)))
        return false;
    return fastpath_enforce_mtu(if_nametoindex("wire"), b->err) &&
           ip(b,
              "link set lo up\n"
              "link set wire mtu %u up\n"
              "address add fd00::%c/64 dev wire nodad\n"
              "link add guest-%c type veth peer name eth0 address 02:00:00:00:00:%d netns %s\n",
              b->lab->mtu, side->letter, side->letter, side->number, space(b, "guest", side));
}

static bool make_guest(struct builder *b, const struct side *side)
{
    /* The routes are given here, since advertisements would also lower the guest's IPv6 MTU. */
    return enter(b, "guest", side) &&
           write_file(b, "/proc/sys/net/ipv6/conf/eth0/accept_ra", "0") &&
           ip(b,
              "link set lo up\n"
              "link set eth0 up\n"
              "address add 192.0.2.%d/24 dev eth0\n"
              "address add 2001:db8::%d/64 dev eth0 nodad\n"
              "route add default via 192.0.2.1\n"
              "route add ::/0 via 2001:db8::1\n",
              side->number, side->number);
}

static bool write_config(struct builder *b, const struct side *side)
{
    const struct side *other = &sides[side == sides];
    const char *mapping = arena_printf(&b->arena, "host fd00::%c mac 02:00:00:00:00:%d",
                                       other->letter, other->number);
    return write_file(
        b, host_file(b, side, "conf"),
        arena_printf(&b->arena,
                     "version = 1\n\n"
                     "[host]\nunderlay = wire\naddress = fd00::%c\n\n"
                     "[network lab]\nvni = 100\n"
                     "# The guest of the other host.\n"
                     "map = 192.0.2.%d %s\nmap = 2001:db8::%d %s\n\n"
                     "[port guest-%c]\nnetwork = lab\nveth = guest-%c\nmac = 02:00:00:00:00:%d\n"
                     "ipv4 = 192.0.2.%d/24\nipv6 = 2001:db8::%d/64\n"
                     "rule = in 1000 allow peer 192.0.2.0/24,2001:db8::/64\n",
                     side->letter, other->number, mapping, other->number, mapping, side->letter,
                     side->letter, side->number, side->number, side->number));
}

static bool spawn_engine(struct builder *b, const struct side *side)
{
    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
        return fail(b->err, NOWHERE, errno, "cannot find this program");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, host_file(b, side, "log"),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *const argv[] = { program, (char *)"net", (char *)"run",
                           (char *)host_file(b, side, "conf"), NULL };
    int cause = posix_spawn(NULL, program, &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !cause || fail(b->err, NOWHERE, cause, "cannot start an engine");
}

static bool start_engine(struct builder *b, const struct side *side)
{
    return enter(b, "host", side) && write_config(b, side) && spawn_engine(b, side);
}

static bool await_engine(struct builder *b, const struct side *side, FILE *log)
{
    struct file_contents said;
    for (int waited = 0; waited < PATIENCE_MS; waited += PAUSE_MS) {
        bool has_ended = waitpid(-1, NULL, WNOHANG) > 0;
        if (!file_read(&b->arena, host_file(b, side, "log"), MIB, &said, b->err))
            return false;
        const char *ready = strstr(said.bytes, "unstir net: ready");
        if (ready) {
            (void)fprintf(log, "%.*s", (int)(ready - said.bytes), said.bytes);
            return true;
        }
        if (has_ended)
            break;
        poll(NULL, 0, PAUSE_MS);
    }
    for (const struct side *each = sides; each < sides + SIDES; each++)
        if (file_read(&b->arena, host_file(b, each, "log"), MIB, &said, b->err))
            (void)fputs(said.bytes, log);
    return fail(b->err, NOWHERE, 0, "an engine did not start");
}

static bool await_link(struct builder *b, const struct side *side)
{
    struct netlink *netlink = enter(b, "guest", side) ? netlink_open(b->err) : NULL;
    struct link link = { 0 };
    for (int waited = 0; netlink && waited < PATIENCE_MS; waited += PAUSE_MS) {
        if (!link_get(netlink, "eth0", &link, b->err) || link.is_running)
            break;
        poll(NULL, 0, PAUSE_MS);
    }
    netlink_close(netlink);
    return link.is_running || fail(b->err, NOWHERE, 0, "a guest's link did not come up");
}

/* Sends datagrams from host to host until one arrives, which also makes them neighbours. */
static bool await_wire(struct builder *b)
{
    struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof(address);
    AUTO_CLOSE int from = enter(b, "host", &sides[0]) ? socket(AF_INET6, SOCK_DGRAM, 0) : -1;
    AUTO_CLOSE int to = enter(b, "host", &sides[1]) ? socket(AF_INET6, SOCK_DGRAM, 0) : -1;
    if (bind(to, generic, size) || getsockname(to, generic, &size))
        return fail(b->err, NOWHERE, errno, "cannot try the wire");
    inet_pton(AF_INET6, "fd00::b", &address.sin6_addr);
    for (int waited = 0; waited < PATIENCE_MS; waited += 10 * PAUSE_MS) {
        sendto(from, "", 1, MSG_DONTWAIT, generic, size);
        if (poll(&(struct pollfd){ to, POLLIN }, 1, 10 * PAUSE_MS) > 0)
            return true;
    }
    return fail(b->err, NOWHERE, 0, "the wire carries nothing");
}

static bool on_both(struct builder *b, bool step(struct builder *, const struct side *))
{
    return step(b, &sides[0]) && step(b, &sides[1]);
}

/* The process is the one that answers on this host's control socket, and is held by a pidfd. */
static bool stop_engine(struct builder *b, const struct side *side)
{
    struct error ignored;
    pid_t engine;
    if (!enter_namespace(space(b, "host", side), &ignored))
        return true;
    AUTO_CLOSE int connection = control_connect(&engine, &ignored);
    AUTO_CLOSE int process = connection >= 0 ? pidfd_open(engine, 0) : -1;
    if (process >= 0 && !pidfd_send_signal(process, SIGTERM, NULL, 0) &&
        poll(&(struct pollfd){ process, POLLIN }, 1, PATIENCE_MS) <= 0)
        return fail(b->err, NOWHERE, 0, "the engine, process %d, does not stop", engine);
    control_remove();
    return true;
}

static bool remove_side(struct builder *b, const struct side *side)
{
    unlink(host_file(b, side, "conf"));
    unlink(host_file(b, side, "log"));
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (exists(b, space(b, roles[i], side)) &&
            !ip(b, "netns delete %s\n", space(b, roles[i], side)))
            return false;
    return true;
}

static bool begin(struct builder *b)
{
    b->home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    return !geteuid() || fail(b->err, NOWHERE, 0, "the lab needs root");
}

static void finish(struct builder *b)
{
    setns(b->home, CLONE_NEWNET);
    close_fd(&b->home);
    arena_free(&b->arena);
}
#define AUTO_FINISH __attribute__((cleanup(finish)))

bool lab_down(const struct lab *lab, struct error *err)
{
    AUTO_FINISH struct builder b = { lab, .err = err };
    return begin(&b) && on_both(&b, stop_engine) && on_both(&b, remove_side);
}

static bool is_absent(struct builder *b, const struct side *side)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (exists(b, space(b, roles[i], side)))
            return fail(b->err, NOWHERE, 0, "the namespace %s exists; 'lab down' removes the lab",
                        space(b, roles[i], side));
    return true;
}

bool lab_up(const struct lab *lab, FILE *out, FILE *log, struct error *err)
{
    AUTO_FINISH struct builder b = { lab, .err = err };
    if (!begin(&b) || !on_both(&b, is_absent))
        return false;
    (void)mkdir(RUN_DIRECTORY, 0700);
    if (!on_both(&b, make_namespaces) || !on_both(&b, make_host) || !on_both(&b, make_guest) ||
        !on_both(&b, start_engine) || !await_engine(&b, &sides[0], log) ||
        !await_engine(&b, &sides[1], log) || !on_both(&b, await_link) || !await_wire(&b)) {
        struct error ignored;
        lab_down(lab, &ignored);
        return false;
    }
    for (const struct side *side = sides; side < sides + SIDES; side++)
        (void)fprintf(out, "%s (192.0.2.%d, 2001:db8::%d) is port guest-%c of %s, run from %s\n",
                      space(&b, "guest", side), side->number, side->number, side->letter,
                      space(&b, "host", side), host_file(&b, side, "conf"));
    return true;
}

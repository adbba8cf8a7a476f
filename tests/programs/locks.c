/*
 * locks SCENE COUNT: uses one kernel lock in a known way, COUNT times.
 *
 * getpriority(BEGINS, fd) names the file that the lock belongs to, and getpriority(ENDS, fd)
 * follows the last use.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pin.h"

#define PAGE 4096
#define BEGINS 100
#define ENDS 101

#define MUST(call) must((long)(call), #call)

static long must(long result, const char *call)
{
    if (result == -1) {
        perror(call);
        exit(1);
    }
    return result;
}

static void mark(int which, int fd)
{
    syscall(SYS_getpriority, which, fd);
}

static void pipe_mutex(int count)
{
    int ends[2], size;
    MUST(pipe(ends));
    mark(BEGINS, ends[0]);
    for (int i = 0; i < count; i++)
        MUST(ioctl(ends[0], FIONREAD, &size));
}

static void eventfd_spinlock(int count)
{
    int fd = (int)MUST(eventfd(0, 0));
    mark(BEGINS, fd);
    for (int i = 0; i < count; i++)
        MUST(eventfd_write(fd, 1));
}

/* Each round takes the lock once to write and twice to read. */
static void use_owner(int fd)
{
    struct f_owner_ex owner = { F_OWNER_PID, getpid() };
    MUST(fcntl(fd, F_SETOWN_EX, &owner));
    MUST(fcntl(fd, F_GETOWN_EX, &owner));
    MUST(fcntl(fd, F_GETOWN_EX, &owner));
}

static int owned_file(void)
{
    int fd = (int)MUST(eventfd(0, 0));
    use_owner(fd);
    mark(BEGINS, fd);
    return fd;
}

static void owner_rwlock(int count)
{
    int fd = owned_file();
    for (int i = 0; i < count; i++)
        use_owner(fd);
}

/* Each round takes the lock once to write and twice to read. */
static void directory_rwsem(int count)
{
    char path[] = "/dev/shm/locks-XXXXXX", entries[PAGE];
    int fd = (int)MUST(open(mkdtemp(path) ? path : "", O_RDONLY));
    mark(BEGINS, fd);
    for (int i = 0; i < count; i++) {
        MUST(fchmod(fd, 0700));
        MUST(syscall(SYS_getdents64, fd, entries, sizeof(entries)));
        MUST(syscall(SYS_getdents64, fd, entries, sizeof(entries)));
    }
    mark(ENDS, fd);
    MUST(rmdir(path));
}

static void *map_page(void)
{
    return (void *)MUST(
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void mapping_downgrade(int count)
{
    mark(BEGINS, -1);
    for (int i = 0; i < count; i++)
        MUST(munmap(map_page(), PAGE));
}

struct sleeper {
    pthread_t thread;
    atomic_int tid;
    long call[4];
};

static void *make_call(void *argument)
{
    struct sleeper *sleeper = argument;
    sleeper->tid = gettid();
    syscall(sleeper->call[0], sleeper->call[1], sleeper->call[2], sleeper->call[3]);
    return NULL;
}

/* The file says "running" unless the thread is asleep. */
static int sleeps_in_call(const struct sleeper *sleeper)
{
    char text[64];
    (void)snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", sleeper->tid);
    int fd = (int)MUST(open(text, O_RDONLY));
    text[MUST(read(fd, text, sizeof(text) - 1))] = 0;
    close(fd);
    return text[0] != 'r' && strtol(text, NULL, 10) == sleeper->call[0];
}

static void put_to_sleep(struct sleeper *sleeper)
{
    pthread_create(&sleeper->thread, NULL, make_call, sleeper);
    while (!sleeper->tid || !sleeps_in_call(sleeper))
        usleep(1000);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A terminal's reader holds a mutex while it waits. Of two more, one is interrupted. */
static void terminal_readers(int count)
{
    int master = (int)MUST(posix_openpt(O_RDWR | O_NOCTTY));
    MUST(unlockpt(master));
    int fd = (int)MUST(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
    MUST(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
    mark(BEGINS, fd);
    for (int i = 0; i < count; i++) {
        char lines[3];
        struct sleeper readers[3];
        for (int n = 0; n < 3; n++) {
            readers[n] = (struct sleeper){ .call = { SYS_read, fd, (long)&lines[n], 1 } };
            put_to_sleep(&readers[n]);
        }
        pthread_kill(readers[2].thread, SIGUSR1);
        for (int n = 0; n < 3; n++) {
            if (n)
                MUST(write(master, "\n", 1));
            pthread_join(readers[(n + 2) % 3].thread, NULL);
        }
    }
}

/* A write holds the file's lock while it waits for its page, and a change of mode waits for that.
 */
static void stalled_writer(int count)
{
    int fd = (int)MUST(memfd_create("locks", 0));
    mark(BEGINS, fd);
    for (int i = 0; i < count; i++) {
        int faults = (int)MUST(syscall(SYS_userfaultfd, 0));
        void *page = map_page();
        struct uffdio_register range = { { (uintptr_t)page, PAGE }, UFFDIO_REGISTER_MODE_MISSING };
        MUST(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
        MUST(ioctl(faults, UFFDIO_REGISTER, &range));
        struct sleeper writer = { .call = { SYS_write, fd, (long)page, 1 } };
        struct sleeper changer = { .call = { SYS_fchmod, fd, 0600 } };
        put_to_sleep(&writer);
        put_to_sleep(&changer);
        close(faults);
        pthread_join(writer.thread, NULL);
        pthread_join(changer.thread, NULL);
    }
}

struct rival {
    int fd, cpu_index, count;
    cpu_set_t allowed;
};

static void *compete(void *argument)
{
    const struct rival *rival = argument;
    pin_to_nth_cpu(&rival->allowed, rival->cpu_index);
    for (int i = 0; i < rival->count; i++)
        use_owner(rival->fd);
    return NULL;
}

/* Whoever waits for an rwlock_t queues on the spin lock inside it. */
static void rival_owners(int count)
{
    int fd = owned_file();
    cpu_set_t allowed;
    MUST(sched_getaffinity(0, sizeof(allowed), &allowed));
    struct rival rivals[] = { { fd, 0, count, allowed }, { fd, 1, count, allowed } };
    pthread_t other;
    pthread_create(&other, NULL, compete, &rivals[1]);
    compete(&rivals[0]);
    pthread_join(other, NULL);
}

static const struct scene {
    const char *name;
    void (*play)(int count);
} scenes[] = {
    { "mutex", pipe_mutex },
    { "spinlock", eventfd_spinlock },
    { "rwlock", owner_rwlock },
    { "rwsem", directory_rwsem },
    { "downgrade", mapping_downgrade },
    { "readers", terminal_readers },
    { "writer", stalled_writer },
    { "rivals", rival_owners },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play((int)strtol(argv[2], NULL, 10));
            mark(ENDS, -1);
            return 0;
        }
    }
    (void)fputs("usage: locks SCENE COUNT\n", stderr);
    return 2;
}

/*
 * counted SCENARIO COUNT: does what sysinfo and vminfo count. See scenario.h. Those that page use
 * the block device named by $DISK.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "pin.h"
#include "scenario.h"

#define PAGE 4096L
#define OWN_FD 100

static void keep_open(long fd)
{
    MUST(dup2((int)fd, OWN_FD) == OWN_FD);
}

static void open_zeros(long count)
{
    (void)count;
    keep_open(open("/dev/zero", O_RDWR));
}

/* Four reads that give 111 bytes, and four writes of 222. */
static void transfer_once(long round)
{
    (void)round;
    char bytes[200] = { 0 };
    MUST(read(OWN_FD, bytes, 1) + pread(OWN_FD, bytes, 10, 0) +
             readv(OWN_FD, &(struct iovec){ bytes, 100 }, 1) + read(-1, bytes, 1) ==
         110);
    MUST(write(OWN_FD, bytes, 2) + pwrite(OWN_FD, bytes, 20, 0) +
             writev(OWN_FD, &(struct iovec){ bytes, 200 }, 1) + write(-1, bytes, 1) ==
         221);
}

/* Only the CPU that a counter belongs to can read it. The dummy event counts nothing. */
static void open_distant_counter(long count)
{
    (void)count;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pin_to_nth_cpu(&allowed, 1);
    struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof(dummy),
                                     .config = PERF_COUNT_SW_DUMMY };
    keep_open(syscall(SYS_perf_event_open, &dummy, -1, sched_getcpu(), -1, 0L));
    pin_to_nth_cpu(&allowed, 0);
}

static void cross_call_once(long round)
{
    MUST(read(OWN_FD, &round, sizeof(round)) > 0);
}

/* The process takes one fault, and the kernel one for it. */
static void fault_once(long round)
{
    (void)round;
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)pages = 1;
    MUST(getcwd(pages + PAGE, PAGE) != NULL);
    munmap(pages, 2 * PAGE);
}

static void open_disk(long count)
{
    (void)count;
    const char *path = getenv("DISK");
    keep_open(path ? open(path, O_RDWR) : -1);
    MUST(posix_fadvise(OWN_FD, 0, 0, POSIX_FADV_DONTNEED) == 0);
}

static void page_in_once(long round)
{
    char *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OWN_FD, round * PAGE);
    MUST(madvise(page, PAGE, MADV_RANDOM) == 0);
    (void)*(volatile char *)page;
    munmap(page, PAGE);
}

static void page_out_once(long round)
{
    static const char zeros[PAGE];
    MUST(pwrite(OWN_FD, zeros, PAGE, round * PAGE) == PAGE && fdatasync(OWN_FD) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        { "transfer", transfer_once, open_zeros },
        { "cross-call", cross_call_once, open_distant_counter },
        { "fault", fault_once },
        { "page-in", page_in_once, open_disk },
        { "page-out", page_out_once, open_disk },
        { NULL },
    };
    return play(scenarios, argc, argv);
}

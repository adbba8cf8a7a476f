/*
 * disk_loop: times small reads from a loop device of its own, in memory. They are submitted in
 * batches and complete on the submitter's CPU, so its time holds all that a tracer adds. Noise only
 * ever adds time, so it reports the quickest batch.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/loop.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "workload.h"

#define BATCHES 2000
#define READS_IN_BATCH 64L
#define SECTOR 512L
#define FIRST_OWN_LOOP 700

static int open_disk(int number)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/dev/loop%d", number);
    int disk = open(path, O_RDWR | O_DIRECT);
    int backing = memfd_create("disk", 0);
    struct loop_config config = { .fd = (uint32_t)backing, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
    if (ftruncate(backing, MIB) != 0 || ioctl(disk, LOOP_CONFIGURE, &config) != 0)
        return -1;
    (void)snprintf(path, sizeof(path), "/sys/block/loop%d/queue/rq_affinity", number);
    AUTO_CLOSE int affinity = open(path, O_WRONLY);
    return write(affinity, "2", 1) == 1 ? disk : -1;
}

static bool time_reads(int disk)
{
    _Alignas(4096) char data[SECTOR];
    struct iocb reads[READS_IN_BATCH];
    struct iocb *batch[READS_IN_BATCH];
    struct io_event results[READS_IN_BATCH];
    for (long i = 0; i < READS_IN_BATCH; i++) {
        /* The gaps keep them from being merged. */
        reads[i] = (struct iocb){ .aio_fildes = (uint32_t)disk,
                                  .aio_buf = (uintptr_t)data,
                                  .aio_nbytes = SECTOR,
                                  .aio_offset = 2 * i * SECTOR };
        batch[i] = &reads[i];
    }
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, READS_IN_BATCH, &context) != 0)
        return false;
    double best_ns = INFINITY;
    for (int round = 0; round < BATCHES; round++) {
        double start_ns = now_ns();
        if (syscall(SYS_io_submit, context, READS_IN_BATCH, batch) != READS_IN_BATCH ||
            syscall(SYS_io_getevents, context, READS_IN_BATCH, READS_IN_BATCH, results, NULL) !=
                READS_IN_BATCH)
            return false;
        double elapsed_ns = now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(BATCHES * READS_IN_BATCH, best_ns / READS_IN_BATCH);
    return true;
}

int main(void)
{
    pin_to_last_cpu();
    int control = open("/dev/loop-control", O_RDWR);
    int number = FIRST_OWN_LOOP;
    while (ioctl(control, LOOP_CTL_ADD, number) < 0) {
        if (errno != EEXIST) {
            perror("cannot make a loop device");
            return 1;
        }
        number++;
    }
    int disk = open_disk(number);
    bool succeeded = disk >= 0 && time_reads(disk);
    if (!succeeded)
        perror("cannot read from the loop device");
    close_fd(&disk);
    ioctl(control, LOOP_CTL_REMOVE, number);
    return !succeeded;
}

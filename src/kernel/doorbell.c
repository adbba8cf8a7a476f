#include "kernel/doorbell.h"

#include <errno.h>
#include <sys/mman.h>

#define PAGE 4096

bool doorbell_open(struct doorbell *doorbell, int map_fd, struct error *err)
{
    void *consumed = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
    void *produced = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, map_fd, PAGE);
    doorbell->consumed = consumed == MAP_FAILED ? NULL : consumed;
    doorbell->produced = produced == MAP_FAILED ? NULL : produced;
    return (doorbell->consumed && doorbell->produced) ||
           fail(err, NOWHERE, errno, "cannot map a BPF ring buffer");
}

void doorbell_answer(const struct doorbell *doorbell)
{
    __atomic_store_n(doorbell->consumed, __atomic_load_n(doorbell->produced, __ATOMIC_ACQUIRE),
                     __ATOMIC_SEQ_CST);
}

void doorbell_close(struct doorbell *doorbell)
{
    if (doorbell->consumed)
        munmap(doorbell->consumed, PAGE);
    if (doorbell->produced)
        munmap(doorbell->produced, PAGE);
    *doorbell = (struct doorbell){ 0 };
}

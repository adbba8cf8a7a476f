/*
 * write_batch FILE BLOCK...: writes those blocks of 4096 bytes past the page cache, all in one
 * call, so that the kernel can merge neighbours.
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK 4096
#define MOST_BLOCKS 256

int main(int argc, char **argv)
{
    long count = argc - 2;
    if (count < 1 || count > MOST_BLOCKS)
        return 2;
    int fd = open(argv[1], O_WRONLY | O_DIRECT);
    aio_context_t context = 0;
    if (fd < 0 || syscall(SYS_io_setup, count, &context) != 0)
        return 1;

    _Alignas(BLOCK) char data[BLOCK] = { 1 };
    struct iocb writes[MOST_BLOCKS];
    struct iocb *batch[MOST_BLOCKS];
    struct io_event results[MOST_BLOCKS];
    for (long i = 0; i < count; i++) {
        writes[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_PWRITE,
                                   .aio_fildes = (uint32_t)fd,
                                   .aio_buf = (uintptr_t)data,
                                   .aio_nbytes = BLOCK,
                                   .aio_offset = strtol(argv[i + 2], NULL, 10) * BLOCK };
        batch[i] = &writes[i];
    }
    return syscall(SYS_io_submit, context, count, batch) != count ||
           syscall(SYS_io_getevents, context, count, count, results, NULL) != count;
}

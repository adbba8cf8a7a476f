/*
 * Reads and lists a recording. Checksums and compression would stop most inputs at the door, so
 * each is tried twice: as a whole file, and as the items of a block that is otherwise sound.
 */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/arena.h"
#include "replay/inspect/inspect.h"
#include "replay/log/crc.h"
#include "target.h"

static struct log_reader *open_bytes(const void *bytes, size_t size)
{
    struct error err;
    int fd = memfd_create("recording", MFD_CLOEXEC);
    ssize_t written = write(fd, bytes, size);
    assert(written == (ssize_t)size);
    return log_reader_open(fd, LOG_CHECK_ALL, &err);
}

static void read_items(struct log_reader *log)
{
    struct error err = { 0 };
    struct item item;
    uint64_t events = 0;
    enum log_result result;
    while ((result = log_next(log, &item, &err)) == LOG_ITEM) {
        assert(item.type && item.type < ITEM_TYPE_LIMIT && item.size <= CHUNK_LIMIT);
        events += item.type == ITEM_EVENT;
    }
    assert(result == LOG_OVER ? events == log_extent(log)->event_count
                              : strstr(err.text, "at byte") != NULL);
}

static void try_file(const void *bytes, size_t size)
{
    static const struct dump_options all = { 0, UINT64_MAX, 0, true, true };
    FILE *out = fopen("/dev/null", "we");
    struct error err;
    assert(out);
    for (int way = 0; way < 4; way++) {
        struct log_reader *log = open_bytes(bytes, size);
        if (!log)
            break;
        if (way == 0)
            read_items(log);
        else if (way == 1)
            list_recording(log, "name", out, &err);
        else if (way == 2)
            list_processes(log, (struct event_counter){ 0 }, out, &err);
        else
            dump_events(log, &all, (struct event_counter){ 0 }, out, &err);
        log_reader_close(log);
    }
    (void)fclose(out);
}

/* The input's first word says how much its pooled writes add. */
static void try_as_items(const uint8_t *data, size_t size)
{
    struct {
        struct file_header file;
        struct block_header block;
    } head = { .file.version = LOG_VERSION };
    uint64_t growth;
    if (size <= sizeof(growth))
        return;
    memcpy(&growth, data, sizeof(growth));
    data += sizeof(growth);
    size -= sizeof(growth);

    size_t room = ZSTD_compressBound(size);
    AUTO_FREE uint8_t *bytes = must_calloc(sizeof(head) + room, 1);
    head.block.stored_size = (uint32_t)ZSTD_compress(bytes + sizeof(head), room, data, size, 1);
    head.block.stored_crc = log_crc(bytes + sizeof(head), head.block.stored_size);
    head.block.size = (uint32_t)(size + (uint16_t)growth);
    log_check_items(data, size, &head.block.event_count);
    head.block.crc = log_crc(&head.block, offsetof(struct block_header, crc));
    memcpy(head.file.magic, LOG_MAGIC, sizeof(head.file.magic));
    head.file.crc = log_crc(&head.file, offsetof(struct file_header, crc));
    memcpy(bytes, &head, sizeof(head));
    try_file(bytes, sizeof(head) + head.block.stored_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_file(data, size);
    try_as_items(data, size);
    return 0;
}

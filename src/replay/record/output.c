/*
 * What the program writes to our standard output and error. The log says only where in memory the
 * bytes were, so what a replay prints is what the replayed program computed.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "replay/record/recorder.h"

void output_find_streams(struct recorder *recorder)
{
    struct agent_config *config = cache_config(recorder->cache);
    struct stat proc;
    for (int i = 0; i < 2; i++) {
        if (fstat(STDOUT_FILENO + i, &recorder->outputs[i]) == 0) {
            config->outputs[i].device = recorder->outputs[i].st_dev;
            config->outputs[i].inode = recorder->outputs[i].st_ino;
        }
    }
    if (stat("/proc/self", &proc) == 0)
        config->proc_device = proc.st_dev;
}

static bool is_stream(const struct recorder *recorder, const struct thread *thread, int fd,
                      const struct stat *status, enum stream stream)
{
    const struct stat *ours = &recorder->outputs[stream - STANDARD_OUTPUT];
    if (status->st_dev != ours->st_dev || status->st_ino != ours->st_ino)
        return false;
    /* Not every /dev/null is ours. */
    return !S_ISCHR(status->st_mode) || isatty((int)stream) ||
           syscall(SYS_kcmp, getpid(), thread->task.host, KCMP_FILE, stream, fd) <= 0;
}

enum stream output_stream(const struct recorder *recorder, const struct thread *thread, int fd,
                          const struct stat *status)
{
    bool is_error = is_stream(recorder, thread, fd, status, STANDARD_ERROR);
    if (is_error && fd == STDERR_FILENO)
        return STANDARD_ERROR;
    if (is_stream(recorder, thread, fd, status, STANDARD_OUTPUT))
        return STANDARD_OUTPUT;
    return is_error ? STANDARD_ERROR : NO_STREAM;
}

static int source_fd(const struct call *call)
{
    return (int)call->args[call->row->reads_fd - 1];
}

int64_t call_source_position(const struct thread *thread)
{
    const struct call *call = &thread->call;
    uint64_t offset = call->row->data == DATA_FILE ? call->args[call->row->reads_fd] : 0;
    if (offset)
        return (int64_t)peek(thread, offset, sizeof(offset));
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents text;
    struct error gone;
    const char *path =
        arena_printf(&arena, "/proc/%d/fdinfo/%d", thread->task.host, source_fd(call));
    return file_read(&arena, path, MIB, &text, &gone)
               ? strtoll(text.bytes + strlen("pos:"), NULL, 10)
               : 0;
}

void output_prepare(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    struct call *call = &thread->call;
    char path[FD_PATH_SIZE];
    struct stat status;
    if (call->row->data != DATA_FILE || stat(fd_path(thread, source_fd(call), path), &status) != 0)
        return;
    /* We could not read these bytes a second time. Programs then fall back on read and write. */
    if (!S_ISREG(status.st_mode) || !status.st_size) {
        call_answer(call, -EINVAL);
        return;
    }
    call->source_offset = call_source_position(thread);
}

static void log_from_file(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    char path[FD_PATH_SIZE];
    AUTO_CLOSE int fd = open(fd_path(thread, source_fd(call), path), O_RDONLY | O_CLOEXEC);
    AUTO_FREE uint8_t *bytes = must_calloc(CHUNK_LIMIT, 1);
    uint64_t stream = (uint64_t)call->stream;
    for (int64_t done = 0, count; done < call->result; done += count) {
        count = pread(fd, bytes, (size_t)MIN(call->result - done, CHUNK_LIMIT),
                      call->source_offset + done);
        if (count <= 0) {
            recorder_stop(recorder, thread, "cannot read again what %s sent to the output",
                          call->row->name);
            return;
        }
        log_put(recorder->log, ITEM_OUTPUT_DATA, &stream, sizeof(stream), bytes, (size_t)count);
    }
}

static void log_vector(struct recorder *recorder, const struct thread *thread, uint64_t address,
                       uint64_t count, uint64_t size)
{
    struct iovec parts[IOV_MAX];
    count = task_read(&thread->task, address, parts, MIN(count, IOV_MAX) * sizeof(parts[0])) /
            sizeof(parts[0]);
    for (size_t i = 0; i < count && size; i++) {
        struct span span = { (uint64_t)parts[i].iov_base, MIN(parts[i].iov_len, size),
                             (uint64_t)thread->call.stream };
        if (span.size)
            LOG_PUT(recorder->log, ITEM_OUTPUT, span);
        size -= span.size;
    }
}

static void log_message(struct recorder *recorder, const struct thread *thread, uint64_t address,
                        uint64_t size)
{
    log_vector(recorder, thread, peek(thread, address + offsetof(struct msghdr, msg_iov), 8),
               peek(thread, address + offsetof(struct msghdr, msg_iovlen), 8), size);
}

void output_log(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    uint64_t address = syscall_argument(&thread->task.registers.general, 1);
    struct span span = { address, (uint64_t)call->result, (uint64_t)call->stream };
    switch ((enum data_shape)call->row->data) {
    case DATA_NONE:
        break;
    case DATA_BYTES:
        LOG_PUT(recorder->log, ITEM_OUTPUT, span);
        break;
    case DATA_VECTOR:
        log_vector(recorder, thread, address, call->args[2], span.size);
        break;
    case DATA_MESSAGE:
        log_message(recorder, thread, address, span.size);
        break;
    case DATA_MESSAGES:
        for (int64_t i = 0; i < call->result; i++, address += sizeof(struct mmsghdr))
            log_message(recorder, thread, address,
                        peek(thread, address + offsetof(struct mmsghdr, msg_len), sizeof(int)));
        break;
    case DATA_FILE:
        log_from_file(recorder, thread);
        break;
    }
}

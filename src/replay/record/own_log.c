/*
 * A program that reads the recording itself, as `grep -r` may. Each read makes the file longer, so
 * it would never come to the end. It is shown the file as long as it was when the reading began.
 */
#include <sys/syscall.h>

#include "replay/record/recorder.h"

void own_log_note(struct recorder *recorder, int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0)
        cache_config(recorder->cache)->own_log =
            (struct agent_file){ status.st_dev, status.st_ino };
}

void own_log_bound_read(struct recorder *recorder, struct thread *thread, const struct stat *status)
{
    struct call *call = &thread->call;
    const struct agent_file *log = &cache_config(recorder->cache)->own_log;
    if (status->st_dev != log->device || status->st_ino != log->inode)
        return;
    bool has_offset = call->number == SYS_pread64 || call->number == SYS_preadv ||
                      (call->number == SYS_preadv2 && (int64_t)call->args[3] >= 0);
    int64_t position = has_offset ? (int64_t)call->args[3] : call_source_position(thread);
    if (!position || !recorder->own_log_end)
        recorder->own_log_end = status->st_size;
    if (position >= recorder->own_log_end)
        call_answer(call, 0);
}

/* Keeps mapped files and their copies together while the program runs. */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "process/maps.h"
#include "replay/record/files_internal.h"

#define SMALL_FILE (64 * KIB)
#define SURVEY_INTERVAL_NS (20 * NS_PER_MS)
#define SURVEY_COST_SHARE 50 /* one part in this many of the run's time */

void files_publish(struct recorder *recorder, const struct file *file)
{
    if (file->is_mapped && file->fd >= 0)
        cache_config(recorder->cache)->mapped_inodes[file->status.st_ino % INODE_SLOTS] |=
            (uint8_t)(FD_MAY_WRITE | (file->agreed ? FD_MAY_READ : 0));
}

static bool is_recorded(const struct recorder *recorder, pid_t pid)
{
    VEC_EACH (thread, &recorder->threads)
        if ((*thread)->process == pid)
            return true;
    return pid == getpid();
}

static bool shares(pid_t pid, const struct file *file)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error unreadable;
    if (maps_read(&arena, pid, &mappings, &unreadable))
        VEC_EACH (mapping, &mappings)
            if (mapping->is_shared && mapping->file.inode == file->status.st_ino &&
                mapping->file.device == file->status.st_dev)
                return true;
    return false;
}

pid_t files_find_outsider(const struct recorder *recorder, const struct file *file)
{
    DIR *processes = opendir("/proc");
    pid_t found = 0;
    for (const struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !is_recorded(recorder, pid) && shares(pid, file))
            found = pid;
    }
    if (processes)
        closedir(processes);
    return found;
}

static void check_segment(struct recorder *recorder, const struct thread *thread,
                          const struct file *file)
{
    struct shmid_ds description;
    /* Processes on their way out are still counted, so only the last to come or go is telling. */
    if (shmctl((int)file->status.st_ino, IPC_STAT, &description) == 0 &&
        description.shm_lpid != getpid() && !was_ever_recorded(recorder, description.shm_lpid))
        recorder_stop(recorder, thread, "%s is shared with pid %d, outside the recording",
                      file->path, description.shm_lpid);
}

static void log_dropped_pages(struct recorder *recorder, const struct thread *thread,
                              const struct thread *owner, const struct file *file)
{
    const struct space *space = owner->task.space;
    uint64_t file_end = round_up((uint64_t)file->status.st_size, PAGE_BYTES);
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        uint64_t kept = file_end - MIN(file_end, area->offset), size = area->end - area->start;
        if (area->file != file->id || area->flags & MAPPED_SHARED || kept >= size)
            continue;
        struct span span = { area->start + kept, size - kept, MADV_DONTNEED };
        journal_select(recorder, owner);
        LOG_PUT(recorder->log, ITEM_ADVISE, span);
        journal_select(recorder, thread);
    }
}

/* When a file shrinks, the kernel also drops the private changes to the pages that it lost. */
static bool pull(struct recorder *recorder, const struct thread *thread, struct file *file,
                 uint64_t start, uint64_t end)
{
    off_t old_size = file->status.st_size;
    bool differs = mirror_pull(file, recorder->log, start, end);
    if (thread && file->status.st_size < old_size)
        VEC_EACH (owner, &recorder->threads)
            if ((*owner)->task.space)
                log_dropped_pages(recorder, thread, *owner, file);
    return differs;
}

void files_check(struct recorder *recorder, const struct thread *thread, struct file *file)
{
    struct stat now;
    if (file->kind == FILE_ANONYMOUS)
        return;
    if (file->kind == FILE_SEGMENT) {
        check_segment(recorder, thread, file);
    } else if (file->must_not_change) {
        if (!file->is_locked && fstat(file->fd, &now) == 0 && mirror_looks_changed(file, &now))
            recorder_stop(recorder, thread, "%s was changed while it was mapped", file->path);
    } else if (pull(recorder, thread, file, 0, UINT64_MAX) && file->agreed) {
        recorder_stop(recorder, thread,
                      "a process outside the recording wrote to %s, which the program shares "
                      "through a writable mapping",
                      file->path);
    } else {
        mirror_push(file, 0, UINT64_MAX);
    }
}

static bool is_small(const struct file *file)
{
    return MIN(file->end, (uint64_t)file->status.st_size) <= file->start + SMALL_FILE;
}

void files_push(struct recorder *recorder, bool is_thorough)
{
    if (recorder->files->written_count)
        VEC_EACH (file, &recorder->files->all)
            if (is_thorough || is_small(*file))
                mirror_push(*file, 0, UINT64_MAX);
}

/* The part of its file that a call uses, as far as is cheap to tell. */
static struct span used_range(const struct call *call)
{
    if (call->number == SYS_pread64 || call->number == SYS_pwrite64)
        return (struct span){ call->args[3], MIN(call->args[2], UINT64_MAX - call->args[3]) };
    return (struct span){ 0, UINT64_MAX };
}

struct file *files_before_use(struct recorder *recorder, struct thread *thread,
                              const struct stat *status)
{
    struct file *found = NULL;
    struct span range = used_range(&thread->call);
    VEC_EACH (file, &recorder->files->all)
        if ((*file)->is_mapped && (*file)->status.st_ino == status->st_ino &&
            (*file)->status.st_dev == status->st_dev && (!found || (*file)->kind == FILE_COPIED))
            found = *file;
    if (found)
        mirror_push(found, range.address, range.address + range.size);
    return found;
}

void files_after_change(struct recorder *recorder, struct thread *thread, struct file *file)
{
    struct span range = used_range(&thread->call);
    bool still_exists = false;
    VEC_EACH (each, &recorder->files->all)
        still_exists |= *each == file;
    if (still_exists && file->must_not_change)
        files_check(recorder, thread, file);
    else if (still_exists)
        pull(recorder, thread, file, range.address, range.address + range.size);
}

static bool may_have_changed(const struct file *file)
{
    struct stat now;
    /* A write through a mapping need not change the time stamp. */
    return file->is_shared || file->kind != FILE_COPIED ||
           (fstat(file->fd, &now) == 0 && mirror_looks_changed(file, &now));
}

void files_refresh(struct recorder *recorder, struct thread *thread)
{
    struct files *files = recorder->files;
    if (thread->task.space && thread->task.space->has_lost_file)
        files_collect(recorder);
    uint64_t now_ns = monotonic_ns();
    bool surveys = now_ns >= files->next_survey_ns;
    VEC_EACH (each, &files->all) {
        struct file *file = *each;
        if (file->is_mapped &&
            (surveys ? may_have_changed(file) : file->is_shared && is_small(file)))
            files_check(recorder, thread, file);
    }
    if (surveys)
        files->next_survey_ns =
            now_ns + MAX(SURVEY_INTERVAL_NS, (monotonic_ns() - now_ns) * SURVEY_COST_SHARE);
}

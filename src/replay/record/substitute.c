/* Has a process map our copy of a file, in place of the real one. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "replay/record/files_internal.h"

/* A message with one descriptor, whose pointers are all into itself. */
struct parcel {
    struct msghdr message;
    struct iovec part;
    _Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(int))];
    char byte;
};

static struct parcel parcel_at(uint64_t address, int fd)
{
    struct parcel parcel = {
        .message = { .msg_iov = (void *)(address + offsetof(struct parcel, part)),
                     .msg_iovlen = 1,
                     .msg_control = (void *)(address + offsetof(struct parcel, control)),
                     .msg_controllen = sizeof(parcel.control) },
        .part = { (void *)(address + offsetof(struct parcel, byte)), 1 },
    };
    struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
    memcpy(parcel.control, &header, sizeof(header));
    memcpy(parcel.control + CMSG_LEN(0), &fd, sizeof(fd));
    return parcel;
}

/* Gives the descriptor's number in the thread, or -1. */
static int hand_over(struct thread *thread, int fd)
{
    struct task *task = &thread->task;
    int ends[2], received = -1;
    struct agent_batch batch = { 1,
                                 { { SYS_socketpair, { AF_UNIX, SOCK_DGRAM, 0, AGENT_EVENTS } } } };
    if (!task_call(task, &batch) || batch.calls[0].result != 0 ||
        task_read(task, AGENT_EVENTS, ends, sizeof(ends)) != sizeof(ends))
        return -1;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, thread->process, 0);
    AUTO_CLOSE int end = (int)syscall(SYS_pidfd_getfd, process, ends[0], 0);
    struct parcel ours = parcel_at((uint64_t)&ours, fd), theirs = parcel_at(AGENT_EVENTS, -1);
    sendmsg(end, &ours.message, MSG_DONTWAIT);
    task_write(task, AGENT_EVENTS, &theirs, sizeof(theirs));
    batch = (struct agent_batch){
        3,
        { { SYS_close, { (unsigned)ends[0] } },
          { SYS_recvmsg, { (unsigned)ends[1], AGENT_EVENTS, MSG_DONTWAIT } },
          { SYS_close, { (unsigned)ends[1] } } },
    };
    if (task_call(task, &batch))
        task_read(task, (uint64_t)theirs.message.msg_control + CMSG_LEN(0), &received,
                  sizeof(received));
    return received;
}

static struct agent_call mapping_call(const struct map *map, uint64_t fd)
{
    uint64_t flags = MAP_FIXED | (map->flags & MAPPED_SHARED ? MAP_SHARED : MAP_PRIVATE);
    return (struct agent_call){
        SYS_mmap, { map->address, map->size, map->protection, flags, fd, map->offset }
    };
}

bool substitute_copy(struct thread *thread, const struct file *file, const struct map *map,
                     bool may_write)
{
    char path[FD_PATH_SIZE];
    unsigned access = may_write ? O_RDWR : O_RDONLY;
    (void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), file->copy_fd);
    task_write(&thread->task, AGENT_EVENTS, path, strlen(path) + 1);
    struct agent_batch batch = { 3,
                                 { { SYS_open, { AGENT_EVENTS, access } },
                                   mapping_call(map, FIRST_RESULT),
                                   { SYS_close, { FIRST_RESULT } } } };
    if (!task_call(&thread->task, &batch))
        return false;
    if (batch.calls[0].result >= 0)
        return batch.calls[1].result >= 0;

    /* Our part of /proc is closed to another user, user namespace or root directory. */
    AUTO_CLOSE int ours = open(path, (int)access | O_CLOEXEC);
    int theirs = ours < 0 ? -1 : hand_over(thread, ours);
    batch = (struct agent_batch){
        2, { mapping_call(map, (unsigned)theirs), { SYS_close, { (unsigned)theirs } } }
    };
    return theirs >= 0 && task_call(&thread->task, &batch) && batch.calls[0].result >= 0;
}

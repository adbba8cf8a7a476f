/* The memory that a system call writes: finding it, keeping it from other threads, logging it. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "replay/record/recorder.h"

#define SCRATCH_ALIGNMENT 64
#define COPY_SIZE 65536
#define SMALL_SCRATCH (128 * KIB)
#define KEPT_FOR_SMALL (32 * MIB)
#define SHORT_READ (64 * KIB) /* no UDP datagram is longer */

uint64_t peek(const struct thread *thread, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return task_read(&thread->task, address, &value, size) == size ? value : 0;
}

size_t call_buffer(struct call *call, enum buffer_use use, struct pointer pointer, uint64_t address,
                   uint64_t size)
{
    if (!address || !size)
        return NO_PARENT;
    VEC_PUSH(&call->arena, &call->buffers,
             (struct buffer){ use, address, MIN(size, INT32_MAX), pointer });
    return call->buffers.count - 1;
}

void call_argument_buffer(struct call *call, enum buffer_use use, unsigned argument, uint64_t size)
{
    call_buffer(call, use, (struct pointer){ NO_PARENT, argument }, call->args[argument], size);
}

static void add_vector(struct thread *thread, enum buffer_use use, struct pointer pointer,
                       uint64_t address, uint64_t count)
{
    struct iovec parts[IOV_MAX];
    size_t size = count * sizeof(parts[0]);
    if (count > IOV_MAX || task_read(&thread->task, address, parts, size) != size)
        return;
    size_t parent = call_buffer(&thread->call, BUFFER_POINTS, pointer, address, size);
    for (size_t i = 0; i < count; i++)
        call_buffer(&thread->call, use, (struct pointer){ parent, i * sizeof(parts[0]) },
                    (uint64_t)parts[i].iov_base, parts[i].iov_len);
}

static void add_messages(struct thread *thread, const struct output *output)
{
    struct call *call = &thread->call;
    struct pointer pointer = { NO_PARENT, output->pointer - 1U };
    uint64_t address = call->args[pointer.at];
    size_t count = output->count ? MIN((uint32_t)call->args[output->count - 1], IOV_MAX) : 1;
    size_t stride = output->count ? sizeof(struct mmsghdr) : sizeof(struct msghdr);
    size_t parent = call_buffer(call, BUFFER_UPDATED, pointer, address, count * stride);
    for (size_t at = 0; at < count * stride; at += stride) {
        struct msghdr message;
        if (task_read(&thread->task, address + at, &message, sizeof(message)) != sizeof(message))
            return;
#define MEMBER(name) \
    (struct pointer){ parent, at + offsetof(struct msghdr, name) }, (uint64_t)message.name
        call_buffer(call, BUFFER_UPDATED, MEMBER(msg_name), message.msg_namelen);
        call_buffer(call, BUFFER_UPDATED, MEMBER(msg_control), message.msg_controllen);
        add_vector(thread, output->count ? BUFFER_UPDATED : BUFFER_STREAM, MEMBER(msg_iov),
                   message.msg_iovlen);
#undef MEMBER
    }
}

void call_add_output(struct thread *thread, const struct output *output)
{
    struct call *call = &thread->call;
    unsigned pointer = output->pointer - 1U;
    uint64_t count = output->count ? call->args[output->count - 1] : 0;
    switch ((enum output_shape)output->shape) {
    case OUTPUT_NONE:
        break;
    case OUTPUT_FIXED:
        call_argument_buffer(call, BUFFER_FILLED, pointer, output->size);
        break;
    case OUTPUT_UPDATED:
        call_argument_buffer(call, BUFFER_UPDATED, pointer, output->size);
        break;
    case OUTPUT_COUNTED:
        call->unit = output->size;
        call_argument_buffer(call, BUFFER_STREAM, pointer, MIN(count, INT32_MAX) * output->size);
        break;
    case OUTPUT_ARRAY:
        call_argument_buffer(call, BUFFER_UPDATED, pointer,
                             (uint64_t)(uint32_t)count * output->size);
        break;
    case OUTPUT_SIZED:
        call_argument_buffer(call, BUFFER_UPDATED, pointer, peek(thread, count, sizeof(int)));
        call_argument_buffer(call, BUFFER_UPDATED, output->count - 1U, sizeof(int));
        break;
    case OUTPUT_BITS:
        call_argument_buffer(call, BUFFER_UPDATED, pointer, round_up((uint32_t)count, 64) / 8);
        break;
    case OUTPUT_VECTOR:
        add_vector(thread, BUFFER_STREAM, (struct pointer){ NO_PARENT, pointer },
                   call->args[pointer], count);
        break;
    case OUTPUT_MESSAGES:
        add_messages(thread, output);
        break;
    }
}

/* The lowest place where `size` bytes overlap no other thread's, or 0. */
static uint64_t find_scratch(const struct recorder *recorder, const struct thread *thread,
                             uint64_t size)
{
    uint64_t start = SCRATCH_START,
             end = RESERVED_END - (size > SMALL_SCRATCH ? KEPT_FOR_SMALL : 0);
    for (bool has_moved = true; has_moved && start + size <= end;) {
        has_moved = false;
        VEC_EACH (each, &recorder->threads) {
            const struct call *other = &(*each)->call;
            if (*each != thread && (*each)->task.space == thread->task.space &&
                other->scratch < start + size && start < other->scratch + other->scratch_size) {
                start = other->scratch + other->scratch_size;
                has_moved = true;
            }
        }
    }
    return start + size <= end ? start : 0;
}

/* If one cannot be read, the kernel should meet that itself. */
static bool read_originals(struct thread *thread)
{
    VEC_EACH (buffer, &thread->call.buffers) {
        if (buffer->use == BUFFER_STREAM)
            continue;
        buffer->original = arena_alloc(&thread->call.arena, buffer->size);
        if (tracee_read(thread->task.host, buffer->address, buffer->original, buffer->size) !=
            buffer->size)
            return false;
    }
    return true;
}

/* Whether a read may give less than there is, and lose nothing by that. */
static bool may_fall_short(const struct thread *thread)
{
    const struct call *call = &thread->call;
    char path[FD_PATH_SIZE], protocol[32] = "";
    struct stat status;
    if ((call->number != SYS_read &&
         (call->number != SYS_recvfrom || call->args[3] & MSG_WAITALL)) ||
        stat(fd_path(thread, (int)call->args[0], path), &status) != 0)
        return false;
    if (S_ISSOCK(status.st_mode) &&
        getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0)
        return !strncmp(protocol, "TCP", 3) || !strncmp(protocol, "UDP", 3) ||
               !strcmp(protocol, "UNIX-STREAM");
    return S_ISFIFO(status.st_mode);
}

static uint64_t place_buffers(const struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    uint64_t size = 0;
    VEC_EACH (buffer, &call->buffers)
        size += round_up(buffer->size, SCRATCH_ALIGNMENT);
    /* A call that restarts keeps its place, which the kernel may remember. */
    if (call->scratch_size != size)
        call->scratch = find_scratch(recorder, thread, size);
    return size;
}

void call_divert(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    uint64_t size = place_buffers(recorder, thread);
    if (!call->scratch && call->buffers.items[0].size > SHORT_READ && may_fall_short(thread)) {
        call->buffers.items[0].size = call->args[2] = SHORT_READ;
        call->scratch_size = 0;
        size = place_buffers(recorder, thread);
    }
    call->lacks_scratch = !call->scratch;
    if (!call->scratch || !read_originals(thread)) {
        call->scratch = call->scratch_size = 0;
        return;
    }
    call->scratch_size = size;
    uint64_t at = call->scratch;
    VEC_EACH (buffer, &call->buffers) {
        buffer->scratch = at;
        if (buffer->pointer.parent == NO_PARENT)
            call->args[buffer->pointer.at] = at;
        else
            memcpy(call->buffers.items[buffer->pointer.parent].original + buffer->pointer.at, &at,
                   sizeof(at));
        at += round_up(buffer->size, SCRATCH_ALIGNMENT);
    }
    VEC_EACH (buffer, &call->buffers)
        if (buffer->original)
            task_write(&thread->task, buffer->scratch, buffer->original, buffer->size);
}

/* How much of the buffer the call may have written. `streamed` runs down as buffers are filled. */
static uint64_t written_size(const struct call *call, const struct buffer *buffer,
                             uint64_t *streamed)
{
    if (buffer->use == BUFFER_STREAM) {
        uint64_t size = MIN(buffer->size, *streamed);
        *streamed -= size;
        return size;
    }
    bool is_written =
        buffer->use == BUFFER_UPDATED || (buffer->use == BUFFER_FILLED && call->result >= 0);
    return is_written ? buffer->size : 0;
}

static uint64_t streamed_size(const struct call *call)
{
    return call->result > 0 ? (uint64_t)call->result * call->unit : 0;
}

/* Only what changed goes back, since other threads may have written the rest meanwhile. */
static bool copy_changes(pid_t tid, uint64_t address, const uint8_t *now, const uint8_t *before,
                         size_t size)
{
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && (!before || now[end] != before[end]);)
            end = before ? end + 1 : size;
        if (end > start &&
            tracee_write(tid, address + start, now + start, end - start) != end - start)
            return false;
    }
    return true;
}

void call_copy_back(struct thread *thread)
{
    struct call *call = &thread->call;
    uint64_t streamed = streamed_size(call);
    VEC_EACH (buffer, &call->buffers) {
        uint64_t size = buffer->scratch ? written_size(call, buffer, &streamed) : 0;
        for (uint64_t done = 0; done < size; done += COPY_SIZE) {
            uint8_t bytes[COPY_SIZE];
            size_t count = task_read(&thread->task, buffer->scratch + done, bytes,
                                     MIN(size - done, COPY_SIZE));
            const uint8_t *before = buffer->use == BUFFER_UPDATED ? buffer->original + done : NULL;
            if (!copy_changes(thread->task.host, buffer->address + done, bytes, before, count))
                call->result = -EFAULT;
        }
    }
}

void call_log_buffers(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    uint64_t streamed = streamed_size(call);
    VEC_EACH (buffer, &call->buffers) {
        /* After a fault, any part may have been written. */
        uint64_t size =
            call->result == -EFAULT ? buffer->size : written_size(call, buffer, &streamed);
        journal_memory(recorder, thread, buffer->address, size);
    }
}

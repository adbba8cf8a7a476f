/*
 * System calls that a frozen process makes for the tracer. Its thread runs a stub that is put in
 * the padding after some code. If the tracer dies meanwhile, the stub takes the thread back to
 * where it was.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "process/freeze.h"

#define RED_ZONE 128
#define PADDING 64
#define SYSCALL_LENGTH 2
#define LARGEST_ERRNO 4095
#define MOST_SIGNALS 1000
/* The kernel's codes for a call that is to begin again. */
#define FIRST_RESTART_CODE 512
#define RESTART_BY_BLOCK 516

static const uint8_t stub[] = {
    0x0f, 0x05,                             /* syscall */
    0x58, 0x5f,     0x5e, 0x5a, 0x59,       /* pop rax, rdi, rsi, rdx, rcx */
    0x41, 0x5a,     0x41, 0x58, 0x41, 0x59, /* pop r10, r8, r9 */
    0x41, 0x5b,                             /* pop r11 */
    0xc2, RED_ZONE, 0x00,                   /* ret */
};

static bool has_padding(const struct frozen *frozen, const struct mapping *mapping)
{
    uint8_t tail[PADDING], zeros[PADDING] = { 0 };
    if (memory_read(frozen->memory, mapping->end - PADDING, tail, PADDING) != PADDING)
        return false;
    /* A tracer that was killed has left its own. */
    if (memcmp(tail + PADDING - sizeof(stub), stub, sizeof(stub)) == 0)
        memset(tail + PADDING - sizeof(stub), 0, sizeof(stub));
    return memcmp(tail, zeros, PADDING) == 0;
}

/* Code is followed by nothing but padding in the vDSO, and where constants have their own pages. */
static bool ends_with_code(const struct mappings *mappings, const struct mapping *mapping,
                           bool wants_vdso)
{
    const struct mapping *next = maps_find(mappings, mapping->end);
    if (wants_vdso)
        return strcmp(mapping->path, "[vdso]") == 0;
    return mapping->is_executable && !mapping->is_shared && mapping->offset && next &&
           next->file.inode == mapping->file.inode && !next->is_writable;
}

static bool place_stub(struct frozen *frozen, struct error *err)
{
    for (int wants_vdso = 1; wants_vdso >= 0 && !frozen->stub; wants_vdso--)
        VEC_EACH (mapping, &frozen->mappings)
            if (!frozen->stub && ends_with_code(&frozen->mappings, mapping, wants_vdso) &&
                has_padding(frozen, mapping) &&
                memory_write(frozen->memory, mapping->end - sizeof(stub), stub, sizeof(stub)) ==
                    sizeof(stub))
                frozen->stub = mapping->end - sizeof(stub);
    return frozen->stub ||
           fail(err, NOWHERE, 0, "the code of pid %d cannot be written to", frozen->pid);
}

void frozen_remove_stub(struct frozen *frozen)
{
    bool is_in_use = false;
    VEC_EACH (thread, &frozen->threads)
        is_in_use |= thread->is_running || thread->registers.rip - frozen->stub < sizeof(stub);
    if (frozen->stub && !is_in_use)
        memory_write(frozen->memory, frozen->stub, (uint8_t[sizeof(stub)]){ 0 }, sizeof(stub));
    frozen->stub = 0;
}

/* One that is in a system call is in no restartable sequence, which a detour would break. */
static struct frozen_thread *choose_thread(struct frozen *frozen)
{
    VEC_EACH (thread, &frozen->threads)
        if ((int64_t)thread->registers.orig_rax >= 0)
            return thread;
    return frozen->threads.items;
}

static bool aim_at_stub(const struct frozen *frozen, const struct frozen_thread *thread,
                        long number, const uint64_t arguments[6])
{
    struct user_regs_struct r = thread->registers;
    uint64_t code = -r.rax;
    if ((int64_t)r.orig_rax >= 0 && code >= FIRST_RESTART_CODE && code <= RESTART_BY_BLOCK) {
        r.rax = code == RESTART_BY_BLOCK ? SYS_restart_syscall : r.orig_rax;
        r.rip -= SYSCALL_LENGTH;
    }
    const uint64_t saved[] = { r.rax, r.rdi, r.rsi, r.rdx, r.rcx, r.r10, r.r8, r.r9, r.r11, r.rip };
    r.rsp -= RED_ZONE + sizeof(saved);
    r.rip = frozen->stub;
    r.orig_rax = UINT64_MAX;
    r.rax = (uint64_t)number;
    r.rdi = arguments[0];
    r.rsi = arguments[1];
    r.rdx = arguments[2];
    r.r10 = arguments[3];
    r.r8 = arguments[4];
    r.r9 = arguments[5];
    return memory_write(frozen->memory, r.rsp, saved, sizeof(saved)) == sizeof(saved) &&
           tracee_set_registers(thread->tid, &r);
}

/* Runs to the end of the call, or to a signal that comes before it. */
static enum stop_outcome run_stub(const struct frozen_thread *thread, int *signal, int64_t *result)
{
    for (int edges = 0; edges < 2;) {
        int status = 0;
        tracee_resume(thread->tid, PTRACE_SYSCALL, 0);
        enum stop_outcome outcome = stops_wait(thread->tid, &status);
        if (outcome != STOP_SEEN || (*signal = stop_signal(status)))
            return outcome;
        edges += stop_is_syscall(status);
    }
    struct user_regs_struct registers;
    if (!tracee_get_registers(thread->tid, &registers))
        return STOP_GONE;
    *result = (int64_t)registers.rax;
    return STOP_SEEN;
}

bool frozen_call(struct frozen *frozen, long number, const uint64_t arguments[6], int64_t *result,
                 struct error *err)
{
    if (!frozen->stub && !place_stub(frozen, err))
        return false;
    for (int tries = 0; tries < MOST_SIGNALS; tries++) {
        struct frozen_thread *thread = choose_thread(frozen);
        int signal = 0;
        if (!aim_at_stub(frozen, thread, number, arguments))
            return fail(err, NOWHERE, errno, "cannot use the stack of thread %d", thread->tid);
        thread->is_running = true;
        enum stop_outcome outcome = run_stub(thread, &signal, result);
        if (outcome != STOP_SEEN)
            return fail(err, NOWHERE, outcome == STOP_GONE ? ESRCH : ETIMEDOUT,
                        "thread %d did not come back from a system call", thread->tid);
        /* The kernel restarts an interrupted call, or runs a handler, only from its signal code. */
        tracee_set_registers(thread->tid, &thread->registers);
        tracee_resume(thread->tid, PTRACE_INTERRUPT, 0);
        tracee_resume(thread->tid, PTRACE_CONT, signal);
        if (!frozen_await(frozen, err))
            return false;
        if (!signal)
            return true;
    }
    return fail(err, NOWHERE, 0, "pid %d gets signals too fast to be changed", frozen->pid);
}

bool frozen_must(struct frozen *frozen, const char *name, long number, const uint64_t arguments[6],
                 uint64_t *result, struct error *err)
{
    int64_t value = 0;
    if (!frozen_call(frozen, number, arguments, &value, err))
        return false;
    if (value < 0 && value >= -LARGEST_ERRNO)
        return fail(err, NOWHERE, (int)-value, "%s() failed in pid %d", name, frozen->pid);
    if (result)
        *result = (uint64_t)value;
    return true;
}

struct letter {
    struct msghdr header;
    struct iovec piece;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    int ends[2];
    char byte;
};

/* As it must be if it lies at that address. */
static struct letter letter_at(uint64_t address)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    return (struct letter){
        .header = { .msg_iov = (void *)(address + offsetof(struct letter, piece)),
                    .msg_iovlen = 1,
                    .msg_control = (void *)(address + offsetof(struct letter, control)),
                    .msg_controllen = CMSG_SPACE(sizeof(int)) },
        .piece = { (void *)(address + offsetof(struct letter, byte)), 1 },
    };
    /* NOLINTEND(performance-no-int-to-ptr) */
}

static bool send_descriptor(pid_t pid, int its_end, int fd)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_CLOSE int end = (int)syscall(SYS_pidfd_getfd, process, its_end, 0);
    struct letter letter;
    letter = letter_at((uintptr_t)&letter);
    struct cmsghdr head = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    memcpy(letter.control, &head, sizeof(head));
    memcpy(letter.control + CMSG_LEN(0), &fd, sizeof(fd));
    return sendmsg(end, &letter.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static bool give_by_socket(struct frozen *frozen, int fd, uint64_t scratch, uint64_t *its_fd,
                           struct error *err)
{
    struct letter letter = letter_at(scratch);
    memory_write(frozen->memory, scratch, &letter, sizeof(letter));
    if (!FROZEN_MUST(frozen, NULL, err, socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
                     scratch + offsetof(struct letter, ends)))
        return false;
    memory_read(frozen->memory, scratch, &letter, sizeof(letter));
    const uint64_t ends[] = { (uint64_t)letter.ends[0], (uint64_t)letter.ends[1] };
    bool succeeded =
        (send_descriptor(frozen->pid, letter.ends[0], fd) ||
         fail(err, NOWHERE, errno, "cannot pass a descriptor to pid %d", frozen->pid)) &&
        FROZEN_MUST(frozen, NULL, err, recvmsg, ends[1], scratch, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        FROZEN_MUST(frozen, NULL, &ignored, close, ends[i]);
    int received = -1;
    memory_read(frozen->memory, scratch, &letter, sizeof(letter));
    memcpy(&received, letter.control + CMSG_LEN(0), sizeof(received));
    *its_fd = (uint64_t)received;
    return succeeded && (letter.header.msg_controllen >= CMSG_LEN(sizeof(int)) ||
                         fail(err, NOWHERE, EMFILE, "pid %d can take no descriptor", frozen->pid));
}

/* Only if the path leads to the same file for the process. */
static bool give_by_path(struct frozen *frozen, int fd, uint64_t scratch, uint64_t *its_fd)
{
    const char *path = arena_printf(&frozen->arena, "/proc/%d/fd/%d", getpid(), fd);
    struct stat ours, its;
    struct error ignored;
    return fstat(fd, &ours) == 0 &&
           stat(arena_printf(&frozen->arena, "/proc/%d/root%s", frozen->pid, path), &its) == 0 &&
           ours.st_dev == its.st_dev && ours.st_ino == its.st_ino &&
           memory_write(frozen->memory, scratch, path, strlen(path) + 1) &&
           FROZEN_MUST(frozen, its_fd, &ignored, open, scratch, O_RDWR | O_CLOEXEC);
}

/* Containers often forbid pidfd_getfd(), and another user's process cannot open the path. */
bool frozen_give(struct frozen *frozen, int fd, uint64_t scratch, uint64_t *its_fd,
                 struct error *err)
{
    return give_by_socket(frozen, fd, scratch, its_fd, err) ||
           give_by_path(frozen, fd, scratch, its_fd);
}

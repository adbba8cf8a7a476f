/* System calls whose effects depend on an argument, or that we answer ourselves. */
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "replay/record/recorder.h"

#define INT sizeof(int)
#define LONG sizeof(long)
#define FCNTL_GETOWNER_UIDS 17
#define PRCTL_GET_MDWE 66
#define PRCTL_GET_MEMORY_MERGE 68
#define PRCTL_FUTEX_HASH 78
#define PRCTL_GET_AUXV 0x41555856
#define PRCTL_SET_VMA 0x53564d41
#define ARCH_OLD_CET_STATUS 0x3001
#define ARCH_SHADOW_STACK_FIRST 0x5001
#define ARCH_SHADOW_STACK_LAST 0x5005
#define SYSLOG_FIRST_READ 2
#define SYSLOG_LAST_READ 4

/* The values of an option, from `first` to `last`, and the argument that they write through. */
struct option_row {
    uint32_t first, last;
    uint8_t argument; /* from 0 */
    uint16_t size;
};
#define ONLY(value) value, value
#define APPLY(recorder, thread, argument, rows) \
    apply(recorder, thread, argument, rows, COUNT_OF(rows))

static void apply(struct recorder *recorder, struct thread *thread, unsigned argument,
                  const struct option_row *rows, size_t count)
{
    uint32_t option = (uint32_t)thread->call.args[argument];
    for (const struct option_row *row = rows; row < rows + count; row++) {
        if (option >= row->first && option <= row->last) {
            call_argument_buffer(&thread->call, BUFFER_UPDATED, row->argument, row->size);
            return;
        }
    }
    recorder_stop(recorder, thread, "%s with option %u is not supported", thread->call.row->name,
                  option);
}

void before_fcntl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { ONLY(F_GETLK), 2, sizeof(struct flock) },
        { ONLY(F_OFD_GETLK), 2, sizeof(struct flock) },
        { ONLY(F_GETOWN_EX), 2, sizeof(struct f_owner_ex) },
        { ONLY(F_GET_RW_HINT), 2, LONG },
        { F_DUPFD, F_SETOWN_EX },
        { F_OFD_SETLK, F_OFD_SETLKW },
        { ONLY(FCNTL_GETOWNER_UIDS), 2, 2 * INT },
        { F_SETLEASE, F_SET_RW_HINT },
    };
    APPLY(recorder, thread, 1, rows);
    thread->call.may_wait = !thread->call.buffers.count;
}

void before_futex(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    switch ((int)call->args[1] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        call->may_wait = true;
        break;
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        call->shared_word = call->args[0];
        call->may_wait = true;
        break;
    case FUTEX_WAIT_REQUEUE_PI:
        call->shared_word = call->args[4];
        call->may_wait = true;
        break;
    case FUTEX_TRYLOCK_PI:
    case FUTEX_UNLOCK_PI:
        call->shared_word = call->args[0];
        break;
    case FUTEX_WAKE_OP:
    case FUTEX_CMP_REQUEUE_PI:
        call->shared_word = call->args[4];
        break;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_FD:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        break;
    default:
        recorder_stop(recorder, thread, "futex operation %d is not supported", (int)call->args[1]);
    }
}

/*
 * The program's own filter must let the agent's two calls through, so it gets a prologue. From then
 * on nothing is logged in the process, and the filter sees each call with the program's address.
 */
static void extend_filter(struct thread *thread)
{
    static const struct sock_filter prologue[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, instruction_pointer) + 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, instruction_pointer)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AGENT_TRAPPED, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AGENT_UNTRACED, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_IMM, 0),
    };
    struct {
        struct sock_fprog program;
        struct sock_filter code[BPF_MAXINSNS + COUNT_OF(prologue)];
    } copy;
    struct task *task = &thread->task;
    if (task_read(task, thread->call.args[2], &copy.program, sizeof(copy.program)) !=
            sizeof(copy.program) ||
        !copy.program.len || copy.program.len > BPF_MAXINSNS)
        return;
    size_t size = copy.program.len * sizeof(copy.code[0]);
    memcpy(copy.code, prologue, sizeof(prologue));
    if (task_read(task, (uint64_t)copy.program.filter, copy.code + COUNT_OF(prologue), size) !=
        size)
        return;
    copy.program.len += COUNT_OF(prologue);
    copy.program.filter = (struct sock_filter *)(AGENT_EVENTS + sizeof(copy.program));
    task_write(task, AGENT_EVENTS, &copy, sizeof(copy.program) + sizeof(prologue) + size);
    thread->call.args[2] = AGENT_EVENTS;
}

static void install_filter(struct recorder *recorder, struct thread *thread)
{
    extend_filter(thread);
    VEC_EACH (other, &recorder->threads)
        if ((*other)->process == thread->process && thread->call.args[2])
            (*other)->has_own_filter = true;
}

void before_seccomp(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { ONLY(SECCOMP_GET_ACTION_AVAIL) },
        { ONLY(SECCOMP_GET_NOTIF_SIZES), 2, sizeof(struct seccomp_notif_sizes) },
    };
    const uint64_t *args = thread->call.args;
    if (args[0] == SECCOMP_SET_MODE_FILTER &&
        !(args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER && args[2]))
        install_filter(recorder, thread);
    else if (args[0] != SECCOMP_SET_MODE_STRICT || !args[1]) /* with flags, it only probes */
        APPLY(recorder, thread, 0, rows);
}

void before_prctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { ONLY(PR_GET_PDEATHSIG), 1, INT },
        { ONLY(PR_GET_NAME), 1, 16 },
        { ONLY(PR_GET_TSC), 1, INT },
        { ONLY(PR_GET_CHILD_SUBREAPER), 1, INT },
        { ONLY(PR_GET_TID_ADDRESS), 1, LONG },
        { ONLY(PR_SET_PDEATHSIG) },
        { PR_GET_KEEPCAPS, PR_SET_KEEPCAPS },
        { PR_GET_TIMING, PR_SET_NAME },
        { ONLY(PR_GET_SECCOMP) },
        { PR_CAPBSET_READ, PR_CAPBSET_DROP },
        { PR_GET_SECUREBITS, PR_MCE_KILL_GET },
        { ONLY(PR_SET_CHILD_SUBREAPER) },
        { PR_SET_NO_NEW_PRIVS, PR_GET_THP_DISABLE },
        { ONLY(PR_CAP_AMBIENT) },
        { PR_GET_SPECULATION_CTRL, PR_SET_SPECULATION_CTRL },
        { PR_SET_IO_FLUSHER, PR_GET_IO_FLUSHER },
        { PRCTL_GET_MDWE, PRCTL_GET_MEMORY_MERGE },
        { ONLY(PRCTL_FUTEX_HASH) },
        { ONLY(PR_SET_PTRACER) },
        { ONLY(PRCTL_SET_VMA) },
    };
    struct call *call = &thread->call;
    uint32_t option = (uint32_t)call->args[0];
    /* An undumpable process would be closed to us, so it only believes that it is one. */
    if (option == PR_SET_DUMPABLE) {
        call_answer(call, call->args[1] > 1 ? -EINVAL : 0);
        VEC_EACH (other, &recorder->threads)
            if ((*other)->process == thread->process && call->args[1] <= 1)
                (*other)->is_undumpable = !call->args[1];
    } else if (option == PR_GET_DUMPABLE) {
        call_answer(call, !thread->is_undumpable);
    } else if (option == PR_SET_SECCOMP && call->args[1] == SECCOMP_MODE_FILTER) {
        install_filter(recorder, thread);
    } else if (option == PRCTL_GET_AUXV) {
        call_argument_buffer(call, BUFFER_UPDATED, 1, call->args[2]);
    } else {
        APPLY(recorder, thread, 0, rows);
    }
}

void after_prctl(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    if (call->args[0] == PR_SET_NAME && call->result == 0)
        journal_name(recorder, thread);
    if (call->args[0] == PRCTL_GET_AUXV && call->result > 0)
        exec_hide_vdso(thread, call->args[1], MIN(call->args[2], (uint64_t)call->result));
}

void before_arch_prctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { ARCH_SET_GS, ARCH_SET_FS },
        { ARCH_GET_FS, ARCH_GET_GS, 1, LONG },
        { ONLY(ARCH_GET_CPUID) },
        { ARCH_GET_XCOMP_SUPP, ARCH_GET_XCOMP_PERM, 1, LONG },
    };
    uint64_t option = thread->call.args[0];
    /* The CPU that the program is told of has no shadow stack and no tile registers. */
    if (option == ARCH_OLD_CET_STATUS || option == ARCH_REQ_XCOMP_PERM ||
        (option >= ARCH_SHADOW_STACK_FIRST && option <= ARCH_SHADOW_STACK_LAST))
        call_answer(&thread->call, -EINVAL);
    else
        APPLY(recorder, thread, 0, rows);
}

void after_registers_changed(struct recorder *recorder, struct thread *thread)
{
    struct task *task = &thread->task;
    if (thread->call.is_answered)
        return;
    task->registers.fs_base = task->host_registers.fs_base;
    task->registers.gs_base = task->host_registers.gs_base;
    journal_registers(recorder, thread, false);
}

void before_getsockopt(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    if ((int)call->args[1] == IPPROTO_TCP && (int)call->args[2] == TCP_ZEROCOPY_RECEIVE)
        recorder_stop(recorder, thread, "TCP_ZEROCOPY_RECEIVE is not supported");
    /* Here the length counts instructions. */
    if ((int)call->args[1] == SOL_SOCKET && (int)call->args[2] == SO_GET_FILTER)
        call_argument_buffer(call, BUFFER_UPDATED, 3,
                             peek(thread, call->args[4], INT) * sizeof(struct sock_filter));
}

void before_keyctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = { { KEYCTL_GET_KEYRING_ID, KEYCTL_GET_PERSISTENT } };
    struct call *call = &thread->call;
    uint32_t option = (uint32_t)call->args[0];
    if (option == KEYCTL_DESCRIBE || option == KEYCTL_READ || option == KEYCTL_GET_SECURITY)
        call_argument_buffer(call, BUFFER_STREAM, 2, call->args[3]);
    else
        APPLY(recorder, thread, 0, rows);
}

void before_semctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { IPC_RMID, IPC_SET },
        { GETPID, SETALL },
        { ONLY(IPC_STAT), 3, sizeof(struct semid_ds) },
        { ONLY(SEM_STAT), 3, sizeof(struct semid_ds) },
        { ONLY(SEM_STAT_ANY), 3, sizeof(struct semid_ds) },
        { ONLY(IPC_INFO), 3, sizeof(struct seminfo) },
        { ONLY(SEM_INFO), 3, sizeof(struct seminfo) },
    };
    struct semid_ds set;
    APPLY(recorder, thread, 2, rows);
    if ((int)thread->call.args[2] == GETALL &&
        semctl((int)thread->call.args[0], 0, IPC_STAT, &set) == 0)
        call_argument_buffer(&thread->call, BUFFER_FILLED, 3, set.sem_nsems * sizeof(short));
}

void before_msgctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { IPC_RMID, IPC_SET },
        { ONLY(IPC_STAT), 2, sizeof(struct msqid_ds) },
        { ONLY(MSG_STAT), 2, sizeof(struct msqid_ds) },
        { ONLY(MSG_STAT_ANY), 2, sizeof(struct msqid_ds) },
        { ONLY(IPC_INFO), 2, sizeof(struct msginfo) },
        { ONLY(MSG_INFO), 2, sizeof(struct msginfo) },
    };
    APPLY(recorder, thread, 1, rows);
}

void before_shmctl(struct recorder *recorder, struct thread *thread)
{
    static const struct option_row rows[] = {
        { IPC_RMID, IPC_SET },
        { SHM_LOCK, SHM_UNLOCK },
        { ONLY(IPC_STAT), 2, sizeof(struct shmid_ds) },
        { ONLY(SHM_STAT), 2, sizeof(struct shmid_ds) },
        { ONLY(SHM_STAT_ANY), 2, sizeof(struct shmid_ds) },
        { ONLY(IPC_INFO), 2, sizeof(struct shminfo) },
        { ONLY(SHM_INFO), 2, sizeof(struct shm_info) },
    };
    APPLY(recorder, thread, 1, rows);
}

void before_msgrcv(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    call_argument_buffer(&thread->call, BUFFER_UPDATED, 1, LONG + thread->call.args[2]);
}

void before_personality(struct recorder *recorder, struct thread *thread)
{
    uint32_t persona = (uint32_t)thread->call.args[0];
    if (persona != UINT32_MAX && persona & (READ_IMPLIES_EXEC | MMAP_PAGE_ZERO))
        recorder_stop(recorder, thread, "personality 0x%x is not supported", persona);
}

void before_file_handle(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    struct call *call = &thread->call;
    uint64_t capacity = MIN(peek(thread, call->args[2], INT), MAX_HANDLE_SZ);
    call_argument_buffer(call, BUFFER_UPDATED, 2, sizeof(struct file_handle) + capacity);
    call_argument_buffer(call, BUFFER_UPDATED, 3, LONG);
}

void before_getxattrat(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    struct call *call = &thread->call;
    call_buffer(call, BUFFER_STREAM, (struct pointer){ NO_PARENT },
                peek(thread, call->args[4], LONG), peek(thread, call->args[4] + LONG, INT));
}

/* On the reading end of a pipe, it fills the vector. The link's mode tells which end this is. */
void before_vmsplice(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    char path[FD_PATH_SIZE];
    struct stat access;
    if (lstat(fd_path(thread, (int)thread->call.args[0], path), &access) == 0 &&
        !(access.st_mode & S_IWUSR))
        call_add_output(thread, &(struct output){ OUTPUT_VECTOR, 2, 3 });
}

void before_capget(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    call_argument_buffer(&thread->call, BUFFER_UPDATED, 0, sizeof(struct __user_cap_header_struct));
    call_argument_buffer(&thread->call, BUFFER_UPDATED, 1,
                         2 * sizeof(struct __user_cap_data_struct));
}

void before_mincore(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    call_argument_buffer(&thread->call, BUFFER_UPDATED, 2,
                         round_up(thread->call.args[1], PAGE_BYTES) / PAGE_BYTES);
}

void before_syslog(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    struct call *call = &thread->call;
    if (call->args[0] >= SYSLOG_FIRST_READ && call->args[0] <= SYSLOG_LAST_READ)
        call_argument_buffer(call, BUFFER_STREAM, 1, (uint32_t)call->args[2]);
}

/* Every thread stays on our core, but sees all the CPUs that it would have had. */
void before_set_affinity(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    call_answer(&thread->call, 0);
}

void after_get_affinity(struct recorder *recorder, struct thread *thread)
{
    const cpu_set_t *cpus = &recorder->surroundings.cpus;
    if (thread->call.result > 0)
        task_write(&thread->task, thread->call.args[2], cpus,
                   MIN((size_t)thread->call.result, sizeof(*cpus)));
}

void before_yield(struct recorder *recorder, struct thread *thread)
{
    call_answer(&thread->call, 0);
    schedule_end_turn(recorder);
}

/* As on a CPU without protection keys, which is what cpuid says. */
void before_pkey_alloc(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    call_answer(&thread->call, -ENOSPC);
}

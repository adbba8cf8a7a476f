/* The one table of system calls. It serves the supervisor, the agent and `unstir dump`. */
#pragma once

#include "replay/agent/agent.h"

struct recorder;
struct thread;

enum output_shape {
    OUTPUT_NONE,
    OUTPUT_FIXED,    /* `size` bytes, on success */
    OUTPUT_UPDATED,  /* `size` bytes, whatever the result */
    OUTPUT_COUNTED,  /* as many elements of `size` as the result says, up to argument `count` */
    OUTPUT_ARRAY,    /* argument `count` elements of `size`, whatever the result */
    OUTPUT_SIZED,    /* as many bytes as the int that argument `count` points to, and that int */
    OUTPUT_BITS,     /* argument `count` bits */
    OUTPUT_VECTOR,   /* argument `count` iovecs */
    OUTPUT_MESSAGES, /* a msghdr, or argument `count` mmsghdrs */
};

/* Arguments count from 1 in this table, so that 0 is none. */
struct output {
    uint8_t shape, pointer, count;
    uint16_t size;
};

/* Where the data of a write is. */
enum data_shape {
    DATA_NONE,
    DATA_BYTES,
    DATA_VECTOR,
    DATA_MESSAGE,
    DATA_MESSAGES,
    DATA_FILE
};

enum {
    MAY_WAIT = 1,    /* for another thread; so may any call without outputs or hooks */
    REFUSED = 2,     /* gets ENOSYS */
    UNSUPPORTED = 4, /* stops the recording */
    FLUSHES = 8,     /* what was written through mappings must reach the files first */
};

typedef void syscall_hook(struct recorder *recorder, struct thread *thread);

struct syscall {
    const char *name;
    uint8_t argument_count;
    uint8_t flags;
    uint8_t guard;               /* when the agent may log it */
    uint8_t reads_fd, writes_fd; /* the arguments whose file's contents it uses */
    uint8_t data;
    struct output outputs[4];
    syscall_hook *before; /* adds outputs, answers the call, or refuses it */
    syscall_hook *after;  /* logs further effects */
};

/* NULL if the number is not known. */
const struct syscall *syscall_find(uint64_t number);
void syscall_fill_rules(struct agent_rule rules[SYSCALL_COUNT]);

/* requests.c */
syscall_hook before_ioctl;
/* options.c */
syscall_hook before_fcntl, before_futex, before_prctl, after_prctl, before_arch_prctl,
    before_getsockopt, before_keyctl, before_semctl, before_msgctl, before_shmctl, before_msgrcv,
    before_seccomp, before_personality, before_file_handle, before_vmsplice, before_capget,
    before_set_affinity, after_get_affinity, before_yield, before_pkey_alloc, before_mincore,
    before_syslog, before_getxattrat, after_registers_changed;
/* signals.c */
syscall_hook after_sigreturn;
/* memory.c */
syscall_hook before_mmap, after_mmap, before_range, after_munmap, before_mprotect, after_mprotect,
    before_madvise, after_madvise, before_mremap, after_mremap, after_brk, before_shmat,
    after_shmat, after_shmdt;
/* lives.c */
syscall_hook before_clone, before_exit, before_exec, after_set_tid_address, before_kill, after_kill;

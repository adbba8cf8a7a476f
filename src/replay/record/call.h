/* A system call that the supervisor sees, from its entry to its event. */
#pragma once

#include "base/arena.h"
#include "replay/record/syscalls.h"

#define NO_PARENT SIZE_MAX

enum buffer_use {
    BUFFER_FILLED,  /* written whole, if the call succeeds */
    BUFFER_UPDATED, /* read, and perhaps written, whatever the result */
    BUFFER_STREAM,  /* the result counts what went into these, in order */
    BUFFER_POINTS,  /* only read, but it points to others */
};

/* Where the kernel finds a buffer's address: in an argument, or inside another buffer. */
struct pointer {
    size_t parent;
    size_t at; /* an argument counted from 0, or an offset in the parent */
};

struct buffer {
    enum buffer_use use;
    uint64_t address, size;
    struct pointer pointer;
    uint64_t scratch;  /* where the kernel is sent instead, or 0 */
    uint8_t *original; /* what was put there */
};

struct parting_write {
    uint64_t address;
    uint32_t value;
};

struct call {
    uint64_t number, args[6];
    const struct syscall *row;
    struct arena arena;
    VEC(struct buffer) buffers;
    uint64_t unit; /* the bytes of a stream that the result counts as one */
    uint64_t scratch, scratch_size;
    bool may_wait;      /* for another thread, so others must run meanwhile */
    bool is_answered;   /* by us: the kernel never sees it */
    bool has_entered;   /* its EVENT_ENTER is logged */
    bool lacks_scratch; /* so no other thread may run while it waits */
    int64_t result;
    uint64_t entry_cycles; /* when it entered the kernel; 0 before that, and once that is logged */
    uint64_t shared_word;  /* a futex that the kernel writes as the thread begins to wait */
    int stream;
    int64_t source_offset; /* for output that goes straight from a file */
    struct file *changed_file;
    VEC(struct parting_write) parting_writes;
};

struct recorder;
struct thread;

/* Takes a thread that stands before a `syscall` instruction. */
void call_begin(struct recorder *recorder, struct thread *thread);
/* Takes a thread that is in a call and has a status. */
void call_continue(struct recorder *recorder, struct thread *thread);
void call_log_entry(struct recorder *recorder, struct thread *thread);
void call_answer(struct call *call, int64_t result);

/* buffers.c. Each says that the call may write some memory; a null address is passed over. */
size_t call_buffer(struct call *call, enum buffer_use use, struct pointer pointer, uint64_t address,
                   uint64_t size);
void call_argument_buffer(struct call *call, enum buffer_use use, unsigned argument, uint64_t size);
void call_add_output(struct thread *thread, const struct output *output);
/* Sends the buffers to scratch memory, if there is room. */
void call_divert(struct recorder *recorder, struct thread *thread);
/* Copies them back. May make the result -EFAULT. */
void call_copy_back(struct thread *thread);
void call_log_buffers(struct recorder *recorder, struct thread *thread);

/* A value in the thread's memory, or 0 if that cannot be read. */
uint64_t peek(const struct thread *thread, uint64_t address, size_t size);

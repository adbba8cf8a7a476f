/*
 * Rows: how one program serves every probe inside processes.
 *
 * A script may enable thousands of places, each with its own clauses and its own way to find the
 * arguments, and more turn up while it runs. So none of that is compiled in. The tracer describes
 * each place in a row, in memory that follows the constants, and the place's cookie says where.
 * All offsets count from the start of that memory.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdint.h>

/* A register is named by its word in struct pt_regs, or in a kernel site's array of arguments. */
#define ROW_NO_REGISTER 0xff
#define ROW_RIP 16
#define ROW_FLAGS 18
#define ROW_C_ARGUMENTS 14, 13, 12, 11, 9, 8

/* See symbols/operand.h for the formula. */
struct row_operand {
    int64_t displacement;
    uint8_t base, index, scale;
    uint8_t size, shift;
    uint8_t is_memory, is_signed, is_thread_local;
};

/* Whether a jump really leaves its function shows only when it runs. */
enum row_guard {
    ROW_ALWAYS,
    ROW_IF_TAKEN,   /* `condition` is the low four bits of the jump's opcode */
    ROW_IF_OUTSIDE, /* `target` lies outside the function */
};

#define MOST_CHAINED_ROWS 16

struct probe_row {
    uint32_t probe_id;
    uint32_t pid;      /* 0 for any process */
    uint32_t next;     /* of a row for any process: one that replaces it in some process, or 0 */
    uint32_t clauses;  /* a byte for each enabling of the firing: whether it runs */
    uint32_t operands; /* one for each argument, and then a constant 0 */
    uint32_t parts[4]; /* in a row for any process, the provider's name lacks its pid */
    uint32_t target;   /* an operand */
    int32_t function_start; /* counted from the place */
    uint32_t function_size;
    uint8_t operand_count, guard, condition;
    uint8_t plain_operands; /* a bit for each that is just its register of ROW_C_ARGUMENTS */
};

#define GATE_CELLS 64
/* How long a process waits for a tracer that shows no sign of life. */
#define GATE_PATIENCE_NS UINT64_C(1000000000)

/*
 * Where a process that has just mapped new code waits while the tracer puts probes in it. Stopping
 * it with a signal would show to its parent, and would last if the tracer died. The rows follow.
 */
struct gate {
    uint32_t tracer_pid;
    uint32_t is_unattended; /* a wait ran out, so nobody else waits until the tracer clears this */
    uint64_t alive_ns;      /* when the tracer last made progress */
    uint64_t misses;        /* processes that went on without an answer */
    uint32_t waiting[GATE_CELLS]; /* pids; the tracer answers by clearing one */
};

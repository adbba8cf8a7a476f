/*
 * The memory that running clauses share with the consumer.
 *
 * Records and aggregations both go to per-CPU buffers with two halves. Clauses append to the
 * active half by bumping `used`; the consumer makes the other half active, waits until no firing is
 * still inside the old one, and then has it to itself. So a probe takes no lock and wakes nobody,
 * no update can be lost to a reader, and all of it is plain memory that works as well inside a
 * process as in the kernel. BPF's own ring buffer and hash maps were rejected: they cost a lock or
 * a generic hash for each event, and emptying a map in use loses counts.
 *
 * A firing that needs scratch space or a buffer first claims one of its CPU's slots. That keeps
 * apart probes that interrupt or preempt each other, and it is what the consumer waits on.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdint.h>

enum activity {
    ACTIVITY_STARTING, /* only BEGIN fires */
    ACTIVITY_TRACING,
    ACTIVITY_STOPPED, /* only END fires */
};

enum drop_kind {
    DROP_RECORD,
    DROP_AGGREGATION,
    DROP_VARIABLE,       /* no room for a dynamic variable */
    DROP_SPECULATIVE,    /* a speculation's buffer was full */
    DROP_NO_SPECULATION, /* speculation() found none free */
    DROP_NO_SLOT,        /* too many firings at once on one CPU */
    DROP_FAULT_IN_ERROR, /* a fault whose own record found no room */
    DROP_RECURSION,      /* the kernel skipped a probe that was already running */
    DROP_KIND_COUNT,
};

/* ERROR's arg4. */
enum fault {
    FAULT_BAD_ADDRESS = 1,
    FAULT_ILLEGAL_OPERATION = 3,
    FAULT_DIVIDE_BY_ZERO = 4,
    FAULT_NO_SCRATCH = 5,
    FAULT_BAD_STACK = 9,
    FAULT_BAD_SIZE = 10,
    FAULT_BAD_INDEX = 11,
};

/* One for each run. Global variables follow it. */
struct control {
    uint32_t activity;
    int64_t exit_status;              /* set even if the record of exit() is dropped */
    int64_t wall_offset_ns;           /* walltimestamp minus timestamp */
    uint64_t zero;                    /* hides constants from the verifier */
    uint64_t pid_level;               /* how deep the tracer's pid namespace lies */
    uint64_t pid_namespace;           /* its address in the kernel */
    uint64_t root_dentry, root_mount; /* the tracer's, where paths start */
    uint64_t tickets;                 /* of runtime/unwind.h's notices, so far */
};

enum buffer_kind {
    BUFFER_RECORDS,
    BUFFER_AGGREGATIONS,
    BUFFER_KIND_COUNT,
};

struct buffer_state {
    uint64_t active; /* 0 or 1 */
    /*
     * Bytes appended to each half. It passes the capacity once something did not fit; the first
     * such attempt leaves a zero size word where it would have gone, if 8 bytes remain.
     */
    uint64_t used[2];
};

#define MAX_SLOTS 32

/* One for each CPU. The slots' scratch space follows it. */
enum ring_kind {
    RING_DOORBELL,
    RING_NOTICES,
    RING_KIND_COUNT,
};

struct cpu_state {
    struct buffer_state buffers[BUFFER_KIND_COUNT];
    uint64_t switched_in_ns; /* for vtimestamp */
    uint32_t ring_writers[RING_KIND_COUNT];
    uint64_t drops[DROP_KIND_COUNT]; /* these only grow */
    uint32_t slot_busy[MAX_SLOTS];
};

/*
 * A record is what one clause recorded in one firing: this header, then for each action a word
 * with its index in the schema, followed by its fields. All sizes are multiples of 8. The records
 * of one firing have one timestamp, and reach the consumer together.
 */
struct record_header {
    uint32_t size;   /* the header included */
    uint32_t clause; /* its index in the program, or one of the values below */
    uint64_t timestamp_ns;
    uint32_t probe_id;
    uint32_t cpu; /* where it fired, which for a speculation need not be where it was committed */
};

#define RECORD_FAULT 0xffffffffU     /* a struct fault_report follows */
#define RECORD_COMMITTED 0xfffffffeU /* the records of a speculation follow, whole */

struct fault_report {
    uint32_t clause;
    uint32_t site; /* index in the schema's fault sites */
    uint64_t fault;
    uint64_t value; /* the address, index or size */
};

/*
 * One half of an aggregation buffer holds the values of the aggregations that have no key, then a
 * hash index, then the entries. The index is only a cache: the same key may have several entries,
 * and the consumer, which walks the entries in order, adds them up. It zeroes what it has read.
 *
 * A count or histogram without keys is updated by a single atomic add. So it needs no slot: a
 * clause may add to its CPU's first half at any time, and the consumer exchanges each word for
 * zero.
 *
 * An entry is this header, the key's fields and then the value's words.
 */
struct aggregation_entry {
    uint32_t size;  /* the header included */
    uint32_t next;  /* in the hash chain */
    uint32_t shape; /* index in the schema's key shapes */
    uint32_t key_size;
};

/*
 * A value's first word counts its updates, so that an aggregation without keys can tell "never"
 * from zero. The words after it:
 *
 *   count      none
 *   sum, avg   the sum
 *   max        the greatest of (value ^ SIGN_BIT), unsigned, so that zeroed memory is the identity
 *   min        the greatest of ~(value ^ SIGN_BIT), likewise
 *   stddev     the sum and the sum of squares, each as a low and a high word
 *
 * A histogram has no such first word, only its buckets, from the lowest values to the highest:
 *
 *   quantize    QUANTIZE_BUCKETS; QUANTIZE_ZERO + n holds [2^(n-1), 2^n), and QUANTIZE_ZERO - n
 *               mirrors it
 *   lquantize   under `low`, one for each step, and from `high` up
 *   llquantize  see codegen/schema.h
 */
#define SIGN_BIT (UINT64_C(1) << 63)
#define QUANTIZE_BUCKETS 127
#define QUANTIZE_ZERO 63

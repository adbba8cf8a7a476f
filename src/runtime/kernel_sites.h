/*
 * Probes inside a tc program, whose clauses dtrace runs in the kernel, on the packet's own CPU.
 *
 * The program's *owner* is a process with a USDT provider, which declares the arguments of these
 * probes as of its others. It keeps open a mappable array map of one `struct kernel_sites`, named
 * KERNEL_SITES_MAP, and fires the USDT probe KERNEL_SITES_PROBE once that is filled in and before
 * any packet can come. A tracer that is already running attaches at that moment.
 *
 * Each tracer has a program array with one slot. The owner closes its descriptors of these after
 * loading its program, so that the kernel empties an array when its tracer ends, however it ends.
 *
 * A site does nothing while its tokens are all 0. Otherwise it puts its arguments in an array of
 * 64-bit words, on its stack or in a map; those that are pointers hold kernel addresses. Then, for
 * each tracer whose token is not 0, it fills in the words of skb->cb named below and calls a
 * function, not inlined, that tail-calls slot 0 of that tracer's array. The clauses give 0 and
 * change nothing. If the tail call falls through, the tracer has died, and the site clears the
 * token with a compare-and-swap from the value that it had read.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdint.h>

#define KERNEL_SITES_MAP "dtrace_sites"
#define KERNEL_SITES_PROBE "kernel-sites"
#define KERNEL_SITES_VERSION 1
#define KERNEL_SITE_TRACERS 4
#define MOST_KERNEL_SITES 8
#define KERNEL_SITE_NAME_SIZE 32

enum kernel_site_word {
    KERNEL_SITE_ARGUMENTS_LOW, /* the address of the arguments */
    KERNEL_SITE_ARGUMENTS_HIGH,
    KERNEL_SITE_COOKIE,
};

struct kernel_site {
    uint32_t tokens[KERNEL_SITE_TRACERS];  /* tracers write these, after the cookie */
    uint32_t cookies[KERNEL_SITE_TRACERS]; /* and these */
    char name[KERNEL_SITE_NAME_SIZE];      /* as D spells it: "uft-hit" */
};

/* The program is BPF_PROG_TYPE_SCHED_CLS, loaded with an expected_attach_type of 0. */
struct kernel_sites {
    uint32_t version;
    uint32_t site_count;
    uint32_t array_ids[KERNEL_SITE_TRACERS];
    /* A tracer claims an array by putting here the id of its program, which dies when it does. */
    uint32_t claims[KERNEL_SITE_TRACERS];
    struct kernel_site sites[MOST_KERNEL_SITES];
};

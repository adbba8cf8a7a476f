/* What the kernel can do, found by trying. */
#pragma once

#include <linux/bpf.h>

#include "kernel/event.h"
#include "types/btf.h"

/* Remembers the answers. Start with zeros. */
struct features {
    bool has_tried_fentry, allows_fentry;
    const char *fentry_obstacle; /* once it has been refused: "refuses fentry" and the like */
    bool has_tried_multi_links, has_multi_links;
    bool has_tried_uprobe_links, has_uprobe_links;
    bool has_tried_tracepoint_cookies, has_tracepoint_cookies;
};

/* Whether this process has the right to load programs that trace. */
bool kernel_allows_tracing(void);
bool kernel_allows_fentry(struct features *features, struct kernel_types *types);
bool kernel_has_multi_links(struct features *features);
bool kernel_has_uprobe_links(struct features *features);
bool kernel_has_tracepoint_cookies(struct features *features);

/* The perf event type that makes a "kprobe" or a "uprobe", or -1 if the kernel has none. */
int perf_event_type(const char *source);

/* A function that every kernel has and ordinary work does not call, so trying it disturbs nobody.
 */
#define IDLE_FUNCTION "__x64_sys_reboot"
/* The same for a tracepoint, which fires seldom. */
#define IDLE_TRACEPOINT "sched_process_exec"

/* These try a program that does nothing. The kernel may take one that it will not attach. */
bool try_loading(const struct event *event, struct error *err);
bool try_attaching(const struct event *event, struct error *err);

/* Whether a program may call the helper. It is never run. */
bool kernel_offers_helper(enum bpf_func_id helper);

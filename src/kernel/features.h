/* What the kernel can do, found by trying. */
#pragma once

#include "types/btf.h"

/* Remembers the answers. Start with zeros. */
struct features {
    bool has_tried_fentry, allows_fentry;
};

bool kernel_allows_fentry(struct features *features, struct kernel_types *types);

/* The perf event type that makes kprobes, or -1 if the kernel has none. */
int kprobe_event_type(void);

/*
 * The kernel events behind the probes of system calls.
 *
 * A few calls get their own trace events, which cost the other calls least. More than that share
 * one program on sys_enter and one on sys_exit, since the kernel takes tens of milliseconds to
 * detach each trace event.
 */
#pragma once

#include <string.h>

#include "provider/provider.h"

#define SYSCALL_ARGUMENTS 6

/* Fills a provided_probe's `detail`. */
struct syscall_detail {
    uint16_t number;
    bool is_return;
    bool has_views; /* it also fires for the calls that replaced this one */
};

static inline struct syscall_detail syscall_detail_of(const struct probe *probe)
{
    struct syscall_detail detail;
    memcpy(&detail, &provided(probe)->detail, sizeof(detail));
    return detail;
}

struct syscall_event {
    const char *name;
    uint32_t id;
    const char *const *arguments; /* declarations */
    size_t argument_count;
};

/* False if the call has no trace event, or tracefs cannot be read. */
bool syscall_event_find(struct catalog *catalog, uint32_t number, bool at_return,
                        struct syscall_event *event);

bool plan_syscall_sites(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                        struct error *err);

#include "kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "kernel/features.h"

#define LONGEST_SYMBOL 640

static int open_perf_event(struct perf_event_attr *attributes, int cpu)
{
    attributes->size = sizeof(*attributes);
    return (int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_keeping_errno(int *fd)
{
    int cause = errno;
    close_fd(fd);
    errno = cause;
}

int link_perf_event(struct perf_event_attr attributes, int cpu, int program_fd)
{
    int fd = open_perf_event(&attributes, cpu);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0)
        close_keeping_errno(&fd);
    return fd;
}

/* libbpf has no way to pass the cookie. A kernel that knows of none accepts only 0. */
static int link_bare_tracepoint(const struct place *place, int program_fd)
{
    struct {
        uint64_t name;
        uint32_t program_fd, padding;
        uint64_t cookie;
    } attributes = { (uintptr_t)place->name, (uint32_t)program_fd, 0, place->cookie };
    return (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attributes, sizeof(attributes));
}

int link_place(enum event_kind kind, const struct place *place, int program_fd)
{
    if (kind == EVENT_BARE_TRACEPOINT)
        return link_bare_tracepoint(place, program_fd);
    struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
                                          .config = place->tracepoint_id,
                                          .disabled = true };
    char symbol[LONGEST_SYMBOL];
    if (kind != EVENT_TRACEPOINT) {
        (void)snprintf(symbol, sizeof(symbol), "%s%s%s", place->module ? place->module : "",
                       place->module ? ":" : "", place->name);
        attributes.type = (uint32_t)kprobe_event_type();
        attributes.config = kind == EVENT_KRETPROBE;
        attributes.kprobe_func = place->address ? 0 : (uintptr_t)symbol;
        attributes.kprobe_addr = place->address;
    }
    int event = open_perf_event(&attributes, 0);
    if (event < 0)
        return -1;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = place->cookie);
    int link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
    close_keeping_errno(&event); /* the link holds it */
    return MAX(link, -1);
}

int link_functions(enum event_kind kind, const struct place *places, size_t count, int program_fd)
{
    AUTO_FREE unsigned long *addresses = must_calloc(count, sizeof(*addresses));
    AUTO_FREE const char **names = must_calloc(count, sizeof(*names));
    AUTO_FREE __u64 *cookies = must_calloc(count, sizeof(*cookies));
    for (size_t i = 0; i < count; i++) {
        addresses[i] = places[i].address;
        names[i] = places[i].name;
        cookies[i] = places[i].cookie;
    }
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = { .flags = kind == EVENT_KRETPROBE ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                  .cnt = (uint32_t)count,
                                  .syms = addresses[0] ? NULL : names,
                                  .addrs = addresses[0] ? addresses : NULL,
                                  .cookies = cookies });
    int link = bpf_link_create(program_fd, 0, BPF_TRACE_KPROBE_MULTI, &options);
    return MAX(link, -1);
}

uint64_t link_misses(int link_fd)
{
    /* struct bpf_link_info, which a build's headers may have only in an older form. */
    struct {
        uint32_t type, id, program_id, padding;
        uint64_t multi_addresses, multi_count_and_flags, multi_missed;
        uint64_t kprobe_address, kprobe_missed;
    } info = { 0 };
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(link_fd, &info, &size) != 0)
        return 0;
    return info.type == BPF_LINK_TYPE_KPROBE_MULTI ? info.multi_missed : info.kprobe_missed;
}

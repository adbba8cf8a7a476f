#include "kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "kernel/features.h"

#define LONGEST_SYMBOL 640
#define LONGEST_FD_PATH 32
#define SEMAPHORE_SHIFT 32 /* in a uprobe's perf configuration */

static int open_perf_event(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
    attributes->size = sizeof(*attributes);
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_keeping_errno(int *fd)
{
    int cause = errno;
    close_fd(fd);
    errno = cause;
}

int link_perf_event(struct perf_event_attr attributes, int cpu, int program_fd)
{
    int fd = open_perf_event(&attributes, -1, cpu);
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

static int link_through_perf(struct perf_event_attr attributes, pid_t pid, uint32_t cookie,
                             int program_fd)
{
    attributes.disabled = true;
    int event = pid ? open_perf_event(&attributes, pid, -1) : open_perf_event(&attributes, -1, 0);
    if (event < 0)
        return -1;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
    close_keeping_errno(&event); /* the link holds it */
    return MAX(link, -1);
}

/* The file may have no other name here: it may be deleted, or in another mount namespace. */
static void name_file(const struct event *event, char path[LONGEST_FD_PATH])
{
    (void)snprintf(path, LONGEST_FD_PATH, "/proc/thread-self/fd/%d", event->file_fd);
}

int link_place(const struct event *event, const struct place *place, int program_fd)
{
    if (event->kind == EVENT_BARE_TRACEPOINT)
        return link_bare_tracepoint(place, program_fd);
    struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
                                          .config = place->tracepoint_id };
    char name[LONGEST_SYMBOL];
    if (event_is_kprobe(event)) {
        (void)snprintf(name, sizeof(name), "%s%s%s", place->module ? place->module : "",
                       place->module ? ":" : "", place->name);
        attributes.type = (uint32_t)perf_event_type("kprobe");
        attributes.config = event->kind == EVENT_KRETPROBE;
        attributes.kprobe_func = place->address ? 0 : (uintptr_t)name;
        attributes.kprobe_addr = place->address;
    } else if (event_is_uprobe(event)) {
        name_file(event, name);
        attributes.type = (uint32_t)perf_event_type("uprobe");
        attributes.config = (event->kind == EVENT_URETPROBE) | place->semaphore_offset
                                                                   << SEMAPHORE_SHIFT;
        attributes.uprobe_path = (uintptr_t)name;
        attributes.probe_offset = place->file_offset;
    }
    return link_through_perf(attributes, event->pid, place->cookie, program_fd);
}

/* libbpf 1.1 does not know this kind of link. */
static int link_uprobes(const struct event *event, const struct place *places, size_t count,
                        int program_fd)
{
    AUTO_FREE uint64_t *offsets = must_calloc(3 * count, sizeof(*offsets));
    uint64_t *semaphores = offsets + count, *cookies = semaphores + count;
    for (size_t i = 0; i < count; i++) {
        offsets[i] = places[i].file_offset;
        semaphores[i] = places[i].semaphore_offset;
        cookies[i] = places[i].cookie;
    }
    char path[LONGEST_FD_PATH];
    name_file(event, path);
    struct {
        uint32_t program_fd, target, attach_type, link_flags;
        uint64_t path, offsets, semaphores, cookies;
        uint32_t count, is_return, pid, padding;
    } attributes = {
        .program_fd = (uint32_t)program_fd,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .semaphores = (uintptr_t)semaphores,
        .cookies = (uintptr_t)cookies,
        .count = (uint32_t)count,
        .is_return = event->kind == EVENT_URETPROBE,
        .pid = (uint32_t)event->pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

int link_places(const struct event *event, const struct place *places, size_t count, int program_fd)
{
    if (event_is_uprobe(event))
        return link_uprobes(event, places, count, program_fd);
    AUTO_FREE unsigned long *addresses = must_calloc(count, sizeof(*addresses));
    AUTO_FREE const char **names = must_calloc(count, sizeof(*names));
    AUTO_FREE __u64 *cookies = must_calloc(count, sizeof(*cookies));
    for (size_t i = 0; i < count; i++) {
        addresses[i] = places[i].address;
        names[i] = places[i].name;
        cookies[i] = places[i].cookie;
    }
    LIBBPF_OPTS(
        bpf_link_create_opts, options,
        .kprobe_multi = { .flags = event->kind == EVENT_KRETPROBE ? BPF_F_KPROBE_MULTI_RETURN : 0,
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

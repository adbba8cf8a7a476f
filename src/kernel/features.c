#include "kernel/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/attach.h"
#include "kernel/links.h"
#include "kernel/machine.h"
#include "kernel/objects.h"

static int load_nothing(const struct event *event, struct error *err)
{
    /* Returning 1 leaves a trace event to its other listeners. */
    const struct bpf_insn code[] = {
        { BPF_ALU64 | BPF_MOV, .imm = event->kind == EVENT_TRACEPOINT },
        { BPF_JMP | BPF_EXIT },
    };
    return load_program(&(struct program_request){ event, code, COUNT_OF(code) }, err);
}

bool try_loading(const struct event *event, struct error *err)
{
    AUTO_CLOSE int program = load_nothing(event, err);
    return program >= 0;
}

bool try_attaching(const struct event *event, struct error *err)
{
    AUTO_CLOSE int program = load_nothing(event, err);
    struct attachments *set = attachments_open(possible_cpu_count(), (struct notifier){ 0 }, 0);
    bool succeeded = program >= 0 && attachments_add(set, event, program, err);
    attachments_close(set);
    return succeeded;
}

/* NULL if there is none. */
static const char *find_fentry_obstacle(struct kernel_types *types)
{
    struct btf_match function;
    struct error ignored;
    if (!kernel_types_find(types, "vmlinux", BTF_NAME_FUNCTION, IDLE_FUNCTION, &function))
        return "has no BTF for fentry";
    if (try_attaching(&(struct event){ EVENT_FENTRY, IDLE_FUNCTION, .btf_id = function.id },
                      &ignored))
        return NULL;
    if (!try_loading(&(struct event){ EVENT_REQUEST, "a trial" }, &ignored))
        return "allows fentry only to root";
    return "refuses fentry (it is locked down, or built without ftrace)";
}

bool kernel_allows_fentry(struct features *features, struct kernel_types *types)
{
    if (!features->has_tried_fentry) {
        features->fentry_obstacle = find_fentry_obstacle(types);
        features->allows_fentry = !features->fentry_obstacle;
    }
    features->has_tried_fentry = true;
    return features->allows_fentry;
}

bool kernel_has_multi_links(struct features *features)
{
    struct place place = { IDLE_FUNCTION };
    struct event event = { EVENT_KPROBE, IDLE_FUNCTION, .places = { &place, 1 }, .is_multi = true };
    struct error ignored;
    if (!features->has_tried_multi_links)
        features->has_multi_links = try_attaching(&event, &ignored);
    features->has_tried_multi_links = true;
    return features->has_multi_links;
}

bool kernel_has_tracepoint_cookies(struct features *features)
{
    struct place place = { IDLE_TRACEPOINT, .cookie = 1 };
    struct event event = { EVENT_BARE_TRACEPOINT, IDLE_TRACEPOINT, .places = { &place, 1 } };
    struct error ignored;
    if (!features->has_tried_tracepoint_cookies)
        features->has_tracepoint_cookies = try_attaching(&event, &ignored);
    features->has_tried_tracepoint_cookies = true;
    return features->has_tracepoint_cookies;
}

bool kernel_has_uprobe_links(struct features *features)
{
    if (features->has_tried_uprobe_links)
        return features->has_uprobe_links;
    features->has_tried_uprobe_links = true;
    AUTO_CLOSE int directory = open("/", O_PATH | O_CLOEXEC);
    struct event event = { EVENT_UPROBE, "a trial", .is_multi = true, .file_fd = directory };
    struct place place = { 0 };
    struct error ignored;
    AUTO_CLOSE int program = load_nothing(&event, &ignored);
    /* Only a kernel that has such links gets as far as refusing the directory. */
    if (program < 0 || link_places(&event, &place, 1, program) >= 0 || errno != EBADF)
        return false;
    /* The first ones fired only in a process's main thread. Their fix also checks the pid. */
    event.pid = -1;
    features->has_uprobe_links = link_places(&event, &place, 1, program) < 0 && errno == EINVAL;
    return features->has_uprobe_links;
}

int perf_event_type(const char *source)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents text;
    struct error ignored;
    const char *path = arena_printf(&arena, "/sys/bus/event_source/devices/%s/type", source);
    if (!file_read(&arena, path, KIB, &text, &ignored))
        return -1;
    return (int)strtol(text.bytes, NULL, 10);
}

bool kernel_offers_helper(enum bpf_func_id helper)
{
    /* The verifier looks a helper up before it looks at the arguments, which are wrong here. */
    static const char *const refusals[] = { "unknown func", "invalid func", "cannot use helper" };
    const struct bpf_insn code[] = { { BPF_JMP | BPF_CALL, .imm = (int32_t)helper },
                                     { BPF_JMP | BPF_EXIT } };
    char log[4 * KIB] = "";
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_level = 1, .log_size = sizeof(log),
                .log_buf = log);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "dtrace", "GPL", code,
                                           COUNT_OF(code), &options);
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(log, refusals[i]))
            return false;
    return program >= 0 || log[0];
}

bool kernel_allows_tracing(void)
{
    /* The kernel checks the caller's rights before it follows any pointer. */
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insn_cnt = 1;
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)) < 0 && errno != EPERM &&
           errno != EACCES && errno != ENOSYS;
}

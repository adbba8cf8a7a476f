#include "kernel/objects.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "kernel/links.h"

#define LICENSE "Dual MIT/GPL"
#define LOG_SIZE (16 * MIB - 1)

/* Helpers that a kernel may withhold, as the verifier's log names them. */
static const struct {
    const char *helper, *message;
} withheld_helpers[] = {
    { "bpf_probe_write_user",
      "this kernel does not let BPF write to a process, so copyout() and copyoutstr() cannot work; "
      "they need CAP_SYS_ADMIN and a kernel that is not in lockdown" },
    { "bpf_probe_read_kernel",
      "this kernel does not let BPF read its memory; boot without lockdown=confidentiality" },
    { "bpf_task_storage_get", "this kernel has no task storage for BPF; use Linux 6.1 or later" },
    { "bpf_loop", "this kernel has no bpf_loop(); use Linux 6.1 or later" },
};

static int refused(int cause, const char *what, struct error *err)
{
    if (cause == EPERM)
        error_set(err, NOWHERE, 0,
                  "tracing needs root, or the capabilities CAP_BPF and CAP_PERFMON, outside any "
                  "user namespace; run it with sudo");
    else if (cause == E2BIG || cause == ENOMEM)
        error_set(err, NOWHERE, 0, "the kernel has no room for %s; ask for less", what);
    else if (cause == ENOSYS)
        error_set(err, NOWHERE, 0, "this kernel has no BPF; use one built with CONFIG_BPF_SYSCALL");
    else
        error_set(err, NOWHERE, cause, "cannot set up %s", what);
    return -1;
}

int load_btf(const void *bytes, uint32_t size, struct error *err)
{
    int fd = bpf_btf_load(bytes, size, NULL);
    return fd >= 0 ? fd : refused(errno, "type information for BPF", err);
}

int create_map(const struct map_request *request, struct error *err)
{
    LIBBPF_OPTS(bpf_map_create_opts, options,
                .btf_fd = request->key_type_id ? (uint32_t)request->btf_fd : 0,
                .btf_key_type_id = request->key_type_id,
                .btf_value_type_id = request->value_type_id, .map_flags = request->flags);
    int fd = bpf_map_create(request->type, "dtrace", request->key_size, request->value_size,
                            request->entries, &options);
    return fd >= 0 ? fd : refused(errno, request->purpose, err);
}

static int open_module_btf(const char *module)
{
    for (uint32_t id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[64] = "";
        struct bpf_btf_info info;
        uint32_t size = sizeof(info);
        memset(&info, 0, size);
        info.name = (uintptr_t)name;
        info.name_len = sizeof(name);
        int fd = bpf_btf_get_fd_by_id(id);
        if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return fd;
        close_fd(&fd);
    }
    return -1;
}

static int try_load(const struct program_request *request, int module_btf, char *log)
{
    static const struct {
        enum bpf_prog_type type;
        enum bpf_attach_type attach_type;
    } kinds[] = {
        [EVENT_REQUEST] = { BPF_PROG_TYPE_RAW_TRACEPOINT },
        [EVENT_TIMER] = { BPF_PROG_TYPE_RAW_TRACEPOINT },
        [EVENT_CPU_CLOCK] = { BPF_PROG_TYPE_PERF_EVENT },
        [EVENT_RAW_TRACEPOINT] = { BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP },
        [EVENT_TRACEPOINT] = { BPF_PROG_TYPE_TRACEPOINT },
        [EVENT_BARE_TRACEPOINT] = { BPF_PROG_TYPE_RAW_TRACEPOINT },
        [EVENT_FENTRY] = { BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY },
        [EVENT_FEXIT] = { BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT },
        [EVENT_KPROBE] = { BPF_PROG_TYPE_KPROBE },
        [EVENT_KRETPROBE] = { BPF_PROG_TYPE_KPROBE },
        [EVENT_UPROBE] = { BPF_PROG_TYPE_KPROBE },
        [EVENT_URETPROBE] = { BPF_PROG_TYPE_KPROBE },
        [EVENT_PACKET_SITE] = { BPF_PROG_TYPE_SCHED_CLS },
    };
    const struct event *event = request->event;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = kinds[event->kind].attach_type,
                .attach_btf_id = event->btf_id, .fd_array = request->map_fds,
                .log_level = log != NULL, .log_size = log ? LOG_SIZE : 0);
    options.log_buf = log;
    options.prog_flags |= request->may_sleep ? BPF_F_SLEEPABLE : 0;
    if (event->is_multi)
        options.expected_attach_type =
            event_is_uprobe(event) ? ATTACH_UPROBE_MULTI : BPF_TRACE_KPROBE_MULTI;
    options.attach_btf_obj_fd = (uint32_t)MAX(module_btf, 0);
    if (request->function_count) {
        options.prog_btf_fd = (uint32_t)request->btf_fd;
        options.func_info = request->functions;
        options.func_info_cnt = (uint32_t)request->function_count;
        options.func_info_rec_size = sizeof(struct bpf_func_info);
    }
    return bpf_prog_load(kinds[event->kind].type, "dtrace", LICENSE, request->code, request->length,
                         &options);
}

/* The line before the closing statistics, which says what was wrong; empty if there is none. */
static const char *verdict(char *log)
{
    const char *statistics = "processed ";
    for (;;) {
        char *newline = strrchr(log, '\n');
        char *line = newline ? newline + 1 : log;
        if (line[0] && strncmp(line, statistics, strlen(statistics)) != 0)
            return line;
        if (!newline)
            return "";
        *newline = '\0';
    }
}

int load_program(const struct program_request *request, struct error *err)
{
    const struct event *event = request->event;
    bool is_in_module = event->btf_id && event->module;
    AUTO_CLOSE int module_btf = is_in_module ? open_module_btf(event->module) : -1;
    if (is_in_module && module_btf < 0) {
        error_set(err, NOWHERE, 0,
                  "cannot open the BTF of module %s for %s; that needs root or CAP_SYS_ADMIN",
                  event->module, event->name);
        return -1;
    }
    int fd = try_load(request, module_btf, NULL);
    if (fd >= 0)
        return fd;
    int cause = errno;
    if (request->is_trial && !request->log)
        return refused(cause, event->name, err);
    AUTO_FREE char *log = must_calloc(LOG_SIZE + 1, 1);
    fd = try_load(request, module_btf, log);
    if (fd >= 0)
        return fd;
    if (request->log)
        (void)fputs(log, request->log);

    const char *reason = verdict(log);
    for (size_t i = 0; i < COUNT_OF(withheld_helpers); i++) {
        if (strstr(reason, withheld_helpers[i].helper)) {
            error_set(err, NOWHERE, 0, "%s", withheld_helpers[i].message);
            return -1;
        }
    }
    if (event->kind == EVENT_PACKET_SITE &&
        (strstr(reason, "unknown func") || strstr(reason, "cannot use helper"))) {
        error_set(err, NOWHERE, 0,
                  "a clause does what this kernel does not allow in a packet path, such as stack() "
                  "or raise() (%.100s); to leave that path out, name the program's module",
                  reason);
        return -1;
    }
    if (cause == E2BIG || strstr(reason, "too complex")) {
        error_set(err, NOWHERE, 0, "a clause for %s is too large for the kernel; split it in two",
                  event->name);
        return -1;
    }
    if (!reason[0])
        return refused(cause, request->event->name, err);
    error_set(err, NOWHERE, 0,
              "the kernel refused the program for %s (%.200s); this is a bug in dtrace, so please "
              "report it with the script and the output of -x bpflog",
              request->event->name, reason);
    return -1;
}

bool set_continuation(int map_fd, uint32_t slot, int program_fd, struct error *err)
{
    return bpf_map_update_elem(map_fd, &slot, &program_fd, BPF_ANY) == 0 ||
           fail(err, NOWHERE, errno, "cannot chain the programs of a long script");
}

bool run_program(int program_fd, uint32_t *result, struct error *err)
{
    uint64_t context = 0;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &context, .ctx_size_in = sizeof(context));
    if (bpf_prog_test_run_opts(program_fd, &options) != 0)
        return fail(err, NOWHERE, errno, "cannot run a BPF program");
    if (result)
        *result = options.retval;
    return true;
}

uint64_t program_misses(int program_fd)
{
    struct bpf_prog_info info;
    uint32_t size = sizeof(info);
    memset(&info, 0, size);
    return bpf_obj_get_info_by_fd(program_fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

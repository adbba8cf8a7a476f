/* Tries each feature of the kernel that tracing uses, the way that dtrace would use it. */
#include <string.h>

#include "base/file.h"
#include "doctor/patient.h"
#include "kernel/tracefs.h"
#include "symbols/kallsyms.h"
#include "x86/survey.h"

static bool can_attach(struct event event)
{
    struct error ignored;
    event.name = "a trial";
    return try_attaching(&event, &ignored);
}

static bool try_bpf(struct patient *patient)
{
    patient->can_load = can_attach((struct event){ EVENT_REQUEST });
    return patient->can_load;
}

static bool try_btf(struct patient *patient)
{
    struct error ignored;
    return kernel_types_load(patient->types, &ignored);
}

static bool try_helpers(struct patient *patient)
{
    (void)patient;
    return kernel_offers_helper(BPF_FUNC_loop) && kernel_offers_helper(BPF_FUNC_task_storage_get) &&
           kernel_offers_helper(BPF_FUNC_ringbuf_output);
}

static bool try_reading(struct patient *patient)
{
    (void)patient;
    return kernel_offers_helper(BPF_FUNC_probe_read_kernel);
}

static bool try_writing(struct patient *patient)
{
    (void)patient;
    return kernel_offers_helper(BPF_FUNC_probe_write_user);
}

static bool try_raw_tracepoint(struct patient *patient)
{
    struct btf_match match;
    return kernel_types_find(patient->types, "vmlinux", BTF_NAME_TYPEDEF,
                             "btf_trace_" IDLE_TRACEPOINT, &match) &&
           can_attach((struct event){ EVENT_RAW_TRACEPOINT, .btf_id = match.id });
}

static bool try_trace_event(struct patient *patient)
{
    struct tracepoint_format format;
    return tracefs_read_format(patient->arena, patient->events_fd, "sched", IDLE_TRACEPOINT,
                               &format) &&
           can_attach((struct event){ EVENT_TRACEPOINT, .tracepoint_id = format.id });
}

static bool try_clock(struct patient *patient)
{
    (void)patient;
    return can_attach((struct event){ EVENT_CPU_CLOCK, .interval_ns = NS_PER_S, .cpu = EVERY_CPU });
}

static bool try_fentry(struct patient *patient)
{
    return kernel_allows_fentry(&patient->features, patient->types);
}

static bool try_kprobe(struct patient *patient)
{
    (void)patient;
    return perf_event_type("kprobe") >= 0 &&
           can_attach((struct event){ EVENT_KPROBE, .function = IDLE_FUNCTION });
}

static bool try_multi_link(struct patient *patient)
{
    return kernel_has_multi_links(&patient->features);
}

static bool try_uprobe(struct patient *patient)
{
    (void)patient;
    struct error ignored;
    return perf_event_type("uprobe") >= 0 &&
           try_loading(&(struct event){ EVENT_UPROBE, "a trial" }, &ignored);
}

static bool try_uprobe_link(struct patient *patient)
{
    return kernel_has_uprobe_links(&patient->features);
}

static bool try_decoder(struct patient *patient)
{
    (void)patient;
    struct error ignored;
    return survey_prepare(&ignored);
}

/* With no module loaded, none is missing. */
static bool try_module_btf(struct patient *patient)
{
    struct file_contents modules;
    struct error ignored;
    if (!file_read(patient->arena, "/proc/modules", MIB, &modules, &ignored) || !modules.size)
        return true;
    for (char *rest = modules.bytes; rest && rest[0];) {
        char *line = strsep(&rest, "\n");
        if (!access(arena_printf(patient->arena, "/sys/kernel/btf/%s", strsep(&line, " ")), R_OK))
            return true;
    }
    return false;
}

static bool shows_address(const char *name)
{
    struct kallsyms *symbols = kallsyms_open("/proc/kallsyms");
    struct error ignored;
    uint64_t address;
    bool is_shown = kallsyms_address(symbols, NULL, name, NOWHERE, &address, &ignored);
    kallsyms_close(symbols);
    return is_shown;
}

static bool try_function_names(struct patient *patient)
{
    (void)patient;
    return shows_address(IDLE_FUNCTION);
}

static bool try_variable_names(struct patient *patient)
{
    (void)patient;
    return shows_address("init_task");
}

static bool try_cpp(struct patient *patient)
{
    const char *path = getenv("PATH");
    for (char *rest = arena_strdup(patient->arena, path ? path : "/usr/bin"); rest;)
        if (!access(arena_printf(patient->arena, "%s/cpp", strsep(&rest, ":")), X_OK))
            return true;
    return false;
}

enum {
    ESSENTIAL = 1 << 0,
    NEEDS_ROOT = 1 << 1,
};

static const struct feature {
    const char *name;
    bool (*try)(struct patient *patient);
    unsigned traits;
    const char *witness; /* a function of every kernel that has it, which anyone can look for */
    const char *use, *remedy;
} features[] = {
    { "BPF programs", try_bpf, ESSENTIAL, NULL,
      "all tracing but pid and USDT on your own processes",
      "Run as root, or with CAP_BPF and CAP_PERFMON, outside any user namespace." },
    { "BTF", try_btf, ESSENTIAL, NULL, "kernel types, and most providers",
      "Use a kernel built with CONFIG_DEBUG_INFO_BTF." },
    { "BPF helpers", try_helpers, ESSENTIAL | NEEDS_ROOT, "bpf_loop",
      "strings, aggregations and self->", "Use Linux 6.1 or later." },
    { "kernel memory", try_reading, ESSENTIAL | NEEDS_ROOT, "bpf_probe_read_kernel",
      "strings and pointers", "Boot without lockdown=confidentiality." },
    { "raw tracepoints", try_raw_tracepoint, NEEDS_ROOT, "bpf_trace_run1",
      "rawtp, syscall wildcards and the stable providers",
      "Use a kernel built with CONFIG_BPF_EVENTS." },
    { "trace events", try_trace_event, NEEDS_ROOT, "perf_trace_init", "sdt",
      "Mount tracefs or have CAP_SYS_ADMIN; a container must allow perf_event_open." },
    { "CPU clock", try_clock, NEEDS_ROOT, "perf_event_alloc", "profile",
      "Use a kernel built with CONFIG_PERF_EVENTS; a container must allow perf_event_open." },
    { "fentry", try_fentry, NEEDS_ROOT, "bpf_trampoline_get", "fbt at the lowest cost",
      "Use a kernel that is not in lockdown, with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS." },
    { "kprobes", try_kprobe, NEEDS_ROOT, "register_kprobe", "rawfbt, and fbt without fentry",
      "Use a kernel built with CONFIG_KPROBE_EVENTS." },
    { "multi-links", try_multi_link, NEEDS_ROOT, "register_fprobe",
      "fbt wildcards that attach in seconds", "Use a kernel built with CONFIG_FPROBE." },
    { "uprobes", try_uprobe, NEEDS_ROOT, "uprobe_mmap", "pid and USDT where no jump fits",
      "Use a kernel built with CONFIG_UPROBE_EVENTS." },
    { "uprobe links", try_uprobe_link, NEEDS_ROOT, "bpf_uprobe_multi_link_attach",
      "pid wildcards that attach and detach in a second", "Use Linux 6.10 or later." },
    { "x86 decoder", try_decoder, 0, NULL, "pid, and USDT without uprobes",
      "Install the package libzydis4.0." },
    { "module BTF", try_module_btf, 0, NULL, "typed probes in modules, such as NFS",
      "Use a kernel built with CONFIG_DEBUG_INFO_BTF_MODULES." },
    { "function names", try_function_names, NEEDS_ROOT, NULL, "stack(), func() and %a",
      "Have CAP_SYSLOG, and set kernel.kptr_restrict under 2." },
    { "variable names", try_variable_names, NEEDS_ROOT, NULL, "kernel variables, such as `jiffies",
      "Use a kernel built with CONFIG_KALLSYMS_ALL, on which function names work." },
    { "process memory", try_writing, NEEDS_ROOT, "bpf_probe_write_user",
      "copyout() and copyoutstr()", "Have CAP_SYS_ADMIN, on a kernel that is not in lockdown." },
    { "cpp", try_cpp, 0, NULL, "dtrace -C", "Install the package cpp." },
};

static bool is_surely_absent(struct patient *patient, const struct feature *feature)
{
    struct btf_match match;
    return feature->witness && try_btf(patient) &&
           !kernel_types_find(patient->types, "vmlinux", BTF_NAME_FUNCTION, feature->witness,
                              &match);
}

bool report_features(struct patient *patient)
{
    bool can_trace = true;
    for (const struct feature *feature = features; feature < features + COUNT_OF(features);
         feature++) {
        bool is_tried = patient->can_load || !(feature->traits & NEEDS_ROOT);
        bool is_missing = is_tried ? !feature->try(patient) : is_surely_absent(patient, feature);
        const char *verdict = is_tried ? "yes" : "untried";
        (void)fprintf(patient->out, REPORT_ROW, is_missing ? "no" : verdict, feature->name,
                      feature->use);
        if (is_missing)
            (void)fprintf(patient->out, REPORT_NOTE, feature->remedy);
        can_trace = can_trace && !(is_missing && feature->traits & ESSENTIAL);
    }
    return can_trace;
}

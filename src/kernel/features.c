#include "kernel/features.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "kernel/objects.h"

static bool try_fentry(struct kernel_types *types)
{
    /* Functions that ordinary work does not call. */
    static const char *const candidates[] = { "bpf_fentry_test1", "__x64_sys_reboot" };
    static const struct bpf_insn nothing[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct btf_match function;
        if (!kernel_types_find(types, "vmlinux", BTF_NAME_FUNCTION, candidates[i], &function))
            continue;
        struct event event = { EVENT_FENTRY, candidates[i], .btf_id = function.id };
        struct error ignored;
        AUTO_CLOSE int program =
            load_program(&(struct program_request){ &event, nothing, COUNT_OF(nothing) }, &ignored);
        AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
        return link >= 0;
    }
    return false;
}

bool kernel_allows_fentry(struct features *features, struct kernel_types *types)
{
    if (!features->has_tried_fentry)
        features->allows_fentry = try_fentry(types);
    features->has_tried_fentry = true;
    return features->allows_fentry;
}

int kprobe_event_type(void)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents text;
    struct error ignored;
    if (!file_read(&arena, "/sys/bus/event_source/devices/kprobe/type", KIB, &text, &ignored))
        return -1;
    return (int)strtol(text.bytes, NULL, 10);
}

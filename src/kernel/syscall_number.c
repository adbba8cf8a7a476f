#include "kernel/syscall_number.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#include "kernel/objects.h"

/* From the current task to the number, by way of an open file of the event. */
static const struct {
    const char *structure, *member; /* NULL: the element that the descriptor picks */
} steps[] = {
    { "task_struct", "files" },
    { "files_struct", "fdt" },
    { "fdtable", "fd" },
    { NULL, NULL },
    { "file", "f_inode" },
    { "inode", "i_private" },
    { "trace_event_file", "event_call" },
    { "trace_event_call", "data" },
    { "syscall_metadata", "syscall_nr" },
};

static bool step_offset(struct kernel_types *types, size_t step, int fd, int32_t *offset)
{
    struct btf_match match;
    struct member member = { .offset_bits = (uint64_t)fd * 64 };
    if (steps[step].structure &&
        (!kernel_types_find(types, NULL, BTF_NAME_STRUCT, steps[step].structure, &match) ||
         !type_find_member(match.type, steps[step].member, &member)))
        return false;
    *offset = (int32_t)(member.offset_bits / 8);
    return true;
}

static bool walk(struct kernel_types *types, int events_fd, const char *name, uint32_t *number)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "syscalls/sys_enter_%s/enable", name);
    AUTO_CLOSE int fd = openat(events_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    AUTO_ARENA struct arena arena = { 0 };
    VEC(struct bpf_insn) code = { 0 };
    VEC_PUSH(&arena, &code,
             (struct bpf_insn){ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_task });
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        int32_t offset;
        if (!step_offset(types, step, fd, &offset))
            return false;
        /* r0 = *(r0 + offset), which a bad address makes 0. */
        const struct bpf_insn read[] = {
            { BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_0 },
            { BPF_ALU64 | BPF_ADD, BPF_REG_3, .imm = offset },
            { BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = 8 },
            { BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
            { BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
            { BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
            { BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_10, -8 },
        };
        for (size_t i = 0; i < COUNT_OF(read); i++)
            VEC_PUSH(&arena, &code, read[i]);
    }
    VEC_PUSH(&arena, &code, (struct bpf_insn){ BPF_JMP | BPF_EXIT });

    struct error ignored;
    struct program_request request = { &(struct event){ EVENT_REQUEST, name }, code.items,
                                       code.count };
    AUTO_CLOSE int program = load_program(&request, &ignored);
    return program >= 0 && run_program(program, number, &ignored);
}

bool find_syscall_number(struct kernel_types *types, int events_fd, const char *name,
                         uint32_t *number)
{
    /* The walk rests on the kernel's internals, so it must first get a known answer right. */
    uint32_t known;
    return walk(types, events_fd, "getppid", &known) && known == SYS_getppid &&
           walk(types, events_fd, name, number);
}

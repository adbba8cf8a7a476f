#include <bpf/btf.h>
#include <errno.h>

#include "codegen/bpf/link.h"

static const struct {
    const char *name;
    bool takes_scratch;
    int operands;
} callees[] = {
#define X(name, operands) { "dtrace_" #name, true, operands },
    RUNTIME_ROUTINES(X)
#undef X
#define X(name, operands) { "dtrace_" #name, false, operands },
        RUNTIME_BARE_ROUTINES(X)
#undef X
            [CALLEE_HANDLER] = { "dtrace_error", true, 0 },
};

bool type_info_build(struct arena *arena, uint32_t scratch_view_size, uint32_t thread_storage_size,
                     struct type_info *info, struct error *err)
{
    struct btf *btf = btf__new_empty();
    if (!btf)
        return fail(err, NOWHERE, errno, "cannot make BTF");
    int word = btf__add_int(btf, "u64", sizeof(uint64_t), 0);
    int scratch = btf__add_ptr(btf, btf__add_struct(btf, "scratch", scratch_view_size));
    info->thread_key_id = (uint32_t)btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
    info->thread_value_id = (uint32_t)btf__add_struct(btf, "thread", thread_storage_size);
    info->local_function_id =
        (uint32_t)btf__add_func(btf, "dtrace", BTF_FUNC_STATIC, btf__add_func_proto(btf, word));
    for (size_t i = 0; i < COUNT_OF(callees); i++) {
        int prototype = btf__add_func_proto(btf, word);
        if (callees[i].takes_scratch)
            btf__add_func_param(btf, "scratch", scratch);
        for (int operand = 0; operand < callees[i].operands; operand++)
            btf__add_func_param(btf, "operand", word);
        info->callee_ids[i] =
            (uint32_t)btf__add_func(btf, callees[i].name, BTF_FUNC_GLOBAL, prototype);
    }
    const void *bytes = btf__raw_data(btf, &info->size);
    int cause = errno;
    if (bytes)
        info->bytes = arena_copy(arena, bytes, info->size);
    btf__free(btf);
    return bytes || fail(err, NOWHERE, cause, "cannot make BTF");
}

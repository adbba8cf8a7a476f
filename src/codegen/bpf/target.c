#include "codegen/bpf/target.h"

bool target_structure(const struct kernel_target *target, const char *name,
                      const struct type **type, struct error *err)
{
    struct btf_match match;
    if (!kernel_types_load(target->types, err))
        return false;
    if (!kernel_types_find(target->types, NULL, BTF_NAME_STRUCT, name, &match))
        return fail(err, NOWHERE, 0, "this kernel's BTF has no struct %s", name);
    *type = match.type;
    return true;
}

bool target_offset(const struct kernel_target *target, const char *structure, const char *path,
                   int32_t *offset, struct error *err)
{
    const struct type *type;
    struct member member;
    if (!target_structure(target, structure, &type, err))
        return false;
    if (!type_find_path(type, path, &member))
        return fail(err, NOWHERE, 0, "this kernel's struct %s has no member %s", structure, path);
    *offset = (int32_t)(member.offset_bits / 8);
    return true;
}

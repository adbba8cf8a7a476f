/* The types of the running kernel and its modules, read from BTF when first asked for. */
#pragma once

#include "base/error.h"
#include "types/type.h"

struct kernel_types;

enum btf_namespace {
    BTF_NAME_STRUCT,
    BTF_NAME_UNION,
    BTF_NAME_ENUM,
    BTF_NAME_TYPEDEF,
    BTF_NAME_FUNCTION,
    BTF_NAME_VARIABLE,
};

struct btf_match {
    const struct type *type;
    uint32_t id;        /* as the kernel numbers it, for attaching */
    const char *module; /* NULL for the kernel proper */
};

/* Reads nothing yet. `directory` holds "vmlinux" and a file for each module: /sys/kernel/btf. */
struct kernel_types *kernel_types_open(const char *directory);
/* Frees every type that it gave out. */
void kernel_types_close(struct kernel_types *types);

/* Reads the kernel's own BTF unless that is done. The error names the remedy. */
bool kernel_types_load(struct kernel_types *types, struct error *err);

/*
 * Looks in `module`, or if that is NULL in the kernel and then in every module. Loads what it
 * needs; BTF that cannot be read holds no names.
 */
bool kernel_types_find(struct kernel_types *types, const char *module, enum btf_namespace space,
                       const char *name, struct btf_match *match);
bool kernel_types_find_enumerator(struct kernel_types *types, const char *name, int64_t *value,
                                  const struct type **type);

/* Visits every name of one namespace in the kernel and its modules. The strings stay valid. */
void kernel_types_each(struct kernel_types *types, enum btf_namespace space,
                       void (*visit)(void *context, const char *module, const char *name),
                       void *context);

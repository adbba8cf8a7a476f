#include "types/btf.h"

#include <dirent.h>
#include <string.h>

#include "types/btf_file.h"

#define KERNEL_FILE "vmlinux"

enum load_state {
    NOT_TRIED,
    LOADED,
    UNREADABLE,
};

struct lazy_file {
    struct btf_file file;
    enum load_state state;
};

struct kernel_types {
    struct arena arena;
    const char *directory;
    struct lazy_file kernel;
    struct error kernel_error;
    bool has_listed_modules;
    VEC(struct lazy_file *) modules;
};

struct kernel_types *kernel_types_open(const char *directory)
{
    struct kernel_types *types = must_calloc(1, sizeof(*types));
    types->directory = arena_strdup(&types->arena, directory);
    types->kernel.file.arena = &types->arena;
    return types;
}

void kernel_types_close(struct kernel_types *types)
{
    if (!types)
        return;
    VEC_EACH (module, &types->modules)
        btf_file_close(&(*module)->file);
    btf_file_close(&types->kernel.file);
    arena_free(&types->arena);
    free(types);
}

static bool load(struct kernel_types *types, struct lazy_file *lazy, struct error *err)
{
    if (lazy->state == NOT_TRIED) {
        const char *name = lazy->file.module ? lazy->file.module : KERNEL_FILE;
        const char *path = arena_printf(&types->arena, "%s/%s", types->directory, name);
        lazy->state = btf_file_open(&lazy->file, path, err) ? LOADED : UNREADABLE;
    }
    return lazy->state == LOADED;
}

static bool load_kernel(struct kernel_types *types)
{
    return load(types, &types->kernel, &types->kernel_error);
}

static bool load_module(struct kernel_types *types, struct lazy_file *module)
{
    struct error ignored;
    return load(types, module, &ignored);
}

bool kernel_types_load(struct kernel_types *types, struct error *err)
{
    if (load_kernel(types))
        return true;
    *err = types->kernel_error;
    return error_wrap(err, "kernel types need a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static int compare_modules(const void *a, const void *b)
{
    const struct lazy_file *const *first = a;
    const struct lazy_file *const *second = b;
    return strcmp((*first)->file.module, (*second)->file.module);
}

static void list_modules(struct kernel_types *types)
{
    if (types->has_listed_modules)
        return;
    types->has_listed_modules = true;
    DIR *directory = opendir(types->directory);
    if (!directory)
        return;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        if (entry->d_name[0] == '.' || strcmp(entry->d_name, KERNEL_FILE) == 0)
            continue;
        struct lazy_file *module = NEW(&types->arena, struct lazy_file);
        module->file.base = &types->kernel.file;
        module->file.arena = &types->arena;
        module->file.module = arena_strdup(&types->arena, entry->d_name);
        VEC_PUSH(&types->arena, &types->modules, module);
    }
    (void)closedir(directory);
    if (types->modules.count)
        qsort((void *)types->modules.items, types->modules.count, sizeof(void *), compare_modules);
}

static bool find_in(struct btf_file *file, unsigned space, const char *name,
                    struct btf_match *match)
{
    uint32_t id = btf_file_find(file, space, name);
    if (id)
        *match = (struct btf_match){ btf_convert(file, id), id, file->module };
    return id != 0;
}

static bool find(struct kernel_types *types, const char *module, unsigned space, const char *name,
                 struct btf_match *match)
{
    if (!load_kernel(types))
        return false;
    bool wants_kernel = module && strcmp(module, KERNEL_FILE) == 0;
    if ((!module || wants_kernel) && find_in(&types->kernel.file, space, name, match))
        return true;
    list_modules(types);
    VEC_EACH (each, &types->modules) {
        struct lazy_file *lazy = *each;
        if ((!module || strcmp(module, lazy->file.module) == 0) && load_module(types, lazy) &&
            find_in(&lazy->file, space, name, match))
            return true;
    }
    return false;
}

bool kernel_types_find(struct kernel_types *types, const char *module, enum btf_namespace space,
                       const char *name, struct btf_match *match)
{
    return find(types, module, space, name, match);
}

bool kernel_types_find_enumerator(struct kernel_types *types, const char *name, int64_t *value,
                                  const struct type **type)
{
    struct btf_match match;
    if (!find(types, NULL, BTF_NAME_ENUMERATOR, name, &match))
        return false;
    struct enumerator_list enumerators = type_enumerators(match.type);
    for (size_t i = 0; i < enumerators.count; i++) {
        if (strcmp(enumerators.items[i].name, name) == 0) {
            *value = enumerators.items[i].value;
            *type = match.type;
            return true;
        }
    }
    return false;
}

void kernel_types_each(struct kernel_types *types, enum btf_namespace space,
                       void (*visit)(void *context, const char *module, const char *name),
                       void *context)
{
    if (!load_kernel(types))
        return;
    btf_file_each(&types->kernel.file, space, visit, context);
    list_modules(types);
    VEC_EACH (module, &types->modules)
        if (load_module(types, *module))
            btf_file_each(&(*module)->file, space, visit, context);
}

#include "symbols/modules.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "symbols/demangle.h"

#define VDSO_NAME "[vdso]"
#define JIT_NAME "[jit]"
#define BUILD_ID_NOTE_HEADER 16

enum module_state {
    MODULE_UNOPENED,
    MODULE_MISSED, /* it could not be opened, though another process may yet lead to it */
    MODULE_ELF,
    MODULE_UNUSABLE,
    MODULE_NOT_ELF,
    MODULE_JIT,
};

struct module {
    enum module_state state;
    const char *name, *path;
    struct file_identity identity;
    struct perf_map *perf_map;

    struct elf_file *file;
    struct timespec modified;
    bool is_overwritten;
    uint32_t table;
    uint64_t mark_address, mark;
    struct table names; /* struct code_name by address, demangled */
};

void modules_free(struct modules *modules)
{
    VEC_EACH (module, &modules->all) {
        elf_file_close((*module)->file);
        if ((*module)->perf_map)
            perf_map_close((*module)->perf_map);
    }
    arena_free(&modules->nodes.arena);
    arena_free(&modules->arena);
}

static struct module *add_module(struct modules *modules, const char *path)
{
    struct module *module = NEW(&modules->arena, struct module);
    module->path = arena_strdup(&modules->arena, path);
    module->name = basename(module->path);
    VEC_PUSH(&modules->arena, &modules->all, module);
    return module;
}

struct module *modules_add_jit(struct modules *modules, pid_t pid)
{
    struct module *module = add_module(modules, JIT_NAME);
    module->state = MODULE_JIT;
    module->perf_map = perf_map_open(pid, modules->warner);
    return module;
}

/* `cp` writes a new program into the old one's inode. */
static bool is_overwritten(struct module *module)
{
    struct stat status;
    if (module->file && fstat(module->file->fd, &status) == 0)
        module->is_overwritten |= status.st_mtim.tv_sec != module->modified.tv_sec ||
                                  status.st_mtim.tv_nsec != module->modified.tv_nsec;
    return module->is_overwritten;
}

struct region modules_region(struct modules *modules, const struct mapping *mapping)
{
    struct region region = { mapping->start, mapping->end };
    if (!mapping->file.inode && strcmp(mapping->path, VDSO_NAME) != 0)
        return region;
    uint64_t key[] = { mapping->file.device, mapping->file.inode,
                       hash_bytes(mapping->path, strlen(mapping->path)) };
    struct table_entry *slot = table_slot(&modules->arena, &modules->by_identity, key, sizeof(key));
    if (!slot->value || is_overwritten(slot->value))
        slot->value = add_module(modules, mapping->path);
    region.offset = mapping->offset;
    region.module = slot->value;
    region.module->identity = mapping->file;
    return region;
}

static void choose_mark(struct module *module)
{
    struct elf_file *file = module->file;
    struct elf_section note;
    if (file->build_id && elf_file_section(file, ".note.gnu.build-id", &note))
        module->mark_address = note.address + BUILD_ID_NOTE_HEADER;
    else if (!elf_file_address_of(file, offsetof(Elf64_Ehdr, e_shoff), &module->mark_address))
        return;
    const uint8_t *bytes =
        elf_file_read(file, &file->arena, module->mark_address, sizeof(module->mark));
    if (bytes)
        memcpy(&module->mark, bytes, sizeof(module->mark));
}

/* Every 64-bit process has the same one as we do. */
static struct elf_file *open_vdso(struct warner warner, struct error *err)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header) {
        error_set(err, NOWHERE, 0, "dtrace itself has no vDSO to read");
        return NULL;
    }
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_memory(header, size, VDSO_NAME, warner, err);
}

static enum module_state open_file(struct modules *modules, const struct region *region, pid_t pid,
                                   struct error *err)
{
    struct module *module = region->module;
    struct mapping mapping = { region->start, region->end, region->offset, module->identity,
                               .path = module->path };
    int fd = maps_open_file(pid, &mapping, err);
    if (fd < 0)
        return MODULE_MISSED;
    char magic[SELFMAG];
    struct stat status;
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
        fstat(fd, &status) != 0) {
        close(fd);
        return MODULE_NOT_ELF;
    }
    module->modified = status.st_mtim;
    module->file = elf_file_open(fd, module->path, maps_open_root(pid), modules->warner, err);
    return module->file ? MODULE_ELF : MODULE_UNUSABLE;
}

bool modules_open(struct modules *modules, const struct region *region, pid_t pid)
{
    struct module *module = region->module;
    if (!module || module->state > MODULE_MISSED)
        return module && module->state != MODULE_NOT_ELF;
    enum module_state former = module->state;
    struct error err;
    if (module->identity.inode) {
        module->state = open_file(modules, region, pid, &err);
    } else {
        module->file = open_vdso(modules->warner, &err);
        module->state = module->file ? MODULE_ELF : MODULE_UNUSABLE;
    }
    if (module->file) {
        module->table = TABLE_PENDING;
        choose_mark(module);
    } else if (module->state != former && module->state != MODULE_NOT_ELF) {
        warn_at(modules->warner, NOWHERE, "%s%s%s; its code gets no names", err.text,
                err.cause ? ": " : "", err.cause ? strerror(err.cause) : "");
    }
    return module->state != MODULE_NOT_ELF;
}

struct module *modules_add_file(struct modules *modules, const char *path, int fd)
{
    struct module *module = add_module(modules, path);
    struct error err;
    struct stat status = { 0 };
    fstat(fd, &status);
    module->modified = status.st_mtim;
    module->file = elf_file_open(fd, module->path, -1, modules->warner, &err);
    module->state = module->file ? MODULE_ELF : MODULE_UNUSABLE;
    if (module->file)
        module->table = TABLE_PENDING;
    else
        warn_at(modules->warner, NOWHERE, "%s; its code gets no names", err.text);
    return module;
}

static bool find_bias(const struct region *region, uint64_t *bias)
{
    const struct elf_file *file = region->module->file;
    return file && elf_file_bias(file, region->start, region->offset, bias);
}

struct unwind_region modules_unwinding(struct modules *modules, const struct region *region,
                                       bool wants_table)
{
    struct module *module = region->module;
    uint64_t bias;
    if (!find_bias(region, &bias))
        return (struct unwind_region){ region->start, region->end };
    if (wants_table && module->table == TABLE_PENDING) {
        module->table = unwind_table_build(module->file, &modules->nodes);
        modules->table_count++;
    }
    return (struct unwind_region){
        region->start,
        region->end,
        bias + unwind_table_origin(module->file),
        module->mark ? bias + module->mark_address : 0,
        module->mark,
        module->table,
    };
}

bool region_reaches(const struct region *region, uint64_t address)
{
    uint64_t bias;
    if (find_bias(region, &bias))
        VEC_EACH (segment, &region->module->file->segments)
            if (segment->type == PT_LOAD &&
                address - bias - segment->address < segment->memory_size)
                return true;
    return false;
}

static struct code_name name_in_file(struct module *module, uint64_t address)
{
    struct arena *arena = &module->file->arena;
    struct code_name *known = table_get(&module->names, &address, sizeof(address));
    if (known)
        return *known;
    /* Symbols are read at the first need, and must not be those of another program. */
    if (!module->file->symbols && is_overwritten(module))
        return (struct code_name){ 0 };
    struct code_name name = code_name_at(module->file, address);
    if (name.text) {
        struct table_entry *start =
            table_slot(arena, &module->names, &name.start, sizeof(name.start));
        known = start->value;
        name.text = known && known->start == name.start && known->text
                        ? known->text
                        : demangle(arena, name.text, NAME_ONLY);
        start->value = known ? known : arena_copy(arena, &name, sizeof(name));
    }
    table_slot(arena, &module->names, &address, sizeof(address))->value =
        arena_copy(arena, &name, sizeof(name));
    return name;
}

struct address_name region_name(const struct region *region, uint64_t address)
{
    struct module *module = region->module;
    struct code_name name = { 0 };
    uint64_t bias = 0;
    if (module->perf_map)
        name = perf_map_name(module->perf_map, address);
    else if (find_bias(region, &bias))
        name = name_in_file(module, address - bias);
    return (struct address_name){ module->name, name.text,
                                  name.text ? address - bias - name.start : 0 };
}

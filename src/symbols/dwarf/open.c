/* Finds a file's DWARF, and offers its names to scripts. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "symbols/dwarf/info.h"
#include "symbols/elf_note.h"

struct libdw libdw;

static bool load_libdw(struct error *err)
{
#define LIBDW_ROW(function) DYNAMIC_FUNCTION(libdw, function),
    static const struct dynamic_function functions[] = { LIBDW_FUNCTIONS(LIBDW_ROW) };
    static bool is_loaded;
    is_loaded =
        is_loaded || dynamic_load("libdw.so.1", "libdw1", functions, COUNT_OF(functions), err);
    return is_loaded;
}

static bool has_dwarf(struct elf_file *file)
{
    struct elf_section section;
    return file &&
           (elf_file_section(file, ".debug_abbrev", &section) ||
            elf_file_section(file, ".zdebug_abbrev", &section)) &&
           section.size;
}

static struct elf_file *open_matching(struct elf_file *owner, int root, const char *path,
                                      struct reader build_id)
{
    int fd = file_open_regular(root, path);
    struct error ignored;
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, path, -1, owner->warner, &ignored);
    if (file && file->build_id && file->build_id_size == build_id.left &&
        memcmp(file->build_id, build_id.at, build_id.left) == 0)
        return file;
    elf_file_close(file);
    return NULL;
}

/* libdw would open the path itself, but outside the process's root, and even if it is a pipe. */
static bool open_supplement(struct dwarf_types *info, struct elf_file *source, struct error *err)
{
    struct elf_section section;
    if (!elf_file_section(source, ".gnu_debugaltlink", &section))
        return true;
    struct reader link = { section.bytes, section.size };
    const char *path = read_text(&link), *slash = strrchr(source->path, '/');
    if (path[0] != '/' && slash)
        path =
            arena_printf(info->arena, "%.*s/%s", (int)(slash - source->path), source->path, path);
    if (info->file->root >= 0)
        info->supplement_file = open_matching(source, info->file->root, path, link);
    if (!info->supplement_file)
        info->supplement_file = open_matching(source, AT_FDCWD, path, link);
    if (info->supplement_file &&
        !elf_file_section(info->supplement_file, ".gnu_debugaltlink", &section))
        info->supplement = libdw.dwarf_begin_elf(info->supplement_file->elf, DWARF_C_READ, NULL);
    if (!info->supplement)
        return fail(err, NOWHERE, 0, "the file that .gnu_debugaltlink names in %s is missing",
                    source->path);
    libdw.dwarf_setalt(info->dwarf, info->supplement);
    return true;
}

static void list_units(struct dwarf_types *info, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t kind;
    int status;
    while ((status = libdw.dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &die, NULL)) == 0) {
        info->has_split_units |= kind == DW_UT_skeleton;
        if (kind != DW_UT_compile && kind != DW_UT_partial && kind != DW_UT_type)
            continue;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = libdw.dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
            VEC_PUSH(info->arena, &info->ranges,
                     (struct dwarf_range){ start, end, info->units.count });
        VEC_PUSH(info->arena, &info->units, (struct dwarf_unit){ die });
    }
    if (status < 0 && dwarf == info->dwarf)
        dwarf_info_complain(info);
}

static bool open_dwarf(struct dwarf_types *info, struct error *err)
{
    struct elf_file *source = has_dwarf(info->file) ? info->file : elf_file_debug_file(info->file);
    if (!has_dwarf(source))
        return fail(err, NOWHERE, 0,
                    "%s has no DWARF; build it with -g or install its debug file, or use arg0, "
                    "arg1 and so on",
                    info->file->path);
    if (!load_libdw(err))
        return false;
    info->dwarf = libdw.dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
    if (!info->dwarf)
        return fail(err, NOWHERE, 0, "cannot read the DWARF of %s: %s", source->path,
                    libdw.dwarf_errmsg(-1));
    if (!open_supplement(info, source, err))
        return false;
    list_units(info, info->dwarf);
    if (info->supplement)
        list_units(info, info->supplement);
    return true;
}

bool dwarf_info_open(struct dwarf_types *info)
{
    struct error err;
    if (!info->was_opened && !open_dwarf(info, &err))
        info->absence = arena_strdup(info->arena, err.text);
    info->was_opened = true;
    return !info->absence;
}

void dwarf_info_complain(struct dwarf_types *info)
{
    if (!info->has_complained)
        warn_at(info->file->warner, NOWHERE,
                "%s: some DWARF is damaged or not understood, so types or members are missing",
                info->file->path);
    info->has_complained = true;
}

static const struct type *find(struct program_types *types, const char *name)
{
    struct dwarf_types *info = (struct dwarf_types *)types;
    Dwarf_Die *die = dwarf_info_open(info) ? dwarf_definition_named(info, name) : NULL;
    return die ? dwarf_convert(info, die) : NULL;
}

static const struct type *find_enumerator(struct program_types *types, const char *name,
                                          int64_t *value)
{
    struct dwarf_types *info = (struct dwarf_types *)types;
    Dwarf_Die *die = dwarf_info_open(info) ? dwarf_enumeration_with(info, name) : NULL;
    if (!die)
        return NULL;
    const struct type *type = dwarf_convert(info, die);
    struct enumerator_list enumerators = type_enumerators(type);
    for (size_t i = 0; i < enumerators.count; i++)
        if (strcmp(enumerators.items[i].name, name) == 0) {
            *value = enumerators.items[i].value;
            return type;
        }
    return NULL;
}

struct program_types *dwarf_program_types(struct elf_file *file)
{
    if (!file->dwarf_types) {
        file->dwarf_types = NEW(&file->arena, struct dwarf_types);
        *file->dwarf_types = (struct dwarf_types){ { find, find_enumerator }, file, &file->arena };
    }
    return &file->dwarf_types->interface;
}

void dwarf_types_close(struct dwarf_types *types)
{
    if (!types || !types->dwarf)
        return;
    libdw.dwarf_end(types->dwarf);
    libdw.dwarf_end(types->supplement);
    elf_file_close(types->supplement_file);
}

#include "provider/user/processes.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include "process/startup.h"
#include "symbols/elf_symbols.h"

#define MOST_LOADER_STOPS 64

static bool is_file_of_code(const struct mapping *mapping)
{
    /* JIT compilers map these, and they are not ELF. */
    static const char *const memory[] = { "/memfd:*", "/dev/*", "/SYSV*", "/anon_hugepage" };
    bool is_memory = false;
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        is_memory |= mapping->is_shared && fnmatch(memory[i], mapping->path, 0) == 0;
    return mapping->is_executable && mapping->file.inode && mapping->path[0] == '/' && !is_memory;
}

static void read_file(struct user_files *files, struct user_file *file, int fd, pid_t pid,
                      const struct mapping *mapping, enum file_choice choice)
{
    struct error err;
    const char *path = arena_strdup(files->arena, mapping->path);
    file->name = basename(path);
    file->elf =
        elf_file_open(fd, path, file->recorded ? -1 : maps_open_root(pid), files->warner, &err);
    file->is_unreadable = !file->elf && choice != FILES_WITH_NOTES;
    if (file->is_unreadable)
        warn_at(files->warner, NOWHERE, "%s, so it has no probes", err.text);
    if (file->elf)
        file->notes = usdt_read_sites(file->elf, files->arena);
    if (choice == FILES_WITH_NOTES && !file->notes.count) {
        elf_file_close(file->elf);
        file->elf = NULL;
    }
}

static struct user_file *file_of(struct user_files *files, pid_t pid, const struct mapping *mapping,
                                 enum file_choice choice)
{
    struct table_entry *entry =
        table_slot(files->arena, &files->by_identity, &mapping->file, sizeof(mapping->file));
    if (!entry->value)
        entry->value = NEW(files->arena, struct user_file);
    struct user_file *file = entry->value;
    bool is_wanted = choice != FILES_WITH_NOTES && !file->is_unreadable;
    if (file->elf || (!is_wanted && file->changed_ns && file->checked_in == files->round))
        return file;

    struct error err;
    struct stat status;
    int fd = maps_open_file(pid, mapping, &err);
    if (fd < 0 || fstat(fd, &status) != 0) {
        if (is_wanted && fd < 0)
            warn_at(files->warner, NOWHERE, "%s: %s", err.text, strerror(err.cause));
        file->is_unreadable |= is_wanted;
        close_fd(&fd);
        return file;
    }
    uint64_t changed_ns =
        (uint64_t)status.st_ctim.tv_sec * NS_PER_S + (uint64_t)status.st_ctim.tv_nsec + 1;
    if (is_wanted || changed_ns != file->changed_ns)
        read_file(files, file, fd, pid, mapping, choice);
    else
        close_fd(&fd);
    file->changed_ns = changed_ns;
    file->checked_in = files->round;
    return file;
}

struct user_file *user_file_with_notes(struct user_files *files, pid_t pid,
                                       const struct mapping *mapping)
{
    if (!is_file_of_code(mapping))
        return NULL;
    struct user_file *file = file_of(files, pid, mapping, FILES_WITH_NOTES);
    return file->notes.count ? file : NULL;
}

static bool holds(const struct mappings *mappings, const struct mapping *mapping, uint64_t address)
{
    const struct mapping *holder = maps_find(mappings, address);
    return holder && memcmp(&holder->file, &mapping->file, sizeof(mapping->file)) == 0;
}

static struct user_file *recorded_file(struct user_files *files, const struct census_file *recorded)
{
    struct table_entry *entry =
        table_slot(files->arena, &files->by_identity, &recorded->id, sizeof(recorded->id));
    if (entry->value)
        return entry->value;
    struct user_file *file = entry->value = NEW(files->arena, struct user_file);
    file->recorded = recorded;
    read_file(files, file, fcntl(recorded->fd, F_DUPFD_CLOEXEC, 0), 0,
              &(struct mapping){ .path = recorded->path }, ALL_FILES);
    return file;
}

/* Gives all that the process ever mapped. */
static bool read_recorded(struct user_files *files, struct arena *arena,
                          struct user_process *process, struct error *err)
{
    const struct census_process *recorded = census_process(files->recording, process->pid);
    if (!recorded)
        return fail(err, NOWHERE, 0, "the recording has no process %d; `unstir ps` lists them",
                    process->pid);
    VEC_EACH (code, &recorded->codes) {
        struct loaded_file loaded = { recorded_file(files, code->file), 0, code->is_program,
                                      code->is_loader };
        if (loaded.file->elf &&
            elf_file_bias(loaded.file->elf, code->start, code->offset, &loaded.bias))
            VEC_PUSH(arena, &process->files, loaded);
    }
    return true;
}

bool user_process_read(struct user_files *files, struct arena *arena, pid_t pid,
                       enum file_choice choice, struct user_process *process, struct error *err)
{
    struct mappings mappings;
    *process = (struct user_process){ pid };
    if (files->recording)
        return read_recorded(files, arena, process, err);
    if (!maps_read(arena, pid, &mappings, err))
        return false;
    uint64_t entry = mappings.count ? maps_auxiliary_value(pid, AT_ENTRY) : 0;
    uint64_t loader = mappings.count ? maps_auxiliary_value(pid, AT_BASE) : 0;
    VEC_EACH (mapping, &mappings) {
        if (!is_file_of_code(mapping))
            continue;
        struct loaded_file loaded = { file_of(files, pid, mapping, choice), 0,
                                      holds(&mappings, mapping, entry),
                                      holds(&mappings, mapping, loader) };
        bool is_new =
            loaded.file->elf && (choice != FILES_WITH_NOTES || loaded.file->notes.count) &&
            elf_file_bias(loaded.file->elf, mapping->start, mapping->offset, &loaded.bias);
        VEC_EACH (known, &process->files)
            is_new = is_new && (known->file != loaded.file ||
                                (choice == ALL_COPIES && known->bias != loaded.bias));
        if (is_new)
            VEC_PUSH(arena, &process->files, loaded);
    }
    return true;
}

pid_list running_pids(struct arena *arena)
{
    pid_list pids = { 0 };
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid())
            VEC_PUSH(arena, &pids, pid);
    }
    if (directory)
        closedir(directory);
    return pids;
}

static bool run_loader(struct child *child, const struct loaded_file *loader, struct error *err)
{
    pid_t pid = child_pid(child);
    const struct elf_symbol *hook = elf_symbol_named(loader->file->elf, LOADER_HOOK);
    const struct elf_symbol *debug = elf_symbol_named(loader->file->elf, "_r_debug");
    if (!hook)
        return child_run_to(child, maps_auxiliary_value(pid, AT_ENTRY), err);
    uint64_t state = RT_ADD;
    for (int stop = 0; stop < MOST_LOADER_STOPS && (uint32_t)state != RT_CONSISTENT; stop++) {
        if (!child_run_to(child, loader->bias + hook->address, err))
            return false;
        /* musl has no such symbol, and calls the hook only when it has finished. */
        if (!debug ||
            !startup_read_word(
                pid, loader->bias + debug->address + offsetof(struct r_debug, r_state), &state))
            break;
    }
    return true;
}

bool load_command(struct user_files *files, struct child *child, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_process process;
    if (!child_execute(child, err) ||
        !user_process_read(files, &arena, child_pid(child), ALL_FILES, &process, err))
        return false;
    VEC_EACH (loaded, &process.files)
        if (loaded->is_loader)
            return run_loader(child, loaded, err);
    return true;
}

bool module_matches(const char *pattern, const struct loaded_file *loaded)
{
    const char *name = loaded->file->name;
    if (!pattern[0] || fnmatch(pattern, name, 0) == 0)
        return true;
    if (strcmp(pattern, "a.out") == 0)
        return loaded->is_program;
    if (loaded->is_loader && (strcmp(pattern, "ld.so") == 0 || strcmp(pattern, "ld.so.1") == 0))
        return true;
    char prefix[NAME_MAX + 1];
    for (size_t length = 1; length < strnlen(name, sizeof(prefix)); length++) {
        if (name[length] != '.' && (name[length] != '-' || !isdigit((uint8_t)name[length + 1])))
            continue;
        memcpy(prefix, name, length);
        prefix[length] = '\0';
        if (fnmatch(pattern, prefix, 0) == 0)
            return true;
    }
    return false;
}

void user_files_close(struct user_files *files)
{
    for (size_t i = 0; i < files->by_identity.capacity; i++) {
        struct user_file *file = files->by_identity.entries[i].value;
        if (file)
            elf_file_close(file->elf);
    }
}

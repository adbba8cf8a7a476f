/* What the resident must know of a process's loader and C library. */
#include <fnmatch.h>
#include <string.h>

#include "trace/native/native.h"

#define RSEQ_CPU_OFFSET 4

enum role {
    ROLE_LOADER = 1,
    ROLE_LIBC = 2,
    ROLE_STATIC_PROGRAM = 4,
};

static const struct {
    const char *function;
    enum role role;
    enum errand at_entry, at_return;
} errands[] = {
    { LOADER_HOOK, ROLE_LOADER, ERRAND_LOADER },
    { "main", ROLE_STATIC_PROGRAM, ERRAND_PAUSE }, /* by then it has a thread pointer */
    { "execve", ROLE_LIBC, ERRAND_EXEC },
    { "execveat", ROLE_LIBC, ERRAND_EXEC },
    { "fexecve", ROLE_LIBC, ERRAND_EXEC },
    { "vfork", ROLE_LIBC, ERRAND_SPAWN, ERRAND_SPAWNED },
    { "posix_spawn", ROLE_LIBC, ERRAND_SPAWN, ERRAND_SPAWNED },
    { "posix_spawnp", ROLE_LIBC, ERRAND_SPAWN, ERRAND_SPAWNED },
    { "fork", ROLE_LIBC, ERRAND_FORK, ERRAND_FORKED },
    { "_Fork", ROLE_LIBC, ERRAND_FORK, ERRAND_FORKED },
    { "prctl", ROLE_LIBC, ERRAND_PRCTL },
    { "syscall", ROLE_LIBC, ERRAND_SYSCALL },
};

static unsigned roles_of(const struct user_process *process, const struct loaded_file *loaded)
{
    static const char *const libc_names[] = { "libc.so*", "libc-[0-9]*", "ld-musl-*" };
    bool is_static = loaded->is_program;
    VEC_EACH (other, &process->files)
        is_static = is_static && !other->is_loader;
    unsigned roles = is_static ? ROLE_LOADER | ROLE_LIBC | ROLE_STATIC_PROGRAM : 0;
    for (size_t i = 0; i < COUNT_OF(libc_names); i++)
        if (fnmatch(libc_names[i], loaded->file->name, 0) == 0)
            roles |= ROLE_LIBC;
    return loaded->is_loader ? roles | ROLE_LOADER : roles;
}

bool has_errands(const struct user_process *process, const struct loaded_file *loaded)
{
    return roles_of(process, loaded);
}

void add_errands(struct arena *arena, const struct user_process *process,
                 const struct loaded_file *loaded, hook_list *hooks)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct elf_file *elf = loaded->file->elf;
    unsigned roles = roles_of(process, loaded);
    for (size_t i = 0; i < COUNT_OF(errands); i++) {
        const struct elf_symbol *symbol =
            roles & errands[i].role ? elf_symbol_named(elf, errands[i].function) : NULL;
        if (!symbol || symbol->kind != ELF_FUNCTION)
            continue;
        struct surveyed_function function = function_survey(&scratch, elf, symbol, symbol->address);
        if (!function.code.count)
            continue;
        VEC_PUSH(arena, hooks, (struct hook){ symbol->address, errands[i].at_entry, HOOK_ALWAYS });
        struct function_exits exits = { 0 };
        if (errands[i].at_return)
            exits = function_exits(&scratch, &function);
        /* A tail call has yet to do the work. Without this hook, firings only cost more. */
        VEC_EACH (exit, &exits.sites)
            if (exit->instruction.flow == FLOW_RETURN)
                VEC_PUSH(
                    arena, hooks,
                    (struct hook){ exit->instruction.address, errands[i].at_return, HOOK_ALWAYS });
    }
}

static bool read_variable(const struct user_process *process, int memory, const char *name,
                          void *value, size_t size)
{
    VEC_EACH (loaded, &process->files) {
        const struct elf_symbol *symbol =
            has_errands(process, loaded) ? elf_symbol_named(loaded->file->elf, name) : NULL;
        if (symbol)
            return memory_read(memory, loaded->bias + symbol->address, value, size) == size;
    }
    return false;
}

bool find_thread_layout(const struct user_process *process, int memory,
                        struct thread_layout *layout)
{
    /* glibc describes its structures for debuggers. */
    struct {
        uint32_t bits, count, offset;
    } tid;
    int64_t rseq_offset = 0;
    uint32_t rseq_size = 0;
    if (!read_variable(process, memory, "_thread_db_pthread_tid", &tid, sizeof(tid)) ||
        tid.bits != 32 || tid.offset > RESIDENT_PAGE)
        return false;
    *layout = (struct thread_layout){ tid.offset };
    if (read_variable(process, memory, "__rseq_size", &rseq_size, sizeof(rseq_size)) && rseq_size &&
        read_variable(process, memory, "__rseq_offset", &rseq_offset, sizeof(rseq_offset)))
        layout->cpu_offset = rseq_offset + RSEQ_CPU_OFFSET;
    return true;
}

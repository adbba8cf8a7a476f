/* The processes that a script names, and what speaks against running clauses inside each. */
#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "trace/native/native.h"

static bool has_own_namespace(struct arena *arena, pid_t pid, const char *kind)
{
    struct stat ours, its;
    return stat(arena_printf(arena, "/proc/self/ns/%s", kind), &ours) == 0 &&
           stat(arena_printf(arena, "/proc/%d/ns/%s", pid, kind), &its) == 0 &&
           ours.st_ino != its.st_ino;
}

static const char *file_obstacle(const struct native_run *native, const struct loaded_file *loaded)
{
    struct elf_section section;
    if (elf_file_section(loaded->file->elf, ".go.buildinfo", &section))
        return "the process runs Go, whose stacks have no room for a guest";
    if (may_use_uprobes(native->run) && fnmatch("libseccomp.*", loaded->file->name, 0) == 0)
        return "the process may take on a seccomp filter";
    return NULL;
}

static bool imports(struct elf_file *elf, const char *name)
{
    struct elf_section names;
    const struct elf_symbol *own = elf_symbol_named(elf, name);
    return !own && elf_file_section(elf, ".dynstr", &names) && names.bytes &&
           memmem(names.bytes, names.size, name, strlen(name) + 1);
}

bool may_preempt_coroutines(const struct user_process *process)
{
    AUTO_ARENA struct arena arena = { 0 };
    const uint64_t timers = 1U << (SIGALRM - 1) | 1U << (SIGVTALRM - 1) | 1U << (SIGPROF - 1);
    if (strtoull(status_field(&arena, process->pid, "SigCgt"), NULL, 16) & timers)
        VEC_EACH (loaded, &process->files)
            if (imports(loaded->file->elf, "swapcontext"))
                return true;
    return false;
}

const char *program_obstacle(struct native_run *native, const struct user_process *process)
{
    AUTO_ARENA struct arena arena = { 0 };
    pid_t pid = process->pid;
    if (has_foreign_seccomp(pid))
        return "the process has a seccomp filter, which could punish a clause's system calls";
    if (strstr(status_field(&arena, pid, "x86_Thread_features"), "shstk"))
        return "the process has a shadow stack";
    if (has_own_namespace(&arena, pid, "time"))
        return "the process has clocks of its own";
    if (may_use_uprobes(native->run) && strtol(status_field(&arena, pid, "VmLck"), NULL, 10))
        return "the process locks its memory, and the buffers would count against that";
    if (native->run->options->inprocess != INPROCESS_ON && may_preempt_coroutines(process))
        return "a timer's handler may call swapcontext() in the midst of a patch (if not, use "
               "-x inprocess=on)";
    VEC_EACH (loaded, &process->files) {
        const char *obstacle = file_obstacle(native, loaded);
        if (obstacle)
            return obstacle;
    }
    return NULL;
}

static bool is_held(const struct run *run, pid_t pid)
{
    VEC_EACH (child, &run->children)
        if (child_pid(*child) == pid)
            return child_is_held(*child);
    return false;
}

static const char *examine(struct native_run *native, struct residence *residence)
{
    const struct run *run = native->run;
    struct arena *arena = &native->arena;
    pid_t pid = residence->pid;
    struct error err;
    if (run->request->mode == TRACE_RUN)
        residence->foreign = journal_recover(arena, pid);
    if (!user_probes_read_process(catalog_user_probes(run->catalog), pid, arena,
                                  &residence->first_seen, &err))
        return arena_strdup(arena, err.text);
    if (residence->foreign.tracer)
        return arena_printf(arena, "the dtrace with pid %d has probes inside the process",
                            residence->foreign.tracer);
    if (run->options->inprocess == INPROCESS_OFF)
        return "inprocess is off";
    long debugger = strtol(status_field(arena, pid, "TracerPid"), NULL, 10);
    if (debugger && !is_held(run, pid))
        return arena_printf(arena, "pid %ld holds the process with ptrace", debugger);
    residence->has_own_namespaces =
        has_own_namespace(arena, pid, "pid") || has_own_namespace(arena, pid, "user");
    return program_obstacle(native, &residence->first_seen);
}

struct residence *residence_of(struct native_run *native, pid_t pid)
{
    VEC_EACH (each, &native->residences)
        if ((*each)->pid == pid)
            return *each;
    if (native->is_settled)
        return NULL;
    struct residence *residence = NEW(&native->arena, struct residence);
    *residence = (struct residence){ pid, (int)syscall(SYS_pidfd_open, pid, 0) };
    VEC_PUSH(&native->arena, &native->residences, residence);
    residence->obstacle = examine(native, residence);
    return residence;
}

bool check_uprobe_place(struct native_run *native, const struct user_probe *probe, uint64_t address,
                        struct error *err)
{
    const struct residence *residence =
        probe->pid == EVERY_PROCESS ? NULL : residence_of(native, probe->pid);
    /* No patch covers the nop of a USDT site. */
    if (!residence || !residence->foreign.tracer || probe->kind == USER_STATIC)
        return true;
    bool is_known = false, is_covered = false;
    VEC_EACH (loaded, &residence->first_seen.files) {
        if (loaded->file != probe->file)
            continue;
        is_known = true;
        VEC_EACH (change, &residence->foreign.changes)
            is_covered |= loaded->bias + address - change->address < change->size;
    }
    return (is_known && !is_covered) ||
           fail(err, NOWHERE, 0,
                "the dtrace with pid %d %s that code; to share it, run that one with "
                "-x inprocess=off",
                residence->foreign.tracer, is_known ? "has patched" : "may patch");
}

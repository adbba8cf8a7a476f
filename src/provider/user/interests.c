/* Which processes a description is about, at the start and as they map more code. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "provider/user/store.h"

#define DIGITS "0123456789"
#define LONGEST_PID 7 /* digits */

bool names_process(const char *provider)
{
    size_t length = strlen(provider);
    return length > 1 && strchr(DIGITS, provider[length - 1]);
}

const interest_list *user_interests(const struct user_probes *user)
{
    return &user->interests;
}

const struct interest *interest_in(const struct user_probes *user,
                                   const struct probe_description *description)
{
    if (user)
        VEC_EACH (interest, &user->interests)
            if (interest->description == description)
                return interest;
    return NULL;
}

static bool load_targets(struct user_probes *user, pid_t pid, struct error *err)
{
    VEC_EACH (child, &user->targets)
        if ((pid == EVERY_PROCESS || pid == child_pid(*child)) && child_awaits_execution(*child) &&
            !load_command(&user->files, *child, err))
            return false;
    return true;
}

/* NULL on failure. */
static const struct user_process *snapshot(struct user_probes *user, pid_t pid,
                                           enum file_choice choice, struct error *err)
{
    int key[] = { pid, (int)choice };
    struct user_process *process = table_get(&user->snapshots, key, sizeof(key));
    if (process)
        return process;
    AUTO_ARENA struct arena scratch = { 0 };
    struct user_process read;
    if (!user_process_read(&user->files, &scratch, pid, choice, &read, err))
        return NULL;
    process = NEW(&user->arena, struct user_process);
    process->pid = pid;
    VEC_EACH (loaded, &read.files)
        VEC_PUSH(&user->arena, &process->files, *loaded);
    table_slot(&user->arena, &user->snapshots, key, sizeof(key))->value = process;
    return process;
}

static bool try_file(const struct attempt *attempt)
{
    return attempt->interest->is_for_functions ? match_functions(attempt) : match_notes(attempt);
}

static bool try_process(struct attempt attempt, const struct user_process *process)
{
    attempt.process = process;
    VEC_EACH (loaded, &process->files) {
        attempt.loaded = loaded;
        if (!try_file(&attempt) ||
            (!attempt.interest->is_for_functions && !match_packet_sites(&attempt)))
            return false;
    }
    return true;
}

static bool gate_at_hook(struct user_probes *user, const struct user_process *process, pid_t pid)
{
    VEC_EACH (loaded, &process->files) {
        const struct elf_symbol *hook =
            loaded->is_loader ? elf_symbol_named(loaded->file->elf, LOADER_HOOK) : NULL;
        if (hook) {
            want_gate(user,
                      (struct gate_site){ loaded->file, pid, hook->address, .is_loader = true });
            return true;
        }
    }
    return false;
}

/* A static program may yet run one that has a loader, which is most likely ours. */
static void gate_at_loader(struct user_probes *user, pid_t pid)
{
    const pid_t sources[] = { pid, getpid() };
    for (size_t i = pid == EVERY_PROCESS; i < COUNT_OF(sources); i++) {
        struct error ignored;
        const struct user_process *process = snapshot(user, sources[i], ALL_FILES, &ignored);
        if (process && gate_at_hook(user, process, pid))
            return;
    }
}

/* Holding every process that starts is for a script that has nothing else to wait for. */
static void want_gates(struct user_probes *user, const struct interest *interest)
{
    const char *const *parts = interest->description->parts;
    if (user->reach != PROCESSES_AT_ONCE || (!interest->is_unmet && !is_glob(parts[PROBE_MODULE])))
        return;
    if (interest->pid != EVERY_PROCESS ||
        (interest->is_unmet && parts[PROBE_PROVIDER][strspn(parts[PROBE_PROVIDER], "*")]))
        gate_at_loader(user, interest->pid);
    else
        VEC_EACH (child, &user->targets)
            gate_at_loader(user, child_pid(*child));
}

static bool is_target(const struct user_probes *user, pid_t pid)
{
    if (user->files.recording)
        return pid == user->files.recording->processes.items[0]->pid;
    VEC_EACH (child, &user->targets)
        if (child_pid(*child) == pid)
            return true;
    return false;
}

static int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static bool has_provider_named(struct user_probes *user, pid_t pid, const char *name, size_t length)
{
    struct error ignored;
    const struct user_process *process = snapshot(user, pid, FILES_WITH_NOTES, &ignored);
    if (process)
        VEC_EACH (loaded, &process->files)
            VEC_EACH (note, &loaded->file->notes)
                if (strlen(note->provider) == length && memcmp(note->provider, name, length) == 0)
                    return true;
    return false;
}

/* A provider's own name may end in digits too, as in sqlite31234. Gives 0 if no process fits. */
static pid_t pid_ending(struct user_probes *user, const char *provider)
{
    size_t length = strlen(provider);
    pid_t best = 0;
    for (size_t start = length - 1;
         start > 0 && length - start <= LONGEST_PID && strchr(DIGITS, provider[start]); start--) {
        pid_t pid = (pid_t)strtol(provider + start, NULL, 10);
        bool is_longest = start == 1 || !strchr(DIGITS, provider[start - 1]);
        if (provider[start] != '0' && (is_target(user, pid) || is_longest) &&
            !is_target(user, best))
            best = pid;
    }
    for (size_t start = length - MIN(length - 1, LONGEST_PID);
         start < length && !is_target(user, best); start++)
        if (!provider[start + strspn(provider + start, DIGITS)] && provider[start] != '0' &&
            has_provider_named(user, (pid_t)strtol(provider + start, NULL, 10), provider, start))
            return (pid_t)strtol(provider + start, NULL, 10);
    return best;
}

static bool match_in_one(struct attempt attempt, const char **hint)
{
    struct user_probes *user = attempt.user;
    struct interest *interest = attempt.interest;
    interest->pidfd = user->files.recording ? -1 : open_pidfd(interest->pid);
    if (interest->pidfd < 0 && !user->files.recording)
        return fail(attempt.err, NOWHERE, errno == EINVAL ? ESRCH : errno,
                    "failed to grab pid %d for %s", interest->pid, interest->description->text);
    /* The kernel would accept the probes, and then look for that thread's memory in vain. */
    if (maps_living_thread(interest->pid) != interest->pid)
        return fail(attempt.err, NOWHERE, 0,
                    "cannot put probes in pid %d, since its first thread has exited; start it with "
                    "-c, or trace it with profile and syscall probes",
                    interest->pid);
    if (!load_targets(user, interest->pid, attempt.err))
        return false;
    size_t before = attempt.matches->count;
    const struct user_process *process = snapshot(user, interest->pid, ALL_FILES, attempt.err);
    if (!process || !try_process(attempt, process))
        return false;
    if (attempt.matches->count > before)
        return true;
    const char *suggestion =
        interest->is_for_functions && !is_glob(interest->description->parts[PROBE_FUNCTION])
            ? suggest_function(user, interest->description, process)
            : NULL;
    if (user->files.recording) {
        *hint = suggestion ? arena_printf(attempt.arena, "did you mean '%s'?", suggestion) : NULL;
        if (!suggestion && interest->is_for_functions)
            *hint = "if the file is stripped, install its debug symbols, or use the name that a "
                    "stack shows";
        return true;
    }
    *hint = arena_printf(attempt.arena, "%s%s%sif pid %d loads it later, use -Z%s",
                         suggestion ? "did you mean '" : "", suggestion ? suggestion : "",
                         suggestion ? "'? Or " : "", interest->pid,
                         interest->is_for_functions && !suggestion
                             ? "; if the file is stripped, install its debug symbols, or use the "
                               "name that a stack shows"
                             : "");
    return true;
}

static bool match_in_all(struct attempt attempt, const char **hint)
{
    if (!load_targets(attempt.user, EVERY_PROCESS, attempt.err))
        return false;
    pid_list pids = { 0 };
    if (attempt.user->reach == PROCESSES_AT_HAND)
        VEC_EACH (child, &attempt.user->targets)
            VEC_PUSH(attempt.arena, &pids, child_pid(*child));
    if (attempt.user->files.recording)
        VEC_EACH (process, &attempt.user->files.recording->processes)
            VEC_PUSH(attempt.arena, &pids, (*process)->pid);
    if (!pids.count)
        pids = running_pids(attempt.arena);
    VEC_EACH (pid, &pids) {
        struct error ignored;
        const struct user_process *process =
            snapshot(attempt.user, *pid, FILES_WITH_NOTES, &ignored);
        if (process && !try_process(attempt, process))
            return false;
    }
    const char *provider = attempt.interest->description->parts[PROBE_PROVIDER];
    if (strcmp(provider, "pid*") == 0)
        *hint = "the pid provider needs one process, as in pid$target";
    else if (provider[0] && !attempt.user->files.recording)
        *hint = "no running process has it; to wait for one that starts later, use -Z";
    return true;
}

bool user_probes_match(struct user_probes *user, const struct probe_description *description,
                       struct arena *arena, probe_list *matches, const char **hint,
                       struct error *err)
{
    const char *provider = description->parts[PROBE_PROVIDER];
    struct interest interest = { description, EVERY_PROCESS, -1 };
    if (names_process(provider)) {
        const char *number = provider + strlen("pid");
        interest.is_for_functions =
            strncmp(provider, "pid", strlen("pid")) == 0 && !number[strspn(number, DIGITS)];
        interest.pid = interest.is_for_functions ? (pid_t)MIN(strtoul(number, NULL, 10), INT32_MAX)
                                                 : pid_ending(user, provider);
        if (interest.pid == EVERY_PROCESS)
            return fail(err, NOWHERE, 0, "%s names no process; $target is 0 without -c or -p",
                        provider);
        if (interest.pid == getpid() && !user->files.recording)
            return fail(err, NOWHERE, 0, "dtrace cannot put probes in itself");
    }
    VEC_PUSH(&user->arena, &user->interests, interest);
    struct interest *kept = &user->interests.items[user->interests.count - 1];
    struct attempt attempt = { user, kept, .arena = arena, .matches = matches, .err = err };
    size_t before = matches->count;
    if (!(kept->pid == EVERY_PROCESS ? match_in_all(attempt, hint) : match_in_one(attempt, hint)))
        return false;
    kept->is_unmet = matches->count == before;
    want_gates(user, kept);
    return true;
}

static bool is_about(const struct interest *interest, pid_t pid)
{
    struct pollfd end = { interest->pidfd, POLLIN };
    return interest->pid == pid && poll(&end, 1, 0) == 0;
}

/* Says whether it had not been tried before. */
static bool note_tried(struct user_probes *user, const struct interest *interest,
                       const struct user_process *process, const struct loaded_file *loaded)
{
    /* A pattern such as "app1*" tells processes apart, so it must be tried on each. */
    const char *provider = interest->description->parts[PROBE_PROVIDER];
    bool is_general = user->reach == PROCESSES_AT_ONCE && interest->pid == EVERY_PROCESS &&
                      !strpbrk(provider, DIGITS "?[");
    uint64_t key[] = { (uintptr_t)interest, is_general ? EVERY_PROCESS : (uint64_t)process->pid,
                       (uintptr_t)loaded->file, loaded->is_program };
    struct table_entry *entry = table_slot(&user->arena, &user->tried, key, sizeof(key));
    bool is_new = !entry->value;
    entry->value = user;
    return is_new;
}

static void retry(struct user_probes *user, struct interest *interest,
                  const struct user_process *process, struct arena *arena, late_matches *late)
{
    probe_list matches = { 0 };
    struct error err;
    VEC_EACH (loaded, &process->files) {
        struct attempt attempt = { user, interest, process, loaded, arena, &matches, &err };
        if ((note_tried(user, interest, process, loaded) && !try_file(&attempt)) ||
            (!interest->is_for_functions && !match_packet_sites(&attempt)))
            warn_at(user->files.warner, NOWHERE, "%s", err.text);
    }
    VEC_EACH (probe, &matches)
        VEC_PUSH(arena, late, (struct late_match){ *probe, interest->description });
}

bool user_probes_read_process(struct user_probes *user, pid_t pid, struct arena *arena,
                              struct user_process *process, struct error *err)
{
    return user_process_read(&user->files, arena, pid, ALL_COPIES, process, err);
}

void user_probes_rematch(struct user_probes *user, pid_t pid, const struct mapping *mapping,
                         struct arena *arena, late_matches *matches)
{
    bool is_named = false, needs_all = !mapping;
    VEC_EACH (interest, &user->interests) {
        is_named |= is_about(interest, pid);
        needs_all |= strcmp(interest->description->parts[PROBE_MODULE], "a.out") == 0;
    }
    user->files.round++;
    struct user_process process = { pid };
    struct error ignored;
    if (is_named || needs_all) {
        user_process_read(&user->files, arena, pid, is_named ? ALL_FILES : FILES_WITH_NOTES,
                          &process, &ignored);
    } else {
        struct loaded_file loaded = { user_file_with_notes(&user->files, pid, mapping) };
        if (loaded.file)
            VEC_PUSH(arena, &process.files, loaded);
    }
    VEC_EACH (interest, &user->interests)
        if (interest->pid == EVERY_PROCESS || (is_named && interest->pid == pid))
            retry(user, interest, &process, arena, matches);
}

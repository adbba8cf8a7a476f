#include "patched.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "../unit.h"

#define PAGE 4096
#define TRAP_FLAG 0x100
#define INT3 0xcc
#define ALL_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define NOT_CHECKED __attribute__((no_sanitize("address", "undefined")))

struct tally {
    uint64_t count, address;
};

struct outcome {
    uint64_t result;
    struct tally tallies[];
};

/* For the entry stub and the signal handlers, which may call nothing that could be patched. */
static struct tally *tallies __attribute__((used));
static struct {
    const struct subject *subject;
    uint32_t *first_hook, *next_hook; /* by address, and by hook; each is an index plus one */
    uint64_t code_size, last_step;
    volatile uint64_t steps_left;
    bool is_patched;
} watch;

void count_firing(void);
__asm__(".text\n"
        "count_firing:\n"
        "pushfq; push %rax; push %rcx\n"
        "mov 32(%rsp), %rax; shl $4, %rax; add tallies(%rip), %rax\n"
        "incq (%rax); mov 40(%rsp), %rcx; mov %rcx, 8(%rax)\n"
        "pop %rcx; pop %rax; popfq; ret\n");

struct subject subject_open(const char *path)
{
    struct error err = { 0 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct subject subject = { .file = elf_file_open(fd, path, -1, (struct warner){ 0 }, &err) };
    if (!subject.file || !survey_prepare(&err))
        fail_test("%s", err.text);
    return subject;
}

struct subject subject_around(const void *address)
{
    Dl_info info;
    struct link_map *map = NULL;
    assert_true(dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP));
    struct subject subject = subject_open(map->l_name[0] ? map->l_name : "/proc/self/exe");
    subject.bias = map->l_addr;
    return subject;
}

void subject_close(struct subject *subject)
{
    elf_file_close(subject->file);
    arena_free(&subject->arena);
}

void add_hook(struct subject *subject, uint64_t address, uint8_t condition)
{
    struct hook hook = { address, (uint32_t)subject->hooks.count, condition };
    VEC_PUSH(&subject->arena, &subject->hooks, hook);
}

void add_return_hooks(struct subject *subject, const struct surveyed_function *function)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct function_exits exits = function_exits(&arena, function);
    VEC_EACH (exit, &exits.sites)
        add_hook(subject, exit->instruction.address,
                 exit->guard == ROW_IF_TAKEN ? exit->instruction.condition : HOOK_ALWAYS);
}

static uint8_t *map_below(uint64_t address, size_t size)
{
    for (uint64_t at = address - round_up(size, PAGE); address - at < 1024 * MIB; at -= MIB) {
        void *memory = mmap((void *)at, size, ALL_ACCESS,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (memory != MAP_FAILED)
            return memory;
    }
    abort();
}

void subject_plan(struct subject *subject)
{
    struct patch_request request = { subject->file,         subject->hooks.items,
                                     subject->hooks.count,  subject->pinned.items,
                                     subject->pinned.count, subject->allows_breakpoints };
    struct patch_plan *plan = plan_patches(&subject->arena, &request);
    if (!subject->bias)
        return;
    uint8_t *memory = map_below(subject->bias, island_size(plan));
    subject->island = build_island(&subject->arena, plan, subject->bias, (uint64_t)memory,
                                   (uint64_t)count_firing);
    assert_int_equal(subject->island.size, island_size(plan));
    memcpy(memory, subject->island.bytes, subject->island.size);
    VEC_EACH (patch, &subject->island.patches)
        assert_memory_equal((void *)patch->address, patch->original, patch->length);
}

/* What a patch leaves of the old instructions must never run, so here it traps. */
NOT_CHECKED static void write_patches(void)
{
    VEC_EACH (patch, &watch.subject->island.patches) {
        size_t jump_size = patch->bytes[0] == 0xe9 ? 5 : 2;
        for (size_t i = 0; i < patch->length; i++)
            ((volatile uint8_t *)patch->address)[i] = i < jump_size ? patch->bytes[i] : INT3;
    }
    watch.is_patched = true;
}

NOT_CHECKED static void undo_patches(void)
{
    for (size_t n = watch.subject->island.patches.count; n-- > 0;) {
        const struct patch *patch = &watch.subject->island.patches.items[n];
        for (size_t i = 0; i < patch->length; i++)
            ((volatile uint8_t *)patch->address)[i] = patch->original[i];
    }
    watch.is_patched = false;
}

NOT_CHECKED static bool holds(uint8_t condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags & 4, zero = flags & 0x40, sign = flags & 0x80;
    bool overflow = flags & 0x800, less = sign != overflow;
    bool by_pair[] = { overflow, carry, zero, carry || zero, sign, parity, less, less || zero };
    return condition == HOOK_ALWAYS || by_pair[condition / 2] != (condition & 1);
}

NOT_CHECKED static void count_step(uint64_t address, uint64_t flags)
{
    uint64_t offset = address - watch.subject->bias;
    for (uint32_t n = offset < watch.code_size ? watch.first_hook[offset] : 0; n;
         n = watch.next_hook[n - 1])
        if (holds(watch.subject->hooks.items[n - 1].condition, flags))
            tallies[n - 1] = (struct tally){ tallies[n - 1].count + 1, address };
}

NOT_CHECKED static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t address = (uint64_t)registers[REG_RIP], flags = (uint64_t)registers[REG_EFL];
    /* A system call is not followed by a trap, and each round of a `rep` is. */
    const uint8_t *last = (const uint8_t *)watch.last_step;
    if (last && last[0] == 0x0f && last[1] == 0x05 && address != watch.last_step + 2)
        count_step(watch.last_step + 2, flags);
    if (address != watch.last_step || (last && (last[0] & 0xfe) != 0xf2))
        count_step(address, flags);
    watch.last_step = address;
}

NOT_CHECKED static void on_breakpoint(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *rip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    VEC_EACH (patch, &watch.subject->island.patches)
        if (patch->breakpoint_target && patch->address + 1 == (uint64_t)*rip) {
            *rip = (greg_t)patch->breakpoint_target;
            return;
        }
    __builtin_trap();
}

NOT_CHECKED static void on_countdown(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != TRAP_TRACE) {
        on_breakpoint(signal, info, context);
        return;
    }
    if (!watch.steps_left || --watch.steps_left)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (watch.is_patched)
        undo_patches();
    else
        write_patches();
    VEC_EACH (relocation, &watch.subject->island.relocations)
        if (relocation->from == (uint64_t)registers[REG_RIP])
            registers[REG_RIP] = (greg_t)relocation->to;
}

/* The paths of string functions depend on addresses, so every run gets the same stack. */
NOT_CHECKED __attribute__((noinline)) static uint64_t run_with_flags(workload *run, uint64_t flags)
{
    volatile uint8_t here;
    volatile uint8_t *filling = __builtin_alloca((uint64_t)&here % PAGE + PAGE);
    filling[0] = 0;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | flags);
    uint64_t result = run();
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~flags);
    return result;
}

static uint64_t step_through(workload *run)
{
    return run_with_flags(run, TRAP_FLAG);
}

NOT_CHECKED static uint64_t run_patched(workload *run)
{
    write_patches();
    uint64_t result = run_with_flags(run, 0);
    undo_patches();
    return result;
}

/* How many runs there were, or 0 if one went wrong. */
static uint64_t run_interrupted(workload *run)
{
    uint64_t expected = run(), runs = 0;
    for (int starts_patched = 0; starts_patched <= 1; starts_patched++) {
        watch.steps_left = 0;
        for (uint64_t steps = 1; !watch.steps_left; steps++, runs++) {
            (starts_patched ? write_patches : undo_patches)();
            watch.steps_left = steps;
            if (step_through(run) != expected)
                return 0;
        }
    }
    return runs;
}

static void start_watching(struct subject *subject)
{
    watch.subject = subject;
    VEC_EACH (segment, &subject->file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            watch.code_size = segment->address + segment->file_size;
    watch.first_hook = NEW_ARRAY(&subject->arena, uint32_t, watch.code_size);
    watch.next_hook = NEW_ARRAY(&subject->arena, uint32_t, subject->hooks.count);
    VEC_EACH (hook, &subject->hooks) {
        watch.next_hook[hook->cookie] = watch.first_hook[hook->address];
        watch.first_hook[hook->address] = hook->cookie + 1;
    }
}

static struct outcome *new_outcome(const struct subject *subject)
{
    return mmap(NULL, sizeof(struct outcome) + subject->hooks.count * sizeof(struct tally),
                PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void run_in_child(struct outcome *outcome, void (*on_trap)(int, siginfo_t *, void *),
                         uint64_t (*runner)(workload *), workload *run)
{
    pid_t child = fork();
    if (child == 0) {
        VEC_EACH (segment, &watch.subject->file->segments)
            if (segment->type == PT_LOAD && segment->flags & PF_X)
                mprotect((void *)(watch.subject->bias + segment->address / PAGE * PAGE),
                         segment->address % PAGE + segment->file_size, ALL_ACCESS);
        static const int fatal[] = { SIGSEGV, SIGILL, SIGBUS, SIGFPE };
        for (size_t i = 0; i < COUNT_OF(fatal); i++)
            (void)signal(fatal[i], SIG_DFL);
        sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
                  NULL);
        alarm(60);
        tallies = outcome->tallies;
        outcome->result = runner(run);
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

size_t check_firings(struct subject *subject, workload *run)
{
    struct outcome *expected = new_outcome(subject), *actual = new_outcome(subject);
    start_watching(subject);
    run_in_child(expected, on_step, step_through, run);
    run_in_child(actual, on_breakpoint, run_patched, run);
    assert_int_equal(actual->result, expected->result);
    size_t fired = 0;
    VEC_EACH (hook, &subject->hooks) {
        struct tally is = actual->tallies[hook->cookie], ought = expected->tallies[hook->cookie];
        if (hook->obstacle && !hook->has_breakpoint)
            ought = (struct tally){ 0 };
        if (is.count != ought.count || is.address != ought.address)
            fail_test("the hook at %#lx fired %lu times as %#lx, not %lu times as %#lx",
                      hook->address, is.count, is.address, ought.count, ought.address);
        fired += is.count > 0;
    }
    return fired;
}

void check_interruptions(struct subject *subject, workload *run)
{
    struct outcome *outcome = new_outcome(subject);
    start_watching(subject);
    run_in_child(outcome, on_countdown, run_interrupted, run);
    assert_true(outcome->result > 2);
}

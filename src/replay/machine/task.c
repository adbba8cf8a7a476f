#include "replay/machine/task.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define AT(name) offsetof(struct user_regs_struct, name)
#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define RESUME_FLAG 0x10000
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

/* Where ptrace keeps each word of struct registers. */
static const uint8_t register_offsets[] = {
    AT(rax), AT(rcx), AT(rdx), AT(rbx),    AT(rsp),     AT(rbp),     AT(rsi),
    AT(rdi), AT(r8),  AT(r9),  AT(r10),    AT(r11),     AT(r12),     AT(r13),
    AT(r14), AT(r15), AT(rip), AT(eflags), AT(fs_base), AT(gs_base),
};
_Static_assert(sizeof(register_offsets) * sizeof(uint64_t) == sizeof(struct registers), "all");

static void copy_from_host(struct task *task)
{
    for (size_t i = 0; i < COUNT_OF(register_offsets); i++)
        memcpy((uint64_t *)&task->registers + i,
               (const char *)&task->host_registers + register_offsets[i], sizeof(uint64_t));
    task->registers.general.flags &= ~(uint64_t)RESUME_FLAG;
}

static bool set_host(struct task *task, uint64_t address, int64_t call)
{
    struct user_regs_struct *host = &task->host_registers;
    for (size_t i = 0; i < COUNT_OF(register_offsets); i++)
        memcpy((char *)host + register_offsets[i], (const uint64_t *)&task->registers + i,
               sizeof(uint64_t));
    host->rip = address;
    host->orig_rax = (uint64_t)call;
    host->cs = USER_CODE_SEGMENT;
    host->ss = USER_DATA_SEGMENT;
    return tracee_set_registers(task->host, host);
}

bool task_export_registers(struct task *task, int64_t call)
{
    return set_host(task, task->registers.general.pc, call);
}

bool task_import_registers(struct task *task)
{
    if (!tracee_get_registers(task->host, &task->host_registers))
        return false;
    copy_from_host(task);
    return true;
}

size_t task_read(const struct task *task, uint64_t address, void *bytes, size_t size)
{
    size_t done = size > PAGE_BYTES ? tracee_read(task->host, address, bytes, size) : 0;
    if (done < size)
        done += memory_read(task->space->memory, address + done, (char *)bytes + done, size - done);
    return done;
}

size_t task_write(const struct task *task, uint64_t address, const void *bytes, size_t size)
{
    size_t done = size > PAGE_BYTES ? tracee_write(task->host, address, bytes, size) : 0;
    if (done < size)
        done += memory_write(task->space->memory, address + done, (const char *)bytes + done,
                             size - done);
    return done;
}

bool task_instruction(const struct task *task, struct x86_instruction *instruction)
{
    return task_instruction_at(task, task->registers.general.pc, instruction);
}

bool task_instruction_at(const struct task *task, uint64_t pc, struct x86_instruction *instruction)
{
    uint8_t bytes[X86_MAX_LENGTH];
    struct code_source source = space_code(task->space);
    size_t size = source.read(source.context, pc, bytes, sizeof(bytes));
    return x86_decode(bytes, size, pc, X86_QUICK, instruction) == X86_DECODED;
}

bool is_fault(const siginfo_t *info)
{
    uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                      SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP);
    return info->si_code > 0 && info->si_signo > 0 && info->si_signo < NSIG &&
           SIGNAL_BIT(info->si_signo) & faults;
}

static void clear_quick_table(struct task *task)
{
    static uint32_t empty[QUICK_TABLE_ENTRIES];
    if (!empty[0])
        for (size_t i = 0; i < COUNT_OF(empty); i++)
            empty[i] = AGENT_LOOKUP;
    task_write(task, QUICK_TABLE, empty, sizeof(empty));
    task->space->quick_table_is_stale = false;
}

static bool go(struct task *task, uint64_t address, int signal)
{
    if (task->space->quick_table_is_stale)
        clear_quick_table(task);
    return set_host(task, address, -1) && tracee_resume(task->host, PTRACE_CONT, signal);
}

/* To fetch from memory that is not executable, the thread really goes there, and faults. */
static uint64_t faulting_address(uint64_t pc)
{
    return touches_reserved_range(pc, 1) ? AGENT_STATE : pc;
}

static void send_orders(const struct task *task)
{
    memory_write(task->space->memory, AGENT_STATE, &task->agent.orders, sizeof(task->agent.orders));
}

bool task_resume(struct task *task, const struct stride *stride)
{
    struct space *space = task->space;
    uint32_t budget = stride->careful_count ? 1 : stride->budget;
    task->agent.orders = (struct agent_orders){
        .budget = budget,
        .mode = (uint8_t)stride->mode,
        .tick_limit = task->ticks + budget,
        .thread = stride->thread,
        .events_end = stride->events_size,
    };
    send_orders(task);
    uint64_t pc = task->registers.general.pc, address = faulting_address(pc);
    struct region *region = space_region(space, pc);
    if (region && stride->careful_count)
        address = cache_careful_entry(space->cache, region, space_code(space), pc, stride->stop_pc,
                                      stride->careful_count);
    else if (region)
        address = cache_entry(space->cache, region, space_code(space), pc);
    return go(task, address, stride->signal);
}

static enum stop_kind translate_and_go(struct task *task)
{
    struct space *space = task->space;
    const struct exit *exit = &task->agent.exit;
    uint64_t generation = space->generation, address = faulting_address(exit->pc);
    struct region *region = space_region(space, exit->pc);
    struct code_source code = space_code(space);
    struct x86_instruction instruction;
    if (region && exit->kind == EXIT_MISSING_LANDING)
        address = cache_entry_with_landing(space->cache, region, code, exit->pc);
    else if (region && exit->kind == EXIT_STALE && generation == space->generation)
        address = cache_replace(space->cache, region, code, exit->pc, exit->link);
    else if (region && exit->kind != EXIT_UNFETCHABLE)
        address = cache_entry(space->cache, region, code, exit->pc);
    else if (region && task_instruction(task, &instruction))
        address = cache_careful_entry(space->cache, region, code, exit->pc, 0, 1);
    go(task, address, 0);
    return STOP_NONE;
}

static enum stop_kind interpret_trap(struct task *task, struct error *err)
{
    struct agent_orders *orders = &task->agent.orders;
    const struct exit *exit = &task->agent.exit;
    task->registers = (struct registers){ task->agent.registers, task->host_registers.fs_base,
                                          task->host_registers.gs_base };
    if (exit->kind == EXIT_MISSING_LANDING) {
        orders->budget--;
        send_orders(task);
    }
    task->ticks = orders->tick_limit - orders->budget;
    if (exit->kind >= EXIT_SYSCALL)
        return STOP_EXIT;
    if (exit->kind == EXIT_PAUSE || !orders->budget || orders->must_stop)
        return STOP_PAUSE;
    if (exit->kind == EXIT_FOREIGN) {
        struct x86_instruction instruction;
        bool is_known = task_instruction(task, &instruction) && instruction.name;
        error_set(err, NOWHERE, 0, "the instruction `%s` at 0x%" PRIx64 " is not supported",
                  is_known ? instruction.name : "?", exit->pc);
        return STOP_FAILED;
    }
    const struct area *area = space_find(task->space, exit->pc);
    if (exit->pc - VSYSCALL_PAGE < PAGE_BYTES) {
        error_set(err, NOWHERE, 0, "calls into the vsyscall page are not supported");
        return STOP_FAILED;
    }
    if (area && area->protection & PROT_EXEC && !area->region &&
        !space_region(task->space, exit->pc)) {
        error_set(err, NOWHERE, 0, "no memory is left to translate the code at 0x%" PRIx64,
                  exit->pc);
        return STOP_FAILED;
    }
    return translate_and_go(task);
}

enum stop_kind task_interpret(struct task *task, int status, struct error *err)
{
    bool is_there = tracee_get_registers(task->host, &task->host_registers) &&
                    memory_read(task->space->memory, AGENT_STATE, &task->agent,
                                sizeof(task->agent)) == sizeof(task->agent);
    if (stop_is_final(status)) {
        if (!is_there)
            task->host_registers.rip = AGENT_TRAPPED;
        return STOP_FINAL;
    }
    if (!is_there)
        return STOP_NONE;
    if (stop_event(status) != PTRACE_EVENT_SECCOMP)
        return STOP_INTERRUPTED;
    if (task->host_registers.rip == AGENT_TRAPPED)
        return interpret_trap(task, err);
    error_set(err, NOWHERE, 0, "the program has left the code cache, at 0x%llx",
              task->host_registers.rip);
    return STOP_FAILED;
}

bool task_settle(struct task *task, bool is_fault)
{
    uint64_t address = task->host_registers.rip;
    struct place place = cache_locate(task->space->cache, address);
    /* It is outside the cache only when it was sent there to fault. */
    if (address == faulting_address(task->registers.general.pc))
        place = (struct place){ .pc = task->registers.general.pc, .is_start = true };
    if (!place.is_start && !(is_fault && place.may_fault))
        return false;
    copy_from_host(task);
    task->registers.general.pc = place.pc;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        if (place.spilled >> i & 1)
            task->registers.general.r[i] = task->agent.spills[i];
    task->ticks = task->agent.orders.tick_limit - task->agent.orders.budget;
    return true;
}

void task_abandon_call(struct task *task)
{
    task->host_registers.orig_rax = UINT64_MAX;
    tracee_set_registers(task->host, &task->host_registers);
    tracee_resume(task->host, PTRACE_CONT, 0);
}

/* The agent makes these two for itself, and cannot do without their answers. */
static bool is_agents_own_call(const struct user_regs_struct *host)
{
    return host->rax == SYS_fstat || host->rax == SYS_getrandom;
}

void task_hurry(struct task *task)
{
    struct agent_orders *orders = &task->agent.orders;
    struct user_regs_struct *host = &task->host_registers;
    orders->must_stop = true;
    if (host->rip > AGENT_UNLESS_STOPPED && host->rip < AGENT_UNTRACED && !is_agents_own_call(host))
        host->rip = AGENT_UNLESS_STOPPED;
    /* The agent's C may be between reading the limit and the budget. It heeds the flag instead. */
    if (orders->budget > 1 && (host->rip < AGENT_C_CODE || host->rip >= AGENT_CONFIG)) {
        orders->tick_limit -= orders->budget - 1;
        orders->budget = 1;
        host->rip = cache_before_budget_read(task->space->cache, host->rip);
    }
    send_orders(task);
    task_abandon_call(task);
}

/* What the agent does in C. There is no libc here, and the vector registers are the program's. */
#include <asm/errno.h>
#include <asm/ioctls.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "replay/agent/agent.h"

#define STATE ((struct agent_state *)AGENT_STATE)
#define CONFIG ((const struct agent_config *)AGENT_CONFIG)
#define EVENTS ((uint8_t *)AGENT_EVENTS)
#define KERNEL_TERMIOS_SIZE 36
#define MOVS 0xa5
#define STOS 0xab
#define LONG_REPEAT 0x40000

struct event_item {
    struct item_header header;
    struct event event;
};

struct write_item {
    struct item_header header;
    uint64_t address;
    uint8_t bytes[];
};

int64_t agent_syscall(uint64_t number, const uint64_t args[6]);
/* Once a signal is held, the thread's mask is not the program's, and no call may see that. */
int64_t agent_syscall_unless_stopped(uint64_t number, const uint64_t args[6]);
bool agent_serve(void);
void agent_run_batch(void);

static void copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static uint64_t ticks_now(void)
{
    return STATE->orders.tick_limit - STATE->orders.budget;
}

/* Only a regular file is sure not to wait for another thread of the recording. */
static uint8_t find_rights(uint64_t fd)
{
    struct stat status;
    status.st_mode = 0;
    agent_syscall(SYS_fstat, (uint64_t[6]){ fd, (uint64_t)&status });
    if (!S_ISREG(status.st_mode) ||
        (status.st_dev == CONFIG->own_log.device && status.st_ino == CONFIG->own_log.inode))
        return FD_KNOWN;
    unsigned rights = FD_KNOWN | FD_MAY_READ;
    if (status.st_dev != CONFIG->proc_device)
        rights |= FD_MAY_WRITE;
    for (size_t i = 0; i < COUNT_OF(CONFIG->outputs); i++)
        if (status.st_dev == CONFIG->outputs[i].device && status.st_ino == CONFIG->outputs[i].inode)
            rights &= ~(unsigned)FD_MAY_WRITE;
    return (uint8_t)(rights & ~(unsigned)CONFIG->mapped_inodes[status.st_ino % INODE_SLOTS]);
}

static bool fd_allows(uint64_t argument, uint8_t right)
{
    uint32_t fd = (uint32_t)argument;
    if (fd >= KNOWN_FDS)
        return find_rights(fd) & right;
    if (!STATE->orders.fd_rights[fd])
        STATE->orders.fd_rights[fd] = find_rights(fd);
    return STATE->orders.fd_rights[fd] & right;
}

static void forget_fd(uint64_t argument)
{
    if ((uint32_t)argument < KNOWN_FDS)
        STATE->orders.fd_rights[(uint32_t)argument] = 0;
}

/* May add an output to the rule, for a call whose meaning depends on an argument. */
static bool passes_guard(struct agent_rule *rule, const uint64_t args[6])
{
    uint32_t request = (uint32_t)args[1];
    switch ((enum agent_guard)rule->guard) {
    case GUARD_NEVER:
        return false;
    case GUARD_ALWAYS:
        return (!rule->reads_fd || fd_allows(args[rule->reads_fd - 1], FD_MAY_READ)) &&
               (!rule->writes_fd || fd_allows(args[rule->writes_fd - 1], FD_MAY_WRITE));
    case GUARD_CLOSES:
        forget_fd(args[0]);
        forget_fd(args[1]);
        return true;
    case GUARD_FUTEX:
        request &= (uint32_t)FUTEX_CMD_MASK;
        return request == FUTEX_WAKE || request == FUTEX_WAKE_BITSET;
    case GUARD_FCNTL:
        return request <= F_SETFL || request == F_SETLK || request == F_OFD_SETLK ||
               request == F_DUPFD_CLOEXEC;
    case GUARD_IOCTL:
        if (request == TCGETS)
            rule->outputs[0] = (struct agent_output){ .pointer = 3, .size = KERNEL_TERMIOS_SIZE };
        return request == TCGETS || request == FIOCLEX ||
               (request == FICLONE && fd_allows(args[0], FD_MAY_WRITE) &&
                fd_allows(args[2], FD_MAY_READ));
    }
    return false;
}

static uint64_t capacity_of(const struct agent_output *output, const uint64_t args[6])
{
    return output->capacity ? args[output->capacity - 1] : output->size;
}

static bool has_room(const struct agent_rule *rule, const uint64_t args[6])
{
    uint64_t needed = sizeof(struct event_item);
    for (size_t i = 0; i < COUNT_OF(rule->outputs); i++) {
        uint64_t capacity = capacity_of(&rule->outputs[i], args);
        if (capacity > CHUNK_LIMIT)
            return false;
        needed += sizeof(struct write_item) + capacity + ITEM_ALIGNMENT;
    }
    return needed <= AGENT_EVENTS_SIZE - STATE->orders.events_at;
}

static uint32_t log_write(uint32_t at, uint64_t address, uint64_t size)
{
    struct write_item *item = (struct write_item *)(EVENTS + at);
    uint64_t padded = round_up(size, ITEM_ALIGNMENT);
    item->header = (struct item_header){ ITEM_WRITE, (uint32_t)(sizeof(address) + size) };
    item->address = address;
    *(uint64_t *)(item->bytes + padded - ITEM_ALIGNMENT) = 0;
    copy(item->bytes, (const void *)address, size);
    return at + (uint32_t)(sizeof(*item) + padded);
}

static bool log_exit(const struct exit *exit, uint64_t *result)
{
    const struct general_registers *registers = &STATE->registers;
    struct agent_rule rule = { .guard = GUARD_ALWAYS };
    uint64_t args[6];
    for (unsigned i = 0; i < COUNT_OF(args); i++)
        args[i] = syscall_argument(registers, i);
    if (exit->kind == EXIT_SYSCALL) {
        if (registers->r[RAX] >= SYSCALL_COUNT)
            return false;
        rule = CONFIG->rules[registers->r[RAX]];
    }
    if (!passes_guard(&rule, args) || !has_room(&rule, args))
        return false;

    uint64_t entry_cycles = __builtin_ia32_rdtsc();
    if (exit->kind == EXIT_SYSCALL) {
        *result = (uint64_t)agent_syscall_unless_stopped(registers->r[RAX], args);
        /* A call that faults may have written something. It is safe to make it again. */
        if (is_restart((int64_t)*result) ||
            ((int64_t)*result == -EFAULT && rule.outputs[0].pointer))
            return false;
    } else if (exit->kind == EXIT_RDRAND) {
        agent_syscall(SYS_getrandom, (uint64_t[6]){ (uint64_t)result, sizeof(*result) });
    } else {
        *result = entry_cycles;
    }

    struct event_item *item = (struct event_item *)(EVENTS + STATE->orders.events_at);
    item->header = (struct item_header){ ITEM_EVENT, sizeof(item->event) };
    describe_exit(exit, registers, &item->event);
    item->event.flags = EVENT_IN_PROCESS | EVENT_SIMPLE;
    item->event.thread = STATE->orders.thread;
    item->event.ticks = ticks_now();
    item->event.registers = *registers;
    item->event.result = *result;
    item->event.timestamp = __builtin_ia32_rdtsc();
    if (exit->kind == EXIT_SYSCALL)
        item->event.flags |= duration_flags(item->event.timestamp - entry_cycles);
    uint32_t at = STATE->orders.events_at + (uint32_t)sizeof(*item);
    for (size_t i = 0; i < COUNT_OF(rule.outputs) && rule.outputs[i].pointer; i++) {
        const struct agent_output *output = &rule.outputs[i];
        uint64_t address = args[output->pointer - 1];
        uint64_t size = output->capacity ? MIN(*result, capacity_of(output, args)) : output->size;
        if (address && size && (int64_t)*result >= 0)
            at = log_write(at, address, size);
    }
    /* Last, so that a thread that is killed here leaves only whole events. */
    *(volatile uint32_t *)&STATE->orders.events_at = at;
    return true;
}

/* Anything unexpected is left to the supervisor, which can say what is wrong. */
static bool replay_exit(const struct exit *exit, uint64_t *result)
{
    struct agent_orders *orders = &STATE->orders;
    const struct general_registers *registers = &STATE->registers;
    if (orders->events_at >= orders->events_end)
        return false;
    const struct event *event = &((const struct event_item *)(EVENTS + orders->events_at))->event;
    uint64_t difference = (event->ticks ^ ticks_now()) | (event->registers.pc ^ registers->pc) |
                          ((event->registers.flags ^ registers->flags) & DIRECTION_FLAG);
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++)
        difference |= event->registers.r[i] ^ registers->r[i];
    if (difference || (event->kind == EVENT_SYSCALL) != (exit->kind == EXIT_SYSCALL))
        return false;

    if (CONFIG->observer)
        CONFIG->observer(event, NULL);
    *result = event->result;
    uint32_t at = orders->events_at + (uint32_t)sizeof(struct event_item);
    while (at < orders->events_end) {
        const struct write_item *item = (const struct write_item *)(EVENTS + at);
        if (item->header.type != ITEM_WRITE)
            break;
        size_t size = item->header.size - sizeof(item->address);
        copy((void *)item->address, item->bytes, size);
        at += (uint32_t)(sizeof(*item) + round_up(size, ITEM_ALIGNMENT));
    }
    /* Last, so that the supervisor can take over an event whose write faults. */
    orders->events_at = at;
    if (CONFIG->observer)
        CONFIG->observer(event, &((const struct event_item *)(EVENTS + at))->event);
    return true;
}

static void answer_cpuid(uint64_t *r)
{
    static const struct cpuid_row nothing;
    const struct cpuid_row *found = &nothing;
    for (const struct cpuid_row *row = CONFIG->cpuid; row < CONFIG->cpuid + CONFIG->cpuid_count;
         row++) {
        if (row->leaf == (uint32_t)r[RAX] &&
            (row->subleaf == ANY_SUBLEAF || row->subleaf == (uint32_t)r[RCX])) {
            found = row;
            break;
        }
    }
    r[RAX] = found->words[0];
    r[RBX] = found->words[1];
    r[RCX] = found->words[2];
    r[RDX] = found->words[3];
}

static bool serve_event(const struct exit *exit)
{
    uint64_t result = 0;
    enum agent_mode mode = STATE->orders.must_stop ? AGENT_PASSES : STATE->orders.mode;
    if (mode == AGENT_PASSES || !(mode == AGENT_LOGS ? log_exit : replay_exit)(exit, &result))
        return false;
    complete_exit(exit, result, CONFIG->cpu_number, &STATE->registers);
    return true;
}

static bool comes_near(uint64_t address, uint64_t reach, const struct watched_range *range)
{
    return address < range->end + reach && address + reach > range->start;
}

/* The supervisor runs a `rep` that may touch watched memory, or take long, piece by piece. */
static bool may_repeat(const struct exit *exit)
{
    const uint64_t *r = STATE->registers.r;
    const struct watched_ranges *watched = &CONFIG->watched;
    bool writes = (exit->reg | 1) == MOVS || (exit->reg | 1) == STOS;
    uint64_t reach = (MIN(r[RCX], UINT64_C(1) << 48) + 1) * exit->width_bits / 8;
    if (writes && r[RCX] > LONG_REPEAT)
        return false;
    for (const struct watched_range *range = watched->items;
         range < watched->items + watched->count; range++)
        if (!exit->width_bits ||
            ((writes || range->sees_reads) && comes_near(r[RDI], reach, range)) ||
            (range->sees_reads && comes_near(r[RSI], reach, range)))
            return false;
    return true;
}

/* True if the program can go on at STATE->resume. */
bool agent_serve(void)
{
    struct general_registers *registers = &STATE->registers;
    struct exit *exit = &STATE->exit;
    if (STATE->exit_address)
        *exit = *(const struct exit *)(uint64_t)STATE->exit_address;
    else
        *exit = (struct exit){ .pc = registers->pc, .kind = EXIT_MISSING_LANDING };
    registers->pc = exit->pc;
    if (exit->kind == EXIT_REPEAT) {
        exit->kind = EXIT_PAUSE;
        STATE->resume = exit->link;
        return may_repeat(exit);
    }
    if (exit->kind < EXIT_SYSCALL)
        return false;

    if (exit->kind == EXIT_CPUID) {
        answer_cpuid(registers->r);
    } else if (exit->kind == EXIT_XGETBV) {
        registers->r[RAX] = CONFIG->xcr0;
        registers->r[RDX] = 0;
    } else if (exit->kind == EXIT_RDPID) {
        registers->r[exit->reg] = CONFIG->cpu_number;
    } else if (!serve_event(exit)) {
        return false;
    }
    registers->pc = exit->pc + exit->length;
    exit->kind = EXIT_PAUSE;
    STATE->resume = exit->link;
    return true;
}

void agent_run_batch(void)
{
    struct agent_batch *batch = (struct agent_batch *)AGENT_CALLS;
    for (struct agent_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        for (size_t i = 0; i < COUNT_OF(call->args); i++)
            if (call->args[i] == FIRST_RESULT)
                call->args[i] = (uint64_t)batch->calls[0].result;
        call->result = agent_syscall(call->number, call->args);
    }
}

#include "process/debug_registers.h"

#include "process/tracee.h"

static bool poke(pid_t tid, size_t number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER_AT(number), value) == 0;
}

static uint64_t control_word(const struct debug_registers *registers)
{
    static const uint8_t lengths[] = { [1] = 0, [2] = 1, [4] = 3, [8] = 2 };
    uint64_t word = 0;
    for (size_t i = 0; i < registers->count; i++) {
        const struct debug_register *each = &registers->items[i];
        uint64_t condition = (each->sees_reads ? 3U : 1U) | (unsigned)lengths[each->size] << 2;
        word |= UINT64_C(1) << 2 * i | condition << (16 + 4 * i);
    }
    return word;
}

bool debug_registers_set(pid_t tid, struct debug_registers *now,
                         const struct debug_registers *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        uint64_t address = wanted->items[i].address;
        if (address == now->items[i].address)
            continue;
        /* The kernel checks a new address against the old size, even while that is disabled. */
        struct debug_registers bytes = { DEBUG_REGISTER_COUNT };
        for (size_t j = 0; j < bytes.count; j++)
            bytes.items[j].size = 1;
        if (address % sizeof(uint64_t) && !poke(tid, DEBUG_CONTROL, control_word(&bytes)))
            return false;
        if (!poke(tid, DEBUG_CONTROL, 0))
            return false;
        now->count = 0;
        if (!poke(tid, i, address))
            return false;
        now->items[i].address = address;
    }
    if (control_word(now) != control_word(wanted) &&
        !poke(tid, DEBUG_CONTROL, control_word(wanted)))
        return false;
    now->count = wanted->count;
    for (size_t i = 0; i < wanted->count; i++)
        now->items[i] = wanted->items[i];
    return true;
}

unsigned debug_registers_fired(pid_t tid)
{
    long status = ptrace(PTRACE_PEEKUSER, tid, DEBUG_REGISTER_AT(DEBUG_STATUS), NULL);
    return status == -1 ? 0 : (unsigned)status & ((1U << DEBUG_REGISTER_COUNT) - 1);
}

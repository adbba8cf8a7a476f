#include "codegen/bpf/registers.h"

#define REGISTER_COUNT 10
#define FIRST_PRESERVED 6 /* r6 to r9 survive calls */

static const uint8_t choices[] = { 1, 2, 3, 4, 6, 7, 8, 9 };

/* Positions count instructions from 1. */
struct lifetime {
    size_t start, end;
    uint32_t mentions;
    uint32_t calls_before_start;
    bool spans_call;
};

struct allocator {
    struct arena *arena;
    struct lifetime *lifetimes;
    struct home *homes;
    uint32_t holders[REGISTER_COUNT];
    VEC(size_t) slot_ends; /* until when each spill slot is taken */
};

static bool is_call(enum ir_op op)
{
    return op == IR_CALL || op == IR_CALL_HANDLER || op == IR_HELPER || op == IR_PURE_HELPER;
}

static void mention(struct lifetime *lifetime, size_t position, uint32_t calls)
{
    if (!lifetime->start) {
        lifetime->start = position;
        lifetime->calls_before_start = calls;
    }
    lifetime->end = position;
    lifetime->mentions++;
    lifetime->spans_call = calls > lifetime->calls_before_start;
}

static void measure_lifetimes(struct lifetime *lifetimes, const struct ir_function *function)
{
    uint32_t calls = 0;
    for (size_t i = 0; i < function->code.count; i++) {
        const struct ir_instruction *instruction = &function->code.items[i];
        for (uint32_t j = 0; j < instruction->operand_count; j++)
            if (instruction->operands[j].kind == IR_REGISTER)
                mention(&lifetimes[instruction->operands[j].number], i + 1, calls);
        calls += is_call(instruction->op);
        if (instruction->result)
            mention(&lifetimes[instruction->result], i + 1, calls);
    }
}

static void spill(struct allocator *allocator, uint32_t value)
{
    const struct lifetime *lifetime = &allocator->lifetimes[value];
    size_t slot = 0;
    while (slot < allocator->slot_ends.count && allocator->slot_ends.items[slot] >= lifetime->start)
        slot++;
    if (slot == allocator->slot_ends.count)
        VEC_PUSH(allocator->arena, &allocator->slot_ends, 0);
    allocator->slot_ends.items[slot] = lifetime->end;
    int64_t offset = -(int64_t)(FRAME_RESERVED + (slot + 1) * sizeof(uint64_t));
    allocator->homes[value] = (struct home){ .frame_offset = (int16_t)offset };
}

/* Whether `a` is mentioned less often than `b`, for its length. */
static bool is_idler(const struct lifetime *a, const struct lifetime *b)
{
    return a->mentions * (b->end - b->start + 1) < b->mentions * (a->end - a->start + 1);
}

static bool is_available(const struct allocator *allocator, uint8_t reg,
                         const struct lifetime *wanted)
{
    return reg && (!wanted->spans_call || reg >= FIRST_PRESERVED) &&
           allocator->lifetimes[allocator->holders[reg]].end <= wanted->start;
}

/* 0 if the value is better spilled than any that holds a register. */
static uint8_t choose_register(struct allocator *allocator, uint32_t value, uint8_t preferred)
{
    const struct lifetime *wanted = &allocator->lifetimes[value];
    if (is_available(allocator, preferred, wanted))
        return preferred;
    uint8_t victim = 0;
    const struct lifetime *idlest = wanted;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        uint8_t reg = choices[i];
        if (is_available(allocator, reg, wanted))
            return reg;
        const struct lifetime *held = &allocator->lifetimes[allocator->holders[reg]];
        if ((!wanted->spans_call || reg >= FIRST_PRESERVED) && is_idler(held, idlest)) {
            victim = reg;
            idlest = held;
        }
    }
    if (victim)
        spill(allocator, allocator->holders[victim]);
    return victim;
}

struct allocation allocate_registers(struct arena *arena, const struct ir_function *function)
{
    struct allocator allocator = {
        .arena = arena,
        .lifetimes = NEW_ARRAY(arena, struct lifetime, function->last_register + 1),
        .homes = NEW_ARRAY(arena, struct home, function->last_register + 1),
    };
    measure_lifetimes(allocator.lifetimes, function);
    for (size_t i = 0; i < function->code.count; i++) {
        const struct ir_instruction *instruction = &function->code.items[i];
        uint32_t value = instruction->result;
        if (!value || allocator.lifetimes[value].start != i + 1)
            continue;
        /* BPF has two-address code, so sharing with the first operand saves a move. */
        uint8_t preferred = 0;
        if (instruction->operand_count && instruction->operands[0].kind == IR_REGISTER)
            preferred = allocator.homes[instruction->operands[0].number].reg;
        if (preferred >= FIRST_PRESERVED && !allocator.lifetimes[value].spans_call)
            preferred = 0;
        uint8_t reg = choose_register(&allocator, value, preferred);
        if (reg) {
            allocator.holders[reg] = value;
            allocator.homes[value].reg = reg;
        } else {
            spill(&allocator, value);
        }
    }
    size_t frame_size = FRAME_RESERVED + allocator.slot_ends.count * sizeof(uint64_t);
    return (struct allocation){ allocator.homes, (uint32_t)frame_size };
}

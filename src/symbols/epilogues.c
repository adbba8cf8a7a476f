#include "symbols/epilogues.h"

#include "x86/survey_decode.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define LARGEST_FRAME (1 << 24)
/* Each carries the rules over one more backward jump. */
#define MOST_PASSES 8

/* As x86 numbers them. */
enum {
    RBX = 3,
    RSP,
    RBP,
};

struct step {
    uint64_t address, target;
    struct unwind_rule rule; /* before it runs */
    enum flow flow;
    int32_t rise;     /* of rsp */
    uint16_t written; /* a bit for each register */
    uint16_t pushed, popped;
};

typedef VEC(struct step) steps;

/* False if rsp changes by an amount that is not in the instruction. */
static bool note_rise(const uint8_t *bytes, size_t length, struct step *step)
{
    enum {
        REX = 0x40,
        PUSH = 0x50,
        POP = 0x58
    };
    static const struct {
        uint8_t start[4], size;
        int8_t sign;
    } sums[] = {
        { { 0x48, 0x83, 0xc4 }, 3, 1 },       { { 0x48, 0x81, 0xc4 }, 3, 1 },       /* add */
        { { 0x48, 0x83, 0xec }, 3, -1 },      { { 0x48, 0x81, 0xec }, 3, -1 },      /* sub */
        { { 0x48, 0x8d, 0x64, 0x24 }, 4, 1 }, { { 0x48, 0x8d, 0xa4, 0x24 }, 4, 1 }, /* lea */
    };
    bool has_rex = length == 2 && (bytes[0] & 0xf0) == REX;
    uint8_t opcode = bytes[has_rex] & 0xf8;
    if ((length == 1 || has_rex) && (opcode == PUSH || opcode == POP)) {
        unsigned number = (bytes[has_rex] & 7U) | (has_rex && bytes[0] & 1 ? 8 : 0);
        *(opcode == PUSH ? &step->pushed : &step->popped) = (uint16_t)(1U << number);
        step->rise = opcode == PUSH ? -WORD : WORD;
        return number != RSP;
    }
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        if (length <= sums[i].size || memcmp(bytes, sums[i].start, sums[i].size) != 0)
            continue;
        struct reader operand = { bytes + sums[i].size, length - sums[i].size };
        int64_t amount =
            operand.left == 1 ? (int8_t)read_le(&operand, 1) : (int32_t)read_le(&operand, 4);
        step->rise = (int32_t)(sums[i].sign * amount);
        return amount > -LARGEST_FRAME && amount < LARGEST_FRAME;
    }
    return false;
}

/* Whatever cannot be followed is taken for a trap. */
static steps decode_steps(const uint8_t *code, size_t size, uint64_t address, struct arena *arena)
{
    steps all = { 0 };
    for (size_t at = 0; at < size;) {
        struct surveyed found;
        if (!survey_decode(code + at, size - at, address + at, &found))
            found = (struct surveyed){ .flow = FLOW_TRAP, .length = 1 };
        struct step step = { address + at, found.target, .flow = found.flow,
                             .written = found.written_registers };
        bool moves_stack =
            step.written >> RSP & 1 && step.flow != FLOW_CALL && step.flow != FLOW_RETURN;
        /* Some system calls do not return, and `ret N` belongs to no C function. */
        if (found.enters_kernel || (step.flow == FLOW_RETURN && found.length > 2) ||
            (moves_stack && !note_rise(code + at, found.length, &step)))
            step.flow = FLOW_TRAP;
        VEC_PUSH(arena, &all, step);
        at += found.length;
    }
    return all;
}

static int by_address(const void *address, const void *step)
{
    uint64_t a = *(const uint64_t *)address, b = ((const struct step *)step)->address;
    return (a > b) - (a < b);
}

/* NULL if none is known yet. */
static const struct unwind_rule *rule_after(const steps *all, size_t index)
{
    const struct step *step = &all->items[index];
    if (flow_goes_on(step->flow) && index + 1 < all->count && step[1].rule.kind != RULE_NONE)
        return &step[1].rule;
    if (step->flow != FLOW_JUMP && step->flow != FLOW_BRANCH)
        return NULL;
    const struct step *target =
        bsearch(&step->target, all->items, all->count, sizeof(*step), by_address);
    return target && target->rule.kind != RULE_NONE ? &target->rule : NULL;
}

/* `top` is the slot that a push or a pop uses. */
static uint8_t slot_before(const struct step *step, unsigned number, uint8_t after, int32_t top)
{
    if (step->pushed && after == top)
        return step->pushed >> number & 1 ? SLOT_UNCHANGED : SLOT_LOST;
    if (after != SLOT_UNCHANGED || !(step->written >> number & 1))
        return after;
    return step->popped && top < SLOT_AT_RBP ? (uint8_t)top : SLOT_LOST;
}

static struct unwind_rule rule_before(const steps *all, size_t index)
{
    const struct step *step = &all->items[index];
    if (step->flow == FLOW_RETURN)
        return (struct unwind_rule){ .offset = WORD, RULE_OFFSET, UNWIND_RSP };
    const struct unwind_rule *after = rule_after(all, index);
    int32_t offset = after ? after->offset + step->rise : 0;
    /* A call that never returns may be followed by another function, whose entry is not aligned. */
    if (offset < WORD || offset > LARGEST_FRAME ||
        (step->flow == FLOW_CALL && offset % CALL_ALIGNMENT))
        return (struct unwind_rule){ .kind = RULE_NONE };
    int32_t top = MAX(offset, after->offset) / WORD;
    return (struct unwind_rule){ .offset = offset,
                                 RULE_OFFSET,
                                 UNWIND_RSP,
                                 .rbp_slot = slot_before(step, RBP, after->rbp_slot, top),
                                 .rbx_slot = slot_before(step, RBX, after->rbx_slot, top) };
}

static bool spread_rules(steps *all)
{
    bool has_spread = false;
    for (size_t i = all->count; i-- > 0;) {
        struct unwind_rule *rule = &all->items[i].rule;
        if (rule->kind != RULE_NONE)
            continue;
        *rule = rule_before(all, i);
        has_spread |= rule->kind != RULE_NONE;
    }
    return has_spread;
}

void epilogue_rows(const uint8_t *code, size_t size, uint64_t address, struct arena *arena,
                   unwind_rows *rows)
{
    struct error ignored; /* without a decoder, the stacks are marked as cut short */
    if (!survey_prepare(&ignored))
        return;
    steps all = decode_steps(code, size, address, arena);
    for (int pass = 0; pass < MOST_PASSES && spread_rules(&all); pass++)
        continue;
    VEC_EACH (step, &all)
        VEC_PUSH(arena, rows, (struct unwind_row){ step->address, step->rule });
    VEC_PUSH(arena, rows, (struct unwind_row){ address + size });
}

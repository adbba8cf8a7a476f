/* Walks the firing thread's stack, by the tables that the tracer has put in the world. */
#include "inject/resident/internal.h"
#include "runtime/unwind_step.h"

#define NOP 0x90
#define BREAKPOINT 0xcc
/* Asking holds the thread up, and a wild return address would have it ask every time. */
#define ASKING_INTERVAL_NS (NS_PER_SECOND / 10)

struct walk_place {
    struct native_firing *firing;
    struct unwinding *state;
    struct memory_range stack;
    uint64_t *frames; /* NULL if they are only counted */
};

WALKER bool walker_read(struct walk_place *place, void *to, uint64_t size, uint64_t address)
{
    if (size == STACK_WORD && range_holds(place->stack, address, size)) {
        *(uint64_t *)to = *(const uint64_t *)pointer_at(address);
        return true;
    }
    if (!read_memory(place->firing, to, size, address))
        return false;
#ifndef CODE_IS_UNPATCHED
    /* A guess at the frame goes by the probed instruction, and knows the kernel's way to hide it.
     */
    if (address == place->firing->registers[ROW_RIP] && *(uint8_t *)to != NOP)
        *(uint8_t *)to = BREAKPOINT;
#endif
    return true;
}

WALKER const union unwind_node *walker_node(struct walk_place *place, uint32_t number)
{
    return number >= FIRST_NODE && number < WORLD_NODES ? &place->firing->resident->nodes[number]
                                                        : NULL;
}

WALKER void walker_put(struct walk_place *place, uint64_t frame)
{
    if (place->frames)
        place->frames[place->state->count] = frame;
}

static bool find_region(struct walk_place *place, uint64_t address)
{
    struct unwind_region *region = &place->state->region;
    uint32_t number = LOAD(place->firing->resident->post->regions);
    for (int steps = 0; steps < WORLD_NODES; steps++) {
        const union unwind_node *node = walker_node(place, number);
        if (!node)
            break;
        uint64_t index = 0;
        for (uint64_t step = NODE_REGIONS / 2; step; step /= 2)
            index += search_step(node->regions[index + step].start, address, step);
        copy_bytes(region, &node->regions[index], sizeof(*region));
        if (region_holds(region, address))
            return true;
        number = region->next_node;
    }
    return false;
}

/* For code that a JIT compiler has made since the tracer last looked. */
static bool ask_about_code(struct resident *resident)
{
    uint64_t now = now_ns(resident);
    if (now - resident->asked_about_code_ns < ASKING_INTERVAL_NS)
        return false;
    resident->asked_about_code_ns = now;
    wait_at_gate(resident, ERRAND_UNKNOWN_CODE, 0);
    return true;
}

static struct unwind_rule recall_rule(struct walk_place *place, const struct unwinding *state)
{
    uint64_t key =
        (uint64_t)state->region.table << 48 ^ (walk_address(state) - state->region.origin);
    volatile struct cached_rule *cached =
        &place->firing->resident->rules[key * HASH_MULTIPLIER >> (64 - CACHED_RULE_BITS)];
    union {
        uint64_t word;
        struct unwind_rule rule;
    } found = { cached->rule };
    if (state->region.table == TABLE_NONE || (cached->check ^ found.word) != key) {
        found.rule = find_rule(place, state);
        cached->rule = found.word;
        cached->check = key ^ found.word;
    }
    return found.rule;
}

static enum walk_outcome advance(struct walk_place *place, struct unwinding *state)
{
    uint64_t address = walk_address(state);
    if (region_holds(&state->region, address) || find_region(place, address) ||
        (ask_about_code(place->firing->resident) && find_region(place, address)))
        return unwind_step(place, state, recall_rule(place, state));
    put_stray_frame(place, state);
    return WALK_LOST;
}

static void start_walk(struct unwinding *state, const struct native_firing *firing)
{
    /* Where struct pt_regs has each, by enum unwind_register. */
    static const uint8_t words[UNWIND_REGISTER_COUNT] = { 9,  8,  7,  6,         3,      2,
                                                          1,  0,  14, 13,        4,      5,
                                                          12, 10, 11, SAVED_RSP, ROW_RIP };
    for (size_t i = 0; i < UNWIND_REGISTER_COUNT; i++)
        state->registers[i] = firing->registers[words[i]];
    state->rbp_at = state->rbx_at = state->count = 0;
    state->region.start = state->region.end = 0;
    state->footing = FOOTING_EXACT;
}

/* As rt_user_stack(): a is the scratch space, b the offset, c the most frames and d the flags. */
HELPER(user_stack)
{
    uint64_t *owner = pointer_at(a + b);
    *owner = 0;
    if (!firing->registers[ROW_RIP])
        return STACK_WORD;
    struct unwinding *state = &((struct scratch *)pointer_at(a))->unwinding;
    struct walk_place place = { firing, state, known_stack(firing),
                                d & WALK_STORES ? owner + 1 : NULL };
    start_walk(state, firing);
    state->most_frames = c;
    enum walk_outcome outcome;
    do
        outcome = advance(&place, state);
    while (outcome == WALK_GOES_ON);
    *owner =
        LOAD(firing->resident->post->view) | (is_cut_short(outcome, d) ? OWNER_IS_CUT_SHORT : 0);
    return (state->count + 1) * STACK_WORD;
}

/* As rt_user_owner(), for the address b. */
HELPER(user_owner)
{
    struct resident *resident = firing->resident;
    if (resident->is_tracer)
        return 0;
    struct walk_place place = { firing, &((struct scratch *)pointer_at(a))->unwinding };
    if (!find_region(&place, b))
        ask_about_code(resident);
    return LOAD(resident->post->view);
}

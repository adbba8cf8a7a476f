#include "symbols/unwind_copy.h"

#include "runtime/unwind_step.h"

struct walk_place {
    const struct unwind_nodes *nodes;
    const struct stack_copy *copy;
    struct walked_stack *stack;
};

static const struct stack_piece *piece_at(const struct stack_copy *copy, uint64_t address)
{
    for (size_t i = copy->piece_count; i-- > 0;)
        if (address - copy->pieces[i].address < copy->pieces[i].size)
            return &copy->pieces[i];
    return NULL;
}

WALKER bool walker_read(struct walk_place *place, void *to, uint64_t size, uint64_t address)
{
    for (uint64_t done = 0; done < size;) {
        const struct stack_piece *piece = piece_at(place->copy, address + done);
        if (!piece)
            return false;
        uint64_t inside = address + done - piece->address;
        uint64_t part = MIN(size - done, piece->size - inside);
        memcpy((uint8_t *)to + done, piece->bytes + inside, part);
        done += part;
    }
    return true;
}

WALKER const union unwind_node *walker_node(struct walk_place *place, uint32_t number)
{
    return place->nodes->list.items[number - FIRST_NODE];
}

WALKER void walker_put(struct walk_place *place, uint64_t frame)
{
    place->stack->frames[place->stack->count++] = frame;
}

void unwind_copy(struct modules *modules, const struct view *view, const struct stack_copy *copy,
                 struct walked_stack *stack)
{
    struct walk_place place = { &modules->nodes, copy, stack };
    struct unwinding state = { .most_frames = stack->most_frames, .footing = FOOTING_EXACT };
    memcpy(state.registers, copy->registers, sizeof(state.registers));
    stack->count = 0;
    do {
        const struct region *region = regions_find(&view->regions, walk_address(&state));
        if (!region) {
            put_stray_frame(&place, &state);
            stack->outcome = WALK_OUT_OF_DATE;
            return;
        }
        if (!region_holds(&state.region, walk_address(&state)))
            state.region = modules_unwinding(modules, region, true);
        stack->outcome = unwind_step(&place, &state, find_rule(&place, &state));
    } while (stack->outcome == WALK_GOES_ON);
}

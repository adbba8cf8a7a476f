#include "consumer/frames.h"

#include "runtime/unwind.h"

void frames_of(struct frame_list *frames, struct namer namer, const struct value *stack)
{
    frames->count = value_frame_count(stack);
    if (frames->count > frames->capacity) {
        frames->items = must_realloc(frames->items, frames->count * sizeof(*frames->items));
        frames->capacity = frames->count;
    }
    frames->is_cut_short = stack->owner & OWNER_IS_CUT_SHORT;
    for (size_t i = 0; i < frames->count; i++) {
        struct code_address code = { stack->type->is_user, stack->owner, value_frame(stack, i) };
        frames->items[i] = (struct frame){ plain_address(code), look_up_address(namer, code) };
    }
}

void frame_list_free(struct frame_list *frames)
{
    free(frames->items);
    *frames = (struct frame_list){ 0 };
}

void put_frame_function(struct chars *out, const struct frame *frame)
{
    put_name(out, frame->name, frame->address, SYMBOL_FUNCTION);
}

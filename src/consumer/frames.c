#include "consumer/frames.h"

void frame_list_free(struct frame_list *frames)
{
    free(frames->items);
    *frames = (struct frame_list){ 0 };
}

void frames_of(struct frame_list *frames, struct namer namer, const struct value *stack)
{
    const struct consumer_host *host = namer.host;
    bool is_user = stack->type->is_user;
    frames->count = value_frame_count(stack);
    frames->is_cut_short = false;
    if (frames->count > frames->capacity) {
        frames->items = must_realloc(frames->items, frames->count * sizeof(*frames->items));
        frames->capacity = frames->count;
    }
    for (size_t i = 0; i < frames->count; i++) {
        struct frame *frame = &frames->items[i];
        *frame = (struct frame){ .address = value_frame(stack, i) };
        if (host->name_address && !(is_user && namer.options->noresolve))
            frame->name = host->name_address(host->context, is_user, stack->owner, frame->address);
    }
}

void put_frame_function(struct chars *out, const struct frame *frame)
{
    if (frame->name.module) {
        put_text(out, frame->name.module);
        put_char(out, '`');
    }
    if (frame->name.function) {
        put_text(out, frame->name.function);
        return;
    }
    put_text(out, "0x");
    put_hex(out, frame->address);
}

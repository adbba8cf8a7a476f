/* Moving bytes between locations, with a fault for each bad address. */
#include "codegen/lower/lower.h"

/* Up to here, loads and stores in line beat a call. */
#define LONGEST_INLINE_COPY 64
#define LONGEST_INLINE_FILL 320
#define USUAL_ALLOCATION (256 * KIB)

static uint32_t piece_size(uint64_t left)
{
    return left >= WORD ? WORD : 1U << (31 - __builtin_clz((unsigned)left));
}

enum read_source read_source_of(const struct lower *l, enum space space)
{
    enum event_place place = l->firing->event.place;
    if (space == SPACE_OWN || place == EVENT_IN_PACKET_PATH)
        return READ_FROM_KERNEL;
    if (space == SPACE_USER)
        return READ_FROM_USER;
    return place == EVENT_IN_PROCESS ? READ_FROM_EITHER : READ_FROM_KERNEL;
}

struct ir_value load_scalar(struct lower *l, struct srcpos where, struct location at, uint32_t size)
{
    if (at.space == SPACE_OWN)
        return ir_load(l->ir, at.base, at.offset, size);
    if (at.offset != (int32_t)at.offset)
        at = (struct location){ at.space, address_at(l, at), 0 };
    bool is_user = read_source_of(l, at.space) == READ_FROM_USER;
    ir_label bad = ir_new_label(l->ir);
    ir_label good = ir_new_label(l->ir);
    struct ir_value value =
        IR_PRODUCE(l->ir, is_user ? IR_READ_USER : IR_READ, .detail = size,
                   .offset = (int32_t)at.offset, .label = bad, IR_OPERANDS(at.base));
    ir_jump(l->ir, good);
    ir_bind(l->ir, bad);
    raise_fault(l, where, FAULT_BAD_ADDRESS, address_at(l, at));
    ir_bind(l->ir, good);
    return value;
}

void store_scalar(struct lower *l, struct srcpos where, struct location at, uint32_t size,
                  struct ir_value value)
{
    struct location first = at.space == SPACE_OWN ? at : temporary(l, WORD);
    ir_store(l->ir, first.base, first.offset, size, value);
    if (at.space != SPACE_OWN)
        copy_bytes(l, where, at, first, size);
}

void copy_to_address(struct lower *l, struct srcpos where, struct ir_value to, struct location from,
                     struct ir_value size)
{
    enum {
        STORED,
        BAD_SOURCE,
        BAD_DESTINATION
    };
    struct ir_value source = address_at(l, from);
    enum read_source half = read_source_of(l, from.space);
    struct ir_value from_user = half == READ_FROM_EITHER
                                    ? ir_immediate(l->ir, IR_ADD, sign_of(l, source), 1)
                                    : ir_constant(half == READ_FROM_USER);
    struct ir_value status = CALL(l, store, to, source, size, from_user);
    fault_unless(l, where, status, IR_NOT_EQUAL, ir_constant(BAD_DESTINATION), FAULT_BAD_ADDRESS,
                 to);
    fault_unless(l, where, status, IR_EQUAL, ir_constant(STORED), FAULT_BAD_ADDRESS, source);
}

void copy_bytes(struct lower *l, struct srcpos where, struct location to, struct location from,
                uint64_t size)
{
    if (to.space == SPACE_USER) {
        lower_fail(l, where, "a process's memory can be changed only with copyout()");
    } else if (to.space == SPACE_KERNEL) {
        copy_to_address(l, where, address_at(l, to), from, ir_unsigned(size));
    } else if (from.space == SPACE_OWN && size <= LONGEST_INLINE_COPY) {
        for (int64_t done = 0; (uint64_t)done < size;) {
            uint32_t piece = piece_size(size - (uint64_t)done);
            ir_store(l->ir, to.base, to.offset + done, piece,
                     ir_load(l->ir, from.base, from.offset + done, piece));
            done += piece;
        }
    } else {
        struct ir_value source = address_at(l, from);
        struct ir_value status =
            IR_PRODUCE(l->ir, IR_READ_BYTES, .detail = read_source_of(l, from.space),
                       IR_OPERANDS(pointer_to(l, to), ir_unsigned(size), source));
        if (from.space != SPACE_OWN)
            fault_unless(l, where, status, IR_EQUAL, ir_constant(0), FAULT_BAD_ADDRESS, source);
    }
}

void zero_bytes(struct lower *l, struct location at, uint64_t size)
{
    if (size > LONGEST_INLINE_FILL) {
        copy_bytes(l, NOWHERE, at, in_state(l, storage_zeros(&l->unit->storage, size)), size);
        return;
    }
    for (int64_t done = 0; (uint64_t)done < size;) {
        uint32_t piece = piece_size(size - (uint64_t)done);
        ir_store(l->ir, at.base, at.offset + done, piece, ir_constant(0));
        done += piece;
    }
}

struct ir_value allocate(struct lower *l, struct srcpos where, struct ir_value size, bool zeroed)
{
    uint64_t *all = &l->unit->demands.all_allocations;
    uint64_t most = size.kind == IR_CONSTANT ? (uint64_t)size.number : UINT64_MAX;
    *all = MIN(*all + round_up(MIN(most, USUAL_ALLOCATION) + 1, WORD), USUAL_ALLOCATION + WORD);
    struct ir_value offset = CALL(l, allocate, size, ir_constant(zeroed));
    fault_unless(l, where, offset, IR_NOT_EQUAL, ir_unsigned(NOT_FOUND), FAULT_NO_SCRATCH, size);
    return offset;
}

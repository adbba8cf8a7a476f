/* Writing values in the forms that codegen/schema.h describes. */
#include "codegen/lower/lower.h"

struct location writer_start(struct lower *l, const struct writer *writer)
{
    struct ir_value base = ir_binary(l->ir, IR_ADD, scratch_pointer(l), setting(l, writer->area));
    return (struct location){ SPACE_OWN, base, 0 };
}

static struct ir_value dynamic_size(struct lower *l, const struct writer *writer)
{
    return writer->is_dynamic ? ir_load(l->ir, writer_start(l, writer).base, writer->size_at, 4)
                              : ir_constant(0);
}

/* Where `extra` bytes past the next field's start lie. */
static struct location cursor(struct lower *l, const struct writer *writer, struct ir_value extra)
{
    struct ir_value offset = ir_binary(l->ir, IR_ADD, dynamic_size(l, writer), extra);
    struct location at =
        ir_is(offset, 0)
            ? writer_start(l, writer)
            : in_scratch_at(l, ir_binary(l->ir, IR_ADD, offset, setting(l, writer->area)));
    at.offset = writer->origin + writer->fixed;
    return at;
}

static void advance(struct writer *writer, uint64_t size)
{
    writer->fixed += (int64_t)round_up(size, WORD);
    writer->bound += round_up(size, WORD);
}

static void flush_with(struct lower *l, struct writer *writer, struct ir_value extra)
{
    extra = ir_immediate(l->ir, IR_ADD, extra, writer->fixed);
    if (!writer->is_dynamic || !ir_is(extra, 0)) {
        struct ir_value size = ir_binary(l->ir, IR_ADD, dynamic_size(l, writer), extra);
        ir_store(l->ir, writer_start(l, writer).base, writer->size_at, 4, size);
    }
    writer->is_dynamic = true;
    writer->fixed = 0;
}

void writer_flush(struct lower *l, struct writer *writer)
{
    flush_with(l, writer, ir_constant(0));
}

void write_word(struct lower *l, struct writer *writer, struct ir_value value)
{
    store_scalar(l, NOWHERE, cursor(l, writer, ir_constant(0)), WORD, value);
    advance(writer, WORD);
}

struct field write_bytes(struct lower *l, struct writer *writer, const struct expr *expr,
                         struct location from, uint64_t size)
{
    struct location at = cursor(l, writer, ir_constant(0));
    if (size % WORD)
        ir_store(l->ir, at.base, at.offset + (int64_t)(size / WORD * WORD), WORD, ir_constant(0));
    copy_bytes(l, expr->where, at, from, size);
    advance(writer, size);
    return (struct field){ FIELD_FIXED, expr->type, expr->is_traced, (uint32_t)size };
}

/* The bytes are in place, after room for their count. Keys are compared in whole words. */
static void end_counted(struct lower *l, struct writer *writer, struct ir_value size,
                        uint64_t bound)
{
    write_word(l, writer, size);
    store_scalar(l, NOWHERE, cursor(l, writer, size), WORD, ir_constant(0));
    struct ir_value padded = ir_immediate(l->ir, IR_ADD, size, WORD - 1);
    flush_with(l, writer, ir_immediate(l->ir, IR_AND, padded, -WORD));
    writer->bound += round_up(bound, WORD) + WORD;
}

static struct field write_text(struct lower *l, struct writer *writer, const struct expr *expr,
                               struct value text)
{
    struct field field = { .type = expr->type, .is_traced = expr->is_traced };
    if (text.literal) {
        field.encoding = FIELD_LITERAL;
        field.text = text.literal;
    } else if (text.is_probe_part && text.bound < l->unit->options->strsize) {
        field.encoding = FIELD_PROBE_PART;
        field.part = text.part;
        write_word(l, writer, lower_probe_id(l));
    } else if (text.is_padded) {
        field = write_bytes(l, writer, expr, text.at, text.bound);
    } else {
        field.encoding = FIELD_COUNTED;
        struct location at = cursor(l, writer, ir_constant(0));
        at.offset += WORD;
        end_counted(l, writer, copy_text(l, expr->where, at, text.bound, text, true), text.bound);
    }
    return field;
}

static struct field write_stack(struct lower *l, struct writer *writer, const struct expr *expr,
                                struct value stack)
{
    uint64_t bound = expr->type->size;
    struct location at = cursor(l, writer, ir_constant(0));
    at.offset += WORD;
    copy_bytes(l, expr->where, at, stack.at, bound);
    end_counted(l, writer, ir_immediate(l->ir, IR_CLAMP, stack.scalar, (int64_t)bound), bound);
    return (struct field){ FIELD_COUNTED, expr->type, expr->is_traced };
}

struct field write_field(struct lower *l, struct writer *writer, const struct expr *expr)
{
    uint64_t mark = l->temporaries_end;
    struct field field = { FIELD_WORD, expr->type, expr->is_traced };
    struct value value = lower_value(l, expr);
    if (type_is_scalar(expr->type))
        write_word(l, writer, value.scalar);
    else if (expr->type->kind == TYPE_STRING)
        field = write_text(l, writer, expr, value);
    else if (reads_stack(expr, NULL))
        field = write_stack(l, writer, expr, value);
    else
        field = write_bytes(l, writer, expr, value.at, expr->type->size);
    l->temporaries_end = mark;
    return field;
}

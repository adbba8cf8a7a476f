/* Finding, copying and comparing strings. No copy goes past the terminator's word. */
#include <string.h>

#include "codegen/lower/lower.h"

#define LONGEST_INLINE_LITERAL 64

struct value literal_text(const struct lower *l, const char *text)
{
    size_t length = strnlen(text, l->unit->options->strsize - 1);
    if (text[length])
        text = arena_strndup(l->unit->arena, text, length);
    return (struct value){ .literal = text, .bound = (uint32_t)length + 1 };
}

struct value text_at(struct location at, uint64_t bound)
{
    return (struct value){ .at = at, .bound = (uint32_t)bound };
}

struct value raw_text_at(const struct lower *l, struct location at, uint64_t bound)
{
    struct value text = text_at(at, MIN(bound, l->unit->options->strsize));
    text.is_raw = true;
    return text;
}

struct value locate_text(struct lower *l, struct value text)
{
    if (text.literal)
        text.at = in_state(l, storage_constant(&l->unit->storage, text.literal, text.bound));
    else if (text.is_probe_part)
        text.at = locate_probe_part(l, text.part);
    return text;
}

/* The word of a literal that starts at `offset`, with zeros after the terminator. */
static uint64_t literal_word(struct value text, uint32_t offset)
{
    uint64_t word = 0;
    memcpy(&word, text.literal + offset, MIN(text.bound - offset, WORD));
    return word;
}

struct ir_value copy_text(struct lower *l, struct srcpos where, struct location to, uint64_t room,
                          struct value text, bool wants_size)
{
    if (text.literal && round_up(text.bound, WORD) <= MIN(room, LONGEST_INLINE_LITERAL)) {
        for (uint32_t offset = 0; offset < text.bound; offset += WORD)
            ir_store(l->ir, to.base, to.offset + offset, WORD,
                     ir_unsigned(literal_word(text, offset)));
        return ir_constant(text.bound);
    }
    if (text.is_padded && text.bound <= room && !wants_size) {
        copy_bytes(l, where, to, text.at, text.bound);
        return IR_NO_VALUE;
    }
    text = locate_text(l, text);
    struct ir_value limit = ir_unsigned(MIN(text.bound, room));
    if (text.raw_bound.kind != IR_NOTHING)
        limit = ir_binary(l->ir, IR_CLAMP, text.raw_bound, limit);
    struct ir_value source = address_at(l, text.at);
    struct ir_value size =
        IR_PRODUCE(l->ir, IR_READ_STRING, .detail = read_source_of(l, text.at.space),
                   IR_OPERANDS(pointer_to(l, to), limit, source));
    if (text.is_raw && text.at.space != SPACE_OWN)
        fault_unless(l, where, size, IR_GREATER, ir_constant(0), FAULT_BAD_ADDRESS, source);
    return size;
}

static struct value copy_to_temporary(struct lower *l, struct srcpos where, struct value text)
{
    uint64_t room = round_up(text.bound, WORD);
    struct location at = temporary(l, room);
    copy_text(l, where, at, room, text, false);
    struct value copy = text_at(at, text.bound);
    copy.is_padded = text.is_padded;
    return copy;
}

struct value own_text(struct lower *l, struct srcpos where, struct value text)
{
    text = locate_text(l, text);
    return text.is_raw || text.at.space != SPACE_OWN ? copy_to_temporary(l, where, text) : text;
}

struct value scratch_text(struct lower *l, struct srcpos where, struct value text)
{
    bool is_there = is_in_scratch(l, text.at) && !text.is_raw;
    return is_there ? text : copy_to_temporary(l, where, text);
}

bool is_null_text(const struct expr *expr)
{
    return expr->kind == EXPR_CONVERT && expr->operands[0]->kind == EXPR_INTEGER &&
           expr->operands[0]->integer == 0;
}

struct value lower_to_text(struct lower *l, const struct expr *convert)
{
    const struct expr *operand = convert->operands[0];
    const struct type *type = operand->type;
    if (is_null_text(convert))
        return literal_text(l, "");
    if (type->kind == TYPE_STRING)
        return lower_value(l, operand);
    if (type->kind == TYPE_ARRAY)
        return raw_text_at(l, lower_value(l, operand).at, type->size ? type->size + 1 : UINT64_MAX);
    struct location at = { type->is_user ? SPACE_USER : SPACE_KERNEL, lower_scalar(l, operand), 0 };
    return raw_text_at(l, at, UINT64_MAX);
}

struct ir_value first_character(struct lower *l, struct srcpos where, struct value text)
{
    if (text.literal)
        return ir_constant(text.literal[0] != '\0');
    if (!text.is_raw || text.at.space != SPACE_KERNEL)
        return load_scalar(l, where, own_text(l, where, text).at, 1);

    /* A null pointer is the null string, which a test must not fault on. */
    struct ir_value result = ir_new_register(l->ir);
    ir_label done = ir_new_label(l->ir);
    ir_move(l->ir, result, ir_constant(0));
    ir_jump_if_zero(l->ir, address_at(l, text.at), done);
    ir_move(l->ir, result, load_scalar(l, where, text.at, 1));
    ir_bind(l->ir, done);
    return result;
}

/* Zero if they are equal. The terminator is compared too, so a prefix never matches. */
static struct ir_value difference_from_literal(struct lower *l, struct srcpos where,
                                               struct value text, struct value literal)
{
    if (literal.bound == 1)
        return first_character(l, where, text);
    text = own_text(l, where, text);
    if (literal.bound > text.bound)
        return ir_constant(1);
    struct ir_value difference = ir_constant(0);
    for (uint32_t offset = 0; offset < literal.bound; offset += WORD) {
        struct ir_value word = ir_load(l->ir, text.at.base, text.at.offset + offset, WORD);
        word = ir_extend(l->ir, word, MIN(literal.bound - offset, WORD) * 8, false);
        word = ir_binary(l->ir, IR_XOR, word, ir_unsigned(literal_word(literal, offset)));
        difference = ir_binary(l->ir, IR_OR, difference, word);
    }
    return difference;
}

static bool is_short_literal(struct value text)
{
    return text.literal && text.bound <= LONGEST_INLINE_LITERAL;
}

struct ir_value lower_text_comparison(struct lower *l, const struct expr *compare)
{
    struct srcpos where = compare->where;
    const struct expr *second = compare->operands[1];
    struct value a = lower_value(l, compare->operands[0]);
    /* The second operand may change the first, or need the registers that find it. */
    if (!a.literal && second->kind != EXPR_STRING && !is_null_text(second))
        a = scratch_text(l, where, a);
    struct value b = lower_value(l, second);
    if (a.literal && b.literal)
        return ir_constant(strcmp(a.literal, b.literal));
    if (compare->op == OP_EQUAL || compare->op == OP_NOT_EQUAL) {
        if (is_short_literal(b))
            return difference_from_literal(l, where, a, b);
        if (is_short_literal(a))
            return difference_from_literal(l, where, b, a);
    }
    a = scratch_text(l, where, a);
    b = scratch_text(l, where, b);
    return CALL(l, compare, ir_constant(a.at.offset), ir_constant(b.at.offset));
}

/*
 * Subroutines that take or make strings. A result is a temporary that is set aside before the
 * operands are lowered, so that theirs can be used again and a long chain of calls stays small.
 */
#include <net/if_arp.h>
#include <sys/socket.h>

#include "codegen/lower/lower.h"

#define LARGEST_BASE 36

static uint64_t strsize(const struct lower *l)
{
    return l->unit->options->strsize;
}

/* The offset in scratch space of a string operand. A character counts as a string. */
static struct ir_value text_operand(struct lower *l, const struct expr *call, size_t index)
{
    const struct expr *operand = call->operands[index];
    if (operand->type->kind == TYPE_STRING)
        return ir_constant(scratch_text(l, operand->where, lower_value(l, operand)).at.offset);
    struct location character = temporary(l, WORD);
    store_scalar(l, operand->where, character, WORD,
                 ir_extend(l->ir, lower_scalar(l, operand), 8, false));
    return ir_constant(character.offset);
}

static struct ir_value copy_operand(struct lower *l, const struct expr *call, struct location to,
                                    bool wants_size)
{
    return copy_text(l, call->where, to, strsize(l), lower_value(l, call->operands[0]), wants_size);
}

static struct ir_value length(struct lower *l, const struct expr *call)
{
    struct value text = lower_value(l, call->operands[0]);
    if (text.literal)
        return ir_constant(text.bound - 1);
    struct ir_value size =
        copy_text(l, call->where, temporary(l, text.bound), text.bound, text, true);
    return ir_immediate(l->ir, IR_SUBTRACT, size, 1);
}

static struct ir_value base_operand(struct lower *l, const struct expr *call)
{
    struct ir_value base = optional_operand(l, call, 1, 10);
    fault_unless(l, call->where, ir_immediate(l->ir, IR_SUBTRACT, base, 2), IR_NOT_ABOVE,
                 ir_constant(LARGEST_BASE - 2), FAULT_ILLEGAL_OPERATION, base);
    return base;
}

/* Where the pattern is found in the text, or -1. */
static struct ir_value search(struct lower *l, const struct expr *call, struct ir_value text,
                              struct ir_value pattern)
{
    if (call->subroutine == SUBR_RINDEX || call->subroutine == SUBR_STRRCHR)
        return CALL(l, find_last, text, pattern, optional_operand(l, call, 2, INT32_MAX));
    return CALL(l, find_first, text, pattern, optional_operand(l, call, 2, 0));
}

static void suffix(struct lower *l, const struct expr *call, struct location result)
{
    struct ir_value text = text_operand(l, call, 0);
    struct ir_value pattern = text_operand(l, call, 1);
    struct ir_value found = search(l, call, text, pattern);
    ir_label done = ir_new_label(l->ir);
    store_scalar(l, call->where, result, 1, ir_constant(0));
    ir_branch(l->ir, found, IR_LESS, ir_constant(0), done);
    /* The NUL character makes an empty pattern, which matches at once; C finds the terminator. */
    if (call->subroutine == SUBR_STRCHR)
        ir_jump_if_zero(l->ir, ir_load(l->ir, l->scratch, pattern.number, 1), done);
    struct location from = in_scratch_at(l, ir_binary(l->ir, IR_ADD, text, found));
    copy_text(l, call->where, result, strsize(l), text_at(from, strsize(l)), false);
    ir_bind(l->ir, done);
}

/* The result has room for two whole strings, and is cut afterwards. */
static void join(struct lower *l, const struct expr *call, struct location result)
{
    uint64_t mark = l->temporaries_end;
    struct ir_value size = copy_operand(l, call, result, true);
    l->temporaries_end = mark;
    struct held first_size = hold(l, size);
    struct value second = lower_value(l, call->operands[1]);
    struct ir_value end = ir_immediate(l->ir, IR_ADD, release(l, first_size), result.offset - 1);
    copy_text(l, call->where, in_scratch_at(l, end), strsize(l), second, false);
}

static void substring(struct lower *l, const struct expr *call, struct ir_value result)
{
    struct ir_value text = text_operand(l, call, 0);
    struct held start = hold(l, lower_scalar(l, call->operands[1]));
    struct ir_value count = optional_operand(l, call, 2, INT64_MAX / 2);
    CALL(l, substring, result, text, release(l, start), count);
}

static void next_token(struct lower *l, const struct expr *call, struct ir_value result)
{
    struct location saved = in_scratch(l, (int64_t)l->unit->token_offset);
    if (!is_null_text(call->operands[0])) {
        struct value text = own_text(l, call->where, lower_value(l, call->operands[0]));
        copy_text(l, call->where, saved, strsize(l), text, false);
        ir_store(l->ir, l->scratch, SCRATCH_FIELD(token_position), WORD, ir_constant(0));
    }
    CALL(l, next_token, result, ir_constant(saved.offset), text_operand(l, call, 1));
}

static void format_integer(struct lower *l, const struct expr *call, struct ir_value result)
{
    struct held value = hold(l, lower_scalar(l, call->operands[0]));
    struct ir_value base = base_operand(l, call);
    CALL(l, format_integer, result, release(l, value), base);
}

static const struct address_family {
    bool is_link_layer;
    int number;
    uint32_t size;
} address_families[] = {
    [ADDRESS_IPV4] = { false, AF_INET, 4 },
    [ADDRESS_IPV6] = { false, AF_INET6, 16 },
    [ADDRESS_ETHERNET] = { true, ARPHRD_ETHER, 6 },
    [ADDRESS_INFINIBAND] = { true, ARPHRD_INFINIBAND, 20 },
};

static void format_address(struct lower *l, const struct expr *call, struct ir_value result)
{
    struct ir_value number = ir_constant(call->subroutine == SUBR_INET_NTOA ? AF_INET : AF_INET6);
    struct held held =
        hold(l, call->operand_count == 2 ? lower_scalar(l, call->operands[0]) : number);
    const struct expr *pointer = call->operands[call->operand_count - 1];
    struct location from = { SPACE_KERNEL, lower_scalar(l, pointer), 0 };
    number = release(l, held);
    struct location bytes = temporary(l, address_families[ADDRESS_INFINIBAND].size);
    ir_label done = ir_new_label(l->ir);
    for (size_t kind = 0; kind < COUNT_OF(address_families); kind++) {
        const struct address_family *family = &address_families[kind];
        if (family->is_link_layer != (call->subroutine == SUBR_LINK_NTOP))
            continue;
        ir_label other = ir_new_label(l->ir);
        ir_branch(l->ir, number, IR_NOT_EQUAL, ir_constant(family->number), other);
        copy_bytes(l, call->where, bytes, from, family->size);
        CALL(l, format_address, result, ir_constant(bytes.offset), ir_unsigned(kind));
        ir_jump(l->ir, done);
        ir_bind(l->ir, other);
    }
    raise_fault(l, call->where, FAULT_ILLEGAL_OPERATION, number);
    ir_bind(l->ir, done);
}

static void make_string(struct lower *l, const struct expr *call, struct location result)
{
    struct ir_value offset = ir_constant(result.offset);
    switch (call->subroutine) {
    case SUBR_STRJOIN:
        join(l, call, result);
        break;
    case SUBR_STRCHR:
    case SUBR_STRRCHR:
    case SUBR_STRSTR:
        suffix(l, call, result);
        break;
    case SUBR_STRTOK:
        next_token(l, call, offset);
        break;
    case SUBR_SUBSTR:
        substring(l, call, offset);
        break;
    case SUBR_BASENAME:
    case SUBR_DIRNAME:
        copy_operand(l, call, result, false);
        CALL(l, split_path, offset, ir_constant(call->subroutine == SUBR_DIRNAME));
        break;
    case SUBR_CLEANPATH:
        CALL(l, clean_path, offset, text_operand(l, call, 0));
        break;
    case SUBR_LLTOSTR:
        format_integer(l, call, offset);
        break;
    case SUBR_TOUPPER:
    case SUBR_TOLOWER:
        copy_operand(l, call, result, false);
        CALL(l, change_case, offset, ir_constant(call->subroutine == SUBR_TOUPPER ? 'a' : 'A'));
        break;
    case SUBR_JSON: {
        struct ir_value text = text_operand(l, call, 0);
        CALL(l, json, offset, text, text_operand(l, call, 1));
        break;
    }
    default:
        format_address(l, call, offset);
    }
}

struct value lower_string_call(struct lower *l, const struct expr *call)
{
    if (call->subroutine == SUBR_STRLEN)
        return (struct value){ .scalar = length(l, call) };
    if (call->type->kind != TYPE_STRING) {
        struct ir_value text = text_operand(l, call, 0);
        return (struct value){ .scalar = call->subroutine == SUBR_STRTOLL
                                             ? CALL(l, parse_integer, text, base_operand(l, call))
                                             : search(l, call, text, text_operand(l, call, 1)) };
    }
    uint64_t room = call->subroutine == SUBR_STRJOIN ? 2 * strsize(l) : strsize(l);
    uint64_t start = l->temporaries_end;
    struct location result = temporary(l, MAX(room, INTEGER_TEXT_SIZE));
    make_string(l, call, result);
    ir_store(l->ir, result.base, result.offset + (int64_t)strsize(l) - 1, 1, ir_constant(0));
    l->temporaries_end = start + round_up(strsize(l), WORD);
    return text_at(result, strsize(l));
}

/* Whether the conversions of a format suit their arguments. */
#include <string.h>

#include "dlang/checker.h"

static bool is_wide_text(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type_is_integer(type->target) && type->target->size == 4 &&
           type->count;
}

/* NULL if the conversion can print the type; otherwise what it wants. */
static const char *mismatch(const struct format_piece *piece, const struct type *type)
{
    char letter = piece->conversion;
    if (letter == 's' && (piece->flags & FORMAT_WIDE))
        return is_wide_text(type) ? NULL : "an array of wchar_t";
    if (strchr("sSq", letter))
        return type->kind == TYPE_STRING ? NULL : "a string";
    if (strchr("eEfgG", letter))
        return type->kind == TYPE_FLOAT ? NULL : "a floating-point value";
    if (letter == 'k')
        return type->kind == TYPE_STACK ? NULL : "a stack";
    if (letter == 'a' || letter == 'A')
        return type_is_scalar(type) || type->kind == TYPE_SYMBOL ? NULL : "an address or a symbol";
    if (strchr("cCYT", letter))
        return type_is_integer(type) ? NULL : "an integer";
    return type_is_scalar(type) ? NULL : "an integer or a pointer";
}

static bool prints_string(const struct format_piece *piece)
{
    return strchr("sSq", piece->conversion) && !(piece->flags & FORMAT_WIDE);
}

static struct expr *adapt(struct compiler *c, const struct format_piece *piece, struct expr *value)
{
    char letter = piece->conversion;
    if (prints_string(piece))
        return is_text(value->type) || is_zero(value) ? convert(c, value, c->string_type) : value;
    if (letter == 'p' && value->type->kind == TYPE_STRING)
        return convert(c, value, &type_char_pointer);
    if (strchr("paAxX", letter))
        value = decay(c, value);
    /* The address means nothing without the process that it was seen in. */
    if (letter == 'A' && type_is_scalar(value->type)) {
        struct type *symbol = new_address_type(c, TYPE_SYMBOL, true, 1);
        symbol->symbol_style = SYMBOL_ADDRESS;
        return new_call(c, SUBR_SYMBOL, symbol, convert(c, value, &type_uintptr));
    }
    return value;
}

static bool check_converted(struct compiler *c, const struct node *call,
                            const struct format_piece *piece, struct expr *action)
{
    size_t index = action->operand_count + 1;
    const struct node *node = call->operands.items[index];
    struct expr *value = as_operand(c, check_raw(c, node));
    if (!value)
        return false;
    value = adapt(c, piece, value);
    const char *wanted = mismatch(piece, value->type);
    if (!wanted)
        return append_operand(action, value);
    return refuse(c, node->where, "%s(): %%%c needs %s, but argument %zu is %s%s", call->text,
                  piece->conversion, wanted, index + 1, spell(c, value->type),
                  prints_string(piece) ? conversion_hint(value->type, c->string_type) : "");
}

static size_t star_count(const struct format_piece *piece)
{
    return (size_t)(piece->width == FORMAT_FROM_ARGUMENT) +
           (piece->precision == FORMAT_FROM_ARGUMENT);
}

bool check_format_arguments(struct compiler *c, const struct node *call, struct expr *action)
{
    const struct format *format = action->action->format;
    size_t wanted = 0;
    VEC_EACH (piece, &format->pieces) {
        if (piece->flags & FORMAT_AGGREGATION)
            return refuse(c, call->where, "%s(): %%@ belongs in the format of printa()",
                          call->text);
        wanted += piece->conversion ? 1 + star_count(piece) : 0;
    }
    size_t given = call->operands.count - 1;
    if (wanted != given)
        return refuse(c, call->where, "%s(): the format takes %zu value%s, but %zu %s given",
                      call->text, wanted, wanted == 1 ? "" : "s", given, given == 1 ? "is" : "are");
    VEC_EACH (piece, &format->pieces) {
        for (size_t i = 0; i < star_count(piece); i++)
            if (!append_operand(action, check_argument(c, call, action->operand_count + 1, 'i')))
                return false;
        if (piece->conversion && !check_converted(c, call, piece, action))
            return false;
    }
    return true;
}

static bool check_key_conversion(struct compiler *c, const struct expr *printa,
                                 const struct format_piece *piece, size_t key)
{
    VEC_EACH (each, &printa->action->aggregations) {
        struct aggregation *aggregation = &aggregation_state_of(c, *each)->aggregation;
        if (key >= aggregation->keys.count)
            return refuse(c, printa->where,
                          "printa(): the format prints more keys than the %zu of @%s; mark the "
                          "conversion for the value with @, as in %%@d",
                          aggregation->keys.count, aggregation->name);
        const struct type **type = &aggregation->keys.items[key];
        if (prints_string(piece) && is_text(*type))
            *type = c->string_type;
        const char *wanted = mismatch(piece, *type);
        if (wanted)
            return refuse(c, printa->where, "printa(): %%%c needs %s, but key %zu of @%s is %s",
                          piece->conversion, wanted, key + 1, aggregation->name, spell(c, *type));
    }
    return true;
}

bool check_printa_format(struct compiler *c, const struct expr *printa)
{
    const struct action *action = printa->action;
    size_t keys = 0;
    size_t values = 0;
    VEC_EACH (piece, &action->format->pieces) {
        if (!piece->conversion)
            continue;
        if (star_count(piece))
            return refuse(c, printa->where, "printa(): a width or precision cannot be *");
        if (!(piece->flags & FORMAT_AGGREGATION)) {
            if (!check_key_conversion(c, printa, piece, keys++))
                return false;
        } else if (mismatch(piece, &type_int64)) {
            return refuse(
                c, printa->where,
                "printa(): %%@%c cannot print an aggregation's value, which is an integer",
                piece->conversion);
        } else {
            values++;
        }
    }
    size_t count = action->aggregations.count;
    return count == 1 || values <= count ||
           refuse(c, printa->where, "printa(): the format prints %zu values of %zu aggregations",
                  values, count);
}

/* These give digits and little else, whatever they are given. */
static bool is_harmless(const struct expr *text)
{
    if (text->kind == EXPR_BUILTIN)
        return text->builtin == BUILTIN_PROBEPROV;
    return text->kind == EXPR_CALL &&
           (text->subroutine == SUBR_LLTOSTR ||
            (text->subroutine >= SUBR_INET_NTOA && text->subroutine <= SUBR_LINK_NTOP));
}

void warn_of_injection(struct compiler *c, const struct expr *system)
{
    size_t index = 0;
    VEC_EACH (piece, &system->action->format->pieces) {
        if (!piece->conversion)
            continue;
        index += star_count(piece);
        const struct expr *operand = system->operands[index++];
        if (strchr("sScCAk", piece->conversion) && operand->is_traced && !is_harmless(operand))
            warn_at(c->host.warner, operand->where,
                    "system(): %%%c hands traced text to the shell, so the traced program could "
                    "run commands of its own; %%q quotes a string",
                    piece->conversion);
    }
}

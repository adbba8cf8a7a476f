/* The grammar of types, and how to tell one from an expression. */
#include "dlang/parser.h"
#include "types/construct.h"

#define MAX_MEMBERS 4096

void note_value_name(struct parser *p, const char *name)
{
    if (name)
        table_put_text(p->c->arena, &p->scope->value_names, name, p->c);
}

static bool changes_operand(int punctuator)
{
    return punctuator == '=' || punctuator == PAIR('+', '=') || punctuator == PAIR('-', '=') ||
           punctuator == PAIR('|', '=') || punctuator == PAIR('+', '+') ||
           punctuator == PAIR('-', '-');
}

/* Notes the names that the rest of the text assigns, so that BTF is not read to ask about them. */
static void scan_ahead(struct parser *p)
{
    p->has_scanned_ahead = true;
    struct lexer ahead = p->lexer;
    struct token before = { 0 };
    struct token token = lexer_next(&ahead);
    while (token.kind != TOKEN_END) {
        struct token after = lexer_next(&ahead);
        bool is_member = before.punctuator == '.' || before.punctuator == ARROW;
        bool is_incremented =
            before.punctuator == PAIR('+', '+') || before.punctuator == PAIR('-', '-');
        if (token.kind == TOKEN_NAME && !is_member &&
            (is_incremented || changes_operand(after.punctuator)))
            table_slot(p->c->arena, &p->scope->value_names, token.text, token.length)->value = p->c;
        before = token;
        token = after;
    }
}

static bool names_type(struct parser *p, const struct token *token)
{
    const struct scope *scope = p->scope;
    const char *name = arena_strndup(p->c->arena, token->text, token->length);
    if (table_get_text(&scope->type_names, name))
        return true;
    if (table_get_text(&scope->value_names, name) ||
        table_get_text(&scope->variables[SCOPE_GLOBAL], name) || is_builtin_name(name))
        return false;
    if (find_predefined_type(name) || library_declares(p->c, LIBRARY_TYPEDEF, name))
        return true;
    if (!p->has_scanned_ahead)
        scan_ahead(p);
    return !table_get_text(&scope->value_names, name) &&
           !library_declares(p->c, LIBRARY_VALUE, name) &&
           find_kernel_type(p->c, BTF_NAME_TYPEDEF, name);
}

/* Whether `(name)` is a cast, given the token after it. */
static bool is_cast(struct parser *p, const struct token *name, const struct token *after)
{
    int op = after->punctuator;
    if (after->kind != TOKEN_PUNCTUATOR)
        return after->kind != TOKEN_END && after->kind != TOKEN_INVALID;
    if (op == '(' || op == '~' || op == '!')
        return true;
    return (op == '-' || op == '+' || op == '*' || op == '&' || op == PAIR('+', '+') ||
            op == PAIR('-', '-')) &&
           names_type(p, name);
}

bool type_follows(struct parser *p, enum type_position position)
{
    struct lexer ahead = p->lexer;
    struct token name = lexer_next(&ahead);
    if (name.kind != TOKEN_NAME || name.keyword)
        return keyword_begins_type(name.keyword);
    struct token next = lexer_next(&ahead);
    if (next.kind == TOKEN_NAME || (position == AFTER_BRACKET && next.punctuator == ','))
        return position == AFTER_BRACKET || keyword_begins_type(next.keyword);
    if (next.punctuator == '*' || next.punctuator == '(') {
        size_t stars = next.punctuator == '*';
        for (next = lexer_next(&ahead); next.punctuator == '*' || next.keyword == KEYWORD_QUALIFIER;
             next = lexer_next(&ahead))
            stars++;
        if (stars && (next.punctuator == ')' || next.punctuator == ']' || next.punctuator == ','))
            return true;
        return position == AFTER_BRACKET && names_type(p, &name);
    }
    if (position != AFTER_PARENTHESIS)
        return (next.punctuator == ')' || next.punctuator == ']') && names_type(p, &name);
    if (next.punctuator != ')')
        return false;
    next = lexer_next(&ahead);
    return is_cast(p, &name, &next);
}

static struct type_syntax *new_type(struct parser *p, enum type_form form,
                                    struct type_syntax *inner)
{
    if (++p->c->syntax_nodes > MAX_SYNTAX_NODES)
        return reject(p->c, p->token.where, "the program has more than %d types and operands",
                      MAX_SYNTAX_NODES);
    struct type_syntax *type = NEW(p->c->arena, struct type_syntax);
    *type = (struct type_syntax){ .form = form, .inner = inner, .where = p->token.where };
    return type;
}

/* enumerators: name ['=' constant] (',' ...)* [','] '}' */
static bool parse_enumerators(struct parser *p, struct type_syntax *type)
{
    do {
        struct declarator item = { .where = p->token.where };
        item.name = expect_name(p, "the name of an enumerator");
        if (!item.name)
            return false;
        note_value_name(p, item.name);
        if (consume(p, '=')) {
            item.value = parse_assignment(p);
            if (!item.value)
                return false;
        }
        VEC_PUSH(p->c->arena, &type->items, item);
    } while (consume(p, ',') && p->token.punctuator != '}');
    return expect(p, '}');
}

/* member: specifiers declarator [':' width] (',' ...)* ';' */
static bool parse_member_declaration(struct parser *p, struct type_syntax *type)
{
    struct type_syntax *base = parse_specifiers(p);
    struct attributes shared = { 0 };
    take_attributes(p, &shared);
    do {
        struct declarator item;
        if (!base || !parse_declarator(p, base, &item))
            return false;
        if (consume(p, ':')) {
            item.value = parse_assignment(p);
            if (!item.value)
                return false;
        }
        item.attributes = shared;
        take_attributes(p, &item.attributes);
        if (type->items.count == MAX_MEMBERS)
            return refuse(p->c, item.where, "a structure may have at most %d members", MAX_MEMBERS);
        VEC_PUSH(p->c->arena, &type->items, item);
    } while (consume(p, ','));
    return expect(p, ';');
}

static bool parse_members(struct parser *p, struct type_syntax *type)
{
    while (!consume(p, '}'))
        if (!consume(p, ';') && !parse_member_declaration(p, type))
            return false;
    return true;
}

/* tagged: ('struct' | 'union' | 'enum') [name] ['{' body '}'] */
static bool parse_tagged(struct parser *p, struct type_syntax *type)
{
    struct compiler *c = p->c;
    struct token keyword = p->token;
    type->form = FORM_TAGGED;
    type->kind = keyword.keyword == KEYWORD_STRUCT  ? TYPE_STRUCT
                 : keyword.keyword == KEYWORD_UNION ? TYPE_UNION
                                                    : TYPE_ENUM;
    advance(p);
    take_attributes(p, &type->attributes);
    if (p->token.punctuator != '{') {
        const char *tag = expect_name(p, "a tag or '{'");
        if (!tag)
            return false;
        type->name = arena_printf(c->arena, "%.*s %s", (int)keyword.length, keyword.text, tag);
    }
    if (!consume(p, '{'))
        return true;
    type->has_body = true;
    /* From now on the tag is this scope's own, even where it is used before its definition. */
    if (type->name && !table_get_text(&p->scope->tags, type->name))
        table_put_text(c->arena, &p->scope->tags, type->name,
                       type_declare(c->arena, type->kind, type->name));
    if (!descend(c, type->where))
        return false;
    bool parsed = type->kind == TYPE_ENUM ? parse_enumerators(p, type) : parse_members(p, type);
    c->depth--;
    take_attributes(p, &type->attributes);
    type->pack_limit = pack_limit_here(p);
    return parsed;
}

/* Each basic keyword has two bits that count it. */
#define HAS(keyword) (UINT32_C(1) << 2 * KEYWORD_##keyword)

static const struct type *basic_type(uint32_t words)
{
    static const struct {
        uint32_t words, optional;
        const struct type *type;
    } combinations[] = {
        { HAS(VOID), 0, &type_void },
        { HAS(BOOL), 0, &type_bool },
        { HAS(CHAR), 0, &type_char },
        { HAS(SIGNED) + HAS(CHAR), 0, &type_signed_char },
        { HAS(UNSIGNED) + HAS(CHAR), 0, &type_unsigned_char },
        { HAS(SHORT), HAS(INT) + HAS(SIGNED), &type_short },
        { HAS(UNSIGNED) + HAS(SHORT), HAS(INT), &type_unsigned_short },
        { 0, HAS(INT) + HAS(SIGNED), &type_int },
        { HAS(UNSIGNED), HAS(INT), &type_unsigned_int },
        { HAS(LONG), HAS(INT) + HAS(SIGNED), &type_long },
        { HAS(UNSIGNED) + HAS(LONG), HAS(INT), &type_unsigned_long },
        { 2 * HAS(LONG), HAS(INT) + HAS(SIGNED), &type_long_long },
        { HAS(UNSIGNED) + 2 * HAS(LONG), HAS(INT), &type_unsigned_long_long },
        { HAS(FLOAT), 0, &type_float },
        { HAS(DOUBLE), 0, &type_double },
        { HAS(LONG) + HAS(DOUBLE), 0, &type_long_double },
    };
    for (size_t i = 0; i < COUNT_OF(combinations); i++)
        if ((words & ~combinations[i].optional) == combinations[i].words)
            return combinations[i].type;
    return NULL;
}

static void skip_qualifiers(struct parser *p, struct type_syntax *type)
{
    for (; p->token.keyword == KEYWORD_QUALIFIER || p->token.keyword == KEYWORD_USERLAND ||
           p->token.keyword == KEYWORD_STORAGE;
         advance(p))
        type->is_userland |= p->token.keyword == KEYWORD_USERLAND;
}

static bool at_basic_word(const struct parser *p)
{
    return p->token.keyword >= KEYWORD_VOID && p->token.keyword <= KEYWORD_DOUBLE;
}

static bool parse_basic(struct parser *p, struct type_syntax *type)
{
    for (uint32_t words = 0; at_basic_word(p); skip_qualifiers(p, type)) {
        words += UINT32_C(1) << 2 * p->token.keyword;
        type->resolved = basic_type(words);
        if (!type->resolved)
            return refuse(p->c, p->token.where, "'%.*s' does not go with the type before it",
                          (int)p->token.length, p->token.text);
        advance(p);
    }
    return true;
}

struct type_syntax *parse_specifiers(struct parser *p)
{
    struct type_syntax *type = new_type(p, FORM_BASIC, NULL);
    if (!type)
        return NULL;
    skip_qualifiers(p, type);
    enum keyword keyword = p->token.keyword;
    bool parsed;
    if (at_basic_word(p)) {
        parsed = parse_basic(p, type);
    } else if (keyword >= KEYWORD_STRUCT && keyword <= KEYWORD_ENUM) {
        /* What stands before the keyword belongs to the name that is declared. */
        struct attributes earlier = { 0 };
        take_attributes(p, &earlier);
        parsed = parse_tagged(p, type);
        take_attributes(p, &earlier);
        p->attributes = earlier;
    } else {
        type->form = keyword == KEYWORD_STRING ? FORM_STRING : FORM_NAME;
        type->name = expect_name(p, "a type");
        parsed = type->name != NULL;
    }
    skip_qualifiers(p, type);
    return parsed ? type : NULL;
}

static bool parse_parameters(struct parser *p, struct type_syntax *type, int closer)
{
    if (p->token.keyword == KEYWORD_VOID && peek_at(p).punctuator == closer)
        advance(p);
    if (consume(p, closer))
        return true;
    do {
        struct declarator parameter;
        if (consume(p, TRIPLE('.', '.', '.')))
            break;
        if (!parse_parameter(p, &parameter))
            return false;
        note_value_name(p, parameter.name);
        VEC_PUSH(p->c->arena, &type->items, parameter);
    } while (consume(p, ','));
    return expect(p, closer);
}

static bool parse_suffix(struct parser *p, struct type_syntax *type)
{
    if (consume(p, '(')) {
        type->form = FORM_FUNCTION;
        return parse_parameters(p, type, ')');
    }
    bool is_keyed = type_follows(p, AFTER_BRACKET);
    advance(p);
    if (is_keyed) {
        type->form = FORM_KEYED;
        return parse_parameters(p, type, ']');
    }
    if (consume(p, ']'))
        return true;
    type->count = parse_assignment(p);
    return type->count && expect(p, ']');
}

/* suffixes: ('[' [size | parameters] ']' | '(' parameters ')')*, the first being outermost */
static struct type_syntax *parse_suffixes(struct parser *p, struct type_syntax *base)
{
    struct type_syntax *outermost = base;
    for (struct type_syntax **link = &outermost;
         p->token.punctuator == '[' || p->token.punctuator == '('; link = &(*link)->inner) {
        *link = new_type(p, FORM_ARRAY, base);
        if (!*link || !parse_suffix(p, *link))
            return NULL;
    }
    return outermost;
}

/* In `(*name)[4]`, the inner part is read first but applies to what the suffixes make. */
static bool parse_nested_declarator(struct parser *p, struct type_syntax *base,
                                    struct declarator *declarator)
{
    struct type_syntax placeholder = { 0 };
    advance(p);
    if (!parse_declarator(p, &placeholder, declarator) || !expect(p, ')'))
        return false;
    struct type_syntax **link = &declarator->type;
    while (*link != &placeholder)
        link = &(*link)->inner;
    *link = parse_suffixes(p, base);
    return *link != NULL;
}

/* declarator: '*'* ([name] | '(' declarator ')') suffixes */
static bool parse_declarator_parts(struct parser *p, struct type_syntax *base,
                                   struct declarator *declarator)
{
    while (consume(p, '*')) {
        struct type_syntax *pointer = new_type(p, FORM_POINTER, base);
        if (!pointer)
            return false;
        pointer->is_userland = base->is_userland;
        skip_qualifiers(p, pointer);
        base = pointer;
    }
    *declarator = (struct declarator){ .where = p->token.where };
    if (p->token.punctuator == '(' && peek_at(p).punctuator == '*')
        return parse_nested_declarator(p, base, declarator);
    /* In C, `string` is a name like any other. */
    if (p->token.kind == TOKEN_NAME &&
        (!keyword_begins_type(p->token.keyword) || p->token.keyword == KEYWORD_STRING))
        declarator->name = expect_name(p, "a name");
    declarator->type = parse_suffixes(p, base);
    return declarator->type != NULL;
}

bool parse_declarator(struct parser *p, struct type_syntax *base, struct declarator *declarator)
{
    if (!descend(p->c, p->token.where))
        return false;
    bool parsed = parse_declarator_parts(p, base, declarator);
    p->c->depth--;
    return parsed;
}

bool parse_parameter(struct parser *p, struct declarator *declarator)
{
    struct type_syntax *base = parse_specifiers(p);
    return base && parse_declarator(p, base, declarator);
}

struct type_syntax *parse_type_name(struct parser *p)
{
    struct declarator declarator;
    if (!parse_parameter(p, &declarator))
        return NULL;
    if (declarator.name)
        return reject(p->c, declarator.where, "syntax error: unexpected '%s' after a type",
                      declarator.name);
    return declarator.type;
}

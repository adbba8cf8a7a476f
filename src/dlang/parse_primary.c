/* The grammar of operands: literals, names, calls and the forms that take a type. */
#include <string.h>

#include "dlang/literal.h"
#include "dlang/parser.h"

#define MAX_PATH_LENGTH 64

bool parse_operands(struct parser *p, struct node *node, int closer)
{
    if (closer == ')' && consume(p, closer))
        return true;
    do {
        if (!add_operand(p, node, parse_assignment(p)))
            return false;
    } while (consume(p, ','));
    return expect(p, closer);
}

static void set_integer(struct node *node, struct integer_literal literal)
{
    node->kind = NODE_INTEGER;
    node->integer = literal.value;
    node->integer_type = literal.type;
}

static bool parse_number(struct parser *p, struct node *node)
{
    struct integer_literal literal;
    if (!(p->token.kind == TOKEN_NUMBER ? literal_integer : literal_character)(&p->token, &literal,
                                                                               p->c->err))
        return false;
    set_integer(node, literal);
    advance(p);
    return true;
}

/* Neighbouring strings are one, as in C. */
static bool parse_strings(struct parser *p, struct node *node)
{
    size_t room = 0;
    struct lexer ahead = p->lexer;
    for (struct token token = p->token; token.kind == TOKEN_STRING; token = lexer_next(&ahead))
        room += token.length;
    char *end = arena_alloc(p->c->arena, room);
    node->kind = NODE_STRING;
    node->text = end;
    for (; p->token.kind == TOKEN_STRING; advance(p))
        if (!literal_string(&p->token, &end, p->c->err))
            return false;
    return true;
}

/* Makes the node what the value spells: a signed number, a quoted string, or else its own text. */
static bool interpret_macro(struct parser *p, struct node *node, const char *value)
{
    bool is_negative = value[0] == '-';
    const char *unsigned_part = value + (is_negative || value[0] == '+');
    struct lexer lexer = lexer_start(p->c->arena, "", unsigned_part);
    struct token token = lexer_next(&lexer);
    token.where = node->where;
    if (token.length != strlen(unsigned_part))
        return true;
    if (token.kind == TOKEN_STRING && unsigned_part == value) {
        char *end = arena_alloc(p->c->arena, token.length);
        node->text = end;
        return literal_string(&token, &end, p->c->err);
    }
    struct integer_literal literal;
    if (token.kind == TOKEN_NUMBER && literal_integer(&token, &literal, p->c->err)) {
        if (is_negative)
            literal.value = type_wrap(literal.type, -literal.value);
        set_integer(node, literal);
    }
    return true;
}

static bool parse_macro(struct parser *p, struct node *node)
{
    bool as_string = p->token.text[1] == '$';
    size_t dollars = as_string ? 2 : 1;
    node->kind = NODE_STRING;
    node->text = macro_value(p->c, p->token.text + dollars, p->token.length - dollars, as_string,
                             node->where);
    if (!node->text)
        return false;
    advance(p);
    return as_string || interpret_macro(p, node, node->text);
}

static bool parse_aggregation(struct parser *p, struct node *node)
{
    node->kind = NODE_AGGREGATION;
    node->text = arena_strndup(p->c->arena, p->token.text + 1, p->token.length - 1);
    advance(p);
    return !consume(p, '[') || parse_operands(p, node, ']');
}

/* 'xlate' '<' type '>' '(' expression ')' */
static bool parse_xlate(struct parser *p, struct node *node)
{
    node->kind = NODE_XLATE;
    node->type = expect(p, '<') ? parse_type_name(p) : NULL;
    return node->type && expect(p, '>') && expect(p, '(') &&
           add_operand(p, node, parse_expression(p)) && expect(p, ')');
}

/* name ('.' name)* */
static const char *parse_path(struct parser *p)
{
    const char *path = expect_name(p, "a name");
    for (int length = 1; path && length < MAX_PATH_LENGTH && consume(p, '.'); length++) {
        const char *next = expect_name(p, "the name of a member");
        path = next ? arena_printf(p->c->arena, "%s.%s", path, next) : NULL;
    }
    return path;
}

static const struct query {
    const char *name;
    enum node_kind kind;
    bool takes_type, takes_path;
} queries[] = {
    { "offsetof", NODE_OFFSETOF, true, true },
    { "__builtin_offsetof", NODE_OFFSETOF, true, true },
    { "__has_member", NODE_HAS_MEMBER, true, true },
    { "__has_type", NODE_HAS_TYPE, true, false },
    { "__has_enumerator", NODE_HAS_ENUMERATOR, false, true },
    { "__has_symbol", NODE_HAS_SYMBOL, false, true },
};

static bool parse_query(struct parser *p, struct node *node, const struct query *query)
{
    node->kind = query->kind;
    if (query->takes_type) {
        node->type = parse_type_name(p);
        if (!node->type || (query->takes_path && !expect(p, ',')))
            return false;
    }
    if (query->takes_path)
        node->text = parse_path(p);
    return node->text && expect(p, ')');
}

static bool parse_named(struct parser *p, struct node *node)
{
    enum keyword keyword = p->token.keyword;
    node->text = expect_name(p, "a name");
    if (keyword == KEYWORD_XLATE)
        return parse_xlate(p, node);
    if (keyword == KEYWORD_SELF || keyword == KEYWORD_THIS) {
        if (!consume(p, ARROW))
            return refuse(p->c, node->where, "'%s' must be followed by -> and a variable's name",
                          node->text);
        node->scope = keyword == KEYWORD_SELF ? SCOPE_THREAD : SCOPE_FIRING;
        node->text = expect_name(p, "the name of a variable");
        return node->text != NULL;
    }
    if (!consume(p, '('))
        return true;
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (strcmp(queries[i].name, node->text) == 0)
            return parse_query(p, node, &queries[i]);
    node->kind = NODE_CALL;
    return parse_operands(p, node, ')');
}

static bool parse_operand(struct parser *p, struct node *node)
{
    switch (p->token.kind) {
    case TOKEN_NUMBER:
    case TOKEN_CHARACTER:
        return parse_number(p, node);
    case TOKEN_STRING:
        return parse_strings(p, node);
    case TOKEN_MACRO:
        return parse_macro(p, node);
    case TOKEN_AGGREGATION:
        return parse_aggregation(p, node);
    case TOKEN_NAME:
        if (!keyword_begins_type(p->token.keyword) && p->token.keyword != KEYWORD_IF &&
            p->token.keyword != KEYWORD_ELSE)
            return parse_named(p, node);
        break;
    case TOKEN_END:
    case TOKEN_INVALID:
    case TOKEN_PUNCTUATOR:
        break;
    }
    report_unexpected(p, "an expression");
    return false;
}

const struct node *parse_primary(struct parser *p)
{
    if (consume(p, '(')) {
        const struct node *inner = parse_expression(p);
        return inner && expect(p, ')') ? inner : NULL;
    }
    struct node *node = new_node(p, NODE_NAME, p->token.where, NULL, NULL);
    return node && parse_operand(p, node) ? node : NULL;
}

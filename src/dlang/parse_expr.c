/* The grammar of operators. */
#include "dlang/parser.h"
#include "types/construct.h"

static const struct node *parse_unary(struct parser *p);

/* Higher binds tighter; 0 if it is no binary operator. */
static int precedence_of(int punctuator)
{
    static const int levels[][4] = {
        { PAIR('|', '|') },
        { PAIR('^', '^') },
        { PAIR('&', '&') },
        { '|' },
        { '^' },
        { '&' },
        { PAIR('=', '='), PAIR('!', '=') },
        { '<', '>', PAIR('<', '='), PAIR('>', '=') },
        { PAIR('<', '<'), PAIR('>', '>') },
        { '+', '-' },
        { '*', '/', '%' },
    };
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        for (size_t i = 0; i < COUNT_OF(levels[0]) && levels[level][i]; i++)
            if (levels[level][i] == punctuator)
                return (int)level + 1;
    return 0;
}

/* Remembers where each variable is assigned, for a read that comes before all those places. */
static void note_assignment(struct parser *p, const struct node *node)
{
    struct compiler *c = p->c;
    const struct node *target = node->operands.items[0];
    if (target->kind == NODE_AGGREGATION)
        table_put_text(c->arena, &c->assigned_aggregations, target->text, c);
    bool is_keyed = target->kind == NODE_INDEX;
    if (is_keyed)
        target = target->operands.items[0];
    if (target->kind != NODE_NAME)
        return;
    struct variable_slot *slot = variable_slot_in(c, p->scope, target->scope, target->text);
    struct assignment_site site = { node, p->clause };
    if (is_keyed)
        VEC_PUSH(c->arena, &slot->keyed_sites, site);
    else
        VEC_PUSH(c->arena, &slot->plain_sites, site);
}

static const struct node *new_assignment(struct parser *p, enum node_kind kind, int op,
                                         struct srcpos where, const struct node *target,
                                         const struct node *value)
{
    struct node *node = target && value ? new_node(p, kind, where, target, value) : NULL;
    if (node) {
        node->op = op;
        note_assignment(p, node);
    }
    return node;
}

static bool is_increment(int punctuator)
{
    return punctuator == PAIR('+', '+') || punctuator == PAIR('-', '-');
}

static const struct node *new_increment(struct parser *p, enum node_kind kind, int punctuator,
                                        struct srcpos where, const struct node *target)
{
    struct node *one = target ? new_node(p, NODE_INTEGER, where, NULL, NULL) : NULL;
    if (one) {
        one->integer = 1;
        one->integer_type = &type_int;
    }
    return new_assignment(p, kind, punctuator & 0xff, where, target, one);
}

static const struct node *parse_member(struct parser *p, int op, const struct node *object)
{
    struct node *node = new_node(p, NODE_MEMBER, p->token.where, object, NULL);
    if (!node)
        return NULL;
    node->op = op;
    node->text = expect_name(p, "the name of a member");
    return node->text ? node : NULL;
}

/* postfix: primary ('[' operands ']' | '.' name | '->' name | '++' | '--')* */
static const struct node *parse_postfix(struct parser *p)
{
    const struct node *node = parse_primary(p);
    while (node) {
        int op = p->token.punctuator;
        struct srcpos where = p->token.where;
        if (op != '[' && op != '.' && op != ARROW && !is_increment(op))
            break;
        advance(p);
        if (op == '[') {
            struct node *index = new_node(p, NODE_INDEX, node->where, node, NULL);
            node = index && parse_operands(p, index, ']') ? index : NULL;
        } else if (is_increment(op)) {
            node = new_increment(p, NODE_POSTFIX, op, where, node);
        } else {
            node = parse_member(p, op, node);
        }
    }
    return node;
}

static bool parse_parenthesised_type(struct parser *p, struct node *node)
{
    advance(p);
    node->type = parse_type_name(p);
    return node->type && expect(p, ')');
}

/* unary: ('++' | '--' | sign | 'sizeof' | 'stringof' | '(' type ')') unary | postfix */
static const struct node *parse_prefixed(struct parser *p)
{
    int op = p->token.punctuator;
    enum keyword keyword = p->token.keyword;
    struct srcpos where = p->token.where;
    if (is_increment(op)) {
        advance(p);
        return new_increment(p, NODE_ASSIGN, op, where, parse_unary(p));
    }
    if (op == '(' && type_follows(p, AFTER_PARENTHESIS)) {
        struct node *cast = new_node(p, NODE_CAST, where, NULL, NULL);
        return cast && parse_parenthesised_type(p, cast) && add_operand(p, cast, parse_unary(p))
                   ? cast
                   : NULL;
    }
    enum node_kind kind = NODE_UNARY;
    if (keyword == KEYWORD_SIZEOF || keyword == KEYWORD_STRINGOF)
        kind = keyword == KEYWORD_SIZEOF ? NODE_SIZEOF : NODE_STRINGOF;
    else if (op != '+' && op != '-' && op != '!' && op != '~' && op != '*' && op != '&')
        return parse_postfix(p);
    struct node *node = new_node(p, kind, where, NULL, NULL);
    if (!node)
        return NULL;
    node->op = op;
    advance(p);
    if (kind == NODE_SIZEOF && p->token.punctuator == '(' && type_follows(p, AFTER_SIZEOF))
        return parse_parenthesised_type(p, node) ? node : NULL;
    return add_operand(p, node, parse_unary(p)) ? node : NULL;
}

static const struct node *parse_unary(struct parser *p)
{
    if (!descend(p->c, p->token.where))
        return NULL;
    const struct node *node = parse_prefixed(p);
    p->c->depth--;
    return node;
}

static bool at_end_of_predicate(const struct parser *p)
{
    if (!p->in_predicate || p->token.punctuator != '/')
        return false;
    struct token next = peek_at(p);
    return next.kind == TOKEN_END || next.punctuator == '{' || next.punctuator == ';';
}

static const struct node *parse_binary(struct parser *p, int least_precedence)
{
    const struct node *left = parse_unary(p);
    while (left) {
        int op = p->token.punctuator;
        int precedence = precedence_of(op);
        if (precedence < least_precedence || at_end_of_predicate(p))
            break;
        struct node *node = new_node(p, NODE_BINARY, p->token.where, left, NULL);
        advance(p);
        if (!node || !descend(p->c, node->where))
            return NULL;
        node->op = op;
        left = add_operand(p, node, parse_binary(p, precedence + 1)) ? node : NULL;
        p->c->depth--;
    }
    return left;
}

/* Whether the punctuator assigns, and with which operator; 0 for a plain =. */
static bool is_assignment(int punctuator, int *op)
{
    int last_shift = punctuator > 0xffff ? 16 : punctuator > 0xff ? 8 : 0;
    *op = punctuator & ((1 << last_shift) - 1);
    return punctuator >> last_shift == '=' && !precedence_of(punctuator);
}

/* As in C++, the last arm of ?: may assign, which scripts that use ?: for `if` want. */
static const struct node *parse_right_side(struct parser *p, const struct node *left)
{
    struct srcpos where = p->token.where;
    int op;
    if (consume(p, '?')) {
        struct node *node = new_node(p, NODE_CONDITIONAL, where, left, NULL);
        return node && add_operand(p, node, parse_expression(p)) && expect(p, ':') &&
                       add_operand(p, node, parse_assignment(p))
                   ? node
                   : NULL;
    }
    if (!is_assignment(p->token.punctuator, &op))
        return left;
    advance(p);
    return new_assignment(p, NODE_ASSIGN, op, where, left, parse_assignment(p));
}

/* assignment: binary ['?' expression ':' assignment | assigning_operator assignment] */
const struct node *parse_assignment(struct parser *p)
{
    const struct node *node = parse_binary(p, 1);
    if (!node || !descend(p->c, p->token.where))
        return NULL;
    node = parse_right_side(p, node);
    p->c->depth--;
    return node;
}

/* expression: assignment (',' assignment)* */
const struct node *parse_expression(struct parser *p)
{
    const struct node *first = parse_assignment(p);
    if (!first || p->token.punctuator != ',')
        return first;
    struct node *list = new_node(p, NODE_LIST, first->where, first, NULL);
    while (list && consume(p, ','))
        if (!add_operand(p, list, parse_assignment(p)))
            return NULL;
    return list;
}

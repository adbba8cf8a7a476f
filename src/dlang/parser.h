/*
 * A recursive-descent parser. Private to this folder.
 *
 * C's grammar needs to know which names are types, and here that may mean reading the kernel's BTF.
 * So the parser decides by the shape of the text wherever it can, and asks about a name only in
 * forms such as `(name) - 1`. Functions give NULL or false after recording an error.
 */
#pragma once

#include "dlang/state.h"

/* Follows #pragma pack. */
struct packing {
    struct lexer directives;
    struct token next;
    uint32_t limit;
    VEC(uint32_t) saved;
};

struct parser {
    struct compiler *c;
    struct scope *scope;
    struct lexer lexer; /* stands after `token` */
    struct token token;
    const char *previous_end; /* of the token before it */
    const struct clause_syntax *clause;
    bool in_predicate, has_scanned_ahead;
    struct attributes attributes; /* met, and not yet taken */
    struct packing packing;
};

/* parser.c */

void advance(struct parser *p);
struct token peek_at(const struct parser *p);
bool consume(struct parser *p, int punctuator);
bool expect(struct parser *p, int punctuator);
/* Reports that the current token is not `wanted`. */
void report_unexpected(struct parser *p, const char *wanted);
const char *expect_name(struct parser *p, const char *what);

/* The operands end at the first NULL. */
struct node *new_node(struct parser *p, enum node_kind kind, struct srcpos where,
                      const struct node *first, const struct node *second);
/* False if `operand` is NULL, so that a failure passes through. */
bool add_operand(struct parser *p, struct node *node, const struct node *operand);

/* parse_expr.c */

const struct node *parse_expression(struct parser *p);
const struct node *parse_assignment(struct parser *p);

/* parse_primary.c */

const struct node *parse_primary(struct parser *p);
/* Reads expressions between commas into the node, and then the closing punctuator. */
bool parse_operands(struct parser *p, struct node *node, int closer);

/* parse_type.c */

enum type_position {
    AFTER_PARENTHESIS, /* a cast, or an expression */
    AFTER_SIZEOF,
    AFTER_BRACKET, /* the type of a key, or the size of an array */
};

/* Whether a type begins at the token that follows the current one. */
bool type_follows(struct parser *p, enum type_position position);
struct type_syntax *parse_specifiers(struct parser *p);
bool parse_declarator(struct parser *p, struct type_syntax *base, struct declarator *declarator);
/* Specifiers and one declarator, whose name is optional. */
bool parse_parameter(struct parser *p, struct declarator *declarator);
struct type_syntax *parse_type_name(struct parser *p);
void note_value_name(struct parser *p, const char *name);

/* parse_attribute.c */

/* Reads the annotations before the current token. */
void note_attributes(struct parser *p);
void take_attributes(struct parser *p, struct attributes *into);
uint32_t pack_limit_here(struct parser *p);

/* parse_declaration.c */

struct declaration *parse_declaration(struct parser *p);
/* For a provider file's headers, which may hold any C: what is not D is passed over. */
void parse_optional_declaration(struct parser *p);

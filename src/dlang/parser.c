/* The parser's handling of tokens, and the grammar of clauses and statements. */
#include "dlang/parser.h"

#include <ctype.h>
#include <string.h>

/* A macro argument that is a name acts as one anywhere: in `self->$1`, `$1(...)` or a cast. */
static void substitute_name(struct parser *p)
{
    struct token *token = &p->token;
    if (!isdigit((unsigned char)token->text[1]))
        return;
    const char *value = macro_value(p->c, token->text + 1, token->length - 1, false, token->where);
    if (!value)
        return;
    struct lexer lexer = lexer_start(p->c->arena, "", value);
    struct token name = lexer_next(&lexer);
    if (name.kind == TOKEN_NAME && name.length == strlen(value)) {
        name.where = token->where;
        *token = name;
    }
}

void advance(struct parser *p)
{
    p->previous_end = p->lexer.at;
    p->token = lexer_next(&p->lexer);
    if (p->token.annotations)
        note_attributes(p);
    if (p->token.kind == TOKEN_MACRO)
        substitute_name(p);
}

struct token peek_at(const struct parser *p)
{
    struct lexer ahead = p->lexer;
    return lexer_next(&ahead);
}

bool consume(struct parser *p, int punctuator)
{
    if (p->token.punctuator != punctuator)
        return false;
    advance(p);
    return true;
}

void report_unexpected(struct parser *p, const char *wanted)
{
    const struct token *token = &p->token;
    if (token->kind == TOKEN_INVALID)
        (void)lexer_explain(token, p->c->err);
    else if (token->kind == TOKEN_END)
        error_set(p->c->err, token->where, 0, "syntax error: expected %s, but the text ends",
                  wanted);
    else if (token->kind == TOKEN_STRING || token->kind == TOKEN_CHARACTER)
        error_set(p->c->err, token->where, 0, "syntax error: expected %s before this %s", wanted,
                  token->kind == TOKEN_STRING ? "string" : "character");
    else
        error_set(p->c->err, token->where, 0, "syntax error: expected %s before '%.*s'", wanted,
                  (int)MIN(token->length, 60), token->text);
}

bool expect(struct parser *p, int punctuator)
{
    if (consume(p, punctuator))
        return true;
    report_unexpected(p, arena_printf(p->c->arena, "'%c'", punctuator));
    return false;
}

const char *expect_name(struct parser *p, const char *what)
{
    if (p->token.kind != TOKEN_NAME) {
        report_unexpected(p, what);
        return NULL;
    }
    const char *name = arena_strndup(p->c->arena, p->token.text, p->token.length);
    advance(p);
    return name;
}

bool add_operand(struct parser *p, struct node *node, const struct node *operand)
{
    if (!operand)
        return false;
    if (operand->height >= MAX_NESTING)
        return refuse(p->c, node->where, "this is nested more than %d deep", MAX_NESTING);
    node->height = MAX(node->height, operand->height + 1);
    VEC_PUSH(p->c->arena, &node->operands, operand);
    return true;
}

struct node *new_node(struct parser *p, enum node_kind kind, struct srcpos where,
                      const struct node *first, const struct node *second)
{
    if (++p->c->syntax_nodes > MAX_SYNTAX_NODES)
        return reject(p->c, where, "the program has more than %d operators and operands",
                      MAX_SYNTAX_NODES);
    struct node *node = NEW(p->c->arena, struct node);
    node->kind = kind;
    node->where = where;
    if ((first && !add_operand(p, node, first)) || (second && !add_operand(p, node, second)))
        return NULL;
    return node;
}

static const struct node *parse_statement(struct parser *p);

/* block: '{' statement* '}' */
static const struct node *parse_block(struct parser *p)
{
    struct node *block = new_node(p, NODE_LIST, p->token.where, NULL, NULL);
    if (!block || !expect(p, '{'))
        return NULL;
    while (!consume(p, '}')) {
        if (p->token.kind == TOKEN_END)
            return reject(p->c, block->where, "syntax error: this '{' is never closed");
        if (!consume(p, ';') && !add_operand(p, block, parse_statement(p)))
            return NULL;
    }
    return block;
}

/* if: 'if' '(' expression ')' statement ['else' statement] */
static const struct node *parse_if(struct parser *p)
{
    struct node *node = new_node(p, NODE_CONDITIONAL, p->token.where, NULL, NULL);
    advance(p);
    if (!node || !expect(p, '(') || !add_operand(p, node, parse_expression(p)) || !expect(p, ')') ||
        !add_operand(p, node, parse_statement(p)))
        return NULL;
    if (p->token.keyword != KEYWORD_ELSE)
        return node;
    advance(p);
    return add_operand(p, node, parse_statement(p)) ? node : NULL;
}

/* The last statement of a block needs no semicolon. */
static const struct node *parse_simple_statement(struct parser *p)
{
    struct srcpos where = p->token.where;
    if (consume(p, ';'))
        return new_node(p, NODE_LIST, where, NULL, NULL);
    enum keyword keyword = p->token.keyword;
    if (keyword == KEYWORD_CONTROL_FLOW)
        return reject(p->c, where, "D has no '%.*s': it has no loops or jumps, only if and ?:",
                      (int)p->token.length, p->token.text);
    bool has_scope = keyword == KEYWORD_SELF || keyword == KEYWORD_THIS;
    if (keyword_begins_type(keyword) || (has_scope && peek_at(p).kind == TOKEN_NAME))
        return reject(p->c, where, "declarations belong outside the clauses");
    const struct node *node = parse_expression(p);
    return node && (p->token.punctuator == '}' || expect(p, ';')) ? node : NULL;
}

static const struct node *parse_statement(struct parser *p)
{
    if (!descend(p->c, p->token.where))
        return NULL;
    const struct node *node = p->token.punctuator == '{'       ? parse_block(p)
                              : p->token.keyword == KEYWORD_IF ? parse_if(p)
                                                               : parse_simple_statement(p);
    p->c->depth--;
    return node;
}

/* ['/' expression '/'] [block], where only the last clause may lack the block */
static bool parse_predicate_and_body(struct parser *p, struct clause_syntax *clause)
{
    p->clause = clause;
    if (consume(p, '/')) {
        p->in_predicate = true;
        clause->predicate = parse_expression(p);
        p->in_predicate = false;
        if (!clause->predicate || !expect(p, '/'))
            return false;
    }
    clause->body = p->token.kind == TOKEN_END ? new_node(p, NODE_LIST, clause->where, NULL, NULL)
                                              : parse_block(p);
    p->clause = NULL;
    return clause->body != NULL;
}

/* A function of C++ or Rust has "::" in its name, which is clear once all parts are written. */
static char *colon_before_function(char *text)
{
    char *last = strrchr(text, ':');
    char *first = strchr(text, ':');
    char *second = first ? strchr(first + 1, ':') : NULL;
    if (!second || second[1] == ':')
        return last;
    for (const char *at = strchr(second + 1, ':'); at; at = strchr(at + 2, ':'))
        if (at[1] != ':' || at[2] == ':' || !at[2])
            return last;
    return second;
}

static bool split_description(struct compiler *c, struct located_description *located,
                              enum probe_part last_part)
{
    static const char *const forms[] = { "provider", "provider:module", "provider:module:function",
                                         "provider:module:function:name" };
    struct probe_description *description = &located->description;
    const char *expanded = macro_expand(c, description->text, located->where);
    if (!expanded)
        return false;
    char *text = arena_strdup(c->arena, expanded);
    for (size_t part = 0; part < PROBE_PART_COUNT; part++)
        description->parts[part] = "";
    for (int part = (int)last_part; part >= 0; part--) {
        char *colon = part == PROBE_FUNCTION ? colon_before_function(text) : strrchr(text, ':');
        description->parts[part] = colon ? colon + 1 : text;
        if (!colon)
            return true;
        *colon = '\0';
    }
    return refuse(c, located->where, "the probe description '%s' has more parts than %s", expanded,
                  forms[last_part]);
}

/* clause: description (',' description)* predicate_and_body */
static bool parse_clause(struct parser *p, enum probe_part last_part)
{
    struct compiler *c = p->c;
    struct clause_syntax *clause = NEW(c->arena, struct clause_syntax);
    clause->source = c->source_count;
    clause->where = p->token.where;
    do {
        struct lexer lexer = lexer_resume(c->arena, p->token.where);
        struct token word = lexer_next_description(&lexer);
        if (word.length == 0) {
            report_unexpected(p, "a probe description or a declaration");
            return false;
        }
        struct located_description located = { .where = word.where };
        located.description.text = arena_strndup(c->arena, word.text, word.length);
        if (!split_description(c, &located, last_part))
            return false;
        VEC_PUSH(c->arena, &clause->descriptions, located);
        p->lexer = lexer;
        advance(p);
    } while (consume(p, ','));
    VEC_PUSH(c->arena, &c->clauses, clause);
    return parse_predicate_and_body(p, clause);
}

/* `name_t *p;` and `name*` both begin like a description; what follows the word tells them apart.
 */
static bool at_declaration(const struct parser *p)
{
    if (p->token.kind != TOKEN_NAME)
        return false;
    struct lexer ahead = lexer_resume(p->c->arena, p->token.where);
    struct token word = lexer_next_description(&ahead);
    if (memchr(word.text, ':', word.length) || memchr(word.text, '-', word.length))
        return false;
    struct token next = lexer_next(&ahead);
    if (next.kind == TOKEN_END || next.kind == TOKEN_INVALID || next.punctuator == '/')
        return false;
    if (p->token.keyword && p->token.keyword <= KEYWORD_PROVIDER)
        return true;
    return next.kind == TOKEN_NAME || next.punctuator == '*' || next.punctuator == '(' ||
           (next.punctuator == ';' && word.length > p->token.length);
}

static struct parser start(struct compiler *c, struct scope *scope, struct lexer lexer)
{
    struct parser parser = { .c = c, .scope = scope, .lexer = lexer };
    advance(&parser);
    return parser;
}

static bool expect_end(struct parser *p)
{
    if (p->token.kind != TOKEN_END)
        report_unexpected(p, "the end");
    return p->token.kind == TOKEN_END;
}

bool parse_source(struct compiler *c, const struct source *source)
{
    struct parser p = start(c, &c->script, lexer_start(c->arena, source->name, source->text));
    p.packing.directives = lexer_start(c->arena, source->name, source->text);
    while (p.token.kind != TOKEN_END) {
        if (consume(&p, ';'))
            continue;
        if (c->host.reads_provider_files && p.token.keyword != KEYWORD_PROVIDER &&
            strcmp(p.token.where.file, source->name) != 0) {
            parse_optional_declaration(&p);
        } else if (at_declaration(&p)) {
            const struct declaration *declaration = parse_declaration(&p);
            if (!declaration)
                return false;
            VEC_PUSH(c->arena, &c->declarations, declaration);
        } else if (!parse_clause(&p, source->last_part)) {
            return false;
        }
    }
    return true;
}

const struct clause_syntax *parse_adapter(struct compiler *c, const char *name, const char *text,
                                          const struct probe_signature *event)
{
    struct parser p = start(c, &c->adapters, lexer_start(c->arena, name, text));
    struct clause_syntax *clause = NEW(c->arena, struct clause_syntax);
    clause->where = p.token.where;
    clause->event = event;
    return parse_predicate_and_body(&p, clause) && expect_end(&p) ? clause : NULL;
}

const struct declaration *parse_library_declaration(struct compiler *c, struct srcpos where)
{
    struct parser p = start(c, &c->library, lexer_resume(c->arena, where));
    p.has_scanned_ahead = true; /* the library index knows every name already */
    return parse_declaration(&p);
}

struct type_syntax *parse_type_text(struct compiler *c, const char *text)
{
    struct parser p = start(c, c->context.scope, lexer_start(c->arena, "argument type", text));
    struct type_syntax *type = parse_type_name(&p);
    return type && expect_end(&p) ? type : NULL;
}

/* What C headers add to a structure's layout: attributes, _Alignas and #pragma pack. */
#include <string.h>

#include "dlang/parser.h"
#include "types/construct.h"

#define LARGEST_ALIGNMENT 16 /* what a bare `aligned` means */

static bool is_attribute(const struct token *token, const char *name)
{
    size_t length = strlen(name);
    return token_is_word(token, name) ||
           (token->length == length + 4 && strncmp(token->text, "__", 2) == 0 &&
            strncmp(token->text + 2, name, length) == 0);
}

/* Reads what stands between the parenthesis at `lexer` and its mate. NULL if that fails. */
static const struct node *parse_alignment(const struct parser *outer, struct lexer lexer,
                                          struct srcpos where)
{
    struct parser p = { .c = outer->c, .scope = outer->scope, .lexer = lexer };
    advance(&p);
    if (p.token.punctuator != '(') {
        struct node *node = new_node(&p, NODE_INTEGER, where, NULL, NULL);
        if (node) {
            node->integer = LARGEST_ALIGNMENT;
            node->integer_type = &type_int;
        }
        return node;
    }
    struct token first = peek_at(&p);
    bool is_alignof = token_is_word(&first, "__alignof__") || token_is_word(&first, "_Alignof");
    if (is_alignof) {
        advance(&p);
        advance(&p);
    }
    bool is_type = is_alignof || type_follows(&p, AFTER_SIZEOF);
    advance(&p);
    if (!is_type)
        return parse_assignment(&p);
    struct node *node = new_node(&p, NODE_SIZEOF, where, NULL, NULL);
    if (!node)
        return NULL;
    node->op = SIZEOF_IS_ALIGNMENT;
    node->type = parse_type_name(&p);
    return node->type ? node : NULL;
}

void note_attributes(struct parser *p)
{
    struct attributes *pending = &p->attributes;
    struct lexer lexer = p->lexer;
    lexer.at = p->token.annotations;
    lexer.line_start = lexer.at;
    lexer.keeps_annotations = true;
    bool is_wanted = false;
    for (struct token token = lexer_next(&lexer); token.text < p->token.text;
         token = lexer_next(&lexer)) {
        if (lexer_is_annotation(&token))
            is_wanted = token.text[1] == 'A' || strncmp(token.text, "__attr", 6) == 0;
        if (!is_wanted)
            continue;
        pending->is_packed |= is_attribute(&token, "packed");
        pending->is_unsupported |=
            is_attribute(&token, "mode") || is_attribute(&token, "vector_size");
        if (!is_attribute(&token, "aligned") && !token_is_word(&token, "_Alignas"))
            continue;
        struct lexer rest = lexer;
        rest.keeps_annotations = false;
        const struct node *alignment = NULL;
        if (descend(p->c, p->token.where)) {
            alignment = parse_alignment(p, rest, p->token.where);
            p->c->depth--;
        }
        pending->alignment = alignment;
        pending->is_unsupported |= !alignment;
    }
}

void take_attributes(struct parser *p, struct attributes *into)
{
    into->is_packed |= p->attributes.is_packed;
    into->is_unsupported |= p->attributes.is_unsupported;
    if (p->attributes.alignment)
        into->alignment = p->attributes.alignment;
    p->attributes = (struct attributes){ 0 };
}

/* pack(), pack(N), pack(push[, NAME][, N]) and pack(pop[, NAME]) */
static void follow_pack(struct parser *p, const struct token *directive)
{
    struct packing *packing = &p->packing;
    struct lexer lexer = lexer_start(
        p->c->arena, "", arena_strndup(p->c->arena, directive->text, directive->length));
    struct token pragma = lexer_next(&lexer), name = lexer_next(&lexer);
    if (!token_is_word(&pragma, "pragma") || !token_is_word(&name, "pack"))
        return;
    size_t count = 0;
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END; count++) {
        if (token_is_word(&token, "push"))
            VEC_PUSH(p->c->arena, &packing->saved, packing->limit);
        else if (token_is_word(&token, "pop") && packing->saved.count)
            packing->limit = packing->saved.items[--packing->saved.count];
        else if (token.kind == TOKEN_NUMBER)
            packing->limit = (uint32_t)power_of_two_at_least(
                MIN(strtoul(token.text, NULL, 0), LARGEST_ALIGNMENT));
        else if (token.punctuator == ')' && count == 1)
            packing->limit = 0;
    }
}

uint32_t pack_limit_here(struct parser *p)
{
    struct packing *packing = &p->packing;
    while (packing->directives.at) {
        if (!packing->next.text)
            packing->next = lexer_next_directive(&packing->directives);
        if (packing->next.kind == TOKEN_END || packing->next.text > p->previous_end)
            break;
        if (memmem(packing->next.text, packing->next.length, "pack", strlen("pack")))
            follow_pack(p, &packing->next);
        packing->next.text = NULL;
    }
    return packing->limit;
}

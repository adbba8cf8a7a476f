/* Feeds text to the lexer, parser and checker, and holds what they accept to tree.h's promises. */
#include <assert.h>

#include "../unit/dlang/fake_host.h"
#include "target.h"

static bool same_width_and_sign(const struct type *a, const struct type *b)
{
    return type_is_scalar(a) && type_is_scalar(b) && a->size == b->size &&
           a->is_signed == b->is_signed;
}

static void verify_operands(const struct expr *expr)
{
    const struct type *first = expr->operands[0]->type;
    const struct type *last = expr->operands[expr->operand_count - 1]->type;
    switch (expr->kind) {
    case EXPR_ARITHMETIC:
        assert(same_width_and_sign(expr->type, first));
        assert(expr->op == OP_SHIFT_LEFT || expr->op == OP_SHIFT_RIGHT ||
               same_width_and_sign(first, last));
        break;
    case EXPR_COMPARE:
        assert(same_width_and_sign(first, last) ||
               (first->kind == TYPE_STRING && last->kind == TYPE_STRING));
        break;
    case EXPR_ASSIGN:
        assert(same_width_and_sign(first, last) || type_equal(first, last));
        break;
    case EXPR_CONDITIONAL:
    case EXPR_LOGICAL_AND:
    case EXPR_LOGICAL_OR:
        assert(type_is_scalar(first));
        break;
    case EXPR_DEREFERENCE:
        assert(first->kind == TYPE_POINTER && type_is_complete(expr->type));
        break;
    case EXPR_MEMBER:
        assert(type_is_record(first));
        break;
    default:
        break;
    }
}

static void verify(const struct expr *expr)
{
    assert(expr && expr->type && expr->kind <= EXPR_AGGREGATE);
    for (size_t i = 0; i < expr->operand_count; i++)
        verify(expr->operands[i]);
    if (expr->operand_count)
        verify_operands(expr);
    if (expr->kind == EXPR_INTEGER)
        assert(type_is_scalar(expr->type) && expr->integer == type_wrap(expr->type, expr->integer));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct options options = options_default();
    options.destructive = true;
    struct compiler_host host = fake_host();
    host.is_sealed = true;
    struct compiler *compiler = compiler_create(&arena, &host, &options);
    struct source source = { "input", (const char *)data, size, true, PROBE_NAME };
    const struct program *program;
    struct error err = { 0 };
    if (!compiler_add(compiler, &source, &err) || !compiler_check(compiler, &program, &err)) {
        assert(err.text[0]);
        return 0;
    }
    VEC_EACH (clause, &program->clauses) {
        if ((*clause)->predicate)
            verify((*clause)->predicate);
        verify((*clause)->body);
    }
    return 0;
}

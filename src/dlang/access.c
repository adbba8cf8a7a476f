/* Reaching into memory: members, elements, dereferences and addresses. */
#include <inttypes.h>
#include <string.h>

#include "dlang/checker.h"

struct expr *dereference(struct compiler *c, struct expr *pointer, struct srcpos where)
{
    if (pointer && is_translation(pointer) && pointer->type->kind == TYPE_POINTER) {
        pointer->type = pointer->type->target;
        return pointer;
    }
    pointer = decay(c, pointer);
    if (!pointer)
        return NULL;
    if (pointer->type->kind == TYPE_STRING)
        pointer = convert(c, pointer, &type_char_pointer);
    if (pointer->type->kind != TYPE_POINTER)
        return reject(c, where, "cannot dereference %s, which is not a pointer%s",
                      spell(c, pointer->type),
                      type_is_integer(pointer->type) ? "; cast it to one first" : "");
    const struct type *target = pointer->type->target;
    if (target->kind == TYPE_VOID)
        return reject(c, where, "cannot dereference void *; cast it to another pointer first");
    if (target->kind != TYPE_FUNCTION)
        target = complete_type(c, target, where);
    if (!target)
        return NULL;
    struct expr *expr = new_expr(c, EXPR_DEREFERENCE, target, where, 1);
    expr->operands[0] = pointer;
    expr->in_user_memory = pointer->type->is_user;
    return expr;
}

/* A pointer that was read from a process points into that process. */
static struct expr *inherit_memory(struct compiler *c, struct expr *place)
{
    const struct expr *root = place ? root_of(place) : NULL;
    if (root && root->kind == EXPR_DEREFERENCE && root->in_user_memory &&
        place->type->kind == TYPE_POINTER) {
        struct type *pointer = type_pointer_to(c->arena, place->type->target);
        pointer->is_user = true;
        place->type = pointer;
    }
    return place;
}

struct expr *check_address(struct compiler *c, const struct node *node)
{
    const struct node *operand = node->operands.items[0];
    bool is_symbol = operand->kind == NODE_NAME && strchr(operand->text, '`');
    struct expr *place = is_symbol ? check_kernel_symbol(c, operand, false) : check_raw(c, operand);
    if (!place)
        return NULL;
    enum expr_kind root = root_of(place)->kind;
    if (root != EXPR_VARIABLE && root != EXPR_DEREFERENCE)
        return reject(c, node->where, "cannot take the address of a value that is not in memory");
    if (place->kind == EXPR_MEMBER && place->member.width_bits)
        return reject(c, node->where, "cannot take the address of the bit-field '%s'",
                      place->member.name);
    return address_of(c, place);
}

static void offer_members(const struct type *record, unsigned depth, struct suggestion *suggestion)
{
    struct member_list members = type_members(record);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        if (member->name[0])
            suggestion_offer(suggestion, member->name);
        else if (depth)
            offer_members(member->type, depth - 1, suggestion);
    }
}

bool find_member(struct compiler *c, const struct type *record, const char *path,
                 struct srcpos where, struct member *member)
{
    if (!type_is_record(record))
        return refuse(c, where, "%s is not a structure or union, so it has no member '%s'",
                      spell(c, record), path);
    if (type_find_path(record, path, member))
        return true;
    const char *tag = type_tag(record);
    if (tag && strcmp(tag, "struct task_struct") == 0 &&
        (strncmp(path, "t_", 2) == 0 || strncmp(path, "p_", 2) == 0))
        return refuse(c, where,
                      "'%s' belongs to the Solaris kernel, and a Linux thread is a struct "
                      "task_struct; use curpsinfo for the process, curlwpsinfo for the thread and "
                      "fds[] for open files",
                      path);
    struct suggestion suggestion = { .wanted = path };
    offer_members(record, 4, &suggestion);
    return refuse(c, where, "%s has no member '%s'%s", spell(c, record), path,
                  did_you_mean(c, &suggestion));
}

struct expr *check_member(struct compiler *c, const struct node *node)
{
    struct expr *object = check_raw(c, node->operands.items[0]);
    if (!object)
        return NULL;
    const struct type *type = object->type;
    if (node->op == ARROW && type_is_record(type))
        return reject(c, node->where, "%s is not a pointer; write .%s", spell(c, type), node->text);
    if (node->op != ARROW && type->kind == TYPE_POINTER)
        return reject(c, node->where, "%s is a pointer; write ->%s", spell(c, type), node->text);
    if (node->op == ARROW)
        object = dereference(c, object, node->where);
    if (!object)
        return NULL;
    if (is_translation(object))
        return translate_member(c, object, node->text, node->where);
    struct expr *expr = new_expr(c, EXPR_MEMBER, NULL, node->where, 1);
    if (!find_member(c, object->type, node->text, node->where, &expr->member))
        return NULL;
    expr->operands[0] = object;
    expr->type = complete_type(c, expr->member.type, node->where);
    return expr->type ? inherit_memory(c, expr) : NULL;
}

/* C code declares an open-ended array at the end of a structure with no element, or with one. */
static bool is_open_ended(const struct expr *array)
{
    return array->type->kind == TYPE_ARRAY && array->type->count <= 1 &&
           root_of(array)->kind == EXPR_DEREFERENCE;
}

struct expr *check_subscript(struct compiler *c, struct expr *object, const struct node *node)
{
    object = materialize(c, object);
    if (!object)
        return NULL;
    const struct type *type = object->type;
    if (type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY && type->kind != TYPE_STRING)
        return reject(c, node->where, "%s is not an array, a pointer or a string, so it has no [ ]",
                      spell(c, type));
    if (node->operands.count != 2)
        return reject(c, node->where, "%s takes one index; only associative arrays take several",
                      spell(c, type));
    struct expr *index = check_value(c, node->operands.items[1]);
    if (!index)
        return NULL;
    if (!type_is_integer(index->type))
        return reject(c, index->where, "an index must be an integer, not %s",
                      spell(c, index->type));
    if (type->kind == TYPE_POINTER || is_open_ended(object))
        return inherit_memory(
            c, dereference(c, apply_operator(c, '+', node->where, object, index), node->where));

    index = convert(c, index, &type_int64);
    bool is_string = type->kind == TYPE_STRING;
    uint64_t count = is_string ? type->size : type->count;
    if (index->kind == EXPR_INTEGER && index->integer >= count)
        return reject(c, index->where,
                      "index %" PRId64 " is outside %s, which has %" PRIu64 " elements",
                      (int64_t)index->integer, spell(c, type), count);
    return inherit_memory(c, new_binary(c, EXPR_ELEMENT, is_string ? &type_char : type->target,
                                        node->where, object, index));
}

struct expr *check_index(struct compiler *c, const struct node *node)
{
    const struct node *base = node->operands.items[0];
    return base->kind == NODE_NAME ? check_name(c, base, node)
                                   : check_subscript(c, check_raw(c, base), node);
}

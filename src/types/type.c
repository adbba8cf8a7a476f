#include "types/type.h"

#include <string.h>

#include "types/body.h"

/* Malformed BTF can make an anonymous structure contain itself. */
#define MAX_ANONYMOUS_DEPTH 16

static const struct type_body *loaded_body(const struct type *type)
{
    static const struct type_body empty;
    struct type_body *body = type->body;
    if (!body)
        return &empty;
    if (body->load) {
        body->load(body);
        body->load = NULL;
    }
    return body;
}

struct member_list type_members(const struct type *type)
{
    return loaded_body(type)->members;
}

struct enumerator_list type_enumerators(const struct type *type)
{
    return loaded_body(type)->enumerators;
}

static bool find_member(const struct type *type, const char *name, size_t length, unsigned depth,
                        struct member *found)
{
    if (!type_is_record(type) || depth > MAX_ANONYMOUS_DEPTH || length == 0)
        return false;
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        if (strncmp(member->name, name, length) == 0 && !member->name[length]) {
            *found = *member;
            return true;
        }
        if (!member->name[0] && find_member(member->type, name, length, depth + 1, found)) {
            found->offset_bits += member->offset_bits;
            return true;
        }
    }
    return false;
}

bool type_find_member(const struct type *type, const char *name, struct member *found)
{
    return find_member(type, name, strlen(name), 0, found);
}

bool type_find_path(const struct type *type, const char *path, struct member *found)
{
    for (uint64_t offset_bits = 0;;) {
        size_t length = strcspn(path, ".");
        if (!find_member(type, path, length, 0, found))
            return false;
        found->offset_bits += offset_bits;
        if (!path[length])
            return true;
        path += length + 1;
        offset_bits = found->offset_bits;
        type = found->type;
    }
}

static const char *anonymous_name(const struct type *type)
{
    return type->kind == TYPE_STRUCT  ? "struct {...}"
           : type->kind == TYPE_UNION ? "union {...}"
           : type->kind == TYPE_ENUM  ? "enum {...}"
                                      : "?";
}

const char *type_spell(struct arena *arena, const struct type *type)
{
    /* C reads declarators from the inside out, so the text grows at both ends. */
    const char *declarator = "";
    for (; !type->name && type->target; type = type->target) {
        if (type->kind == TYPE_POINTER) {
            declarator = arena_printf(arena, "*%s", declarator);
            continue;
        }
        if (declarator[0] == '*')
            declarator = arena_printf(arena, "(%s)", declarator);
        declarator = type->kind == TYPE_ARRAY ? arena_printf(arena, "%s[%llu]", declarator,
                                                             (unsigned long long)type->count)
                                              : arena_printf(arena, "%s()", declarator);
    }
    const char *base = type->name ? type->name : anonymous_name(type);
    return declarator[0] ? arena_printf(arena, "%s %s", base, declarator) : base;
}

/* A module's BTF may repeat a structure of the kernel's, or only declare it. */
static bool same_tag(const struct type *a, const struct type *b)
{
    return a->body->tag && b->body->tag && strcmp(a->body->tag, b->body->tag) == 0 &&
           (a->size == b->size || !a->body->is_complete || !b->body->is_complete);
}

bool type_equal(const struct type *a, const struct type *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case TYPE_VOID:
    case TYPE_STRING:
        return true;
    case TYPE_INTEGER:
    case TYPE_ENUM:
    case TYPE_FLOAT:
        return a->size == b->size && a->is_signed == b->is_signed;
    case TYPE_POINTER:
    case TYPE_ARRAY:
    case TYPE_FUNCTION:
        return a->count == b->count && a->is_user == b->is_user && type_equal(a->target, b->target);
    case TYPE_STRUCT:
    case TYPE_UNION:
        return a->body == b->body || same_tag(a, b);
    case TYPE_STACK:
    case TYPE_SYMBOL:
        return a->is_user == b->is_user && a->symbol_style == b->symbol_style && a->size == b->size;
    }
    return false;
}

const char *type_tag(const struct type *type)
{
    return type->body ? type->body->tag : NULL;
}

bool type_is_complete(const struct type *type)
{
    if (type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
        return false;
    return !type->body || type->body->is_complete;
}

uint64_t type_wrap(const struct type *type, uint64_t value)
{
    if (type->size == 0 || type->size >= sizeof(value))
        return value;
    uint64_t sign = UINT64_C(1) << (type->size * 8 - 1);
    value &= sign * 2 - 1;
    return type->is_signed ? (value ^ sign) - sign : value;
}

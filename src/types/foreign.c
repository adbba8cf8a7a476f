#include "types/foreign.h"

#include "types/body.h"
#include "types/construct.h"

#define MAX_WEIGHT (1 << 18)

struct type *type_declare_in_process(struct arena *arena, enum type_kind kind, const char *tag)
{
    const char *keyword = kind == TYPE_STRUCT ? "struct" : kind == TYPE_UNION ? "union" : "enum";
    struct type *type =
        type_declare(arena, kind, tag[0] ? arena_printf(arena, "%s %s", keyword, tag) : NULL);
    type->body->is_foreign = true;
    return type;
}

bool type_is_foreign(const struct type *type)
{
    return type->body && type->body->is_foreign;
}

uint64_t type_identity(const struct type *type)
{
    return type->body->identity ? type->body->identity : (uintptr_t)type->body;
}

void type_set_identity(struct type *type, uint64_t identity)
{
    type->body->identity = identity;
}

static bool fits(const struct member *member, uint64_t size)
{
    const struct type *type = member->type;
    bool is_sound = member->width_bits
                        ? type_is_integer(type) && member->width_bits <= type->size * 8
                        : member->offset_bits % 8 == 0;
    uint64_t width = member->width_bits ? member->width_bits : type->size * 8;
    return is_sound && type_is_complete(type) && member->offset_bits <= size * 8 &&
           width <= size * 8 - member->offset_bits;
}

/* The structure that a member holds by value, or NULL. */
static struct type_body *held_by(const struct member *member)
{
    const struct type *type = member->type;
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    return type_is_record(type) ? type->body : NULL;
}

static bool admit(struct type_body *body, uint64_t size, const struct member *member)
{
    const struct type_body *held = held_by(member);
    uint32_t weight = body->weight + 1 + (held ? held->weight : 0);
    uint32_t nesting = held ? held->nesting + 1 : 1;
    if (!fits(member, size) || (held && held->load) || weight > MAX_WEIGHT ||
        nesting > TYPE_MAX_NESTING)
        return false;
    body->weight = weight;
    body->nesting = MAX(body->nesting, nesting);
    return true;
}

bool type_define_layout(struct type *type, uint64_t size, uint32_t alignment,
                        struct member_list members)
{
    if (type_is_complete(type) || size > TYPE_MAX_SIZE ||
        alignment != power_of_two_at_least(alignment))
        return false;
    for (size_t i = 0; i < members.count; i++)
        if (!admit(type->body, size, &members.items[i]))
            return false;
    type->size = size;
    type->alignment = alignment;
    type->body->members = members;
    type_finish(type);
    return true;
}

/* `load` stays set until the end, so that admit() refuses a structure that is on the way here. */
static void load_with_contents(struct type_body *body, unsigned depth)
{
    if (!body || !body->load || body->is_loading || depth > TYPE_MAX_NESTING)
        return;
    body->is_loading = true;
    struct member_loader *loader = body->origin;
    size_t count = 0, kept = 0;
    struct member *members = loader->load(loader, &count);
    for (size_t i = 0; i < count; i++) {
        load_with_contents(held_by(&members[i]), depth + 1);
        if (admit(body, body->origin_id, &members[i]))
            members[kept++] = members[i];
    }
    if (kept < count)
        loader->complain(loader);
    body->members = (struct member_list){ members, kept };
    body->load = NULL;
}

static void load(struct type_body *body)
{
    load_with_contents(body, 0);
}

void type_define_lazily(struct type *type, uint64_t size, struct member_loader *loader)
{
    type->size = size;
    type->alignment = UINT32_C(1) << __builtin_ctzll(size | 8);
    type->body->load = load;
    type->body->origin = loader;
    type->body->origin_id = (uint32_t)size;
    type_finish(type);
}

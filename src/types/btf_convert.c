/* Turns BTF records into types. Members wait until they are asked for. */
#include "types/body.h"
#include "types/btf_file.h"
#include "types/construct.h"

/* Real chains of pointers, qualifiers and typedefs are short; a malformed one may be a cycle. */
#define MAX_CHAIN 64
#define INT_IS_SIGNED (UINT32_C(1) << 24)

static const struct type *convert(struct btf_file *file, uint32_t id, unsigned depth);

static struct member read_member(const struct btf_record *record, size_t index)
{
    uint32_t member_type = btf_record_word(record, index * 3 + 1);
    uint32_t offset = btf_record_word(record, index * 3 + 2);
    struct member member = {
        .name = btf_file_string(record->file, btf_record_word(record, index * 3)),
        .type = btf_convert(record->file, member_type),
        .offset_bits = record->flag ? offset & 0xffffff : offset,
        .width_bits = record->flag ? offset >> 24 : 0,
    };
    /* Without the flag, a bit-field's width and position are in its integer type. */
    struct btf_record integer = btf_file_record(record->file, member_type);
    if (!record->flag && integer.kind == RECORD_INT) {
        uint32_t encoding = btf_record_word(&integer, 0);
        member.offset_bits += encoding >> 16 & 0xff;
        if ((encoding & 0xff) != integer.size_or_type * 8)
            member.width_bits = encoding & 0xff;
    }
    return member;
}

static struct member read_parameter(const struct btf_record *record, size_t index)
{
    return (struct member){
        .name = btf_file_string(record->file, btf_record_word(record, index * 2)),
        .type = btf_convert(record->file, btf_record_word(record, index * 2 + 1)),
    };
}

static void load_members(struct type_body *body)
{
    struct btf_record record = btf_file_record(body->origin, body->origin_id);
    bool is_function = record.kind == RECORD_PROTOTYPE;
    size_t count = record.count;
    if (is_function && count && btf_record_word(&record, count * 2 - 1) == 0)
        count--; /* the ellipsis */
    struct member *members = NEW_ARRAY(record.file->arena, struct member, count);
    for (size_t i = 0; i < count; i++)
        members[i] = is_function ? read_parameter(&record, i) : read_member(&record, i);
    body->members = (struct member_list){ members, count };
}

static void load_enumerators(struct type_body *body)
{
    struct btf_record record = btf_file_record(body->origin, body->origin_id);
    size_t stride = record.kind == RECORD_ENUM64 ? 3 : 2;
    struct enumerator *items = NEW_ARRAY(record.file->arena, struct enumerator, record.count);
    for (size_t i = 0; i < record.count; i++) {
        uint64_t value = btf_record_word(&record, i * stride + 1);
        if (record.kind == RECORD_ENUM64)
            value |= (uint64_t)btf_record_word(&record, i * stride + 2) << 32;
        else if (record.flag)
            value = type_wrap(&type_int, value);
        items[i].name = btf_file_string(record.file, btf_record_word(&record, i * stride));
        items[i].value = (int64_t)value;
    }
    body->enumerators = (struct enumerator_list){ items, record.count };
}

static struct type *declare(const struct btf_record *record, uint32_t id, enum type_kind kind)
{
    struct arena *arena = record->file->arena;
    const char *keyword = kind == TYPE_STRUCT ? "struct" : kind == TYPE_UNION ? "union" : "enum";
    struct type *type = type_declare(
        arena, kind, record->name[0] ? arena_printf(arena, "%s %s", keyword, record->name) : NULL);
    type->body->origin = record->file;
    type->body->origin_id = id;
    return type;
}

static const struct type *define(const struct btf_record *record, uint32_t id, enum type_kind kind)
{
    struct type *type = declare(record, id, kind);
    type->size = record->size_or_type;
    type->alignment = UINT32_C(1) << __builtin_ctz(record->size_or_type | 8);
    type->is_signed = kind == TYPE_ENUM && record->flag;
    type->body->is_complete = true;
    type->body->load = kind == TYPE_ENUM ? load_enumerators : load_members;
    return type;
}

static const struct type *convert_number(const struct btf_record *record)
{
    struct arena *arena = record->file->arena;
    uint32_t size = record->size_or_type;
    const struct type *shape;
    if (record->kind == RECORD_FLOAT)
        shape = size == 4 ? &type_float : size == 8 ? &type_double : &type_long_double;
    else if (type_size_fits_register(size))
        shape = type_integer(size, btf_record_word(record, 0) & INT_IS_SIGNED);
    else
        shape = type_array_of(arena, &type_uint64, size / 8); /* __int128 */
    return shape ? type_alias(arena, record->name, shape) : NULL;
}

static const struct type *convert_prototype(const struct btf_record *record, uint32_t id,
                                            unsigned depth)
{
    struct type *type = declare(record, id, TYPE_FUNCTION);
    type->target = convert(record->file, record->size_or_type, depth);
    type->body->load = load_members;
    return type;
}

static const struct type *convert_record(const struct btf_record *record, uint32_t id,
                                         unsigned depth)
{
    struct btf_file *file = record->file;
    switch (record->kind) {
    case RECORD_INT:
    case RECORD_FLOAT:
        return convert_number(record);
    case RECORD_POINTER:
        return type_pointer_to(file->arena, convert(file, record->size_or_type, depth));
    case RECORD_ARRAY:
        return type_array_of(file->arena, convert(file, btf_record_word(record, 0), depth),
                             btf_record_word(record, 2));
    case RECORD_STRUCT:
        return define(record, id, TYPE_STRUCT);
    case RECORD_UNION:
        return define(record, id, TYPE_UNION);
    case RECORD_ENUM:
    case RECORD_ENUM64:
        return type_size_fits_register(record->size_or_type) ? define(record, id, TYPE_ENUM) : NULL;
    case RECORD_FORWARD:
        return declare(record, id, record->flag ? TYPE_UNION : TYPE_STRUCT);
    case RECORD_TYPEDEF:
        return type_alias(file->arena, record->name, convert(file, record->size_or_type, depth));
    case RECORD_PROTOTYPE:
        return convert_prototype(record, id, depth);
    case RECORD_VOLATILE:
    case RECORD_CONST:
    case RECORD_RESTRICT:
    case RECORD_TYPE_TAG:
    case RECORD_FUNCTION:
    case RECORD_VARIABLE:
        return convert(file, record->size_or_type, depth);
    case RECORD_NONE:
    case RECORD_SECTION:
    case RECORD_DECLARATION_TAG:
    case RECORD_KIND_COUNT:
        break;
    }
    return NULL;
}

static const struct type *convert(struct btf_file *file, uint32_t id, unsigned depth)
{
    struct btf_record record = btf_file_record(file, id);
    if (record.kind == RECORD_NONE || depth > MAX_CHAIN)
        return &type_void;
    const struct type **cached = &record.file->converted[id - record.file->first_id];
    if (!*cached) {
        const struct type *type = convert_record(&record, id, depth + 1);
        *cached = type ? type : &type_void;
    }
    return *cached;
}

const struct type *btf_convert(struct btf_file *file, uint32_t id)
{
    return convert(file, id, 0);
}

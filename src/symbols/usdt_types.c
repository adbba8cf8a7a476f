#include "symbols/usdt_types.h"

#include "base/table.h"
#include "symbols/elf_note.h"
#include "symbols/usdt_note.h"
#include "types/construct.h"
#include "types/foreign.h"

#define MAX_SECTION_SIZE (16 * MIB)

struct constant {
    const struct type *type;
    int64_t value;
};

struct declared_probe {
    VEC(const struct type *) natives;
    VEC(struct probe_argument) translations;
};

struct usdt_types {
    struct program_types interface;
    struct elf_file *file;
    bool is_read;
    struct table names;     /* struct type */
    struct table constants; /* struct constant */
    struct table probes;    /* struct declared_probe, by "provider:name" */
};

struct note_reader {
    struct usdt_types *all;
    struct arena *arena;
    uint64_t note_hash;
    struct reader record; /* `truncated` stands for any flaw */
    VEC(struct type *) by_number;
};

static uint32_t read_word(struct note_reader *r)
{
    return (uint32_t)read_le(&r->record, 4);
}

static bool require(struct note_reader *r, bool condition)
{
    r->record.truncated |= !condition;
    return !r->record.truncated;
}

static const char *read_name(struct note_reader *r)
{
    const char *name = read_text(&r->record);
    for (const char *at = name; *at; at++)
        require(r, *at >= ' ' && *at < 0x7f);
    return name;
}

/* Records refer only to earlier ones, so no chain of types is a cycle. */
static struct type *read_type(struct note_reader *r)
{
    uint32_t number = read_word(r);
    return r->by_number.items[require(r, number < r->by_number.count) ? number : 0];
}

static const struct type *read_target(struct note_reader *r)
{
    const struct type *target = read_type(r);
    size_t levels = 0;
    for (const struct type *each = target; each; each = each->target)
        levels++;
    return require(r, levels <= TYPE_MAX_NESTING) ? target : &type_void;
}

/* Of two providers' types with one name, the first stands, unless it is only declared. */
static void publish(struct note_reader *r, struct type *type)
{
    const struct type *earlier = type->name ? table_get_text(&r->all->names, type->name) : NULL;
    if (type->name && require(r, type->name[0]) && !(earlier && type_is_complete(earlier)))
        table_put_text(r->arena, &r->all->names, type->name, type);
}

static struct type *read_tag(struct note_reader *r, enum type_kind kind)
{
    const char *tag = read_name(r);
    struct type *type = type_declare_in_process(r->arena, kind, tag);
    type_set_identity(type, r->note_hash + r->by_number.count);
    publish(r, type);
    return type;
}

static struct type *read_number(struct note_reader *r, bool is_float)
{
    uint32_t size = read_word(r);
    const struct type *type = is_float ? type_float_of_size(size) : NULL;
    if (!is_float && type_size_fits_register(size))
        type = type_integer(size, read_word(r) != 0);
    return type ? arena_copy(r->arena, type, sizeof(*type)) : NULL;
}

static struct type *read_array(struct note_reader *r)
{
    const struct type *element = read_target(r);
    uint32_t count = read_word(r);
    return type_is_complete(element) ? type_array_of(r->arena, element, count) : NULL;
}

static struct type *read_enumeration(struct note_reader *r)
{
    struct type *type = read_tag(r, TYPE_ENUM);
    uint32_t size = read_word(r), is_signed = read_word(r), count = read_word(r);
    VEC(struct enumerator) items = { 0 };
    while (require(r, type_size_fits_register(size)) && items.count < count) {
        const char *name = read_name(r);
        struct constant constant = { type, (int64_t)read_le(&r->record, 8) };
        VEC_PUSH(r->arena, &items, (struct enumerator){ name, constant.value });
        if (!r->record.truncated && !table_get_text(&r->all->constants, name))
            table_put_text(r->arena, &r->all->constants, name,
                           arena_copy(r->arena, &constant, sizeof(constant)));
    }
    type_define_enumerators(type, (struct enumerator_list){ items.items, items.count });
    if (!r->record.truncated)
        type_resize_enumeration(type, size, is_signed != 0);
    return type;
}

static struct type *read_alias(struct note_reader *r)
{
    const char *name = read_name(r);
    struct type *type = type_alias(r->arena, name, read_type(r));
    publish(r, type);
    return type;
}

static void read_members(struct note_reader *r)
{
    struct type *type = read_type(r);
    uint32_t size = read_word(r), alignment = read_word(r), count = read_word(r);
    VEC(struct member) members = { 0 };
    while (!r->record.truncated && members.count < count) {
        struct member member = { .name = read_name(r) };
        member.type = read_type(r);
        member.offset_bits = read_le(&r->record, 8);
        member.width_bits = read_word(r);
        VEC_PUSH(r->arena, &members, member);
    }
    /* Only the structure's own number will do, not that of a typedef of it. */
    if (require(r, type_is_record(type) && type->name == type_tag(type)))
        require(r, type_define_layout(type, size, alignment,
                                      (struct member_list){ members.items, members.count }));
}

static void read_probe(struct note_reader *r)
{
    const char *provider = read_name(r);
    const char *key = arena_printf(r->arena, "%s:%s", provider, read_name(r));
    struct declared_probe *probe = NEW(r->arena, struct declared_probe);
    for (uint32_t left = read_word(r); require(r, left <= PROBE_MAX_ARGUMENTS) && left; left--) {
        const struct type *type = read_type(r);
        require(r, type_is_complete(type) && type->size <= 8 &&
                       (type_is_scalar(type) || type->kind == TYPE_FLOAT));
        VEC_PUSH(r->arena, &probe->natives, type);
    }
    for (uint32_t left = read_word(r); require(r, left <= PROBE_MAX_ARGUMENTS) && left; left--) {
        struct probe_argument argument = { .source = read_word(r) };
        argument.translated_name = read_name(r);
        /* By name, since a translator knows its input by a declaration of its own. */
        if (require(r, argument.source < probe->natives.count))
            argument.native_name = type_spell(r->arena, probe->natives.items[argument.source]);
        VEC_PUSH(r->arena, &probe->translations, argument);
    }
    if (!r->record.truncated && !table_get_text(&r->all->probes, key))
        table_put_text(r->arena, &r->all->probes, key, probe);
}

/* NULL if it is malformed. */
static struct type *read_type_record(struct note_reader *r, enum type_record kind)
{
    switch (kind) {
    case TYPE_RECORD_INTEGER:
    case TYPE_RECORD_FLOAT:
        return read_number(r, kind == TYPE_RECORD_FLOAT);
    case TYPE_RECORD_POINTER:
        return type_pointer_in_process(r->arena, read_target(r));
    case TYPE_RECORD_ARRAY:
        return read_array(r);
    case TYPE_RECORD_FUNCTION:
        return type_function(r->arena, read_target(r), (struct member_list){ 0 });
    case TYPE_RECORD_STRUCT:
        return read_tag(r, TYPE_STRUCT);
    case TYPE_RECORD_UNION:
        return read_tag(r, TYPE_UNION);
    case TYPE_RECORD_ENUM:
        return read_enumeration(r);
    case TYPE_RECORD_NAME:
        return read_alias(r);
    case TYPE_RECORD_MEMBERS:
        read_members(r);
        break;
    case TYPE_RECORD_PROBE:
        read_probe(r);
        break;
    }
    /* Every record takes a number, so that one of an unknown kind can be passed over. */
    return r->by_number.items[0];
}

static bool read_records(struct usdt_types *all, struct reader records)
{
    struct note_reader r = { .all = all,
                             .arena = &all->file->arena,
                             .note_hash = hash_bytes(records.at, records.left) };
    VEC_PUSH(r.arena, &r.by_number, arena_copy(r.arena, &type_void, sizeof(type_void)));
    while (records.left) {
        enum type_record kind = (enum type_record)read_le(&records, 4);
        size_t size = read_le(&records, 4);
        r.record = (struct reader){ read_bytes(&records, size), size };
        struct type *type = records.truncated ? NULL : read_type_record(&r, kind);
        if (!type || r.record.truncated)
            return false;
        VEC_PUSH(r.arena, &r.by_number, type);
    }
    return !records.truncated;
}

static struct usdt_types *read_notes(struct program_types *interface)
{
    struct usdt_types *all = (struct usdt_types *)interface;
    struct elf_file *file = all->file;
    struct elf_section section;
    bool was_read = all->is_read;
    all->is_read = true;
    if (was_read || !elf_file_section(file, TYPE_NOTE_SECTION, &section))
        return all;
    struct reader notes = { section.bytes, MIN(section.size, MAX_SECTION_SIZE) };
    AUTO_ARENA struct arena scratch = { 0 };
    struct table seen = { 0 };
    bool is_damaged = false;
    uint64_t other_version = TYPE_NOTE_VERSION;
    for (struct elf_note note; elf_note_next(&notes, &note);) {
        if (!elf_note_is_of(&note, TYPE_NOTE_OWNER) || note.type != TYPE_NOTE_TYPE)
            continue;
        /* Under link-time optimization, lld keeps a copy for each source file. */
        struct table_entry *copy =
            table_slot(&scratch, &seen, note.description.at, note.description.left);
        if (copy->value)
            continue;
        copy->value = all;
        uint64_t version = read_le(&note.description, 4);
        if (version == TYPE_NOTE_VERSION || note.description.truncated)
            is_damaged |= note.description.truncated || !read_records(all, note.description);
        else
            other_version = version;
    }
    if (other_version != TYPE_NOTE_VERSION)
        warn_at(file->warner, NOWHERE,
                "%s: the note of USDT argument types has version %lu, which needs a later dtrace; "
                "args[] are plain integers",
                file->path, other_version);
    if (is_damaged || notes.truncated)
        warn_at(file->warner, NOWHERE,
                "%s: the note of USDT argument types is damaged, so args[] may be plain integers",
                file->path);
    return all;
}

static const struct type *find(struct program_types *types, const char *name)
{
    return table_get_text(&read_notes(types)->names, name);
}

static const struct type *find_enumerator(struct program_types *types, const char *name,
                                          int64_t *value)
{
    const struct constant *constant = table_get_text(&read_notes(types)->constants, name);
    if (constant)
        *value = constant->value;
    return constant ? constant->type : NULL;
}

struct program_types *usdt_program_types(struct elf_file *file)
{
    if (!file->usdt_types) {
        file->usdt_types = NEW(&file->arena, struct usdt_types);
        *file->usdt_types = (struct usdt_types){ { find, find_enumerator, true }, file };
    }
    return &file->usdt_types->interface;
}

static const struct type *type_of_operand(const struct operand *operand)
{
    static const struct type *const by_size[][2] = {
        { &type_uint8, &type_int8 },
        { &type_uint16, &type_int16 },
        { &type_uint32, &type_int32 },
        { &type_uint64, &type_int64 },
    };
    return operand->is_float && operand->size >= 4
               ? type_float_of_size(operand->size)
               : by_size[__builtin_ctz(operand->size)][operand->is_signed];
}

void usdt_signature(struct elf_file *file, const struct usdt_site *site, struct arena *arena,
                    struct probe_signature *signature)
{
    struct usdt_operands operands;
    usdt_read_operands(file, site, arena, &operands);
    const struct declared_probe *declared =
        table_get_text(&read_notes(usdt_program_types(file))->probes,
                       arena_printf(arena, "%s:%s", site->provider, site->name));
    /* <sys/sdt.h> lets a site pass what it likes, whatever the provider file says. */
    if (declared && declared->natives.count != operands.count)
        declared = NULL;
    bool is_translated = declared && declared->translations.count;
    signature->count = is_translated ? declared->translations.count : operands.count;
    for (unsigned i = 0; i < signature->count; i++) {
        struct probe_argument *argument = &signature->arguments[i];
        if (is_translated)
            *argument = declared->translations.items[i];
        else
            *argument = (struct probe_argument){
                .native =
                    declared ? declared->natives.items[i] : type_of_operand(&operands.items[i]),
                .source = i,
            };
        argument->unreadable = operands.items[argument->source].unreadable;
    }
}

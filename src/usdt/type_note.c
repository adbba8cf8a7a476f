/* Writes the note that symbols/usdt_types.c reads. docs/usdt.md has its format. */
#include "base/table.h"
#include "symbols/usdt_note.h"
#include "types/construct.h"
#include "usdt/products.h"

/* Only pointers to arrays of structures that hold such pointers can go this deep. */
#define MAX_DEPTH 1000

struct writer {
    struct arena *arena;
    struct bytes note;
    size_t record_start;
    uint32_t record_count;
    struct table numbers; /* uint32_t, by the address of a type or of its body */
    struct table defined; /* a set of bodies */
    VEC(const struct type *) to_define;
    unsigned depth;
};

static void put(struct writer *w, uint64_t value, size_t size)
{
    bytes_append(w->arena, &w->note, &value, size);
}

static void put_name(struct writer *w, const char *name)
{
    bytes_append_text(w->arena, &w->note, name);
}

static void begin(struct writer *w, enum type_record kind)
{
    put(w, kind, 4);
    put(w, 0, 4);
    w->record_start = w->note.count;
}

static uint32_t end(struct writer *w)
{
    uint32_t size = (uint32_t)(w->note.count - w->record_start);
    memcpy(w->note.items + w->record_start - sizeof(size), &size, sizeof(size));
    return ++w->record_count;
}

static uint32_t put_words(struct writer *w, enum type_record kind, size_t count, uint64_t first,
                          uint64_t second)
{
    begin(w, kind);
    put(w, first, 4);
    if (count == 2)
        put(w, second, 4);
    return end(w);
}

/* Where the number is kept; 0 until the record is written. */
static uint32_t *number_slot(struct writer *w, const void *key)
{
    struct table_entry *entry = table_slot(w->arena, &w->numbers, (const void *)&key, sizeof(key));
    if (!entry->value)
        entry->value = NEW(w->arena, uint32_t);
    return entry->value;
}

static uint32_t number_of(struct writer *w, const struct type *type);
static void define(struct writer *w, const struct type *type);

static uint32_t number_of_tagged(struct writer *w, const struct type *type)
{
    uint32_t *number = number_slot(w, type->body);
    if (*number)
        return *number;
    /* C lets a pointer name an enumeration that is never defined. */
    bool is_enumeration = type->kind == TYPE_ENUM && type_is_complete(type);
    begin(w, is_enumeration             ? TYPE_RECORD_ENUM
             : type->kind == TYPE_UNION ? TYPE_RECORD_UNION
                                        : TYPE_RECORD_STRUCT);
    put_name(w, type_tag(type) ? strchr(type_tag(type), ' ') + 1 : "");
    if (is_enumeration) {
        struct enumerator_list enumerators = type_enumerators(type);
        put(w, type->size, 4);
        put(w, type->is_signed, 4);
        put(w, enumerators.count, 4);
        for (size_t i = 0; i < enumerators.count; i++) {
            put_name(w, enumerators.items[i].name);
            put(w, (uint64_t)enumerators.items[i].value, 8);
        }
    } else {
        VEC_PUSH(w->arena, &w->to_define, type);
    }
    *number = end(w);
    return *number;
}

/* The type without the name that a typedef gave it. */
static uint32_t put_shape(struct writer *w, const struct type *type)
{
    switch (type->kind) {
    case TYPE_INTEGER:
        return put_words(w, TYPE_RECORD_INTEGER, 2, type->size, type->is_signed);
    case TYPE_FLOAT:
        return put_words(w, TYPE_RECORD_FLOAT, 1, type->size, 0);
    case TYPE_POINTER:
        return put_words(w, TYPE_RECORD_POINTER, 1,
                         w->depth < MAX_DEPTH ? number_of(w, type->target) : 0, 0);
    case TYPE_FUNCTION:
        return put_words(w, TYPE_RECORD_FUNCTION, 1, number_of(w, type->target), 0);
    case TYPE_ARRAY:
        define(w, type->target);
        return put_words(w, TYPE_RECORD_ARRAY, 2, number_of(w, type->target), type->count);
    case TYPE_STRING:
        return put_words(w, TYPE_RECORD_ARRAY, 2, number_of(w, &type_char), type->size);
    case TYPE_STRUCT:
    case TYPE_UNION:
    case TYPE_ENUM:
        return number_of_tagged(w, type);
    case TYPE_VOID:
    case TYPE_STACK:
    case TYPE_SYMBOL:
        break;
    }
    return 0;
}

static uint32_t number_of(struct writer *w, const struct type *type)
{
    uint32_t *number = number_slot(w, type);
    if (*number || type == &type_void)
        return *number;
    w->depth++;
    *number = put_shape(w, type);
    w->depth--;
    if (type->name && type->name != type_tag(type) && type->kind != TYPE_STRING) {
        begin(w, TYPE_RECORD_NAME);
        put_name(w, type->name);
        put(w, *number, 4);
        *number = end(w);
    }
    return *number;
}

/* Writes a structure's members, after those of every structure that it holds by value. */
static void define(struct writer *w, const struct type *type)
{
    if (!type_is_record(type) || !type_is_complete(type))
        return;
    struct table_entry *entry =
        table_slot(w->arena, &w->defined, (const void *)&type->body, sizeof(void *));
    if (entry->value)
        return;
    entry->value = w;
    uint32_t number = number_of_tagged(w, type);
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count; i++) {
        define(w, members.items[i].type);
        number_of(w, members.items[i].type);
    }
    begin(w, TYPE_RECORD_MEMBERS);
    put(w, number, 4);
    put(w, type->size, 4);
    put(w, type->alignment, 4);
    put(w, members.count, 4);
    for (size_t i = 0; i < members.count; i++) {
        put_name(w, members.items[i].name);
        put(w, number_of(w, members.items[i].type), 4);
        put(w, members.items[i].offset_bits, 8);
        put(w, members.items[i].width_bits, 4);
    }
    end(w);
}

static void put_probe(struct writer *w, const char *provider, const struct probe_definition *probe)
{
    VEC_EACH (type, &probe->arguments)
        number_of(w, *type);
    begin(w, TYPE_RECORD_PROBE);
    put_name(w, provider);
    put_name(w, probe->name);
    put(w, probe->arguments.count, 4);
    VEC_EACH (type, &probe->arguments)
        put(w, number_of(w, *type), 4);
    put(w, probe->translated_types.count, 4);
    for (size_t i = 0; i < probe->translated_types.count; i++) {
        put(w, probe->sources.items[i], 4);
        char *text = arena_strdup(w->arena, probe->translated_types.items[i]);
        for (char *at = text; *at; at++)
            if (*at < ' ' || *at > '~')
                *at = ' ';
        put_name(w, text);
    }
    end(w);
}

struct type_note make_type_note(struct arena *arena, const struct provider_file *file)
{
    struct writer w = { arena };
    put(&w, sizeof(TYPE_NOTE_OWNER), 4);
    put(&w, 0, 4);
    put(&w, TYPE_NOTE_TYPE, 4);
    put_name(&w, TYPE_NOTE_OWNER);
    bytes_align(arena, &w.note, 4);
    size_t start = w.note.count;

    put(&w, TYPE_NOTE_VERSION, 4);
    VEC_EACH (provider, &file->providers)
        VEC_EACH (probe, &(*provider)->probes)
            put_probe(&w, (*provider)->name, probe);
    VEC_EACH (type, &file->types)
        number_of(&w, *type);
    for (size_t i = 0; i < w.to_define.count; i++)
        define(&w, w.to_define.items[i]);

    uint32_t size = (uint32_t)(w.note.count - start);
    memcpy(w.note.items + 4, &size, sizeof(size));
    bytes_align(arena, &w.note, 4);
    return (struct type_note){ w.note, arena_printf(arena, "unstir.types.%016lx",
                                                    hash_bytes(w.note.items, w.note.count)) };
}

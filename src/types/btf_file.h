/*
 * One BTF file: its records by id, and its names by hash. Private to this folder.
 *
 * libbpf would do, but it copies all 6 MB before parsing, finds a name by comparing it with every
 * other, and refuses a kind of record that is newer than itself. This reader maps the file where
 * the kernel allows, notes where each record starts, and indexes one namespace at a time.
 */
#pragma once

#include "types/btf.h"

/* Enumerators are looked up like the public namespaces; a match is the enumeration. */
#define BTF_NAME_ENUMERATOR (BTF_NAME_VARIABLE + 1)
#define BTF_NAMESPACE_COUNT (BTF_NAME_ENUMERATOR + 1)

/* The kinds of record, spelt out since a build's kernel headers may predate some. */
enum record_kind {
    RECORD_NONE,
    RECORD_INT,
    RECORD_POINTER,
    RECORD_ARRAY,
    RECORD_STRUCT,
    RECORD_UNION,
    RECORD_ENUM,
    RECORD_FORWARD,
    RECORD_TYPEDEF,
    RECORD_VOLATILE,
    RECORD_CONST,
    RECORD_RESTRICT,
    RECORD_FUNCTION,
    RECORD_PROTOTYPE,
    RECORD_VARIABLE,
    RECORD_SECTION,
    RECORD_FLOAT,
    RECORD_DECLARATION_TAG,
    RECORD_TYPE_TAG,
    RECORD_ENUM64,
    RECORD_KIND_COUNT,
};

struct btf_record {
    struct btf_file *file; /* the one that holds it, which may be the base */
    enum record_kind kind; /* RECORD_NONE for an id that names nothing */
    const char *name;
    uint32_t count; /* of members, enumerators or parameters */
    bool flag;
    uint32_t size_or_type;
    const uint8_t *extra; /* what follows the fixed part; known to lie within the file */
};

struct btf_index {
    struct btf_index_slot *slots;
    size_t capacity;
    unsigned scans; /* made in place of building it */
};

struct btf_file {
    struct btf_file *base; /* a module's ids and string offsets continue the kernel's */
    const char *module;
    struct arena *arena;
    void *mapping;
    size_t mapping_size;
    const uint8_t *records;
    const char *strings;
    uint32_t strings_size, first_string;
    uint32_t first_id, record_count;
    uint32_t *offsets;
    uint8_t *kinds;
    size_t records_of_kind[RECORD_KIND_COUNT], enumerator_count;
    const struct type **converted; /* by id - first_id; filled by btf_convert() */
    struct btf_index indexes[BTF_NAMESPACE_COUNT];
};

/* `file` starts zeroed but for base, module and arena. Close it even if opening fails. */
bool btf_file_open(struct btf_file *file, const char *path, struct error *err);
void btf_file_close(struct btf_file *file);

struct btf_record btf_file_record(struct btf_file *file, uint32_t id);
/* "" if the offset is out of range. */
const char *btf_file_string(const struct btf_file *file, uint32_t offset);
/* Word `index` of what follows a record's fixed part. */
uint32_t btf_record_word(const struct btf_record *record, size_t index);

/* The lowest id of the file's own that has the name, or 0. */
uint32_t btf_file_find(struct btf_file *file, unsigned space, const char *name);
void btf_file_each(struct btf_file *file, unsigned space,
                   void (*visit)(void *context, const char *module, const char *name),
                   void *context);

/* Never NULL: what cannot be understood is void. A function or variable gives its type. */
const struct type *btf_convert(struct btf_file *file, uint32_t id);

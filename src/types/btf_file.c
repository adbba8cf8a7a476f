#include "types/btf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/reader.h"
#include "base/table.h"

#define BTF_MAGIC 0xeb9f
#define MAX_FILE_SIZE (256 * MIB)
#define HEADER_SIZE 24
#define HEADER_WITH_LAYOUT_SIZE 32
#define RECORD_SIZE 12
/* Building an index costs several scans, and many runs want only a name or two. */
#define SCANS_BEFORE_INDEX 2
#define KIND_MASK 0x7f
#define COUNT_MASK 0xffffff

struct btf_index_slot {
    uint32_t id, name;
};

/* The bytes that follow a record: once, and for each of its elements. */
struct record_shape {
    uint8_t fixed, element;
};

static const struct record_shape shapes[RECORD_KIND_COUNT] = {
    [RECORD_INT] = { 4, 0 },      [RECORD_ARRAY] = { 12, 0 },   [RECORD_STRUCT] = { 0, 12 },
    [RECORD_UNION] = { 0, 12 },   [RECORD_ENUM] = { 0, 8 },     [RECORD_PROTOTYPE] = { 0, 8 },
    [RECORD_VARIABLE] = { 4, 0 }, [RECORD_SECTION] = { 0, 12 }, [RECORD_DECLARATION_TAG] = { 4, 0 },
    [RECORD_ENUM64] = { 0, 12 },
};

static const uint32_t kinds_of_namespace[BTF_NAMESPACE_COUNT] = {
    [BTF_NAME_STRUCT] = 1U << RECORD_STRUCT,
    [BTF_NAME_UNION] = 1U << RECORD_UNION,
    [BTF_NAME_ENUM] = 1U << RECORD_ENUM | 1U << RECORD_ENUM64,
    [BTF_NAME_TYPEDEF] = 1U << RECORD_TYPEDEF,
    [BTF_NAME_FUNCTION] = 1U << RECORD_FUNCTION,
    [BTF_NAME_VARIABLE] = 1U << RECORD_VARIABLE,
    [BTF_NAME_ENUMERATOR] = 1U << RECORD_ENUM | 1U << RECORD_ENUM64,
};

static uint32_t word_at(const uint8_t *bytes, size_t index)
{
    uint32_t word;
    memcpy(&word, bytes + index * sizeof(word), sizeof(word));
    return word;
}

static bool read_whole(struct btf_file *file, int fd)
{
    file->mapping = mmap(NULL, file->mapping_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (file->mapping == MAP_FAILED)
        return false;
    for (size_t done = 0; done < file->mapping_size;) {
        ssize_t got = read(fd, (char *)file->mapping + done, file->mapping_size - done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

static bool map_file(struct btf_file *file, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail(err, NOWHERE, errno, "cannot open %s", path);
    if (status.st_size < HEADER_SIZE || (uint64_t)status.st_size > MAX_FILE_SIZE)
        return fail(err, NOWHERE, 0, "%s is not BTF", path);
    file->mapping_size = (size_t)status.st_size;
    file->mapping = mmap(NULL, file->mapping_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file->mapping == MAP_FAILED && !read_whole(file, fd))
        return fail(err, NOWHERE, errno, "cannot read %s", path);
    return true;
}

/* Reads an offset and a size from the header, and gives that part of `body`. */
static struct reader section(struct reader *header, struct reader body)
{
    size_t offset = read_le(header, 4);
    size_t size = read_le(header, 4);
    (void)read_bytes(&body, offset);
    const uint8_t *bytes = read_bytes(&body, size);
    return (struct reader){ bytes, bytes ? size : 0, !bytes };
}

/* `layout` is where newer files give the shape of each kind, so that unknown ones can be skipped.
 */
static bool locate_records(struct btf_file *file, struct reader records, struct reader layout)
{
    size_t most = records.left / RECORD_SIZE + 1;
    file->records = records.at;
    file->offsets = must_calloc(most, sizeof(*file->offsets));
    file->kinds = must_calloc(most, sizeof(*file->kinds));
    uint32_t count = 0;
    while (records.left) {
        const uint8_t *record = read_bytes(&records, RECORD_SIZE);
        if (!record)
            return false;
        uint32_t info = word_at(record, 1);
        size_t kind = info >> 24 & KIND_MASK;
        struct record_shape shape;
        if (kind < RECORD_KIND_COUNT)
            shape = shapes[kind];
        else if (kind < layout.left / 4)
            shape = (struct record_shape){ layout.at[kind * 4], layout.at[kind * 4 + 1] };
        else
            return false;
        if (!read_bytes(&records, shape.fixed + (size_t)shape.element * (info & COUNT_MASK)))
            return false;
        file->offsets[count] = (uint32_t)(record - file->records);
        kind = kind < RECORD_KIND_COUNT ? kind : RECORD_NONE;
        file->kinds[count++] = (uint8_t)kind;
        file->records_of_kind[kind]++;
        if (kind == RECORD_ENUM || kind == RECORD_ENUM64)
            file->enumerator_count += info & COUNT_MASK;
    }
    file->record_count = count;
    file->converted = must_calloc((size_t)count + 1, sizeof(void *));
    return true;
}

bool btf_file_open(struct btf_file *file, const char *path, struct error *err)
{
    if (!map_file(file, path, err))
        return false;
    struct reader header = { file->mapping, file->mapping_size, false };
    struct reader body = header;
    if (read_le(&header, 2) != BTF_MAGIC)
        return fail(err, NOWHERE, 0, "%s is not BTF", path);
    (void)read_le(&header, 2); /* version and flags */
    size_t header_size = read_le(&header, 4);
    (void)read_bytes(&body, header_size);
    struct reader records = section(&header, body);
    struct reader strings = section(&header, body);
    struct reader layout = { 0 };
    if (header_size >= HEADER_WITH_LAYOUT_SIZE)
        layout = section(&header, body);

    file->strings = (const char *)strings.at;
    file->strings_size = (uint32_t)strings.left;
    file->first_string = file->base ? file->base->strings_size : 0;
    file->first_id = file->base ? file->base->record_count + 1 : 1;
    bool is_terminated = strings.left == 0 || strings.at[strings.left - 1] == 0;
    if (records.truncated || strings.truncated || !is_terminated ||
        !locate_records(file, records, layout))
        return fail(err, NOWHERE, 0, "the BTF in %s is malformed or of an unknown kind", path);
    return true;
}

void btf_file_close(struct btf_file *file)
{
    if (file->mapping && file->mapping != MAP_FAILED)
        (void)munmap(file->mapping, file->mapping_size);
    free(file->offsets);
    free(file->kinds);
    free((void *)file->converted);
    for (size_t i = 0; i < BTF_NAMESPACE_COUNT; i++)
        free(file->indexes[i].slots);
}

const char *btf_file_string(const struct btf_file *file, uint32_t offset)
{
    if (offset < file->first_string && file->base)
        file = file->base;
    offset -= file->first_string;
    return offset < file->strings_size ? file->strings + offset : "";
}

struct btf_record btf_file_record(struct btf_file *file, uint32_t id)
{
    if (id < file->first_id && file->base)
        file = file->base;
    uint32_t index = id - file->first_id;
    if (index >= file->record_count)
        return (struct btf_record){ .file = file, .name = "" };
    const uint8_t *bytes = file->records + file->offsets[index];
    return (struct btf_record){
        .file = file,
        .kind = file->kinds[index],
        .name = btf_file_string(file, word_at(bytes, 0)),
        .count = word_at(bytes, 1) & COUNT_MASK,
        .flag = word_at(bytes, 1) >> 31,
        .size_or_type = word_at(bytes, 2),
        .extra = bytes + RECORD_SIZE,
    };
}

uint32_t btf_record_word(const struct btf_record *record, size_t index)
{
    return word_at(record->extra, index);
}

/* Steps through the names of one namespace. Start it zeroed but for the first two members. */
struct name_walk {
    const struct btf_file *file;
    unsigned space;
    uint32_t record, element;
};

static bool next_name(struct name_walk *walk, struct btf_index_slot *found)
{
    const struct btf_file *file = walk->file;
    uint32_t wanted = kinds_of_namespace[walk->space];
    for (; walk->record < file->record_count; walk->record++, walk->element = 0) {
        /* Most namespaces have one kind of record, and most records are of other kinds. */
        if ((wanted & (wanted - 1)) == 0) {
            const uint8_t *next = memchr(file->kinds + walk->record, __builtin_ctz(wanted),
                                         file->record_count - walk->record);
            if (!next)
                return false;
            walk->record = (uint32_t)(next - file->kinds);
        }
        uint8_t kind = file->kinds[walk->record];
        if (!(wanted >> kind & 1))
            continue;
        const uint8_t *bytes = file->records + file->offsets[walk->record];
        bool lists_elements = walk->space == BTF_NAME_ENUMERATOR;
        if (walk->element == (lists_elements ? word_at(bytes, 1) & COUNT_MASK : 1))
            continue;
        if (lists_elements)
            bytes += RECORD_SIZE + (size_t)shapes[kind].element * walk->element;
        walk->element++;
        *found = (struct btf_index_slot){ file->first_id + walk->record, word_at(bytes, 0) };
        if (found->name || lists_elements)
            return true;
    }
    return false;
}

static size_t first_slot(const struct btf_index *index, const char *name)
{
    return hash_bytes(name, strlen(name)) & (index->capacity - 1);
}

static void build_index(struct btf_file *file, unsigned space)
{
    struct btf_index *index = &file->indexes[space];
    struct btf_index_slot entry;
    size_t count = space == BTF_NAME_ENUMERATOR ? file->enumerator_count : 0;
    for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++)
        count += kinds_of_namespace[space] >> kind & 1 ? file->records_of_kind[kind] : 0;
    index->capacity = power_of_two_at_least(count + count / 3 + 1);
    index->slots = must_calloc(index->capacity, sizeof(*index->slots));
    for (struct name_walk walk = { file, space, 0, 0 }; next_name(&walk, &entry);) {
        size_t at = first_slot(index, btf_file_string(file, entry.name));
        while (index->slots[at].id && index->slots[at].name != entry.name)
            at = (at + 1) & (index->capacity - 1);
        if (!index->slots[at].id)
            index->slots[at] = entry;
    }
}

static uint32_t scan(const struct btf_file *file, unsigned space, const char *name)
{
    struct btf_index_slot entry;
    for (struct name_walk walk = { file, space, 0, 0 }; next_name(&walk, &entry);) {
        const char *candidate = btf_file_string(file, entry.name);
        if (candidate[0] == name[0] && strcmp(candidate, name) == 0)
            return entry.id;
    }
    return 0;
}

uint32_t btf_file_find(struct btf_file *file, unsigned space, const char *name)
{
    struct btf_index *index = &file->indexes[space];
    if (!index->slots && index->scans++ < SCANS_BEFORE_INDEX)
        return scan(file, space, name);
    if (!index->slots)
        build_index(file, space);
    size_t at = first_slot(index, name);
    while (index->slots[at].id && strcmp(btf_file_string(file, index->slots[at].name), name) != 0)
        at = (at + 1) & (index->capacity - 1);
    return index->slots[at].id;
}

void btf_file_each(struct btf_file *file, unsigned space,
                   void (*visit)(void *context, const char *module, const char *name),
                   void *context)
{
    struct btf_index_slot entry;
    for (struct name_walk walk = { file, space, 0, 0 }; next_name(&walk, &entry);)
        visit(context, file->module, btf_file_string(file, entry.name));
}

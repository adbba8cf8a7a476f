#include "symbols/go_table.h"

#include "symbols/leb128.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U /* whose entries have one more word, a line number */
#define WORD 8
#define ENTRY_SIZE 8

struct go_table {
    struct go_functions functions;
    struct reader values;
};

struct header {
    uint64_t magic, count, text;
    struct reader names, values, functions;
};

static struct reader from_offset(struct reader whole, uint64_t offset)
{
    if (!read_bytes(&whole, offset))
        whole.left = 0;
    return whole;
}

static bool read_header(struct reader whole, struct header *header)
{
    struct reader reader = whole;
    header->magic = read_le(&reader, 4);
    read_le(&reader, 4); /* the sizes of an instruction and a pointer */
    header->count = read_le(&reader, WORD);
    read_le(&reader, WORD); /* the number of source files */
    header->text = read_le(&reader, WORD);
    header->names = from_offset(whole, read_le(&reader, WORD));
    read_bytes(&reader, 2 * sizeof(uint64_t)); /* the tables of source files */
    header->values = from_offset(whole, read_le(&reader, WORD));
    header->functions = from_offset(whole, read_le(&reader, WORD));
    return !reader.truncated && (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20);
}

static bool read_function(const struct header *header, size_t index, struct go_function *function)
{
    struct reader entry = from_offset(header->functions, index * ENTRY_SIZE);
    function->start = header->text + read_le(&entry, 4);
    struct reader details = from_offset(header->functions, read_le(&entry, 4));
    function->end = header->text + read_le(&entry, 4);

    read_le(&details, 4); /* its start again */
    struct reader name = from_offset(header->names, read_le(&details, 4));
    read_bytes(&details, 2 * sizeof(uint32_t)); /* about arguments and deferred calls */
    function->depths = (uint32_t)read_le(&details, 4);
    read_bytes(&details, (header->magic == MAGIC_1_18 ? 4 : 5) * sizeof(uint32_t) + 1);
    function->flags = (uint8_t)read_le(&details, 1);
    function->name = (const char *)name.at;
    return !entry.truncated && !details.truncated && name.left && function->start <= function->end;
}

const struct go_functions *go_functions_of(struct elf_file *file)
{
    if (file->go_table)
        return &file->go_table->functions;
    struct go_table *table = file->go_table = NEW(&file->arena, struct go_table);
    struct elf_section section, text;
    struct header header;
    if (!(elf_file_section(file, ".gopclntab", &section) ||
          elf_file_section(file, ".data.rel.ro.gopclntab", &section)) ||
        !section.bytes || !read_header((struct reader){ section.bytes, section.size }, &header))
        return &table->functions;
    /* The loader fills it in for a program that may lie anywhere. */
    if (!header.text && elf_file_section(file, ".text", &text))
        header.text = text.address;
    const uint8_t *last_end = memrchr(header.names.at, '\0', header.names.left);
    header.names.left = last_end ? (size_t)(last_end - header.names.at) : 0;
    table->values = header.values;

    for (size_t i = 0; i < header.count; i++) {
        struct go_function function;
        if (!read_function(&header, i, &function)) {
            warn_at(file->warner, NOWHERE, "%s: .gopclntab is damaged, so stacks may be cut short",
                    file->path);
            break;
        }
        VEC_PUSH(&file->arena, &table->functions, function);
    }
    return &table->functions;
}

static int locate(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct go_function *function = item;
    return address < function->start ? -1 : address >= function->end;
}

const struct go_function *go_function_at(struct elf_file *file, uint64_t address)
{
    const struct go_functions *all = go_functions_of(file);
    return all->count ? bsearch(&address, all->items, all->count, sizeof(all->items[0]), locate)
                      : NULL;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_one_rule(const struct go_function *function, struct unwind_rule *rule)
{
    if (begins_with(function->name, "runtime.sigreturn"))
        rule->kind = RULE_SIGNAL;
    else if (function->flags & GO_IS_OUTERMOST && !begins_with(function->name, "runtime.sigtramp"))
        rule->kind = RULE_OUTERMOST;
    else if (strcmp(function->name, "runtime.systemstack") ==
             0) /* its caller's stack may be lower */
        *rule = (struct unwind_rule){ .offset = 2 * WORD, RULE_OFFSET, UNWIND_RBP, .rbp_slot = 2 };
    else if (function->flags & GO_SWITCHES_STACK || !function->depths)
        rule->kind = RULE_NONE;
    else
        return false;
    return true;
}

/* The list has pairs: a change of the stack's depth, and for how many bytes of code it holds. */
void go_function_rows(const struct elf_file *file, const struct go_function *function,
                      struct arena *arena, unwind_rows *rows)
{
    struct unwind_row row = { function->start };
    if (has_one_rule(function, &row.rule)) {
        /* A signal handler returns to the first instruction, so the walk looks just before it. */
        row.address -= row.rule.kind == RULE_SIGNAL;
        VEC_PUSH(arena, rows, row);
        return;
    }
    struct reader list = from_offset(file->go_table->values, function->depths);
    for (uint32_t depth = UINT32_MAX; row.address < function->end;) {
        uint32_t change = (uint32_t)read_uleb(&list), length = (uint32_t)read_uleb(&list);
        if (!change || !length)
            break;
        depth += -(change & 1) ^ change >> 1;
        /* Whatever has a frame saves its caller's frame pointer first. */
        row.rule = (struct unwind_rule){ .offset = (int32_t)(depth + WORD),
                                         RULE_OFFSET,
                                         UNWIND_RSP,
                                         .rbp_slot = depth ? 2 : SLOT_UNCHANGED,
                                         .rbx_slot = SLOT_LOST };
        VEC_PUSH(arena, rows, row);
        row.address += MIN(length, function->end - row.address);
    }
}

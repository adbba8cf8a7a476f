/* Libraries and thread-local variables, from the dynamic loader's records in the program. */
#include <inttypes.h>
#include <limits.h>
#include <link.h>

#include "replay/gdb/server.h"

#define STACK_WORD_LIMIT (1U << 20)
#define LIST_LIMIT 65536
#define AUXILIARY_TYPE_LIMIT 4096
#define TLS_SLOT_SIZE 16
#define NO_TLS_BLOCK UINT64_MAX

/* glibc describes the fields of its link map for debuggers: a size, a count, then the offset. */
static const char *const tls_symbol_names[TLS_SYMBOL_COUNT] = {
    [TLS_MODULE_FIELD] = "_thread_db_link_map_l_tls_modid",
    [TLS_OFFSET_FIELD] = "_thread_db_link_map_l_tls_offset",
};

/* It follows the environment, where unsetenv() may have left more than one NULL. */
void add_auxiliary_vector(const struct server *server, const struct replay_thread *thread,
                          struct text *out)
{
    uint64_t at = thread->image.stack;
    at += (read_word(server, thread, at) + 2) * sizeof(uint64_t);
    for (unsigned i = 0; i < STACK_WORD_LIMIT && space_find(thread->task.space, at) &&
                         read_word(server, thread, at) - 1 >= AUXILIARY_TYPE_LIMIT;
         i++)
        at += sizeof(uint64_t);
    Elf64_auxv_t entry;
    do {
        entry = (Elf64_auxv_t){ 0 };
        if (out->size < PAGE_BYTES)
            read_memory(server, thread, at + out->size, &entry, sizeof(entry));
        text_add(out, &entry, sizeof(entry));
    } while (entry.a_type != AT_NULL);
}

/* What the kernel told the program of itself. */
struct layout {
    uint64_t headers, header_count, loader, entry;
};

static struct layout layout_of(const struct server *server, const struct replay_thread *thread)
{
    struct text vector = { 0 };
    uint64_t values[AT_ENTRY + 1] = { 0 };
    add_auxiliary_vector(server, thread, &vector);
    for (struct reader reader = { (const uint8_t *)vector.bytes, vector.size }; reader.left;) {
        uint64_t type = read_le(&reader, sizeof(type)), value = read_le(&reader, sizeof(value));
        if (type < COUNT_OF(values))
            values[type] = value;
    }
    free(vector.bytes);
    return (struct layout){ values[AT_PHDR], values[AT_PHNUM], values[AT_BASE], values[AT_ENTRY] };
}

/* The address of one of the program's segments, or 0. */
static uint64_t find_segment(const struct server *server, const struct replay_thread *thread,
                             struct layout layout, uint32_t type)
{
    uint64_t bias = 0;
    for (uint64_t i = 0; i < MIN(layout.header_count, PN_XNUM); i++) {
        Elf64_Phdr header = { 0 };
        read_memory(server, thread, layout.headers + i * sizeof(header), &header, sizeof(header));
        if (header.p_type == PT_PHDR)
            bias = layout.headers - header.p_vaddr;
        if (header.p_type == type)
            return header.p_vaddr + bias;
    }
    return 0;
}

static void read_name(const struct server *server, const struct replay_thread *thread,
                      uint64_t address, char name[PATH_MAX])
{
    name[read_memory(server, thread, address, name, PATH_MAX - 1)] = '\0';
}

const char *program_path(struct server *server, const struct replay_thread *thread)
{
    return local_path(server, thread, layout_of(server, thread).entry, thread->image.path);
}

bool loader_has_changed(struct server *server, const struct replay_thread *thread)
{
    struct layout layout = layout_of(server, thread);
    char name[PATH_MAX];
    read_name(server, thread, find_segment(server, thread, layout, PT_INTERP), name);
    const char *path = name[0] ? local_path(server, thread, layout.loader, name) : NULL;
    if (!path || !strcmp(path, name))
        return false;
    table_put_text(&server->arena, &server->served, name, (void *)path);
    return true;
}

static uint64_t first_link_map(const struct server *server, const struct replay_thread *thread)
{
    uint64_t at = find_segment(server, thread, layout_of(server, thread), PT_DYNAMIC);
    for (unsigned i = 0; at && i < LIST_LIMIT; i++, at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry = { 0 };
        read_memory(server, thread, at, &entry, sizeof(entry));
        if (entry.d_tag == DT_DEBUG && entry.d_un.d_ptr)
            return read_word(server, thread, entry.d_un.d_ptr + offsetof(struct r_debug, r_map));
        if (entry.d_tag == DT_NULL)
            break;
    }
    return 0;
}

void describe_libraries(struct server *server, const struct replay_thread *thread, struct text *xml)
{
    uint64_t at = first_link_map(server, thread);
    text_printf(xml, "<library-list-svr4 version='1.0'");
    if (at)
        text_printf(xml, " main-lm='0x%" PRIx64 "'", at);
    text_printf(xml, ">");
    struct link_map map;
    for (unsigned i = 0;
         i < LIST_LIMIT && read_memory(server, thread, at, &map, sizeof(map)) == sizeof(map);
         i++, at = (uint64_t)map.l_next) {
        char name[PATH_MAX];
        read_name(server, thread, (uint64_t)map.l_name, name);
        const char *path = i ? local_path(server, thread, (uint64_t)map.l_ld, name) : NULL;
        if (!path)
            continue;
        text_printf(xml, "<library name='");
        text_add_xml(xml, path);
        text_printf(xml,
                    "' lm='0x%" PRIx64 "' l_addr='0x%" PRIx64 "' l_ld='0x%" PRIx64 "' lmid='0x0'/>",
                    at, map.l_addr, (uint64_t)map.l_ld);
    }
    text_printf(xml, "</library-list-svr4>");
}

/* gdb offers to look symbols up whenever it has read a new file, and answers one at a time. */
void on_symbol(struct server *server, struct reader *request)
{
    char name[64] = "";
    uint64_t address = 0;
    if (!take_text(request, ":")) {
        address = take_hex(request);
        expect_text(request, ":");
    }
    take_hex_bytes(request, name, sizeof(name) - 1);
    size_t next = 0;
    for (size_t i = 0; i < TLS_SYMBOL_COUNT; i++) {
        if (!strcmp(name, tls_symbol_names[i])) {
            server->session.tls_symbols[i] = address;
            next = i + 1;
        }
    }
    reply_text(server, next < TLS_SYMBOL_COUNT ? "qSymbol:" : "OK");
    if (next < TLS_SYMBOL_COUNT)
        text_add_hex(&server->reply, tls_symbol_names[next], strlen(tls_symbol_names[next]));
}

static uint64_t read_field(const struct server *server, const struct replay_thread *thread,
                           uint64_t map, enum tls_symbol field)
{
    uint64_t description = server->session.tls_symbols[field];
    uint32_t offset = (uint32_t)read_word(server, thread, description + 2 * sizeof(uint32_t));
    return map && description ? read_word(server, thread, map + offset) : 0;
}

/* 0 if the thread has no block for the module yet. */
static uint64_t find_tls_block(const struct server *server, const struct replay_thread *thread,
                               uint64_t map)
{
    uint64_t base = thread->task.registers.fs_base;
    uint64_t below = read_field(server, thread, map, TLS_OFFSET_FIELD);
    if (base && below && below != NO_TLS_BLOCK)
        return base - below;
    bool is_program = !map || map == first_link_map(server, thread);
    uint64_t module = is_program ? 1 : read_field(server, thread, map, TLS_MODULE_FIELD);
    uint64_t slots = read_word(server, thread, base + sizeof(uint64_t));
    if (!module || module > read_word(server, thread, slots - TLS_SLOT_SIZE))
        return 0;
    uint64_t block = read_word(server, thread, slots + module * TLS_SLOT_SIZE);
    return block == NO_TLS_BLOCK ? 0 : block;
}

void on_tls_address(struct server *server, struct reader *request)
{
    const struct replay_thread *thread = find_thread(server, take_thread(request));
    expect_text(request, ",");
    uint64_t offset = take_hex(request);
    expect_text(request, ",");
    uint64_t map = take_hex(request), block = thread ? find_tls_block(server, thread, map) : 0;
    if (block)
        text_printf(&server->reply, "%" PRIx64, block + offset);
    else
        reply_text(server, "E01");
}

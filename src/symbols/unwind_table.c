#include "symbols/unwind_table.h"

#include "symbols/epilogues.h"
#include "symbols/go_table.h"

/* The rest is for the regions of processes. */
#define MOST_TABLE_NODES (MOST_NODES / 4 * 3)
#define MOST_ROWS ((size_t)MOST_TABLE_NODES * NODE_ROWS)
#define LONGEST_CLONE_TAIL 16
#define SHORTEST_CONTEXT_BASE 24
#define LONGEST_CONTEXT_BASE 32
#define FUNCTION_ALIGNMENT 16
#define MOST_DECODED_BYTES (512 * KIB)
#define MOST_DYNAMIC_BYTES 4096
_Static_assert(MOST_ROWS <= (size_t)NODE_ROWS * NODE_ROWS * NODE_ROWS && TREE_HEIGHT == 3,
               "a tree may be higher than a walk goes");

struct collector {
    struct elf_file *file;
    struct arena *arena;
    uint64_t entry;
    unwind_rows rows;
    unwind_rows function; /* of the one being added */
    size_t work, decoded_bytes;
    bool is_damaged;
};

/* The dynamic linker and static programs have no interpreter, but they need no library either. */
uint64_t program_entry(const struct elf_file *file)
{
    const struct elf_segment *dynamic = elf_file_segment(file, PT_DYNAMIC);
    if (!dynamic || elf_file_segment(file, PT_INTERP))
        return file->entry;
    AUTO_ARENA struct arena arena = { 0 };
    size_t size = MIN(dynamic->file_size, MOST_DYNAMIC_BYTES);
    struct reader tags = { elf_file_read(file, &arena, dynamic->address, size), size };
    for (; tags.at && !tags.truncated; read_le(&tags, sizeof(uint64_t)))
        if (read_le(&tags, sizeof(uint64_t)) == DT_NEEDED)
            return 0;
    return file->fd < 0 ? 0 : file->entry;
}

uint64_t unwind_table_origin(const struct elf_file *file)
{
    const struct elf_segment *first = elf_file_segment(file, PT_LOAD);
    return first ? first->address : 0;
}

static bool are_same(const struct unwind_rule *a, const struct unwind_rule *b)
{
    return a->offset == b->offset && a->kind == b->kind && a->base == b->base &&
           a->other == b->other && a->rbp_slot == b->rbp_slot && a->rbx_slot == b->rbx_slot;
}

/* It replaces whatever was said of later addresses. */
static void add_row(struct collector *collector, struct unwind_row row)
{
    unwind_rows *rows = &collector->rows;
    while (rows->count && rows->items[rows->count - 1].address >= row.address)
        rows->count--;
    if (!rows->count || !are_same(&rows->items[rows->count - 1].rule, &row.rule))
        VEC_PUSH(collector->arena, rows, row);
}

static void add_undescribed_code(struct collector *collector, uint64_t start, uint64_t end)
{
    if (end < start + FUNCTION_ALIGNMENT ||
        end - start > MOST_DECODED_BYTES - collector->decoded_bytes)
        return;
    collector->decoded_bytes += end - start;
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows rows = { 0 };
    const uint8_t *code = elf_file_read(collector->file, &arena, start, end - start);
    if (code)
        epilogue_rows(code, end - start, start, &arena, &rows);
    VEC_EACH (row, &rows)
        add_row(collector, *row);
}

/* The code that the kernel starts has no caller, whether or not anything says so. */
static void add_gap(struct collector *collector, uint64_t start, uint64_t end)
{
    uint64_t entry = collector->entry;
    add_row(collector, (struct unwind_row){ start });
    if (entry && entry >= start && entry < end && end - entry <= LONGEST_START) {
        add_row(collector, (struct unwind_row){ entry, { .kind = RULE_OUTERMOST } });
        return;
    }
    if (end - start < FUNCTION_ALIGNMENT)
        return;
    VEC_EACH (segment, &collector->file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            add_undescribed_code(collector, MAX(start, segment->address),
                                 MIN(end, segment->address + segment->file_size));
}

static void add_function(struct collector *collector)
{
    VEC_EACH (row, &collector->function)
        add_row(collector, *row);
    collector->work += collector->function.count;
    collector->function.count = 0;
}

static void add_go_code(struct collector *collector, const struct go_functions *functions)
{
    VEC_EACH (function, functions) {
        if (collector->work > MOST_ROWS)
            break;
        go_function_rows(collector->file, function, collector->arena, &collector->function);
        add_function(collector);
    }
}

/* glibc describes clone() only up to its system call, which is where a probe sees it. */
static bool is_tail_of_clone(struct collector *collector, uint64_t start, uint64_t end)
{
    static const uint8_t system_call[] = { 0x0f, 0x05 };
    if (end <= start || end - start > LONGEST_CLONE_TAIL ||
        collector->function.items[0].rule.kind != RULE_OUTERMOST)
        return false;
    const uint8_t *code =
        elf_file_read(collector->file, collector->arena, start, sizeof(system_call));
    return code && !memcmp(code, system_call, sizeof(system_call));
}

bool is_base_of_context(struct elf_file *file, const struct frame_description *description)
{
    /* mov %rbx, %rsp; mov (%rsp), %rdi. The size spares most functions the reading. */
    static const uint8_t first_bytes[] = { 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24 };
    uint64_t size = description->end - description->start;
    if (size < SHORTEST_CONTEXT_BASE || size > LONGEST_CONTEXT_BASE)
        return false;
    AUTO_ARENA struct arena arena = { 0 };
    const uint8_t *code = elf_file_read(file, &arena, description->start, sizeof(first_bytes));
    return code && !memcmp(code, first_bytes, sizeof(first_bytes));
}

unwind_rows unwind_table_rows(struct elf_file *file, struct arena *arena)
{
    struct collector collector = { file, arena, program_entry(file) };
    const struct frame_descriptions *described = eh_frame_descriptions(file);
    const struct go_functions *go = go_functions_of(file);
    bool has_go_code = go->count > 0;
    uint64_t end = 0;
    for (size_t i = 0; i <= described->count && collector.work <= MOST_ROWS; i++) {
        uint64_t start = i < described->count ? described->items[i].start : UINT64_MAX;
        if (has_go_code && go->items[0].start < start) {
            add_gap(&collector, end, go->items[0].start);
            add_go_code(&collector, go);
            end = go->items[go->count - 1].end;
            has_go_code = false;
        }
        if (i == described->count)
            break;
        collector.is_damaged |= !eh_frame_rows(&described->items[i], arena, &collector.function);
        /* `_start` may say that it has no caller only after its first instruction. */
        const struct unwind_row *last = &collector.function.items[collector.function.count - 1];
        if (start == collector.entry && last->rule.kind == RULE_OUTERMOST)
            collector.function.items[0].rule = last->rule;
        if (collector.function.count == 1 && end < start &&
            is_base_of_context(file, &described->items[i]))
            collector.function.items[0] =
                (struct unwind_row){ start - 1, { .kind = RULE_OUTERMOST } };
        if (!is_tail_of_clone(&collector, end, start))
            add_gap(&collector, end, start);
        add_function(&collector);
        end = described->items[i].end;
    }
    add_gap(&collector, end, UINT64_MAX);
    if (collector.is_damaged)
        warn_at(file->warner, NOWHERE,
                "%s: .eh_frame has bad instructions, so stacks may be cut short", file->path);
    return collector.rows;
}

/* Puts the rows in nodes, and leaves a row for each node. */
static void add_level(struct unwind_nodes *nodes, unwind_rows *rows)
{
    size_t made = 0;
    for (size_t first = 0; first < rows->count; first += NODE_ROWS) {
        union unwind_node *node = NEW(&nodes->arena, union unwind_node);
        memset(node->starts, 0xff, sizeof(node->starts));
        for (size_t i = 0; i < MIN(NODE_ROWS, rows->count - first); i++) {
            node->starts[i] = (uint32_t)rows->items[first + i].address;
            node->rules[i] = rows->items[first + i].rule;
        }
        struct unwind_rule link = { .offset = (int32_t)(FIRST_NODE + nodes->list.count),
                                    RULE_NODE };
        rows->items[made++] = (struct unwind_row){ node->starts[0], link };
        VEC_PUSH(&nodes->arena, &nodes->list, node);
    }
    rows->count = made;
}

uint32_t unwind_table_build(struct elf_file *file, struct unwind_nodes *nodes)
{
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows rows = unwind_table_rows(file, &arena);
    uint64_t origin = unwind_table_origin(file);
    size_t kept = 0;
    VEC_EACH (row, &rows) {
        uint64_t offset = row->address > origin ? row->address - origin : 0;
        kept = offset ? kept : 0;
        if (offset < NO_ROW)
            rows.items[kept++] = (struct unwind_row){ offset, row->rule };
    }
    rows.count = kept;
    if (kept < 2)
        return TABLE_NONE;
    if (nodes->list.count + kept / NODE_ROWS > MOST_TABLE_NODES) {
        warn_at(file->warner, NOWHERE,
                "%s: there is no room for more unwind tables, so stacks may be cut short",
                file->path);
        return TABLE_NONE;
    }
    while (rows.count > 1)
        add_level(nodes, &rows);
    return (uint32_t)rows.items[0].rule.offset;
}

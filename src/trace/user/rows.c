#include "trace/user/rows.h"

#include <string.h>

#define ALIGNMENT 8

size_t rows_size(const struct row_memory *rows)
{
    return MAX(rows->used, round_up(sizeof(struct gate), ALIGNMENT));
}

/* 0 if there is no room. */
static uint32_t append(struct row_memory *rows, const void *bytes, size_t size)
{
    size_t offset = rows_size(rows), end = offset + round_up(size, ALIGNMENT);
    if (end > rows->capacity) {
        if (rows->is_shared)
            return 0;
        rows->bytes = must_realloc(rows->bytes, 2 * end);
        memset(rows->bytes + rows->capacity, 0, 2 * end - rows->capacity);
        rows->capacity = 2 * end;
    }
    memcpy(rows->bytes + offset, bytes, size);
    rows->used = end;
    return (uint32_t)offset;
}

static uint32_t intern(struct row_memory *rows, const void *bytes, size_t size, bool *fits)
{
    struct table_entry *entry = table_slot(&rows->arena, &rows->interned, bytes, size);
    uint32_t offset = entry->value ? *(const uint32_t *)entry->value : append(rows, bytes, size);
    if (offset && !entry->value)
        entry->value = arena_copy(&rows->arena, &offset, sizeof(offset));
    *fits = *fits && offset;
    return offset;
}

static uint8_t word_of(enum operand_register name)
{
    return (uint8_t)(name == OPERAND_NO_REGISTER ? ROW_NO_REGISTER : name / ALIGNMENT);
}

static struct row_operand encode(const struct operand *operand, uint64_t address)
{
    struct row_operand row = { 0, ROW_NO_REGISTER, ROW_NO_REGISTER, 1, operand->size };
    /* Reading address 0 fires ERROR, where a value of 0 would mislead. */
    row.is_memory = operand->unreadable || operand->is_memory;
    if (operand->unreadable)
        return row;
    row.displacement = operand->displacement;
    row.base = word_of(operand->base);
    row.index = word_of(operand->index);
    row.scale = operand->scale;
    row.shift = operand->shift;
    row.is_signed = operand->is_signed;
    row.is_thread_local = operand->is_thread_local;
    /* Code that adds a register to a symbol's address is not relocatable, so its bias is 0. */
    if (operand->needs_bias && row.base == ROW_NO_REGISTER) {
        row.base = ROW_RIP;
        row.displacement = (int64_t)((uint64_t)row.displacement - address);
    }
    return row;
}

static uint8_t find_plain(const struct row_operand *operands, size_t count)
{
    static const uint8_t registers[] = { ROW_C_ARGUMENTS };
    unsigned plain = 0;
    for (size_t i = 0; i < MIN(count, COUNT_OF(registers)); i++) {
        const struct row_operand *one = &operands[i];
        if (one->base == registers[i] && one->index == ROW_NO_REGISTER && !one->displacement &&
            one->size == sizeof(uint64_t) && !one->is_memory && !one->is_thread_local)
            plain |= 1U << i;
    }
    return (uint8_t)plain;
}

uint32_t rows_add(struct row_memory *rows, const struct user_probe *probe,
                  const struct probe_point *point, struct clause_set clauses)
{
    struct row_operand operands[PROBE_MAX_ARGUMENTS + 1];
    struct operand zero = operand_of_size(sizeof(uint64_t), false);
    size_t count = MIN(point->operand_count, PROBE_MAX_ARGUMENTS);
    for (size_t i = 0; i <= count; i++)
        operands[i] = encode(i < count ? &point->operands[i] : &zero, point->address);

    bool fits = true;
    struct probe_row row = {
        .probe_id = probe->provided.probe.id,
        .pid = (uint32_t)probe->pid,
        .clauses = intern(rows, clauses.runs, clauses.count, &fits),
        .operand_count = (uint8_t)count,
        .guard = (uint8_t)point->guard,
        .condition = point->condition,
        .plain_operands = find_plain(operands, count),
    };
    row.operands = intern(rows, operands, (count + 1) * sizeof(operands[0]), &fits);
    for (enum probe_part part = 0; part < PROBE_PART_COUNT; part++) {
        const char *text = probe->provided.probe.parts[part];
        row.parts[part] = intern(rows, text, strlen(text) + 1, &fits);
    }
    if (point->guard == ROW_IF_OUTSIDE) {
        struct row_operand target = encode(&point->target, point->address);
        row.target = intern(rows, &target, sizeof(target), &fits);
        row.function_start = (int32_t)(point->function_address - point->address);
        row.function_size = (uint32_t)point->function_size;
    }
    return fits ? append(rows, &row, sizeof(row)) : 0;
}

bool rows_chain(struct row_memory *rows, uint32_t general, uint32_t row)
{
    struct probe_row *last = (void *)(rows->bytes + general);
    for (int length = 1; last->next; length++) {
        if (length == MOST_CHAINED_ROWS)
            return false;
        last = (void *)(rows->bytes + last->next);
    }
    __atomic_store_n(&last->next, row, __ATOMIC_RELEASE);
    return true;
}

void rows_share(struct row_memory *rows, void *shared, size_t size)
{
    if (rows->used)
        memcpy(shared, rows->bytes, rows->used);
    free(rows->bytes);
    rows->bytes = shared;
    rows->capacity = size;
    rows->is_shared = true;
}

void rows_free(struct row_memory *rows)
{
    if (!rows->is_shared)
        free(rows->bytes);
    arena_free(&rows->arena);
}

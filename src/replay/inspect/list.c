/* What `unstir ls` and `unstir ps` print. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/table.h"
#include "replay/inspect/inspect.h"
#include "replay/inspect/names.h"

#define LIST_LINE "%-20s %-16s %7s %9s  %-9s  "
#define PROCESS_LINE "%7s %7s %7s %9s %9s  %-9s  "
#define NUMBER_SIZE 24
#define DELETE 0x7f

void print_words(const uint8_t *bytes, size_t size, FILE *out)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] >= ' ' && bytes[i] != DELETE)
            (void)putc(bytes[i], out);
        else if (bytes[i] == '\n')
            (void)fputs("\\n", out);
        else if (bytes[i])
            (void)fprintf(out, "\\x%02x", bytes[i]);
        else if (i + 1 < size)
            (void)putc(' ', out);
    }
}

static const char *decimal(uint64_t value, char text[NUMBER_SIZE])
{
    (void)snprintf(text, NUMBER_SIZE, "%" PRIu64, value);
    return text;
}

static const char *size_text(uint64_t size, char text[NUMBER_SIZE])
{
    const char *unit = "KMGT";
    double value = (double)size / KIB;
    for (; value >= KIB && unit[1]; unit++)
        value /= KIB;
    (void)snprintf(text, NUMBER_SIZE, "%.1f%c", value, *unit);
    return text;
}

void list_heading(FILE *out)
{
    (void)fprintf(out, LIST_LINE "COMMAND\n", "NAME", "STARTED", "SIZE", "EVENTS", "END");
}

static const char *find_ending(struct log_reader *log, char name[EVENT_NAME_SIZE],
                               struct error *err)
{
    struct item item;
    if (!log_seek_last_block(log, err))
        return NULL;
    while (log_next(log, &item, err) == LOG_ITEM)
        if (item.type == ITEM_END)
            return item.ending.is_early ? "stopped" : status_name((int)item.ending.status, name);
    return "cut short";
}

bool list_recording(struct log_reader *log, const char *name, FILE *out, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct item item;
    enum log_result result = log_next(log, &item, err);
    if (result == LOG_DAMAGED)
        return false;
    if (result == LOG_OVER || item.type != ITEM_SETTINGS)
        return fail(err, NOWHERE, 0, "the recording is damaged: its first block is incomplete");
    const uint8_t *command = arena_copy(&arena, item.data, item.size);
    char started[NUMBER_SIZE] = "", size[NUMBER_SIZE], events[NUMBER_SIZE], status[EVENT_NAME_SIZE];
    time_t seconds = (time_t)(item.settings.start_ns / NS_PER_S);
    struct tm fields;
    if (localtime_r(&seconds, &fields))
        (void)strftime(started, sizeof(started), "%F %R", &fields);
    const char *ending = find_ending(log, status, err);
    if (!ending)
        return false;
    (void)fprintf(out, LIST_LINE, name, started, size_text(log_extent(log)->size, size),
                  decimal(log_extent(log)->event_count, events), ending);
    print_words(command, item.size, out);
    (void)putc('\n', out);
    return true;
}

struct process {
    uint32_t id, parent;
    uint64_t thread_count, living_count, first_event, last_event;
    int status;
    const uint8_t *command; /* of its last exec, or else its parent's */
    size_t command_size;
};

struct census {
    struct arena arena;
    VEC(struct process *) processes;
    struct table by_thread;
};

static void add_thread(struct census *census, uint32_t thread, struct process *process)
{
    table_slot(&census->arena, &census->by_thread, &thread, sizeof(thread))->value = process;
    process->thread_count++;
    process->living_count++;
}

static void add_process(struct census *census, uint32_t id, const struct process *parent,
                        uint64_t event)
{
    struct process *process = NEW(&census->arena, struct process);
    *process = (struct process){ .id = id, .first_event = event };
    if (parent) {
        process->parent = parent->id;
        process->command = parent->command;
        process->command_size = parent->command_size;
    }
    VEC_PUSH(&census->arena, &census->processes, process);
    add_thread(census, id, process);
}

static struct process *take_event(struct census *census, const struct event *event, uint64_t number)
{
    if (event->kind == EVENT_START)
        add_process(census, event->thread, NULL, number);
    struct process *process = table_get(&census->by_thread, &event->thread, sizeof(event->thread));
    if (process && event->kind == EVENT_EXIT && !--process->living_count) {
        process->last_event = number;
        process->status = (int)event->result;
    }
    return process;
}

static void take_effect(struct census *census, struct process *process, const struct item *item,
                        uint64_t number)
{
    if (item->type == ITEM_SPAWN && item->spawn.process == process->id) {
        add_thread(census, item->spawn.thread, process);
    } else if (item->type == ITEM_SPAWN) {
        add_process(census, item->spawn.thread, process, number);
    } else if (item->type == ITEM_EXEC) {
        size_t path_size = MIN(strnlen((const char *)item->data, item->size) + 1, item->size);
        process->command_size = item->size - path_size;
        process->command =
            arena_copy(&census->arena, item->data + path_size, process->command_size);
    }
}

static void print_process(const struct process *process, FILE *out)
{
    char texts[5][NUMBER_SIZE], status[EVENT_NAME_SIZE];
    bool has_ended = !process->living_count;
    (void)fprintf(out, PROCESS_LINE, decimal(process->id, texts[0]),
                  process->parent ? decimal(process->parent, texts[1]) : "-",
                  decimal(process->thread_count, texts[2]), decimal(process->first_event, texts[3]),
                  has_ended ? decimal(process->last_event, texts[4]) : "-",
                  has_ended ? status_name(process->status, status) : "-");
    print_words(process->command, process->command_size, out);
    (void)putc('\n', out);
}

bool list_processes(struct log_reader *log, struct event_counter counter, FILE *out,
                    struct error *err)
{
    struct census census = { 0 };
    struct process *process = NULL;
    struct item item;
    enum log_result result;
    while ((result = log_next(log, &item, err)) == LOG_ITEM) {
        uint64_t number = log_tell(log).events_before;
        if (item.type == ITEM_EVENT)
            process = take_event(&census, &item.event, number);
        else if (process)
            take_effect(&census, process, &item, number);
        if (item.type == ITEM_EVENT && counter.count)
            counter.count(counter.context, number, log_extent(log)->event_count);
    }
    if (counter.count)
        counter.count(counter.context, 0, 0);
    (void)fprintf(out, PROCESS_LINE "COMMAND\n", "PID", "PPID", "THREADS", "FIRST", "LAST", "END");
    VEC_EACH (each, &census.processes)
        print_process(*each, out);
    arena_free(&census.arena);
    return result == LOG_OVER;
}

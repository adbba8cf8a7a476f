/* What `unstir dump` prints. */
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "replay/inspect/inspect.h"
#include "replay/inspect/names.h"
#include "replay/machine/task.h"
#include "replay/record/syscalls.h"

#define INDENT "        "
#define LARGEST_ERRNO 4095
#define SMALL_NUMBER 0xffff

static void print_value(uint64_t value, FILE *out)
{
    if (value <= SMALL_NUMBER || (int64_t)value == (int8_t)value)
        (void)fprintf(out, "%" PRId64, (int64_t)value);
    else
        (void)fprintf(out, "0x%" PRIx64, value);
}

static void print_call(const struct event *event, FILE *out)
{
    const struct syscall *row = syscall_find(event->code);
    int64_t result = (int64_t)event->result;
    (void)putc('(', out);
    for (unsigned i = 0; row && i < row->argument_count; i++) {
        (void)fputs(i ? ", " : "", out);
        print_value(syscall_argument(&event->registers, i), out);
    }
    (void)fputs(event->kind == EVENT_SYSCALL ? ") = " : ")", out);
    if (event->kind != EVENT_SYSCALL)
        return;
    const char *error =
        result < 0 && result >= -LARGEST_ERRNO ? strerrorname_np((int)-result) : NULL;
    if (is_restart(result))
        (void)fputs("interrupted", out);
    else if (error)
        (void)fprintf(out, "-%s", error);
    else
        print_value(event->result, out);
}

static void print_registers(const struct general_registers *registers, FILE *out)
{
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        (void)fprintf(out, "%s%3s=%016" PRIx64 "%s", i % 4 ? " " : INDENT, x86_register_name(i),
                      registers->r[i], i % 4 == 3 ? "\n" : "");
}

static void print_event(const struct event *event, uint64_t number, FILE *out)
{
    char name[EVENT_NAME_SIZE];
    (void)fprintf(out, "%7" PRIu64 " %7u %12" PRIu64 " %#14" PRIx64 " %c %s", number, event->thread,
                  event->ticks, event->registers.pc, event->flags & EVENT_IN_PROCESS ? '*' : ' ',
                  event_name(event, name));
    if (event->kind == EVENT_SYSCALL || event->kind == EVENT_ENTER)
        print_call(event, out);
    else if (event->kind == EVENT_INSTRUCTION)
        (void)fprintf(out, " = 0x%" PRIx64, event->result);
    else if (event->kind == EVENT_EXIT)
        (void)fprintf(out, ": %s", status_name((int)event->result, name));
    (void)putc('\n', out);
}

static void print_range(const char *verb, uint64_t address, uint64_t size, FILE *out)
{
    (void)fprintf(out, "%s 0x%" PRIx64 "-0x%" PRIx64, verb, address, address + size);
}

static void print_protection(uint64_t protection, FILE *out)
{
    (void)fprintf(out, " %c%c%c", protection & PROT_READ ? 'r' : '-',
                  protection & PROT_WRITE ? 'w' : '-', protection & PROT_EXEC ? 'x' : '-');
}

static void print_map(const struct map *map, FILE *out)
{
    print_range("map", map->address, map->size, out);
    print_protection(map->protection, out);
    (void)putc(map->flags & MAPPED_SHARED ? 's' : 'p', out);
    if (map->file)
        (void)fprintf(out, " file %u at 0x%" PRIx64, map->file, map->offset);
}

static void print_file_effect(const struct item *item, FILE *out)
{
    (void)fprintf(out, "file %" PRIu64, item->place.file);
    if (item->type == ITEM_FILE_DATA) {
        (void)fprintf(out, ": %zu bytes at 0x%" PRIx64, item->size, item->place.offset);
    } else if (item->type == ITEM_FILE_CUT) {
        (void)fprintf(out, ": cut at 0x%" PRIx64, item->place.offset);
    } else {
        (void)fprintf(out, ", of %" PRIu64 " bytes, is ", item->place.offset);
        print_words(item->data, item->size, out);
    }
}

static void print_siginfo(const struct item *item, FILE *out)
{
    siginfo_t info = { 0 };
    memcpy(&info, item->data, MIN(item->size, sizeof(info)));
    (void)fprintf(out, "si_code %d", info.si_code);
    if (is_fault(&info))
        (void)fprintf(out, ", at 0x%" PRIxPTR, (uintptr_t)info.si_addr);
    else if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_signo == SIGCHLD)
        (void)fprintf(out, ", from pid %d", info.si_pid);
}

static void print_effect(const struct item *item, FILE *out)
{
    const struct span *span = &item->span;
    (void)fputs(INDENT, out);
    switch (item->type) {
    case ITEM_WRITE:
        (void)fprintf(out, "write %zu bytes at 0x%" PRIx64, item->size, item->number);
        break;
    case ITEM_REGISTERS:
        (void)fprintf(out, "set registers, with rip 0x%" PRIx64, item->registers.general.pc);
        break;
    case ITEM_VECTORS:
        (void)fputs("set vector registers", out);
        break;
    case ITEM_MAP:
        print_map(&item->map, out);
        break;
    case ITEM_UNMAP:
        print_range("unmap", span->address, span->size, out);
        break;
    case ITEM_PROTECT:
        print_range("protect", span->address, span->size, out);
        print_protection(span->value, out);
        break;
    case ITEM_ADVISE:
        print_range("discard", span->address, span->size, out);
        break;
    case ITEM_REMAP:
        print_range("move", item->remap.old_address, item->remap.old_size, out);
        print_range(" to", item->remap.address, item->remap.size, out);
        break;
    case ITEM_SPAWN:
        (void)fprintf(out, "start thread %u of process %u", item->spawn.thread,
                      item->spawn.process);
        break;
    case ITEM_SELECT:
        (void)fprintf(out, "in thread %" PRIu64 ":", item->number);
        break;
    case ITEM_EXEC:
    case ITEM_NAME:
        (void)fputs(item->type == ITEM_EXEC ? "exec " : "name ", out);
        print_words(item->data, item->size, out);
        break;
    case ITEM_OUTPUT:
    case ITEM_OUTPUT_DATA:
        (void)fprintf(out, "output %" PRIu64 " bytes to stream %" PRIu64,
                      item->type == ITEM_OUTPUT ? span->size : item->size,
                      item->type == ITEM_OUTPUT ? span->value : item->number);
        break;
    case ITEM_FILE:
    case ITEM_FILE_DATA:
    case ITEM_FILE_CUT:
        print_file_effect(item, out);
        break;
    case ITEM_CHECKSUM:
        print_range("checksum", span->address, span->size, out);
        (void)fprintf(out, " = %08" PRIx64, span->value);
        break;
    case ITEM_CLOCK:
        (void)fprintf(out, "clock %" PRIu64 ".%09" PRIu64, item->clocks.real_ns / NS_PER_S,
                      item->clocks.real_ns % NS_PER_S);
        break;
    case ITEM_SIGINFO:
        print_siginfo(item, out);
        break;
    default:
        (void)fprintf(out, "item of type %u, with %zu bytes", item->type, item->size);
    }
    (void)putc('\n', out);
}

static void print_ending(const struct item *item, FILE *out)
{
    char name[EVENT_NAME_SIZE];
    if (item->ending.is_early) {
        (void)fputs("stopped: ", out);
        print_words(item->data, item->size, out);
        (void)putc('\n', out);
    } else {
        (void)fprintf(out, "ended: %s\n", status_name((int)item->ending.status, name));
    }
}

bool dump_events(struct log_reader *log, const struct dump_options *options,
                 struct event_counter counter, FILE *out, struct error *err)
{
    struct item item;
    enum log_result result;
    bool is_shown = false;
    (void)fprintf(out, "%7s %7s %12s %14s   %s\n", "EVENT", "THREAD", "TICKS", "ADDRESS", "WHAT");
    while ((result = log_next(log, &item, err)) == LOG_ITEM && item.type != ITEM_END) {
        uint64_t number = log_tell(log).events_before;
        if (number > options->last || ferror(out))
            return true;
        if (item.type != ITEM_EVENT) {
            if (is_shown && options->shows_effects)
                print_effect(&item, out);
            continue;
        }
        is_shown =
            number >= options->first && (!options->thread || options->thread == item.event.thread);
        if (counter.count)
            counter.count(counter.context, is_shown ? 0 : number, log_extent(log)->event_count);
        if (is_shown)
            print_event(&item.event, number, out);
        if (is_shown && options->shows_registers)
            print_registers(&item.event.registers, out);
    }
    if (counter.count)
        counter.count(counter.context, 0, 0);
    if (result == LOG_ITEM)
        print_ending(&item, out);
    else if (result == LOG_OVER)
        (void)fputs("cut short\n", out);
    return result != LOG_DAMAGED;
}

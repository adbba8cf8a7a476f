/* Registers and memory. A write makes the throwaway copy, and goes there. */
#include "replay/gdb/condition.h"
#include "replay/gdb/registers.h"
#include "replay/gdb/server.h"
#include "replay/play/copy.h"

static uint64_t components_of(const struct server *server)
{
    return cache_config(server->replayer->cache)->xcr0;
}

struct replay_thread *shown_thread(const struct server *server, struct replay_thread *thread)
{
    return thread && server->copy && server->copy->id == thread->id ? server->copy : thread;
}

static struct replay_thread *general_thread(const struct server *server)
{
    return shown_thread(server, find_thread(server, server->session.general));
}

bool copy_is_at_home(const struct server *server)
{
    const struct general_registers *now = &server->copy->task.registers.general;
    struct registers home = registers_shown(replay_find_thread(server->replayer, server->copy->id));
    return now->pc == home.general.pc && now->r[RSP] == home.general.r[RSP];
}

void discard_copy(struct server *server)
{
    if (server->copy)
        set_sequel(server, SEQUEL_NONE);
    copy_close(server->copy);
    server->copy = NULL;
    server->has_copy_run = false;
}

/* A copy has one thread. While that is at home, it can become any other of its process. */
static struct replay_thread *writable_thread(struct server *server, bool needs_registers)
{
    struct replay_thread *thread = general_thread(server), *copy = server->copy;
    struct register_file file;
    if (!thread || thread == copy)
        return thread;
    if (copy && copy->process == thread->process && !needs_registers)
        return copy;
    if (copy && (copy->process != thread->process || !copy_is_at_home(server)))
        return NULL;
    if (!copy)
        copy = server->copy = copy_open(server->replayer, thread, &(struct error){ 0 });
    if (copy) {
        copy->id = thread->id;
        registers_get(server->replayer, thread, &file);
        registers_set(server->replayer, copy, &file);
    }
    return copy;
}

static void add_from_file(struct server *server, const struct register_file *file,
                          struct register_place place)
{
    uint8_t bytes[REGISTER_SIZE_LIMIT] = { 0 };
    memcpy(bytes, (const uint8_t *)file + place.offset, place.stored_size);
    text_add_hex(&server->reply, bytes, place.size);
}

static bool find_value(const struct server *server, struct replay_thread *thread, uint64_t number,
                       struct register_file *file, struct register_place *place)
{
    if (!thread || !register_find(components_of(server), number, place))
        return false;
    if (place->offset < sizeof(file->registers))
        file->registers = registers_shown(thread);
    else
        registers_get(server->replayer, thread, file);
    return true;
}

void add_register(struct server *server, struct replay_thread *thread, uint64_t number)
{
    struct register_file file;
    struct register_place place;
    if (find_value(server, thread, number, &file, &place))
        add_from_file(server, &file, place);
    else
        reply_text(server, "E01");
}

void on_read_register(struct server *server, struct reader *request)
{
    add_register(server, general_thread(server), take_hex(request));
}

void on_read_registers(struct server *server, struct reader *request)
{
    struct replay_thread *thread = general_thread(server);
    struct register_file file;
    struct register_place place;
    (void)request;
    if (thread)
        registers_get(server->replayer, thread, &file);
    for (uint64_t i = 0; register_find(components_of(server), i, &place); i++) {
        if (thread)
            add_from_file(server, &file, place);
        /* Unavailable, in a child that has ended. After an error gdb could not leave that child. */
        for (size_t byte = 0; !thread && byte < place.size; byte++)
            reply_text(server, "xx");
    }
}

/* The request has values from the register `number` on. */
static void write_registers(struct server *server, struct reader *request, uint64_t number)
{
    struct replay_thread *copy = request->truncated ? NULL : writable_thread(server, true);
    struct register_file file;
    struct register_place place;
    uint8_t bytes[REGISTER_SIZE_LIMIT];
    if (copy)
        registers_get(server->replayer, copy, &file);
    for (; copy && request->left; number++) {
        if (!register_find(components_of(server), number, &place) ||
            take_hex_bytes(request, bytes, place.size) != place.size)
            copy = NULL;
        else
            memcpy((uint8_t *)&file + place.offset, bytes, place.stored_size);
    }
    reply_text(server, copy ? "OK" : "E01");
    if (!copy)
        return;
    registers_set(server->replayer, copy, &file);
    if (server->has_copy_run && copy_is_at_home(server))
        set_sequel(server, SEQUEL_FORGET);
}

void on_write_register(struct server *server, struct reader *request)
{
    uint64_t number = take_hex(request);
    expect_text(request, "=");
    write_registers(server, request, number);
}

void on_write_registers(struct server *server, struct reader *request)
{
    write_registers(server, request, 0);
}

/* How much of the range is the program's own. The reserved range is in no area. */
static size_t own_size(const struct task *task, uint64_t address, size_t size)
{
    uint64_t end = address;
    for (const struct area *area; end - address < size && (area = space_find(task->space, end));)
        end = area->end;
    return MIN(size, end - address);
}

size_t read_memory(const struct server *server, const struct replay_thread *thread,
                   uint64_t address, void *bytes, size_t size)
{
    if (server->copy && server->copy->process == thread->process)
        thread = server->copy;
    return task_read(&thread->task, address, bytes, own_size(&thread->task, address, size));
}

uint64_t read_word(const struct server *server, const struct replay_thread *thread,
                   uint64_t address)
{
    uint64_t word = 0;
    read_memory(server, thread, address, &word, sizeof(word));
    return word;
}

static struct span take_span(struct reader *request)
{
    struct span span = { take_hex(request) };
    expect_text(request, ",");
    span.size = take_hex(request);
    return span;
}

void on_read_memory(struct server *server, struct reader *request)
{
    uint8_t bytes[PACKET_LIMIT / 2];
    const struct replay_thread *thread = general_thread(server);
    struct span span = take_span(request);
    size_t size =
        thread ? read_memory(server, thread, span.address, bytes, MIN(span.size, sizeof(bytes)))
               : 0;
    if (size)
        text_add_hex(&server->reply, bytes, size);
    else
        reply_text(server, "E0e");
}

void on_write_memory(struct server *server, struct reader *request)
{
    uint8_t decoded[PACKET_LIMIT / 2];
    struct span span = take_span(request);
    expect_text(request, ":");
    const uint8_t *bytes = decoded;
    if (server->packet.bytes[0] == 'X')
        bytes = read_bytes(request, span.size);
    else if (take_hex_bytes(request, decoded, sizeof(decoded)) != span.size)
        request->truncated = true;
    struct replay_thread *copy =
        span.size && !request->truncated ? writable_thread(server, false) : NULL;
    bool is_written = copy && own_size(&copy->task, span.address, span.size) == span.size &&
                      task_write(&copy->task, span.address, bytes, span.size) == span.size;
    reply_text(server, is_written || !span.size ? "OK" : "E0e");
}

struct subject {
    const struct server *server;
    struct replay_thread *thread;
};

static bool subject_register(void *context, uint64_t number, uint64_t *value)
{
    const struct subject *subject = context;
    struct register_file file;
    struct register_place place;
    if (!find_value(subject->server, subject->thread, number, &file, &place) ||
        place.size > sizeof(*value))
        return false;
    memcpy(value, (const uint8_t *)&file + place.offset, place.stored_size);
    return true;
}

static bool subject_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct subject *subject = context;
    return read_memory(subject->server, subject->thread, address, bytes, size) == size;
}

bool accepts_condition(void *context, const void *condition, struct replay_thread *thread)
{
    struct subject subject = { context, thread };
    return condition_may_hold(
        condition, (struct condition_subject){ &subject, subject_register, subject_memory });
}

#include "consumer/consumer.h"

#include "consumer/actions.h"
#include "consumer/queue.h"

struct consumer {
    const struct schema *schema;
    const struct shared_memory *memory;
    const struct options *options;
    const struct consumer_host *host;
    struct buffer_set buffers;
    struct record_queue queue;
    struct value_list operands;
    uint64_t malformed; /* places skipped in this pass */
    struct totals totals;
    struct output output;
    struct printer *printer;
    struct reporter reporter;
    struct performer performer;
};

static struct printer *open_printer(struct output *output, struct namer namer,
                                    const struct program *program)
{
    switch (namer.options->oformat) {
    case OUTPUT_JSON:
        return json_printer_open(output, namer);
    case OUTPUT_FOLDED:
    case OUTPUT_FLAMEGRAPH:
        return profile_printer_open(output, namer, program);
    case OUTPUT_TEXT:
        break;
    }
    return text_printer_open(output, namer);
}

struct consumer *consumer_open(const struct schema *schema, const struct shared_memory *memory,
                               struct options *options, const struct consumer_host *host,
                               const char *output_path, struct error *err)
{
    struct consumer *consumer = must_calloc(1, sizeof(*consumer));
    if (!output_open(&consumer->output, output_path, err)) {
        free(consumer);
        return NULL;
    }
    consumer->schema = schema;
    consumer->memory = memory;
    consumer->options = options;
    consumer->host = host;

    struct namer namer = { .host = host, .options = options };
    buffer_set_init(&consumer->buffers, memory, BUFFER_RECORDS);
    totals_init(&consumer->totals, schema, memory, namer);
    consumer->printer = open_printer(&consumer->output, namer, schema->program);
    consumer->reporter = (struct reporter){
        .schema = schema,
        .memory = memory,
        .options = options,
        .host = host,
        .output = &consumer->output,
        .printer = consumer->printer,
    };
    reporter_init(&consumer->reporter);
    consumer->performer = (struct performer){
        .options = options,
        .output = &consumer->output,
        .printer = consumer->printer,
        .totals = &consumer->totals,
        .reporter = &consumer->reporter,
    };
    return consumer;
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    performer_free(&consumer->performer);
    reporter_free(&consumer->reporter);
    consumer->printer->close(consumer->printer);
    output_close(&consumer->output);
    totals_free(&consumer->totals);
    value_list_free(&consumer->operands);
    queue_free(&consumer->queue);
    buffer_set_free(&consumer->buffers);
    free(consumer);
}

static struct record_header header_of(const struct record *record)
{
    struct record_header header;
    memcpy(&header, record->bytes, sizeof(header));
    return header;
}

static struct reader body_of(const struct record *record)
{
    size_t skipped = sizeof(struct record_header);
    return (struct reader){ .at = record->bytes + skipped, .left = record->size - skipped };
}

/* A record, and those around it, which tell where its firing begins and ends. */
struct record_window {
    const struct record *previous, *current, *next; /* the outer two may be NULL */
};

static bool is_row_of_same_firing(const struct record *other, const struct record_header *header)
{
    if (!other || other->timestamp_ns != header->timestamp_ns)
        return false;
    struct record_header others = header_of(other);
    return others.clause < RECORD_COMMITTED && others.probe_id == header->probe_id &&
           others.cpu == header->cpu;
}

static bool consume_actions(struct consumer *consumer, const struct record *record,
                            uint64_t firing_ns)
{
    struct reader body = body_of(record);
    while (body.left) {
        uint64_t index = read_le(&body, sizeof(index));
        if (index >= consumer->schema->actions.count)
            return false;
        const struct recorded_action *recorded = &consumer->schema->actions.items[index];
        if ((record->is_untrusted && trusted_action_name(recorded->action->kind)) ||
            !values_decode(&consumer->operands, &recorded->fields, &body, consumer->host))
            return false;
        perform_action(&consumer->performer, recorded, &consumer->operands, firing_ns);
    }
    return true;
}

static bool consume_fault(struct consumer *consumer, struct record_origin origin,
                          struct reader body)
{
    struct fault_report fault;
    fault.clause = (uint32_t)read_le(&body, sizeof(fault.clause));
    fault.site = (uint32_t)read_le(&body, sizeof(fault.site));
    fault.fault = read_le(&body, sizeof(fault.fault));
    fault.value = read_le(&body, sizeof(fault.value));
    return !body.truncated && report_fault(&consumer->reporter, origin, fault);
}

/* Any record but a commit. False if it is malformed. */
static bool consume_record(struct consumer *consumer, struct record_window window)
{
    struct record_header header = header_of(window.current);
    const struct probe *probe =
        consumer->host->probe_by_id(consumer->host->context, header.probe_id);
    if (!probe || header.clause == RECORD_COMMITTED)
        return false;
    struct record_origin origin = {
        .probe = probe,
        .timestamp_ns = header.timestamp_ns,
        .cpu = header.cpu,
        .clause = header.clause,
        .is_first = !is_row_of_same_firing(window.previous, &header),
        .is_last = !is_row_of_same_firing(window.next, &header),
    };
    if (header.clause == RECORD_FAULT)
        return consume_fault(consumer, origin, body_of(window.current));

    consumer->printer->begin_record(consumer->printer, &origin);
    bool is_sound = consume_actions(consumer, window.current, header.timestamp_ns);
    consumer->printer->end_record(consumer->printer);
    return is_sound;
}

static void consume_commit(struct consumer *consumer, const struct record *commit)
{
    struct reader body = body_of(commit);
    struct record previous = { 0 };
    struct record current = { 0 };
    struct record next = { 0 };
    enum framing framing = read_record(&body, &next);
    while (framing == FRAME_FOUND) {
        previous = current;
        current = next;
        current.is_untrusted = commit->is_untrusted;
        framing = read_record(&body, &next);
        struct record_window window = { previous.bytes ? &previous : NULL, &current,
                                        framing == FRAME_FOUND ? &next : NULL };
        consumer->malformed += !consume_record(consumer, window);
    }
    consumer->malformed += framing == FRAME_MALFORMED;
}

static void consume_queue(struct consumer *consumer, size_t count)
{
    const struct record *records = consumer->queue.records;
    for (size_t i = 0; i < count && !consumer->output.has_failed; i++) {
        struct record_window window = { i ? &records[i - 1] : NULL, &records[i],
                                        i + 1 < count ? &records[i + 1] : NULL };
        if (header_of(&records[i]).clause == RECORD_COMMITTED)
            consume_commit(consumer, &records[i]);
        else
            consumer->malformed += !consume_record(consumer, window);
    }
}

static void consume_buffers(struct consumer *consumer, enum taking taking)
{
    const struct options *options = consumer->options;
    uint64_t limit = UINT64_MAX;
    if (taking == TAKE_RING)
        limit = options->bufsize ? options->bufsize : consumer->memory->geometry.record_capacity;

    uint64_t start_ns = probe_clock_ns(consumer->memory);
    buffer_set_take(&consumer->buffers, taking);
    consumer->malformed += queue_add(&consumer->queue, &consumer->buffers, limit);
    if (options->temporal)
        queue_sort(&consumer->queue);
    size_t due = consumer->queue.count;
    if (taking == TAKE_RUNNING)
        due = queue_put_due_first(&consumer->queue, start_ns);
    consume_queue(consumer, due);
    queue_remove(&consumer->queue, due);
    buffer_set_release(&consumer->buffers);
}

static bool end_pass(struct consumer *consumer, struct error *err)
{
    report_losses(&consumer->reporter, consumer->malformed, consumer->totals.malformed);
    consumer->malformed = consumer->totals.malformed = 0;
    if (consumer->printer->end_pass)
        consumer->printer->end_pass(consumer->printer);
    return output_check(&consumer->output, err);
}

bool consumer_poll(struct consumer *consumer, struct error *err)
{
    if (consumer->options->bufpolicy == BUFFER_SWITCH)
        consume_buffers(consumer, TAKE_RUNNING);
    if (buffer_set_is_filling(&consumer->totals.buffers))
        totals_move(&consumer->totals, TAKE_RUNNING);
    return end_pass(consumer, err);
}

void consumer_gather(struct consumer *consumer)
{
    totals_move(&consumer->totals, TAKE_RUNNING);
}

bool consumer_drain(struct consumer *consumer, struct error *err)
{
    totals_move(&consumer->totals, TAKE_STOPPED);
    bool is_ring = consumer->options->bufpolicy == BUFFER_RING;
    consume_buffers(consumer, is_ring ? TAKE_RING : TAKE_STOPPED);
    return end_pass(consumer, err);
}

bool consumer_finish(struct consumer *consumer, struct error *err)
{
    totals_move(&consumer->totals, TAKE_STOPPED);
    perform_summary(&consumer->performer);
    if (!end_pass(consumer, err))
        return false;
    if (consumer->printer->finish)
        consumer->printer->finish(consumer->printer);
    return output_check(&consumer->output, err);
}

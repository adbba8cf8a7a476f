/* The consumer against clauses that run beside it, and against memory that was scribbled on. */
#include <pthread.h>
#include <sched.h>

#include "rig.h"

#define FIRINGS 200000
#define FIRINGS_FOR_EACH_TICK 500
#define GARBAGE_ROUNDS 600

/* From the sanitizers' allocator, which GCC has no header for. */
size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

struct producer {
    struct rig *rig;
    uint32_t cpu;
    void (*fire)(const struct producer *producer, uint64_t number, uint64_t now_ns);
    uint64_t first_action;
    bool is_done;
};

static void *produce(void *context)
{
    struct producer *producer = context;
    uint32_t *slots = producer->rig->cpus[producer->cpu].state->slot_busy;
    for (uint64_t number = 0; number < FIRINGS; number++) {
        __atomic_store_n(&slots[number % RIG_SLOTS], 1, __ATOMIC_SEQ_CST);
        producer->fire(producer, number, monotonic_ns());
        __atomic_store_n(&slots[number % RIG_SLOTS], 0, __ATOMIC_RELEASE);
        if (number % 256 == 0)
            sched_yield();
    }
    __atomic_store_n(&producer->is_done, true, __ATOMIC_RELEASE);
    return NULL;
}

static void run_beside_consumer(struct producer model)
{
    struct consumer *consumer = rig_consumer(model.rig);
    struct producer producers[RIG_CPUS];
    pthread_t threads[RIG_CPUS];
    for (uint32_t cpu = 0; cpu < RIG_CPUS; cpu++) {
        producers[cpu] = model;
        producers[cpu].cpu = cpu;
        assert_int_equal(pthread_create(&threads[cpu], NULL, produce, &producers[cpu]), 0);
    }
    bool succeeded = true;
    struct error err;
    for (uint32_t cpu = 0; cpu < RIG_CPUS; cpu++) {
        while (!__atomic_load_n(&producers[cpu].is_done, __ATOMIC_ACQUIRE)) {
            succeeded = consumer_poll(consumer, &err) && succeeded;
            sched_yield();
        }
        pthread_join(threads[cpu], NULL);
    }
    assert_true(succeeded);
}

/* Two words: an action and its field, or two actions. */
static void record(const struct producer *producer, uint64_t now_ns, uint64_t first,
                   uint64_t second)
{
    struct {
        struct record_header header;
        uint64_t words[2];
    } whole = { { sizeof(whole), 0, now_ns, PROBE_ID_BEGIN, producer->cpu }, { first, second } };
    uint8_t *room = rig_reserve(producer->rig, producer->cpu, BUFFER_RECORDS, sizeof(whole));
    if (room)
        memcpy(room, &whole, sizeof(whole));
}

/* Adds up the numbers that start the lines which hold `marker`. */
static uint64_t sum_of_lines(const char *text, const char *marker)
{
    uint64_t sum = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        char *rest;
        uint64_t number = strtoull(text, &rest, 10);
        if (strncmp(rest, marker, strlen(marker)) == 0)
            sum += number;
    }
    return sum;
}

static void print_time(const struct producer *producer, uint64_t number, uint64_t now_ns)
{
    (void)number;
    record(producer, now_ns, producer->first_action, now_ns);
}

static void every_record_is_delivered_in_order_or_counted(void **state)
{
    struct rig *rig = *state;
    uint64_t action = rig_define_action(rig, (struct action){ .kind = ACTION_PRINTF }, "%u\n",
                                        DATA(scalar(&type_uint64, 0)));
    run_beside_consumer(
        (struct producer){ .rig = rig, .fire = print_time, .first_action = action });

    uint64_t delivered = 0;
    uint64_t previous_ns = 0;
    for (const char *line = rig_drain(rig); *line; delivered++) {
        char digits[24] = "";
        for (size_t i = 0; *line++ != '\n'; i++)
            digits[i] = line[-1];
        uint64_t time_ns = strtoull(digits, NULL, 10);
        assert_true(time_ns >= previous_ns);
        previous_ns = time_ns;
    }
    assert_true(delivered > 0);
    assert_int_equal(delivered + sum_of_lines(rig_warnings(rig), " drop"), RIG_CPUS * FIRINGS);
}

static void count_and_tick(const struct producer *producer, uint64_t number, uint64_t now_ns)
{
    struct {
        struct aggregation_entry header;
        uint64_t key, count;
    } entry = { { sizeof(entry), 0, 0, sizeof(entry.key) }, number % 37, 1 };
    uint8_t *room = rig_reserve(producer->rig, producer->cpu, BUFFER_AGGREGATIONS, sizeof(entry));
    if (room)
        memcpy(room, &entry, sizeof(entry));
    if (number % FIRINGS_FOR_EACH_TICK == 0)
        record(producer, now_ns, producer->first_action, producer->first_action + 1);
}

/* Defines a count by an integer key, then printa() and trunc() of it. */
static struct aggregation *define_tick(struct rig *rig)
{
    struct aggregation count = { .function = AGG_COUNT };
    struct aggregation *calls = rig_aggregation(rig, count, DATA(integer(0)));
    rig_define_shape(rig, calls, DATA(integer(0)));
    rig_printa(rig, "%@d calls\n", calls, NULL);
    rig_act_on(rig, ACTION_TRUNC, calls, NO_DATA);
    return calls;
}

static void printa_then_trunc_loses_no_count(void **state)
{
    struct rig *rig = *state;
    define_tick(rig);
    run_beside_consumer((struct producer){ .rig = rig, .fire = count_and_tick });
    uint64_t printed = sum_of_lines(rig_drain(rig), " calls");
    rig_fire(rig);
    printed += sum_of_lines(rig_drain(rig), " calls");
    assert_true(printed > 0);
    assert_int_equal(printed + sum_of_lines(rig_warnings(rig), " aggregation drop"),
                     RIG_CPUS * FIRINGS);
}

static void printa_then_trunc_keeps_memory_flat(void **state)
{
    struct rig *rig = *state;
    define_tick(rig);
    rig->path = "/dev/null";
    struct producer producer = { .rig = rig };
    size_t settled = 0;
    for (uint64_t round = 0; round < 200; round++) {
        for (uint64_t i = 1; i <= FIRINGS_FOR_EACH_TICK; i++)
            count_and_tick(&producer, i, monotonic_ns());
        struct error err;
        assert_true(consumer_drain(rig_consumer(rig), &err));
        if (round == 1)
            settled = allocated_bytes();
    }
    assert_int_equal(allocated_bytes(), settled);
}

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *seed >> 33;
}

static void fill_with_sound_data(struct rig *rig, struct aggregation *const *aggregations)
{
    static const uint64_t frames[] = { 7, AT_USER_MAIN, AT_HOSTILE };
    struct datum stack = counted(&user_stack_type, frames, sizeof(frames));
    struct datum array = counted(type_array_of(&rig->arena, &type_short, 12), frames, 24);
    rig_action(rig, ACTION_PRINTF, "%*.*d %s %c %S %q %a %Y %k %s %ws",
               DATA(integer(4), integer(2), integer(1), traced("a"), integer('b'), traced("c"),
                    traced("d"), integer(AT_HOSTILE), scalar(&type_long, 1), stack,
                    probe_part(PROBE_HOSTILE, PROBE_NAME), array));
    rig_fire(rig);
    rig_action(rig, ACTION_PRINT, NULL, DATA(array));
    rig_action(rig, ACTION_TRACE, NULL, DATA(array));
    rig_action(rig, ACTION_TRACEMEM, NULL, DATA(array, integer(3)));
    rig_wrap(rig, 0);
    rig_wrap(rig, RECORD_COMMITTED);
    rig_submit(rig);
    struct fault_report report = { .fault = FAULT_BAD_ADDRESS };
    put_bytes(&rig->body, &report, sizeof(report));
    rig_wrap(rig, RECORD_FAULT);
    rig_submit(rig);
    for (size_t i = 0; aggregations[i]; i++) {
        rig_count_in(rig, aggregations[i], DATA(traced("key"), stack), 1, 5);
        rig_act_on(rig, ACTION_NORMALIZE, aggregations[i], DATA(scalar(&type_long, -1)));
        rig_printa(rig, NULL, aggregations[i], NULL);
        rig_act_on(rig, ACTION_TRUNC, aggregations[i], DATA(scalar(&type_long, 2)));
        rig_fire(rig);
    }
}

static void scribble(struct rig *rig, enum buffer_kind kind, uint64_t *seed)
{
    struct buffer_state *buffer = &rig->cpus[0].state->buffers[kind];
    uint8_t *bytes = rig->cpus[0].halves[kind][buffer->active];
    if (kind == BUFFER_AGGREGATIONS)
        bytes += rig->memory.geometry.entries_offset;
    uint64_t *used = &buffer->used[buffer->active];
    for (uint64_t left = next_random(seed) % 24; left; left--) {
        uint64_t random = next_random(seed);
        bytes[next_random(seed) % *used] = (uint8_t)(random & 0x100 ? random : random % 4 * 8);
    }
    if (next_random(seed) % 16 == 0)
        *used = next_random(seed) << next_random(seed) % 34 >> 20;
}

static void assert_harmless(const char *text)
{
    for (; *text; text++)
        assert_true((unsigned char)*text >= ' ' || *text == '\n' || *text == '\t');
}

static void garbage_is_survived(void **state)
{
    struct rig *rig = *state;
    static const enum aggregating_function functions[] = { AGG_AVG, AGG_STDDEV, AGG_LQUANTIZE };
    struct aggregation *aggregations[COUNT_OF(functions) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct aggregation model = { .function = functions[i], .high = 4, .step = 1 };
        aggregations[i] =
            rig_aggregation(rig, model, DATA(traced(""), scalar(&user_stack_type, 0)));
    }
    VEC_PUSH(&rig->arena, &rig->schema.fault_sites, (struct fault_site){ 0 });
    rig->options.quiet = false;

    uint64_t seed = 1;
    for (int round = 0; round < GARBAGE_ROUNDS; round++) {
        rig->options.flowindent = round % 2;
        fill_with_sound_data(rig, aggregations);
        scribble(rig, BUFFER_RECORDS, &seed);
        scribble(rig, BUFFER_AGGREGATIONS, &seed);
        struct error err;
        assert_true(consumer_drain(rig_consumer(rig), &err));
    }
    assert_harmless(rig_drain(rig));
    const char *warnings = rig_warnings(rig);
    assert_harmless(warnings);
    assert_non_null(strstr(warnings, "in the record buffers"));
    assert_non_null(strstr(warnings, "in the aggregation buffers"));
    rig->options.quiet = true;
    rig_say(rig, "still working");
    assert_string_equal(rig_drain(rig), "still working");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_record_is_delivered_in_order_or_counted),
        RIG_TEST(printa_then_trunc_loses_no_count),
        RIG_TEST(printa_then_trunc_keeps_memory_flat),
        RIG_TEST(garbage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "consumer/report.h"

#include <inttypes.h>
#include <stdarg.h>

#include "consumer/escape.h"

/* Of a run of faults from one place in one pass, the rest are only counted. */
#define FAULTS_SHOWN_IN_A_ROW 10

static const struct fault_wording {
    const char *name, *text; /* names are part of the JSON schema */
    enum {
        NO_VALUE,
        HEX_VALUE,
        DECIMAL_VALUE
    } value;
} fault_wordings[] = {
    [FAULT_BAD_ADDRESS] = { "bad_address", "invalid address", HEX_VALUE },
    [FAULT_ILLEGAL_OPERATION] = { "illegal_operation", "illegal operation", NO_VALUE },
    [FAULT_DIVIDE_BY_ZERO] = { "divide_by_zero", "divide-by-zero", NO_VALUE },
    [FAULT_NO_SCRATCH] = { "no_scratch", "out of scratch space", NO_VALUE },
    [FAULT_BAD_STACK] = { "bad_stack", "bad stack", NO_VALUE },
    [FAULT_BAD_SIZE] = { "bad_size", "invalid size", DECIMAL_VALUE },
    [FAULT_BAD_INDEX] = { "bad_index", "index out of bounds", DECIMAL_VALUE },
};

static const struct drop_wording {
    const char *name, *tag, *noun, *advice;
    bool is_by_cpu;
} drop_wordings[DROP_KIND_COUNT] = {
    [DROP_RECORD] = { "record", "PRINCIPAL", "drop", "raise -x bufsize or -x switchrate", true },
    [DROP_AGGREGATION] = { "aggregation", "AGGREGATION", "aggregation drop", "raise -x aggsize",
                           true },
    [DROP_VARIABLE] = { "variable", "DYNAMIC", "dynamic variable drop",
                        "raise -x dynvarsize, or assign 0 to variables that are done with", false },
    [DROP_SPECULATIVE] = { "speculative", "SPEC", "speculative drop", "raise -x specsize", false },
    [DROP_NO_SPECULATION] = { "speculation", "SPECUNAVAIL", "failed speculation",
                              "no speculative buffer available; raise -x nspec", false },
    [DROP_NO_SLOT] = { "firing", "NOSLOT", "firing drop", "too many probes were running at once",
                       true },
    [DROP_FAULT_IN_ERROR] = { "error", "DBLERROR", "unreported error",
                              "the buffer had no room; raise -x bufsize", true },
    [DROP_RECURSION] = { "recursion", "RECURSION", "recursion drop",
                         "the kernel skipped a probe that was already running", false },
};

void reporter_init(struct reporter *reporter)
{
    reporter->drops_reported =
        must_calloc(reporter->memory->geometry.cpu_count, sizeof(*reporter->drops_reported));
}

void reporter_free(struct reporter *reporter)
{
    free(reporter->drops_reported);
}

/* The text may quote names and strings from the traced system. */
PRINTF_LIKE(3, 4)
static void say(struct reporter *reporter, struct mishap mishap, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    mishap.message = text;
    if (reporter->printer->mishap)
        reporter->printer->mishap(reporter->printer, &mishap);

    struct chars harmless = { 0 };
    put_harmless(&harmless, (const uint8_t *)text, strlen(text));
    output_flush(reporter->output);
    warn_at(reporter->host->warner, mishap.where, "%s", chars_terminated(&harmless));
    chars_free(&harmless);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* With a count of repeats the value is left out, since theirs may differ. */
static void say_fault(struct reporter *reporter, uint64_t repeats)
{
    const struct fault_report *fault = &reporter->fault;
    const struct fault_wording *wording = &fault_wordings[fault->fault];
    const struct fault_site *site = &reporter->schema->fault_sites.items[fault->site];
    const char *const *parts = reporter->fault_origin.probe->parts;

    char subject[48] = "error";
    char value[32] = "";
    char place[32] = "predicate";
    int64_t number = (int64_t)fault->value;
    struct mishap mishap = {
        .kind = MISHAP_FAULT,
        .name = wording->name,
        .count = MAX(repeats, 1),
        .where = site->where,
        .origin = &reporter->fault_origin,
        .statement = site->statement,
    };
    if (repeats) {
        (void)snprintf(subject, sizeof(subject), "%" PRIu64 " more error%s", repeats,
                       plural(repeats));
    } else if (wording->value == HEX_VALUE) {
        (void)snprintf(value, sizeof(value), " (0x%" PRIx64 ")", fault->value);
        mishap.address = &fault->value;
    } else if (wording->value == DECIMAL_VALUE) {
        (void)snprintf(value, sizeof(value), " (%" PRId64 ")", number);
        mishap.number = &number;
    }
    if (site->statement)
        (void)snprintf(place, sizeof(place), "action #%u", site->statement);
    say(reporter, mishap, "%s on enabled probe ID %u (ID %u: %s:%s:%s:%s): %s%s in %s", subject,
        fault->clause + 1, reporter->fault_origin.probe->id, parts[PROBE_PROVIDER],
        parts[PROBE_MODULE], parts[PROBE_FUNCTION], parts[PROBE_NAME], wording->text, value, place);
}

static void end_run_of_faults(struct reporter *reporter)
{
    if (reporter->fault_count > FAULTS_SHOWN_IN_A_ROW)
        say_fault(reporter, reporter->fault_count - FAULTS_SHOWN_IN_A_ROW);
    reporter->fault_count = 0;
}

bool report_fault(struct reporter *reporter, struct record_origin origin, struct fault_report fault)
{
    if (fault.site >= reporter->schema->fault_sites.count ||
        fault.fault >= COUNT_OF(fault_wordings) || !fault_wordings[fault.fault].text)
        return false;
    if (origin.probe != reporter->fault_origin.probe || fault.clause != reporter->fault.clause ||
        fault.site != reporter->fault.site || fault.fault != reporter->fault.fault)
        end_run_of_faults(reporter);
    reporter->fault = fault;
    reporter->fault_origin = origin;
    reporter->fault_origin.clause = fault.clause;
    if (++reporter->fault_count <= FAULTS_SHOWN_IN_A_ROW)
        say_fault(reporter, 0);
    return true;
}

void report_failed_action(struct reporter *reporter, const char *action, struct srcpos where,
                          const struct error *failure)
{
    struct mishap mishap = { MISHAP_FAILED_ACTION, action, 1, .where = where };
    say(reporter, mishap, "%s() failed: %s%s%s", action, failure->text, failure->cause ? ": " : "",
        failure->cause ? strerror(failure->cause) : "");
}

static uint64_t take_new_drops(struct reporter *reporter, uint32_t cpu, enum drop_kind kind)
{
    const struct cpu_state *state = reporter->memory->cpus[cpu].state;
    uint64_t *reported = &reporter->drops_reported[cpu][kind];
    uint64_t drops = state ? __atomic_load_n(&state->drops[kind], __ATOMIC_RELAXED) : 0;
    uint64_t added = drops > *reported ? drops - *reported : 0;
    *reported = drops;
    return added;
}

static void say_drops(struct reporter *reporter, const struct drop_wording *wording, uint64_t count,
                      uint32_t cpu)
{
    if (!count)
        return;
    char tag[48] = "";
    char place[32] = "";
    if (reporter->options->droptags)
        (void)snprintf(tag, sizeof(tag), "[DTRACEDROP_%s] ", wording->tag);
    if (wording->is_by_cpu)
        (void)snprintf(place, sizeof(place), " on CPU %u", cpu);
    struct mishap mishap = { MISHAP_DROPS, wording->name, count,
                             .cpu = wording->is_by_cpu ? &cpu : NULL };
    say(reporter, mishap, "%s%" PRIu64 " %s%s%s (%s)", tag, count, wording->noun, plural(count),
        place, wording->advice);
}

static void report_drops(struct reporter *reporter, enum drop_kind kind)
{
    const struct drop_wording *wording = &drop_wordings[kind];
    uint64_t total = 0;
    for (uint32_t cpu = 0; cpu < reporter->memory->geometry.cpu_count; cpu++) {
        uint64_t count = take_new_drops(reporter, cpu, kind);
        if (wording->is_by_cpu)
            say_drops(reporter, wording, count, cpu - reporter->memory->cpus[cpu].first_of_set);
        else
            total += count;
    }
    say_drops(reporter, wording, total, 0);
}

static void report_malformed(struct reporter *reporter, const char *buffer, uint64_t count)
{
    if (count)
        say(reporter, (struct mishap){ MISHAP_MALFORMED, buffer, count },
            "skipped malformed data at %" PRIu64 " place%s in the %s buffers", count, plural(count),
            buffer);
}

void report_losses(struct reporter *reporter, uint64_t malformed_records,
                   uint64_t malformed_entries)
{
    end_run_of_faults(reporter);
    report_malformed(reporter, "record", malformed_records);
    report_malformed(reporter, "aggregation", malformed_entries);
    for (enum drop_kind kind = 0; kind < DROP_KIND_COUNT; kind++)
        report_drops(reporter, kind);
}

/* Warnings, in order with the output: faults, drops, failed actions and malformed data. */
#pragma once

#include "consumer/consumer.h"
#include "consumer/printer.h"

struct reporter {
    const struct schema *schema;
    const struct shared_memory *memory;
    const struct options *options;
    const struct consumer_host *host;
    struct output *output;
    struct printer *printer;
    uint64_t (*drops_reported)[DROP_KIND_COUNT]; /* by CPU */
    /* The latest fault, and how many in a row have come from the same place. */
    struct fault_report fault;
    struct record_origin fault_origin;
    uint64_t fault_count;
};

/* Set the fields up to `printer` first. */
void reporter_init(struct reporter *reporter);
void reporter_free(struct reporter *reporter);

/* False if the report makes no sense. */
bool report_fault(struct reporter *reporter, struct record_origin origin,
                  struct fault_report fault);

void report_failed_action(struct reporter *reporter, const char *action, struct srcpos where,
                          const struct error *failure);

/* Ends a pass: reports the faults that were only counted, the skipped data and any new drops. */
void report_losses(struct reporter *reporter, uint64_t malformed_records,
                   uint64_t malformed_entries);

/* Carries out the actions that clauses leave to the consumer. */
#pragma once

#include "consumer/report.h"
#include "consumer/totals.h"

/* Set the pointers and zero the rest. */
struct performer {
    struct options *options;
    struct output *output;
    struct printer *printer;
    struct totals *totals;
    struct reporter *reporter;
    struct arena arena; /* for the strings that setopt() keeps */
};

void performer_free(struct performer *performer);

/* `operands` are the action's fields, decoded. An action that fails is reported as a warning. */
void perform_action(struct performer *performer, const struct recorded_action *recorded,
                    const struct value_list *operands, uint64_t firing_ns);

/* Shows the aggregations that no printa() has. */
void perform_summary(struct performer *performer);

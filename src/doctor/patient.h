/* What the parts of the report share. */
#pragma once

#include "base/arena.h"
#include "kernel/features.h"

struct patient {
    struct arena *arena;
    struct kernel_types *types;
    struct features features;
    int events_fd;
    bool can_load; /* if not, what needs a program cannot be tried */
    FILE *out;
};

#define REPORT_ROW "  %-8s %-20s %s\n"
#define REPORT_NOTE "                                %s\n"

/* False if something essential is missing. */
bool report_features(struct patient *patient);
void report_providers(struct patient *patient);

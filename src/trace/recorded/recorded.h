/* A run over a recording: the usual compiler and consumer, around replay/script/script.h. */
#pragma once

#include "replay/script/script.h"
#include "symbols/views.h"
#include "trace/native/tables.h"
#include "trace/user/rows.h"

#include "trace/run.h"

struct recorded_run {
    struct run run; /* first, since the stages of a run are given only that */
    struct script_plan plan;
    struct row_memory rows;
    struct world *world;
    struct script *script;
    struct consumer *consumer;

    /* names.c */
    struct modules modules;
    struct views views;
    struct world_tables tables;
    struct table modules_by_file, modules_by_jit;
};

/* places.c, for run.plan_recorded_hooks. */
bool plan_hooks(struct run *run, struct error *err);

/* names.c. The context is the recorded run. */
void names_furnish(void *context, const struct script_process *process);
void names_settle(void *context, struct user_addresses *addresses);
struct symbol_name names_find(void *context, bool is_user, uint64_t owner, uint64_t address);
void names_close(struct recorded_run *recorded);

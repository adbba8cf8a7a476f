/*
 * The frame around one clause: its guard, its slot and its exits.
 *
 * Most events fail their predicate, so a slot is claimed as late as can be. A clause is lowered a
 * piece at a time, a piece being one term of the predicate or one statement, and the claim is put
 * in front of the first piece that turns out to need it.
 */
#pragma once

#include "codegen/lower/lower.h"

/* Where a clause goes when its predicate is false, and when it faults. */
struct exits {
    ir_label skip, fault;
};

struct framer {
    struct lower l;
    struct ir_value
        busy; /* the slot's flag lies as far past this as slot 0's past the CPU's state */
    bool is_claimed;
    struct exits before_claim, after_claim;
    VEC(uint32_t) locals; /* the this-> variables that must start as zero */
};

/* Gives the slot's pointers fresh registers. */
void begin_slot(struct framer *f);
void claim_slot(struct framer *f, ir_label none);
/* Takes up the slot that an earlier part of the firing claimed. */
void resume_slot(struct framer *f, ir_label none);

/* For the handler: works in the slot that its caller passes. */
void share_slot(struct framer *f, struct ir_value scratch, ir_label none);

/* Ends the firing, giving back the slot if one is claimed. */
void leave(struct framer *f);
/* The same, out of line, for control that jumps to `label`. */
void leave_at(struct framer *f, ir_label label);

bool clause_records(const struct clause *clause);
/* A slot that the clause claims is free again afterwards. */
void lower_clause(struct framer *f, const struct enabling *enabling);
/* Leaves the firing unless the probe fires. A slot that the adapter claims stays claimed. */
void lower_adapter(struct framer *f, const struct clause *adapter);

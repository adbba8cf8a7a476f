/* All the clauses of one event: whether they share a slot, and where a long run of them is cut. */
#include "codegen/lower/clause.h"

#define MOST_SEPARATE_CLAIMS 4
#define MOST_PARTS 33 /* the kernel's limit on tail calls, plus the first program */

struct local_census {
    uint32_t *last_user; /* by variable index */
    uint32_t user;
    bool is_any_shared;
};

static void note_locals(struct framer *f, struct local_census *census, const struct clause *clause)
{
    const variable_set *sets[] = { &clause->reads, &clause->writes };
    census->user++;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        VEC_EACH (index, sets[i]) {
            uint32_t *last = &census->last_user[*index];
            if (f->l.unit->storage.homes[*index].kind != HOME_SCRATCH || *last == census->user)
                continue;
            if (*last)
                census->is_any_shared = true;
            else
                VEC_PUSH(f->l.unit->arena, &f->locals, *index);
            *last = census->user;
        }
    }
}

/*
 * Lists the this-> variables, and says whether one claim must cover all the clauses: because they
 * share scratch space, or their records must reach the consumer together, or they are many.
 */
static bool plan_sharing(struct framer *f)
{
    const struct unit *unit = f->l.unit;
    const struct firing *firing = f->l.firing;
    AUTO_FREE uint32_t *last_user =
        must_calloc(unit->schema.program->variables.count, sizeof(uint32_t));
    struct local_census census = { last_user };
    size_t recording = 0;
    if (firing->adapter)
        note_locals(f, &census, firing->adapter);
    VEC_EACH (enabling, &firing->enablings) {
        note_locals(f, &census, enabling->clause);
        recording += clause_records(enabling->clause);
    }
    if (unit->handler)
        VEC_EACH (enabling, &unit->handler->enablings)
            note_locals(f, &census, enabling->clause);
    return census.is_any_shared || firing->enablings.count > MOST_SEPARATE_CLAIMS ||
           recording > 1 || (unit->token_offset && firing->enablings.count > 1);
}

static void lower_gate(struct framer *f)
{
    struct lower *l = &f->l;
    ir_label closed = ir_new_label(l->ir);
    lower_probe_guard(l, NULL, closed);
    if (l->firing->role == FIRING_PROBES) {
        ir_branch(l->ir, ir_load(l->ir, in_state(l, 0).base, CONTROL_FIELD(activity), 4),
                  IR_NOT_EQUAL, ir_constant(ACTIVITY_TRACING), closed);
        if (l->unit->options->cpu != OPTION_ANY_CPU)
            ir_branch(l->ir, ir_get(l->ir, IR_CONTEXT, BUILTIN_CPU), IR_NOT_EQUAL,
                      ir_constant(l->unit->options->cpu), closed);
    }
    leave_at(f, closed);
}

static void begin_part(struct framer *f, function_list *parts)
{
    struct arena *arena = f->l.unit->arena;
    VEC_PUSH(arena, parts, (struct ir_function){ .arena = arena });
    f->l.ir = &parts->items[parts->count - 1];
    begin_slot(f);
    if (f->l.firing->event.place != EVENT_IN_KERNEL)
        lower_row(&f->l);
}

static void take_slot(struct framer *f, void (*take)(struct framer *, ir_label))
{
    ir_label none = ir_new_label(f->l.ir);
    take(f, none);
    f->is_claimed = false;
    leave_at(f, none);
    f->is_claimed = true;
}

/* Loading takes more than linear time in a program's size, so parts are small while they can be. */
static size_t part_budget(size_t parts_so_far)
{
    if (parts_so_far <= 20)
        return 4000;
    return parts_so_far <= 26 ? 16000 : 48000;
}

static void continue_in_new_part(struct framer *f, function_list *parts)
{
    struct lower *l = &f->l;
    if (parts->count == MOST_PARTS) {
        lower_fail(l, l->enabling->clause->where,
                   "the clauses of this probe compile to more than the kernel can run at once");
        return;
    }
    if (f->is_claimed)
        ir_store(l->ir, l->scratch, SCRATCH_FIELD(owner), WORD, ir_get(l->ir, IR_FIRING_ID, 0));
    IR_APPEND(l->ir, IR_CONTINUE, .detail = (uint32_t)parts->count);
    leave(f);
    begin_part(f, parts);
    if (f->is_claimed)
        take_slot(f, resume_slot);
}

static bool is_repeat(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_CALL && expr->subroutine == SUBR_REPEAT;
}

bool firing_has_rounds(const struct firing *firing)
{
    return firing->adapter && count_in_clause(firing->adapter, is_repeat);
}

static void lower_clauses(struct framer *f, function_list *parts)
{
    struct lower *l = &f->l;
    bool shares_claim = plan_sharing(f);
    /* A tail call would never come back for the next round. */
    bool may_be_cut = !firing_has_rounds(l->firing) && !l->firing->event.is_native;
    lower_gate(f);
    if (l->firing->adapter)
        lower_adapter(f, l->firing->adapter);
    if (l->firing->is_silent)
        return;
    if (shares_claim && !f->is_claimed)
        take_slot(f, claim_slot);
    VEC_EACH (enabling, &l->firing->enablings) {
        if (may_be_cut && l->enabling && l->ir->code.count > part_budget(parts->count))
            continue_in_new_part(f, parts);
        if (l->failed)
            return;
        lower_clause(f, enabling);
    }
}

static struct framer new_framer(struct unit *unit, const struct firing *firing, struct error *err)
{
    struct framer f = { .l = { .unit = unit,
                               .err = err,
                               .firing = firing,
                               .temporaries_end = unit->temporaries_offset } };
    VEC_EACH (enabling, &firing->enablings)
        VEC_EACH (one, &enabling->probes)
            f.l.selector_count = MAX(f.l.selector_count, one->selector + 1);
    return f;
}

bool lower_firing(struct unit *unit, const struct firing *firing, function_list *parts,
                  struct error *err)
{
    struct framer f = new_framer(unit, firing, err);
    begin_part(&f, parts);
    if (firing->role == FIRING_SETUP) {
        ir_get(f.l.ir, IR_CALL, ROUTINE_learn_viewpoint);
    } else if (firing->role == FIRING_GATE) {
        lower_gate_wait(&f.l);
    } else if (firing->role == FIRING_CONTEXT_SWITCH) {
        ir_label done = ir_new_label(f.l.ir);
        lower_context_switch(&f.l, done);
        ir_bind(f.l.ir, done);
    } else {
        unit->demands.repeats |= firing->role == FIRING_PROBES;
        unit->demands.is_frequent |= !firing->event.is_rare;
        lower_clauses(&f, parts);
    }
    leave(&f);
    return !f.l.failed;
}

bool lower_handler(struct unit *unit, const struct firing *firing, struct ir_function *function,
                   struct error *err)
{
    VEC_EACH (enabling, &firing->enablings)
        if (!unit->fault_stack_offset && count_in_clause(enabling->clause, reads_stack))
            reserve_fault_stack(unit);
    struct framer f = new_framer(unit, firing, err);
    f.l.ir = function;
    f.l.is_handler = true;
    f.is_claimed = true;
    ir_label null = ir_new_label(function);
    share_slot(&f, ir_get(function, IR_PARAMETER, 0), null);
    leave_at(&f, null);
    VEC_EACH (enabling, &firing->enablings)
        lower_clause(&f, enabling);
    leave(&f);
    unit->handler = firing;
    unit->handler_records = unit->demands.all_records;
    return !f.l.failed;
}

#include "codegen/lower/clause.h"

#include <string.h>

#define SLOT_BUSY ((int64_t)offsetof(struct cpu_state, slot_busy))

void begin_slot(struct framer *f)
{
    f->l.cpu_state = ir_new_register(f->l.ir);
    f->l.scratch = ir_new_register(f->l.ir);
    f->busy = ir_new_register(f->l.ir);
}

/* `number` is a slot's, or NOT_FOUND. */
static void point_at_slot(struct framer *f, struct ir_value number, ir_label none)
{
    struct lower *l = &f->l;
    ir_branch(l->ir, number, IR_EQUAL, ir_unsigned(NOT_FOUND), none);
    number = ir_binary(l->ir, IR_AND, number,
                       ir_immediate(l->ir, IR_SUBTRACT, setting(l, SETTING_slot_count), 1));
    struct ir_value offset = ir_binary(l->ir, IR_MULTIPLY, number, setting(l, SETTING_slot_size));
    offset = ir_immediate(l->ir, IR_ADD, offset, SLOTS_OFFSET);
    ir_move(l->ir, l->scratch, ir_binary(l->ir, IR_ADD, l->cpu_state, offset));
    ir_move(l->ir, f->busy,
            ir_binary(l->ir, IR_ADD, l->cpu_state, ir_immediate(l->ir, IR_MULTIPLY, number, 4)));
}

static void clear_scratch(struct framer *f)
{
    struct lower *l = &f->l;
    struct unit *unit = l->unit;
    zero_bytes(l, in_scratch(l, 0), (uint64_t)SCRATCH_FIELD(owner));
    if (unit->token_offset) {
        zero_bytes(l, in_scratch(l, SCRATCH_FIELD(token_position)), WORD);
        zero_bytes(l, in_scratch(l, (int64_t)unit->token_offset), 1);
    }
    for (int64_t i = 0; i < PROBE_MAX_ARGUMENTS; i++)
        if (l->arguments.is_stored[i])
            zero_bytes(l, in_scratch(l, SCRATCH_FIELD(arguments) + i * WORD), WORD);
    VEC_EACH (index, &f->locals) {
        const struct type *type = unit->schema.program->variables.items[*index]->type;
        zero_bytes(l, in_scratch(l, unit->storage.homes[*index].offset),
                   type->kind == TYPE_STRING ? 1 : type->size);
    }
}

/*
 * The verifier follows the slow path first. What it learns there covers the first slot too, so it
 * checks the rest of the firing once.
 */
void claim_slot(struct framer *f, ir_label none)
{
    struct ir_function *ir = f->l.ir;
    ir_label claimed = ir_new_label(ir);
    struct ir_value number = ir_new_register(ir);
    ir_move(ir, f->l.cpu_state, cpu_state_pointer(&f->l, none));
    ir_move(ir, number,
            IR_PRODUCE(ir, IR_EXCHANGE, .detail = 4, .offset = (int32_t)SLOT_BUSY,
                       IR_OPERANDS(f->l.cpu_state, ir_constant(1))));
    ir_jump_if_zero(ir, number, claimed);
    ir_move(ir, number, ir_get(ir, IR_CALL, ROUTINE_claim_slot));
    ir_bind(ir, claimed);
    point_at_slot(f, number, none);
    clear_scratch(f);
}

void resume_slot(struct framer *f, ir_label none)
{
    struct ir_function *ir = f->l.ir;
    ir_move(ir, f->l.cpu_state, cpu_state_pointer(&f->l, none));
    point_at_slot(f,
                  IR_PRODUCE(ir, IR_CALL, .detail = ROUTINE_resume_slot,
                             IR_OPERANDS(ir_get(ir, IR_FIRING_ID, 0))),
                  none);
}

/* Older verifiers take no key or value from a function's parameter, so the slot is found anew. */
void share_slot(struct framer *f, struct ir_value scratch, ir_label none)
{
    struct lower *l = &f->l;
    ir_jump_if_zero(l->ir, scratch, none);
    struct ir_value address = address_at(l, (struct location){ SPACE_OWN, scratch, -SLOTS_OFFSET });
    begin_slot(f);
    ir_move(l->ir, l->cpu_state, cpu_state_pointer(l, none));
    struct ir_value offset =
        ir_binary(l->ir, IR_SUBTRACT, address,
                  address_at(l, (struct location){ SPACE_OWN, l->cpu_state, 0 }));
    point_at_slot(f, ir_binary(l->ir, IR_DIVIDE, offset, setting(l, SETTING_slot_size)), none);
}

static void give_back(struct framer *f)
{
    ir_store(f->l.ir, f->busy, SLOT_BUSY, 4, ir_constant(0));
}

void leave(struct framer *f)
{
    if (f->is_claimed && !f->l.is_handler)
        give_back(f);
    IR_APPEND(f->l.ir, IR_RETURN, IR_OPERANDS(ir_constant(0)));
}

void leave_at(struct framer *f, ir_label label)
{
    ir_label onward = ir_new_label(f->l.ir);
    ir_jump(f->l.ir, onward);
    ir_bind(f->l.ir, label);
    leave(f);
    ir_bind(f->l.ir, onward);
}

static bool is_in_thread_storage(const struct expr *expr, const void *storage)
{
    return expr->kind == EXPR_VARIABLE &&
           ((const struct storage *)storage)->homes[expr->variable->index].kind == HOME_THREAD;
}

static struct exits new_exits(struct ir_function *ir)
{
    struct exits exits = { .skip = ir_new_label(ir) };
    exits.fault = ir_new_label(ir);
    return exits;
}

static struct exits current_exits(const struct framer *f)
{
    return f->is_claimed ? f->after_claim : f->before_claim;
}

static size_t begin_piece(struct framer *f, const struct expr *piece)
{
    struct lower *l = &f->l;
    if (!l->thread_storage.kind && count_nodes(piece, is_in_thread_storage, &l->unit->storage)) {
        l->unit->demands.uses_threads = true;
        l->thread_storage = ir_new_register(l->ir);
        ir_move(l->ir, l->thread_storage, ir_get(l->ir, IR_THREAD_STORAGE, false));
    }
    l->uses_scratch = false;
    l->fault_exit = current_exits(f).fault;
    l->skip_exit = current_exits(f).skip;
    return l->ir->code.count;
}

static void end_piece(struct framer *f, size_t start)
{
    struct ir_function *ir = f->l.ir;
    if (!f->l.uses_scratch || f->is_claimed)
        return;
    size_t end = ir->code.count;
    for (size_t i = start; i < end; i++) {
        ir_label *label = &ir->code.items[i].label;
        if (*label == f->before_claim.skip)
            *label = f->after_claim.skip;
        else if (*label == f->before_claim.fault)
            *label = f->after_claim.fault;
    }
    claim_slot(f, f->before_claim.skip);
    ir_move_back(ir, end, start);
    f->is_claimed = true;
}

static void lower_predicate(struct framer *f, const struct expr *predicate)
{
    if (predicate->kind == EXPR_LOGICAL_AND) {
        lower_predicate(f, predicate->operands[0]);
        lower_predicate(f, predicate->operands[1]);
        return;
    }
    size_t start = begin_piece(f, predicate);
    lower_branch(&f->l, predicate, false, current_exits(f).skip);
    end_piece(f, start);
}

static bool is_clock(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_BUILTIN &&
           (expr->builtin == BUILTIN_TIMESTAMP || expr->builtin == BUILTIN_WALLTIMESTAMP);
}

static bool is_exit(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_ACTION && expr->action->kind == ACTION_EXIT;
}

bool clause_records(const struct clause *clause)
{
    return clause->has_default_action || count_in_clause(clause, is_recording_action);
}

static bool sets_argument(const struct expr *expr, const void *index)
{
    return expr->kind == EXPR_ASSIGN && expr->operands[0]->kind == EXPR_ARGUMENT &&
           expr->operands[0]->integer == *(const uint64_t *)index;
}

static bool depends_on_order(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_VARIABLE || expr->kind == EXPR_ASSIGN || is_clock(expr, NULL) ||
           (expr->kind == EXPR_CALL && expr->subroutine != SUBR_SWAP_BYTES &&
            expr->subroutine != SUBR_PID_NR && expr->subroutine != SUBR_UREGS);
}

/* An argument that follows from the event alone is worked out only where a clause reads it. */
static void plan_arguments(struct lower *l, const struct expr *body)
{
    for (uint64_t index = 0; index < PROBE_MAX_ARGUMENTS; index++) {
        size_t assignments = count_nodes(body, sets_argument, &index);
        if (!assignments)
            continue;
        for (size_t i = 0; assignments == 1 && i < body->operand_count; i++) {
            const struct expr *statement = body->operands[i];
            if (sets_argument(statement, &index) &&
                !count_nodes(statement->operands[1], depends_on_order, NULL))
                l->arguments.lazy[index] = statement->operands[1];
        }
        l->arguments.is_stored[index] = !l->arguments.lazy[index];
        l->arguments.is_adapted = true;
    }
}

static bool is_lazy_argument(const struct lower *l, const struct expr *statement)
{
    return statement->kind == EXPR_ASSIGN && statement->operands[0]->kind == EXPR_ARGUMENT &&
           l->arguments.lazy[statement->operands[0]->integer];
}

static void enter_view(struct framer *f, const struct clause *view)
{
    f->l.in_adapter = true;
    if (view->predicate)
        lower_predicate(f, view->predicate);
    f->l.in_adapter = false;
    plan_arguments(&f->l, view->body);
}

/* Control leaves by falling through or by the framer's exits. */
static void lower_pieces(struct framer *f, const struct clause *clause)
{
    struct lower *l = &f->l;
    f->before_claim = new_exits(l->ir);
    f->after_claim = new_exits(l->ir);
    l->thread_storage = IR_NO_VALUE;
    l->statement = 0;
    /*
     * A printed timestamp must be the record's own, or the output would seem out of order. Clauses
     * that share a slot all use its reading, or a later one could see an earlier time.
     */
    l->caches_clock =
        f->is_claimed || clause_records(clause) || count_in_clause(clause, is_clock) > 1;
    memset(l->probe_tables, 0, sizeof(l->probe_tables));
    if (!l->in_adapter)
        lower_probe_guard(l, l->enabling, current_exits(f).skip);
    if (l->enabling->view)
        enter_view(f, l->enabling->view);
    if (clause->predicate)
        lower_predicate(f, clause->predicate);
    size_t start = begin_piece(f, NULL);
    begin_record(l, clause);
    end_piece(f, start);
    for (size_t i = 0; i < clause->body->operand_count; i++) {
        const struct expr *statement = clause->body->operands[i];
        if (is_lazy_argument(l, statement))
            continue;
        l->statement = (uint32_t)i + 1;
        start = begin_piece(f, statement);
        lower_statement(l, statement);
        end_piece(f, start);
    }
    if (l->in_adapter)
        return;
    start = begin_piece(f, NULL);
    commit_record(l, clause);
    end_piece(f, start);
}

/* Gathers a clause's exits. With `gives_back`, a slot that it claimed is free afterwards. */
static void bind_exits(struct framer *f, bool gives_back)
{
    struct lower *l = &f->l;
    if (f->is_claimed) {
        ir_jump(l->ir, f->after_claim.skip);
        ir_bind(l->ir, f->after_claim.fault);
        record_fault(l);
        ir_bind(l->ir, f->after_claim.skip);
        if (!gives_back)
            return;
        give_back(f);
    }
    struct framer reporter = *f;
    ir_jump(l->ir, f->before_claim.skip);
    ir_bind(l->ir, f->before_claim.fault);
    begin_slot(&reporter);
    claim_slot(&reporter, f->before_claim.skip);
    record_fault(&reporter.l);
    give_back(&reporter);
    ir_bind(l->ir, f->before_claim.skip);
}

void lower_clause(struct framer *f, const struct enabling *enabling)
{
    struct lower *l = &f->l;
    bool was_claimed = f->is_claimed;
    if (!was_claimed)
        begin_slot(f);
    l->enabling = enabling;
    struct argument_plan site_arguments = l->arguments;
    lower_pieces(f, enabling->clause);
    bind_exits(f, !was_claimed);
    l->arguments = site_arguments;
    f->is_claimed = was_claimed;

    bool exits = count_in_clause(enabling->clause, is_exit);
    l->unit->handler_exits |= exits && l->is_handler;
    if ((exits || l->unit->handler_exits) && !l->is_handler && l->firing->role != FIRING_END) {
        ir_label stopped = ir_new_label(l->ir);
        ir_branch(l->ir, ir_load(l->ir, in_state(l, 0).base, CONTROL_FIELD(activity), 4), IR_EQUAL,
                  ir_constant(ACTIVITY_STOPPED), stopped);
        leave_at(f, stopped);
    }
}

void lower_adapter(struct framer *f, const struct clause *adapter)
{
    struct lower *l = &f->l;
    plan_arguments(l, adapter->body);
    /* Its faults are put down to the first clause, and to whichever probe fired. */
    struct enabling everything = { l->firing->enablings.items[0].clause };
    AUTO_FREE bool *is_listed = must_calloc(l->selector_count, sizeof(bool));
    VEC_EACH (enabling, &l->firing->enablings) {
        VEC_EACH (one, &enabling->probes) {
            if (!is_listed[one->selector])
                VEC_PUSH(l->unit->arena, &everything.probes, *one);
            is_listed[one->selector] = true;
        }
    }
    l->enabling = &everything;
    l->in_adapter = true;
    lower_pieces(f, adapter);
    l->in_adapter = false;

    ir_label fires = ir_new_label(l->ir);
    ir_jump(l->ir, fires);
    bind_exits(f, true);
    IR_APPEND(l->ir, IR_RETURN, IR_OPERANDS(ir_constant(0)));
    ir_bind(l->ir, fires);
    l->enabling = NULL;
}

/* Actions, and the records in which a clause tells the consumer of them and of its faults. */
#include "codegen/lower/lower.h"

#define HEADER_FIELD(member) ((int64_t)offsetof(struct record_header, member))
#define NOT_SPECULATING (-1) /* an id has only 32 bits */

bool is_recording_action(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_ACTION && expr->action->kind <= ACTION_EXIT;
}

static bool is_speculate(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_ACTION && expr->action->kind == ACTION_SPECULATE;
}

void begin_record(struct lower *l, const struct clause *clause)
{
    /* speculate() may stand on a path that is not taken. */
    if (count_nodes(clause->body, is_speculate, NULL))
        ir_store(l->ir, scratch_pointer(l), SCRATCH_FIELD(speculation), WORD,
                 ir_constant(NOT_SPECULATING));
    l->record = (struct writer){ .area = SETTING_record_offset,
                                 .size_at = HEADER_FIELD(size),
                                 .fixed = sizeof(struct record_header),
                                 .bound = sizeof(struct record_header) };
    l->is_urgent = false;
}

static void note_output(struct lower *l, uint64_t size)
{
    struct demands *demands = &l->unit->demands;
    demands->all_records += size;
    demands->records_frequently |= !l->firing->event.is_rare;
}

static void finish_header(struct lower *l, struct location header, uint32_t clause)
{
    ir_store(l->ir, header.base, header.offset + HEADER_FIELD(timestamp_ns), WORD,
             firing_timestamp(l));
    ir_store(l->ir, header.base, header.offset + HEADER_FIELD(clause), 4,
             ir_constant((int32_t)clause));
    ir_store(l->ir, header.base, header.offset + HEADER_FIELD(probe_id), 4, lower_probe_id(l));
}

void commit_record(struct lower *l, const struct clause *clause)
{
    struct writer *record = &l->record;
    if (record->bound == sizeof(struct record_header) && !clause->has_default_action)
        return;
    l->unit->demands.largest_record = MAX(l->unit->demands.largest_record, record->bound);
    note_output(l, record->bound);

    bool may_be_empty = record->is_dynamic && !record->fixed;
    ir_label done = ir_new_label(l->ir);
    writer_flush(l, record);
    struct location header = writer_start(l, record);
    if (may_be_empty)
        ir_branch(l->ir, ir_load(l->ir, header.base, HEADER_FIELD(size), 4), IR_EQUAL,
                  ir_constant(sizeof(struct record_header)), done);
    finish_header(l, header, clause->index);
    struct ir_value offset = setting(l, SETTING_record_offset);
    if (count_nodes(clause->body, is_speculate, NULL)) {
        ir_label direct = ir_new_label(l->ir);
        struct ir_value id = ir_load(l->ir, l->scratch, SCRATCH_FIELD(speculation), WORD);
        ir_branch(l->ir, id, IR_EQUAL, ir_constant(NOT_SPECULATING), direct);
        CALL(l, speculate, offset, id);
        ir_jump(l->ir, done);
        ir_bind(l->ir, direct);
    }
    CALL(l, commit, offset, ir_constant(l->is_urgent));
    ir_bind(l->ir, done);
}

void record_fault(struct lower *l)
{
    struct ir_function *ir = l->ir;
    struct ir_value scratch = l->scratch;
    struct ir_value kind = ir_load(ir, IR_FRAME_POINTER, FRAME_FAULT_KIND, 4);
    if (!l->is_handler)
        ir_store(ir, scratch, SCRATCH_FIELD(fault_statement), WORD,
                 ir_immediate(ir, IR_SHIFT_RIGHT, kind, 8));
    ir_store(ir, scratch, SCRATCH_FIELD(fault.fault), WORD, ir_extend(ir, kind, 8, false));
    ir_store(ir, scratch, SCRATCH_FIELD(fault.value), WORD,
             ir_load(ir, IR_FRAME_POINTER, FRAME_FAULT_VALUE, WORD));
    ir_store(ir, scratch, SCRATCH_FIELD(fault.site), 4,
             ir_load(ir, IR_FRAME_POINTER, FRAME_FAULT_SITE, 4));
    ir_store(ir, scratch, SCRATCH_FIELD(fault.clause), 4, ir_constant(l->enabling->clause->index));
    ir_store(ir, scratch, SCRATCH_FIELD(fault_header.size), 4,
             ir_constant(sizeof(struct record_header) + sizeof(struct fault_report)));
    finish_header(l, in_scratch(l, SCRATCH_FIELD(fault_header)), RECORD_FAULT);
    CALL(l, commit, ir_constant(SCRATCH_FIELD(fault_header)), ir_constant(false));
    if (l->unit->handler && !l->is_handler) {
        copy_bytes(l, NOWHERE, in_scratch(l, SCRATCH_FIELD(handled_fault)),
                   in_scratch(l, SCRATCH_FIELD(fault)), sizeof(struct fault_report));
        save_fault_stack(l);
        IR_APPEND(ir, IR_CALL_HANDLER, IR_OPERANDS(scratch));
    }
}

static struct field write_traced_memory(struct lower *l, const struct expr *expr)
{
    const struct expr *source = expr->operands[0];
    struct location from = { source->type->is_user ? SPACE_USER : SPACE_KERNEL,
                             lower_scalar(l, source), 0 };
    struct field field = write_bytes(l, &l->record, source, from, expr->operands[1]->integer);
    field.is_traced = true;
    return field;
}

static struct field stop_tracing(struct lower *l, const struct expr *status)
{
    struct ir_value value = lower_scalar(l, status);
    write_word(l, &l->record, value);
    struct ir_value control = in_state(l, 0).base;
    ir_store(l->ir, control, CONTROL_FIELD(exit_status), WORD, value);
    ir_store(l->ir, control, CONTROL_FIELD(activity), 4, ir_constant(ACTIVITY_STOPPED));
    return (struct field){ FIELD_WORD, status->type };
}

static void record_action(struct lower *l, const struct expr *expr)
{
    struct arena *arena = l->unit->arena;
    enum action_kind kind = expr->action->kind;
    struct recorded_action recorded = { expr->action, expr->where };
    write_word(l, &l->record, ir_unsigned(l->unit->schema.actions.count));
    size_t next = 0;
    if (kind == ACTION_TRACEMEM) {
        VEC_PUSH(arena, &recorded.fields, write_traced_memory(l, expr));
        next = 2;
    } else if (kind == ACTION_EXIT) {
        VEC_PUSH(arena, &recorded.fields, stop_tracing(l, expr->operands[0]));
        next = 1;
    }
    for (; next < expr->operand_count; next++)
        VEC_PUSH(arena, &recorded.fields, write_field(l, &l->record, expr->operands[next]));
    VEC_PUSH(arena, &l->unit->schema.actions, recorded);
    l->is_urgent |= kind > ACTION_PRINTF;
}

void lower_action(struct lower *l, const struct expr *expr)
{
    enum action_kind kind = expr->action->kind;
    if (is_recording_action(expr, NULL)) {
        record_action(l, expr);
        return;
    }
    struct ir_value operand = lower_scalar(l, expr->operands[0]);
    if (kind == ACTION_RAISE) {
        fault_unless(l, expr->where, IR_PRODUCE(l->ir, IR_RAISE, IR_OPERANDS(operand)), IR_EQUAL,
                     ir_constant(0), FAULT_ILLEGAL_OPERATION, operand);
        return;
    }
    l->unit->demands.uses_speculation = true;
    if (kind == ACTION_SPECULATE) {
        ir_store(l->ir, scratch_pointer(l), SCRATCH_FIELD(speculation), WORD,
                 ir_extend(l->ir, operand, 32, false));
    } else {
        note_output(l, sizeof(struct record_header));
        CALL(l, end_speculation, operand, ir_constant(kind == ACTION_COMMIT), firing_timestamp(l));
    }
}

/* Probes inside processes, which are told apart by rows (runtime/rows.h), not by selectors. */
#include "runtime/rows.h"

#include "codegen/lower/lower.h"

#define ROW_FIELD(member) ((int64_t)offsetof(struct probe_row, member))
#define OPERAND_FIELD(member) ((int64_t)offsetof(struct row_operand, member))

#define CALL_BARE(l, name, ...) \
    IR_PRODUCE((l)->ir, IR_CALL, .detail = ROUTINE_##name, IR_OPERANDS(__VA_ARGS__))

static struct ir_value in_rows(struct lower *l, struct ir_value offset)
{
    offset = ir_binary(l->ir, IR_CLAMP, offset, setting(l, SETTING_rows_size));
    offset = ir_binary(l->ir, IR_ADD, offset, setting(l, SETTING_rows_offset));
    return ir_binary(l->ir, IR_ADD, in_state(l, 0).base, offset);
}

static struct ir_value row_field(struct lower *l, int64_t field, uint32_t size)
{
    return ir_load(l->ir, in_rows(l, l->row), field, size);
}

static struct ir_value registers(struct lower *l)
{
    return ir_get(l->ir, IR_ARGUMENT, 0);
}

/* The routines take it as it is read, without the call that turns a `struct pid` to a number. */
static struct ir_value raw_pid(struct lower *l)
{
    l->unit->demands.uses_pid_numbers = true;
    return ir_get(l->ir, IR_CONTEXT, BUILTIN_PID);
}

void lower_gate_wait(struct lower *l)
{
    l->unit->demands.uses_gate = true;
    CALL_BARE(l, wait_at_gate, raw_pid(l));
}

void lower_row(struct lower *l)
{
    struct ir_value cookie = ir_get(l->ir, IR_SELECTOR, 0);
    l->row = l->firing->event.place == EVENT_IN_PACKET_PATH
                 ? cookie
                 : CALL_BARE(l, find_row, cookie, registers(l), raw_pid(l));
}

void lower_row_guard(struct lower *l, const struct enabling *enabling, ir_label skip)
{
    if (!enabling) {
        ir_jump_if_zero(l->ir, l->row, skip);
    } else if (l->firing->enablings.count > 1) {
        struct ir_value at = ir_immediate(l->ir, IR_ADD, row_field(l, ROW_FIELD(clauses), 4),
                                          enabling - l->firing->enablings.items);
        ir_jump_if_zero(l->ir, ir_load(l->ir, in_rows(l, at), 0, 1), skip);
    }
}

struct ir_value lower_row_id(struct lower *l)
{
    return row_field(l, ROW_FIELD(probe_id), 4);
}

struct location locate_row_part(struct lower *l, enum probe_part part)
{
    struct ir_value text = row_field(l, ROW_FIELD(parts) + (int64_t)part * 4, 4);
    return (struct location){ SPACE_OWN, in_rows(l, text), 0 };
}

struct value lower_row_part(struct lower *l, enum probe_part part)
{
    uint32_t bound = (uint32_t)l->unit->options->strsize;
    if (part != PROBE_PROVIDER)
        return (struct value){ .is_probe_part = true, .part = part, .bound = bound };
    struct location text = temporary(l, bound + INTEGER_TEXT_SIZE);
    struct location digits = temporary(l, INTEGER_TEXT_SIZE);
    struct expr pid = { .kind = EXPR_BUILTIN, .builtin = BUILTIN_PID };
    CALL(l, format_integer, ir_constant(digits.offset), lower_builtin(l, &pid).scalar,
         ir_constant(10));
    CALL(l, name_provider, ir_constant(text.offset), l->row, ir_constant(digits.offset));
    return text_at(text, bound);
}

static struct ir_value operand_offset(struct lower *l, unsigned index)
{
    struct ir_value number =
        ir_immediate(l->ir, IR_CLAMP, row_field(l, ROW_FIELD(operand_count), 1), index);
    number = ir_immediate(l->ir, IR_MULTIPLY, number, sizeof(struct row_operand));
    struct ir_value offset = ir_binary(l->ir, IR_ADD, row_field(l, ROW_FIELD(operands), 4), number);
    return conceal(l, offset);
}

/* Following a row takes eight loads in a chain, which a branch that is predicted spares. */
static void try_plain_register(struct lower *l, unsigned index, struct ir_value value,
                               ir_label done)
{
    static const uint8_t words[] = { ROW_C_ARGUMENTS };
    if (!l->firing->event.is_native || index >= COUNT_OF(words))
        return;
    ir_move(l->ir, value, ir_load(l->ir, registers(l), (int64_t)words[index] * WORD, WORD));
    ir_jump_unless_zero(
        l->ir, ir_immediate(l->ir, IR_AND, row_field(l, ROW_FIELD(plain_operands), 1), 1 << index),
        done);
}

/* Memory is read here, not in the routine, so that it can be paged in and can fault. */
struct ir_value lower_row_argument(struct lower *l, struct srcpos where, unsigned index)
{
    struct ir_function *ir = l->ir;
    struct ir_value value = ir_new_register(ir);
    ir_label done = ir_new_label(ir);
    try_plain_register(l, index, value, done);
    struct ir_value operand = operand_offset(l, index);
    ir_move(ir, value, CALL_BARE(l, operand, registers(l), operand));
    if (l->firing->event.place == EVENT_IN_PACKET_PATH)
        return value;

    struct ir_value fields = in_rows(l, operand);
    ir_jump_if_zero(ir, ir_load(ir, fields, OPERAND_FIELD(is_memory), 1), done);
    struct ir_value size =
        ir_immediate(ir, IR_CLAMP, ir_load(ir, fields, OPERAND_FIELD(size), 1), WORD);
    ir_store(ir, IR_FRAME_POINTER, FRAME_WORD, WORD, ir_constant(0));
    struct ir_value status = IR_PRODUCE(
        ir, IR_READ_BYTES, .detail = READ_FROM_USER,
        IR_OPERANDS(ir_immediate(ir, IR_ADD, IR_FRAME_POINTER, FRAME_WORD), size, value));
    fault_unless(l, where, status, IR_EQUAL, ir_constant(0), FAULT_BAD_ADDRESS, value);
    ir_move(ir, value,
            CALL_BARE(l, extend_operand, ir_load(ir, IR_FRAME_POINTER, FRAME_WORD, WORD), operand));
    ir_bind(ir, done);
    return value;
}

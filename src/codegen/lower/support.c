/* Scratch space, faults and other things that every part of the lowering needs. */
#include <stdarg.h>

#include "codegen/lower/lower.h"

#define MOST_HELD 4

void lower_fail(struct lower *l, struct srcpos where, const char *format, ...)
{
    if (l->failed)
        return;
    char text[sizeof(l->err->text)];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    error_set(l->err, where, 0, "%s", text);
    l->failed = true;
}

struct ir_value scratch_pointer(struct lower *l)
{
    l->uses_scratch = true;
    return l->scratch;
}

struct location in_scratch(struct lower *l, int64_t offset)
{
    return (struct location){ SPACE_OWN, scratch_pointer(l), offset };
}

struct location in_state(struct lower *l, uint64_t offset)
{
    return (struct location){ SPACE_OWN, IR_PRODUCE(l->ir, IR_STATE, .offset = (int32_t)offset),
                              0 };
}

struct location in_scratch_at(struct lower *l, struct ir_value offset)
{
    offset = ir_binary(l->ir, IR_AND, offset, setting(l, SETTING_scratch_mask));
    return (struct location){ SPACE_OWN, ir_binary(l->ir, IR_ADD, scratch_pointer(l), offset), 0 };
}

bool is_in_scratch(const struct lower *l, struct location at)
{
    return at.base.kind == IR_REGISTER && at.base.number == l->scratch.number;
}

struct location temporary(struct lower *l, uint64_t size)
{
    struct location at = in_scratch(l, (int64_t)l->temporaries_end);
    l->temporaries_end += round_up(size, WORD);
    struct demands *demands = &l->unit->demands;
    demands->temporaries_end = MAX(demands->temporaries_end, l->temporaries_end);
    return at;
}

struct ir_value pointer_to(struct lower *l, struct location at)
{
    return ir_immediate(l->ir, IR_ADD, at.base, at.offset);
}

struct ir_value address_at(struct lower *l, struct location at)
{
    if (at.space == SPACE_OWN)
        at.base = IR_PRODUCE(l->ir, IR_ADDRESS_OF, IR_OPERANDS(at.base));
    return pointer_to(l, at);
}

struct ir_value setting(struct lower *l, enum setting which)
{
    return ir_get(l->ir, IR_SETTING, which);
}

struct ir_value load_constant(struct lower *l, uint64_t table, struct ir_value offset,
                              uint32_t size)
{
    return ir_load(l->ir, ir_binary(l->ir, IR_ADD, in_state(l, table).base, offset), 0, size);
}

struct held hold(struct lower *l, struct ir_value value)
{
    if (value.kind != IR_REGISTER)
        return (struct held){ value, 0 };
    if (l->held_count < MOST_HELD) {
        l->held_count++;
        return (struct held){ value, 0 };
    }
    struct location at = temporary(l, WORD);
    ir_store(l->ir, at.base, at.offset, WORD, value);
    return (struct held){ IR_NO_VALUE, at.offset };
}

struct ir_value recall(struct lower *l, struct held held)
{
    return held.parked_at ? ir_load(l->ir, scratch_pointer(l), held.parked_at, WORD) : held.value;
}

struct ir_value release(struct lower *l, struct held held)
{
    l->held_count -= held.value.kind == IR_REGISTER;
    return recall(l, held);
}

struct ir_value conceal(struct lower *l, struct ir_value value)
{
    struct ir_value zero = ir_load(l->ir, in_state(l, 0).base, CONTROL_FIELD(zero), WORD);
    return ir_binary(l->ir, IR_XOR, value, zero);
}

struct ir_value sign_of(struct lower *l, struct ir_value value)
{
    return ir_immediate(l->ir, IR_SHIFT_RIGHT_SIGNED, value, 63);
}

struct ir_value negate_if(struct lower *l, struct ir_value value, struct ir_value sign)
{
    return ir_binary(l->ir, IR_SUBTRACT, ir_binary(l->ir, IR_XOR, value, sign), sign);
}

/* The details go to the stack, so that a clause needs no slot merely because it could fault. */
void raise_fault(struct lower *l, struct srcpos where, enum fault fault, struct ir_value value)
{
    struct schema *schema = &l->unit->schema;
    ir_store(l->ir, IR_FRAME_POINTER, FRAME_FAULT_VALUE, WORD, value);
    ir_store(l->ir, IR_FRAME_POINTER, FRAME_FAULT_SITE, 4, ir_unsigned(schema->fault_sites.count));
    ir_store(l->ir, IR_FRAME_POINTER, FRAME_FAULT_KIND, 4, ir_constant(l->statement << 8 | fault));
    ir_jump(l->ir, l->fault_exit);
    VEC_PUSH(l->unit->arena, &schema->fault_sites, (struct fault_site){ where, l->statement });
}

void fault_unless(struct lower *l, struct srcpos where, struct ir_value a,
                  enum ir_condition condition, struct ir_value b, enum fault fault,
                  struct ir_value value)
{
    ir_label good = ir_new_label(l->ir);
    ir_branch(l->ir, a, condition, b, good);
    raise_fault(l, where, fault, value);
    ir_bind(l->ir, good);
}

struct ir_value cpu_state_pointer(struct lower *l, ir_label missing)
{
    struct ir_value cpu = ir_get(l->ir, IR_CONTEXT, BUILTIN_CPU);
    struct ir_value state = IR_PRODUCE(l->ir, IR_MEMORY, .detail = MAP_cpus, IR_OPERANDS(cpu));
    ir_jump_if_zero(l->ir, state, missing);
    return state;
}

void count_drop(struct lower *l, enum drop_kind kind)
{
    ir_label done = ir_new_label(l->ir);
    ir_atomic_add(l->ir, cpu_state_pointer(l, done),
                  (int64_t)offsetof(struct cpu_state, drops) + (int64_t)kind * WORD, WORD,
                  ir_constant(1));
    ir_bind(l->ir, done);
}

size_t count_nodes(const struct expr *expr, bool (*test)(const struct expr *, const void *),
                   const void *context)
{
    if (!expr)
        return 0;
    size_t count = test(expr, context);
    for (size_t i = 0; i < expr->operand_count; i++)
        count += count_nodes(expr->operands[i], test, context);
    return count;
}

size_t count_in_clause(const struct clause *clause, bool (*test)(const struct expr *, const void *))
{
    return count_nodes(clause->predicate, test, NULL) + count_nodes(clause->body, test, NULL);
}

/*
 * Things that can be assigned: variables, and what members, indexes and pointers lead to.
 *
 * A place is first *prepared*, which evaluates its keys, indexes and pointer once, and then
 * *opened* for each access, which finds the memory. So no pointer to a dynamic variable is kept
 * while other expressions run, and reading one does not create it.
 */
#include "codegen/lower/lower.h"

enum access {
    ACCESS_READ, /* an absent variable reads as zeros */
    ACCESS_CREATE,
    ACCESS_ERASE, /* zeros will be stored, so an absent variable stays absent */
};

struct place {
    const struct expr *expr;
    const struct variable *variable; /* NULL if the root is `space` and `base` */
    int64_t key_offset;              /* in scratch space */
    enum space space;
    struct held base;
    int64_t offset;
    struct held index;    /* more bytes, in the tracer's own memory */
    uint64_t index_limit; /* how many at most */
    uint32_t size, shift_bits, width_bits;
};

static bool is_place(const struct expr *expr)
{
    return expr->kind == EXPR_VARIABLE || expr->kind == EXPR_DEREFERENCE ||
           expr->kind == EXPR_MEMBER || expr->kind == EXPR_ELEMENT;
}

static struct variable_home home_of(const struct lower *l, const struct variable *variable)
{
    return l->unit->storage.homes[variable->index];
}

static struct table_shape table_of(const struct lower *l, const struct variable *variable)
{
    return l->unit->storage.tables.items[home_of(l, variable).offset];
}

static void store_value(struct lower *l, struct srcpos where, struct location at,
                        const struct type *type, struct value value)
{
    if (type_is_scalar(type)) {
        store_scalar(l, where, at, (uint32_t)type->size, value.scalar);
    } else if (type->kind != TYPE_STRING) {
        copy_bytes(l, where, at, value.at, type->size);
    } else if (at.space == SPACE_OWN) {
        copy_text(l, where, at, type->size, value, false);
    } else {
        struct location copy = temporary(l, type->size);
        struct ir_value size = copy_text(l, where, copy, type->size, value, true);
        copy_to_address(l, where, address_at(l, at), copy, size);
    }
}

/* Threads are told apart by their task, and by their id in case the task's memory is used again. */
static struct ir_value thread_identity(struct lower *l)
{
    struct ir_value tid = ir_get(l->ir, IR_CONTEXT, BUILTIN_TID);
    tid = ir_immediate(l->ir, IR_SHIFT_LEFT, tid, 40);
    return ir_binary(l->ir, IR_XOR, tid, ir_get(l->ir, IR_CONTEXT, BUILTIN_CURTHREAD));
}

static int64_t build_key(struct lower *l, const struct expr *expr)
{
    const struct variable *variable = expr->variable;
    uint32_t key_size = table_of(l, variable).key_size;
    struct location key = temporary(l, key_size);
    struct location next = key;
    store_scalar(l, expr->where, next, WORD, ir_constant(variable->index));
    next.offset += WORD;
    if (variable->scope != SCOPE_GLOBAL) {
        store_scalar(l, expr->where, next, WORD, thread_identity(l));
        next.offset += WORD;
    }
    for (size_t i = 0; i < expr->operand_count; i++) {
        const struct type *type = variable->keys.items[i];
        uint64_t mark = l->temporaries_end;
        if (type_is_scalar(type)) {
            store_scalar(l, expr->where, next, WORD, lower_scalar(l, expr->operands[i]));
        } else {
            zero_bytes(l, next, padded_size(type));
            store_value(l, expr->where, next, type, lower_value(l, expr->operands[i]));
        }
        l->temporaries_end = mark;
        next.offset += (int64_t)padded_size(type);
    }
    zero_bytes(l, next, key_size - (uint64_t)(next.offset - key.offset));
    return key.offset;
}

static void select_member(struct place *place, const struct member *member)
{
    uint64_t unit_bits = member->type->size * 8;
    uint64_t start_bits = member->offset_bits;
    place->size = (uint32_t)member->type->size;
    place->width_bits = member->width_bits;
    if (member->width_bits) {
        start_bits -= member->offset_bits % unit_bits;
        /* Only in a packed structure can a bit-field cross the boundary of its type. */
        if (member->offset_bits + member->width_bits > start_bits + unit_bits) {
            start_bits = member->offset_bits / 8 * 8;
            place->size = WORD;
        }
    }
    place->shift_bits = (uint32_t)(member->offset_bits - start_bits);
    place->offset += (int64_t)(start_bits / 8);
}

static void select_element(struct lower *l, struct place *place, const struct expr *expr)
{
    const struct type *array = expr->operands[0]->type;
    int64_t size = (int64_t)expr->type->size;
    struct ir_value index = lower_scalar(l, expr->operands[1]);
    place->size = (uint32_t)size;
    /* The kernel's arrays often run past their declared end, and a bad address faults anyway. */
    if (place->space == SPACE_OWN) {
        uint64_t count = array->kind == TYPE_STRING ? array->size : array->count;
        fault_unless(l, expr->where, index, IR_BELOW, ir_unsigned(count), FAULT_BAD_INDEX, index);
        if (index.kind != IR_CONSTANT && count)
            place->index_limit += (count - 1) * (uint64_t)size;
    }
    struct ir_value bytes = ir_immediate(l->ir, IR_MULTIPLY, index, size);
    struct held *sum = place->space == SPACE_OWN ? &place->index : &place->base;
    if (bytes.kind == IR_CONSTANT)
        place->offset = (int64_t)((uint64_t)place->offset + (uint64_t)bytes.number);
    else
        *sum = hold(l, ir_binary(l->ir, IR_ADD, release(l, *sum), bytes));
}

/* A value that is no place, such as the result of xlate, gets one in scratch space. */
static struct location give_place(struct lower *l, const struct expr *expr)
{
    struct value value = lower_value(l, expr);
    if (expr->type->kind != TYPE_STRING && is_in_scratch(l, value.at))
        return value.at;
    struct location at = temporary(l, expr->type->size);
    if (expr->type->kind == TYPE_STRING)
        zero_bytes(l, at, expr->type->size);
    store_value(l, expr->where, at, expr->type, value);
    return at;
}

static struct place prepare(struct lower *l, const struct expr *expr)
{
    struct place place = { .index.value = ir_constant(0), .size = (uint32_t)expr->type->size };
    if (expr->kind == EXPR_MEMBER) {
        place = prepare(l, expr->operands[0]);
        select_member(&place, &expr->member);
    } else if (expr->kind == EXPR_ELEMENT) {
        place = prepare(l, expr->operands[0]);
        select_element(l, &place, expr);
    } else if (expr->kind == EXPR_DEREFERENCE) {
        place.space = expr->in_user_memory ? SPACE_USER : SPACE_KERNEL;
        place.base = hold(l, lower_scalar(l, expr->operands[0]));
    } else if (expr->kind == EXPR_VARIABLE) {
        place.variable = expr->variable;
        if (home_of(l, expr->variable).kind == HOME_TABLE)
            place.key_offset = build_key(l, expr);
    } else {
        place.offset = give_place(l, expr).offset;
    }
    place.expr = expr;
    return place;
}

static void finish(struct lower *l, const struct place *place)
{
    release(l, place->base);
    release(l, place->index);
}

static struct ir_value use_table(struct lower *l, const struct place *place, enum ir_op op)
{
    return IR_PRODUCE(l->ir, op, .detail = MAP_FIRST_TABLE + home_of(l, place->variable).offset,
                      IR_OPERANDS(pointer_to(l, in_scratch(l, place->key_offset))));
}

static struct ir_value put_in_table(struct lower *l, const struct place *place,
                                    struct location value, bool only_if_absent)
{
    struct unit *unit = l->unit;
    unit->demands.table_stores += l->is_handler ? 2 * unit->schema.program->clauses.count : 1;
    return IR_PRODUCE(l->ir, IR_TABLE_PUT,
                      .detail = MAP_FIRST_TABLE + home_of(l, place->variable).offset,
                      IR_OPERANDS(pointer_to(l, in_scratch(l, place->key_offset)),
                                  pointer_to(l, value), ir_constant(only_if_absent)));
}

static struct ir_value create_variable(struct lower *l, const struct place *place)
{
    if (home_of(l, place->variable).kind == HOME_THREAD) {
        ir_move(l->ir, l->thread_storage, ir_get(l->ir, IR_THREAD_STORAGE, true));
        return l->thread_storage;
    }
    uint64_t zeros = storage_zeros(&l->unit->storage, table_of(l, place->variable).value_size);
    put_in_table(l, place, in_state(l, zeros), true);
    return use_table(l, place, IR_TABLE_FIND);
}

static struct location open_variable(struct lower *l, const struct place *place, enum access access)
{
    struct storage *storage = &l->unit->storage;
    struct variable_home home = home_of(l, place->variable);
    if (home.kind == HOME_STATE)
        return in_state(l, home.offset);
    if (home.kind == HOME_SCRATCH)
        return in_scratch(l, home.offset);

    bool in_thread = home.kind == HOME_THREAD;
    struct location at = { SPACE_OWN, ir_new_register(l->ir), in_thread ? home.offset : 0 };
    ir_label found = ir_new_label(l->ir);
    ir_move(l->ir, at.base, in_thread ? l->thread_storage : use_table(l, place, IR_TABLE_FIND));
    ir_jump_unless_zero(l->ir, at.base, found);
    if (access == ACCESS_CREATE) {
        ir_move(l->ir, at.base, create_variable(l, place));
        ir_jump_unless_zero(l->ir, at.base, found);
        count_drop(l, DROP_VARIABLE);
    }
    uint64_t size = (uint64_t)at.offset + padded_size(place->variable->type);
    uint64_t stand_in =
        access == ACCESS_READ ? storage_zeros(storage, size) : storage_sink(storage, size);
    ir_move(l->ir, at.base, in_state(l, stand_in).base);
    ir_bind(l->ir, found);
    return at;
}

static struct location open_place(struct lower *l, const struct place *place, enum access access)
{
    if (place->space != SPACE_OWN)
        return (struct location){ place->space, recall(l, place->base), place->offset };
    struct location at = place->variable ? open_variable(l, place, access) : in_scratch(l, 0);
    at.offset += place->offset;
    struct ir_value index = recall(l, place->index);
    index = ir_binary(l->ir, IR_CLAMP, index, ir_unsigned(place->index_limit));
    at.base = ir_binary(l->ir, IR_ADD, at.base, index);
    return at;
}

static struct value read_place(struct lower *l, const struct place *place)
{
    const struct type *type = place->expr->type;
    struct location at = open_place(l, place, ACCESS_READ);
    /* Only a string variable is sure to be terminated; a member may have been overwritten. */
    if (type->kind == TYPE_STRING)
        return place->expr->kind == EXPR_VARIABLE ? text_at(at, type->size)
                                                  : raw_text_at(l, at, type->size);
    if (!type_is_scalar(type))
        return (struct value){ .at = at };
    struct ir_value value = load_scalar(l, place->expr->where, at, place->size);
    value = ir_immediate(l->ir, IR_SHIFT_RIGHT, value, place->shift_bits);
    if (place->width_bits || type->is_signed)
        value = ir_extend(l->ir, value, place->width_bits ? place->width_bits : place->size * 8,
                          type->is_signed);
    return (struct value){ .scalar = value };
}

struct value lower_read(struct lower *l, const struct expr *expr)
{
    struct place place = prepare(l, expr);
    struct value value = read_place(l, &place);
    finish(l, &place);
    return value;
}

struct ir_value lower_address(struct lower *l, const struct expr *expr)
{
    const struct expr *root = expr;
    while (root->kind == EXPR_MEMBER || root->kind == EXPR_ELEMENT)
        root = root->operands[0];
    if (is_place(root)) {
        struct place place = prepare(l, expr);
        struct ir_value address = address_at(l, open_place(l, &place, ACCESS_READ));
        finish(l, &place);
        return address;
    }
    struct value value = lower_value(l, expr);
    if (value.literal || value.is_probe_part || (value.is_raw && value.at.space == SPACE_KERNEL))
        return address_at(l, locate_text(l, value).at);

    /* The address may be kept, so what it leads to must outlast the statement. */
    struct location copy =
        in_scratch_at(l, allocate(l, expr->where, ir_unsigned(expr->type->size), false));
    store_value(l, expr->where, copy, expr->type, value);
    return address_at(l, copy);
}

/* Gives the value that the place now reads as. */
static struct value write_place(struct lower *l, const struct place *place, struct value value,
                                enum access access)
{
    const struct expr *expr = place->expr;
    struct location at = open_place(l, place, access);
    /* The object around a string may be a key, so nothing may linger after the terminator. */
    if (expr->type->kind == TYPE_STRING && expr->kind != EXPR_VARIABLE && at.space == SPACE_OWN)
        zero_bytes(l, at, expr->type->size);
    if (!place->width_bits) {
        store_value(l, expr->where, at, expr->type, value);
        return value;
    }
    uint64_t mask = (UINT64_MAX >> (64 - place->width_bits)) << place->shift_bits;
    struct ir_value others =
        ir_binary(l->ir, IR_AND, load_scalar(l, expr->where, at, place->size), ir_unsigned(~mask));
    struct ir_value field = ir_immediate(l->ir, IR_SHIFT_LEFT, value.scalar, place->shift_bits);
    field = ir_binary(l->ir, IR_AND, field, ir_unsigned(mask));
    store_scalar(l, expr->where, at, place->size, ir_binary(l->ir, IR_OR, others, field));
    value.scalar = ir_extend(l->ir, value.scalar, place->width_bits, expr->type->is_signed);
    return value;
}

/* One call, where finding, creating and finding again would take three. */
static void put_scalar(struct lower *l, const struct place *place, struct ir_value value)
{
    struct location copy = temporary(l, table_of(l, place->variable).value_size);
    ir_label stored = ir_new_label(l->ir);
    store_scalar(l, place->expr->where, copy, WORD, value);
    ir_jump_if_zero(l->ir, put_in_table(l, place, copy, false), stored);
    count_drop(l, DROP_VARIABLE);
    ir_bind(l->ir, stored);
}

/* `presence` is 0 when the value is the one that frees the variable. */
static void write_dynamic(struct lower *l, const struct place *place, struct value value,
                          struct ir_value presence)
{
    bool in_table = home_of(l, place->variable).kind == HOME_TABLE;
    ir_label erase = ir_new_label(l->ir);
    ir_label done = ir_new_label(l->ir);
    ir_jump_if_zero(l->ir, presence, erase);
    if (in_table && type_is_scalar(place->expr->type))
        put_scalar(l, place, value.scalar);
    else
        write_place(l, place, value, ACCESS_CREATE);
    ir_jump(l->ir, done);
    ir_bind(l->ir, erase);
    if (in_table)
        use_table(l, place, IR_TABLE_DELETE);
    else
        write_place(l, place, value, ACCESS_ERASE);
    ir_bind(l->ir, done);
}

static bool is_old_value(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_OLD_VALUE;
}

static const struct expr *without_conversions(const struct expr *expr)
{
    while (expr->kind == EXPR_CONVERT && type_is_scalar(expr->operands[0]->type))
        expr = expr->operands[0];
    return expr;
}

/* Scripts count in global variables from many CPUs at once, so `+=` and its kin lose nothing. */
static bool try_atomic_update(struct lower *l, const struct expr *assignment)
{
    const struct expr *target = assignment->operands[0];
    const struct expr *sum = without_conversions(assignment->operands[1]);
    if (target->kind != EXPR_VARIABLE || home_of(l, target->variable).kind != HOME_STATE ||
        target->type->size < 4 || sum->kind != EXPR_ARITHMETIC || sum->op > OP_SUBTRACT ||
        without_conversions(sum->operands[0])->kind != EXPR_OLD_VALUE)
        return false;
    struct ir_value change = lower_scalar(l, sum->operands[1]);
    if (sum->op == OP_SUBTRACT)
        change = ir_binary(l->ir, IR_SUBTRACT, ir_constant(0), change);
    ir_atomic_add(l->ir, in_state(l, home_of(l, target->variable).offset).base, 0,
                  (uint32_t)target->type->size, change);
    return true;
}

static struct value assign(struct lower *l, const struct place *place, const struct expr *source,
                           struct value value)
{
    const struct expr *target = place->expr;
    bool is_text = target->type->kind == TYPE_STRING;
    bool is_dynamic =
        target->kind == EXPR_VARIABLE && home_of(l, target->variable).kind >= HOME_THREAD;
    /* A copy that faults half-way must not spoil a variable, but an adapter's own end with it. */
    bool is_expendable = l->in_adapter && place->variable && place->variable->scope == SCOPE_FIRING;
    if (is_text && (value.is_raw || (is_dynamic && !value.literal))) {
        value = own_text(l, source->where, value);
    } else if (!is_text && !type_is_scalar(target->type) && value.at.space != SPACE_OWN &&
               !is_expendable) {
        struct location copy = temporary(l, target->type->size);
        copy_bytes(l, source->where, copy, value.at, target->type->size);
        value.at = copy;
    }
    if (!is_dynamic)
        return write_place(l, place, value, ACCESS_CREATE);

    struct ir_value presence = value.scalar;
    if (is_text)
        presence = first_character(l, source->where, value);
    else if (!type_is_scalar(target->type))
        presence = ir_constant(without_conversions(source)->kind != EXPR_INTEGER);
    write_dynamic(l, place, value, presence);
    return value;
}

struct value lower_assignment(struct lower *l, const struct expr *expr, bool is_used)
{
    const struct expr *target = expr->operands[0];
    const struct expr *source = expr->operands[1];
    if (target->kind == EXPR_ARGUMENT) {
        struct ir_value value = lower_scalar(l, source);
        ir_store(l->ir, scratch_pointer(l),
                 SCRATCH_FIELD(arguments) + (int64_t)target->integer * WORD, WORD, value);
        return (struct value){ .scalar = value };
    }
    if (!is_used && try_atomic_update(l, expr))
        return (struct value){ 0 };

    struct place place = prepare(l, target);
    struct binding old = { .outer = l->bindings, .expr = expr };
    /* A nested assignment's own old value counts too, which at worst costs a needless read. */
    if (type_is_scalar(target->type) && count_nodes(source, is_old_value, NULL))
        old.held = hold(l, read_place(l, &place).scalar);
    l->bindings = &old;
    struct value value = lower_value(l, source);
    l->bindings = old.outer;
    value = assign(l, &place, source, value);
    struct ir_value old_value = release(l, old.held);
    finish(l, &place);
    if (expr->yields_old_value)
        value.scalar = old_value;
    return value;
}

struct value lower_compose(struct lower *l, const struct expr *expr)
{
    struct location at = temporary(l, expr->type->size);
    zero_bytes(l, at, expr->type->size);
    for (size_t i = 0; i < expr->operand_count; i++) {
        const struct expr *source = expr->operands[i]->operands[0];
        struct place place = { .expr = source, .offset = at.offset, .index.value = ir_constant(0) };
        uint64_t mark = l->temporaries_end;
        select_member(&place, &expr->operands[i]->member);
        write_place(l, &place, lower_value(l, source), ACCESS_CREATE);
        l->temporaries_end = mark;
    }
    return (struct value){ .at = at };
}

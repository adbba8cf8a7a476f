/* A process as a place to run. runtime/native.h says what the code finds there. */
#include <assert.h>

#include "codegen/bpf/rewriter.h"
#include "dlang/tree.h"
#include "runtime/native.h"
#include "runtime/scratch.h"
#include "x86/jit.h"

#define FIRING_FIELD(member) ((int64_t)offsetof(struct native_firing, member))
#define MAP_FIELD(member) ((int64_t)offsetof(struct native_map, member))
#define HELPER(rw, name, ...) IR_PRODUCE((rw)->ir, IR_HELPER, .detail = NATIVE_##name, __VA_ARGS__)
#define ASK(rw, name, ...) \
    IR_PRODUCE((rw)->ir, IR_PURE_HELPER, .detail = NATIVE_##name, __VA_ARGS__)

static struct ir_value firing(struct rewriter *rw)
{
    return ir_get(rw->ir, IR_MAP, JIT_CONTEXT_MAP);
}

static struct ir_value fetch(struct rewriter *rw, const struct value_source *source)
{
    switch (source->kind) {
    case SOURCE_CONTEXT:
    case SOURCE_USER_REGISTER:
        return ir_load(rw->ir, firing(rw), source->offset, 8);
    case SOURCE_FIELD_ADDRESS:
        return ir_immediate(rw->ir, IR_ADD, firing(rw), source->offset);
    case SOURCE_COOKIE:
        return ir_load(rw->ir, firing(rw), FIRING_FIELD(cookie), 4);
    default:
        assert(source->kind == SOURCE_ZERO);
        return ir_constant(0);
    }
}

static struct ir_value context_value(struct rewriter *rw, enum builtin builtin)
{
    /* curthread comes here only as part of a thread's name, in the keys of self-> arrays. */
    static const enum native_identity identities[] = {
        [BUILTIN_PID] = IDENTITY_PID,
        [BUILTIN_TID] = IDENTITY_TID,
        [BUILTIN_PPID] = IDENTITY_PPID,
        [BUILTIN_UID] = IDENTITY_UID,
        [BUILTIN_GID] = IDENTITY_GID,
        [BUILTIN_CURTHREAD] = IDENTITY_THREAD_POINTER,
        [BUILTIN_VTIMESTAMP] = IDENTITY_CPU_TIME,
    };
    switch (builtin) {
    case BUILTIN_CPU:
        return ir_load(rw->ir, firing(rw), FIRING_FIELD(cpu), 4);
    case BUILTIN_ERRNO:
        return ir_load(rw->ir, firing(rw), FIRING_FIELD(error_number), 4);
    case BUILTIN_TIMESTAMP:
        return ir_get(rw->ir, IR_PURE_HELPER, NATIVE_clock);
    default:
        assert(builtin < COUNT_OF(identities));
        return ASK(rw, identity, IR_OPERANDS(ir_constant(identities[builtin])));
    }
}

static struct ir_value read_scalar(struct rewriter *rw, const struct ir_instruction *read,
                                   struct ir_value address)
{
    struct ir_function *ir = rw->ir;
    struct ir_value word = ir_immediate(ir, IR_ADD, IR_FRAME_POINTER, FRAME_WORD);
    address = ir_immediate(ir, IR_ADD, address, read->offset);
    ir_jump_unless_zero(ir, HELPER(rw, read, IR_OPERANDS(word, ir_constant(read->detail), address)),
                        read->label);
    return ir_load(ir, IR_FRAME_POINTER, FRAME_WORD, read->detail);
}

/* The index can come from memory that a process has scribbled on. */
static struct ir_value array_element(struct rewriter *rw, uint32_t map, struct ir_value index)
{
    struct ir_function *ir = rw->ir;
    int64_t per_cpu = map == MAP_cpus ? 1 : 2;
    if (map != MAP_cpus)
        index = ir_immediate(ir, IR_CLAMP, index, per_cpu * rw->input->target->cpu_count - 1);
    struct ir_value handle = ir_get(ir, IR_MAP, map);
    struct ir_value offset =
        ir_binary(ir, IR_MULTIPLY, index, ir_load(ir, handle, MAP_FIELD(value_size), 4));
    return ir_binary(ir, IR_ADD, ir_load(ir, handle, MAP_FIELD(values), 8), offset);
}

bool is_replaced_natively(const struct ir_instruction *instruction)
{
    static const bool is_replaced[ROUTINE_COUNT] = {
        [ROUTINE_find_row] = true,   [ROUTINE_pid_number] = true, [ROUTINE_trim_stack] = true,
        [ROUTINE_operand] = true,    [ROUTINE_claim_slot] = true, [ROUTINE_descends_from] = true,
        [ROUTINE_user_stack] = true, [ROUTINE_user_owner] = true,
    };
    return instruction->op == IR_CALL && is_replaced[instruction->detail];
}

static struct ir_value replace_routine(struct rewriter *rw, enum routine routine,
                                       const struct ir_value *operands)
{
    switch (routine) {
    case ROUTINE_find_row: /* the resident has checked the guard, and there is one process */
        return operands[0];
    case ROUTINE_pid_number:
        return operands[1];
    case ROUTINE_operand:
        return ASK(rw, operand, IR_OPERANDS(operands[1]));
    case ROUTINE_claim_slot:
        return ir_get(rw->ir, IR_HELPER, NATIVE_claim_slot);
    case ROUTINE_descends_from:
        return ASK(rw, descends_from, IR_OPERANDS(operands[0], operands[1]));
    case ROUTINE_user_stack:
        return HELPER(rw, user_stack,
                      IR_OPERANDS(operands[0], operands[1], operands[2], operands[3]));
    case ROUTINE_user_owner:
        return HELPER(rw, user_owner, IR_OPERANDS(operands[0], operands[1]));
    default: /* a fault saves the kernel's stack if ERROR reads any stack */
        return ir_constant(0);
    }
}

struct ir_value rewrite_natively(struct rewriter *rw, const struct ir_instruction *instruction,
                                 const struct ir_value *operands)
{
    struct ir_function *ir = rw->ir;
    const struct event_access *event = rw->input->event;
    uint32_t detail = instruction->detail;
    switch (instruction->op) {
    case IR_CALL:
        return replace_routine(rw, detail, operands);
    case IR_SETTING:
        return ir_unsigned(rw->input->settings[detail]);
    case IR_CONTEXT:
        return context_value(rw, detail);
    case IR_COMMAND_NAME:
        return HELPER(rw, command_name,
                      IR_OPERANDS(ir_immediate(ir, IR_ADD, operands[0], instruction->offset)));
    case IR_ARGUMENT:
        return fetch(rw, &event->arguments[detail]);
    case IR_SELECTOR:
        return fetch(rw, &event->selector);
    case IR_USER_REGISTERS:
        return firing(rw);
    case IR_RANDOM:
        return ir_get(ir, IR_HELPER, NATIVE_random);
    case IR_READ:
    case IR_READ_USER:
        return read_scalar(rw, instruction, operands[0]);
    case IR_READ_BYTES:
        return HELPER(rw, read, IR_OPERANDS(operands[0], operands[1], operands[2]));
    case IR_READ_STRING:
        return HELPER(rw, read_string, IR_OPERANDS(operands[0], operands[1], operands[2]));
    case IR_MEMORY:
        return array_element(rw, detail, operands[0]);
    case IR_THREAD_STORAGE:
        return HELPER(rw, thread_storage, IR_OPERANDS(ir_constant(detail)));
    case IR_TABLE_FIND:
        return ASK(rw, find, IR_OPERANDS(ir_get(ir, IR_MAP, detail), operands[0]));
    case IR_TABLE_PUT:
        return HELPER(
            rw, put,
            IR_OPERANDS(ir_get(ir, IR_MAP, detail), operands[0], operands[1], operands[2]));
    case IR_TABLE_DELETE:
        return HELPER(rw, remove, IR_OPERANDS(ir_get(ir, IR_MAP, detail), operands[0]));
    case IR_RAISE:
        return HELPER(rw, raise, IR_OPERANDS(operands[0]));
    default:
        /* clause_ties() keeps the rest in the kernel. */
        assert(instruction->op == IR_READ_STACK || instruction->op == IR_FUNCTION);
        return ir_constant(0);
    }
}

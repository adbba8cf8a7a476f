/* The kernel as a place to run. */
#include <errno.h>
#include <linux/bpf.h>

#include "codegen/bpf/rewriter.h"
#include "codegen/bpf/rounds.h"
#include "dlang/tree.h"
#include "runtime/scratch.h"

#define PAGE_SIZE 4096
#define STRING_PAGES 2 /* a path is at most a page long */
#define LARGEST_ERRNO 4095
/* The kernel's private codes for a call that a signal interrupted; the process never sees them. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

#define HELPER(rw, name, ...) \
    IR_PRODUCE((rw)->ir, IR_HELPER, .detail = BPF_FUNC_##name, __VA_ARGS__)

static struct ir_value ask(struct rewriter *rw, enum bpf_func_id helper)
{
    return ir_get(rw->ir, IR_PURE_HELPER, helper);
}

static struct ir_value as_address(struct rewriter *rw, struct ir_value pointer)
{
    return IR_PRODUCE(rw->ir, IR_ADDRESS_OF, IR_OPERANDS(pointer));
}

static struct ir_value frame_word(struct rewriter *rw)
{
    return ir_immediate(rw->ir, IR_ADD, IR_FRAME_POINTER, FRAME_WORD);
}

static int32_t task_offset(struct rewriter *rw, const char *path)
{
    int32_t offset = 0;
    if (!rw->failed && !target_offset(rw->input->target, "task_struct", path, &offset, rw->err))
        rw->failed = true;
    return offset;
}

static struct ir_value task_member(struct rewriter *rw, struct ir_value task, const char *path,
                                   uint32_t size)
{
    return ir_load(rw->ir, task, task_offset(rw, path), size);
}

static struct ir_value current_task(struct rewriter *rw)
{
    return ask(rw, BPF_FUNC_get_current_task_btf);
}

static struct ir_value user_registers(struct rewriter *rw)
{
    return IR_PRODUCE(rw->ir, IR_PURE_HELPER, .detail = BPF_FUNC_task_pt_regs,
                      IR_OPERANDS(current_task(rw)));
}

/* For memory that is sure to be there. */
static struct ir_value copy_word(struct rewriter *rw, struct ir_value address, int64_t offset)
{
    address = ir_immediate(rw->ir, IR_ADD, address, offset);
    HELPER(rw, probe_read_kernel, IR_OPERANDS(frame_word(rw), ir_constant(8), address));
    return ir_load(rw->ir, IR_FRAME_POINTER, FRAME_WORD, 8);
}

static struct ir_value fetch(struct rewriter *rw, const struct value_source *source,
                             struct origin *origin)
{
    switch (source->kind) {
    case SOURCE_ZERO:
        break;
    case SOURCE_CONTEXT: {
        struct ir_value word = ir_load(rw->ir, rw->context, source->offset, 8);
        if (origin)
            *origin = (struct origin){ .type = source->type, .pointer = word, .may_be_null = true };
        return as_address(rw, word);
    }
    case SOURCE_CONTEXT_COPY:
        return copy_word(rw, as_address(rw, rw->context), source->offset);
    case SOURCE_STACK:
        return copy_word(rw, ir_load(rw->ir, rw->context, source->offset, 8), source->inner_offset);
    case SOURCE_POINTED:
        return ir_load(rw->ir, ir_load(rw->ir, rw->context, source->offset, 8),
                       source->inner_offset, 8);
    case SOURCE_USER_REGISTER:
        return ir_load(rw->ir, user_registers(rw), source->offset, 8);
    case SOURCE_FIELD:
        return ir_extend(rw->ir, ir_load(rw->ir, rw->context, source->offset, source->size),
                         source->size * 8U, source->is_signed);
    case SOURCE_FIELD_COPY:
        return ir_extend(rw->ir, copy_word(rw, as_address(rw, rw->context), source->offset),
                         source->size * 8U, source->is_signed);
    case SOURCE_FIELD_ADDRESS:
        return ir_immediate(rw->ir, IR_ADD, as_address(rw, rw->context), source->offset);
    case SOURCE_FIELD_LOCATED:
        return ir_binary(
            rw->ir, IR_ADD,
            ir_immediate(rw->ir, IR_ADD, as_address(rw, rw->context), source->inner_offset),
            ir_load(rw->ir, rw->context, source->offset, 2));
    case SOURCE_COOKIE:
        return IR_PRODUCE(rw->ir, IR_PURE_HELPER, .detail = BPF_FUNC_get_attach_cookie,
                          IR_OPERANDS(rw->context));
    }
    return ir_constant(0);
}

static struct ir_value error_number(struct rewriter *rw)
{
    struct ir_function *ir = rw->ir;
    struct ir_value result = fetch(rw, &rw->input->event->result, NULL);
    struct ir_value negated = ir_binary(ir, IR_SUBTRACT, ir_constant(0), result);
    struct ir_value number = ir_new_register(ir);
    ir_label done = ir_new_label(ir);
    ir_move(ir, number, ir_constant(0));
    ir_branch(ir, negated, IR_ABOVE, ir_constant(LARGEST_ERRNO), done);
    ir_move(ir, number, negated);
    ir_branch(ir, ir_immediate(ir, IR_SUBTRACT, negated, FIRST_RESTART_CODE), IR_ABOVE,
              ir_constant(LAST_RESTART_CODE - FIRST_RESTART_CODE), done);
    ir_move(ir, number, ir_constant(EINTR));
    ir_bind(ir, done);
    return as_address(rw, number);
}

/* In a pid namespace, the lowering asks for the thread's `struct pid` instead of a number. */
static struct ir_value process_id(struct rewriter *rw, enum builtin builtin)
{
    bool wants_structure = rw->input->target->in_pid_namespace;
    if (!wants_structure && builtin != BUILTIN_PPID && rw->input->event->is_rare) {
        struct ir_value both = ask(rw, BPF_FUNC_get_current_pid_tgid);
        return builtin == BUILTIN_PID ? ir_immediate(rw->ir, IR_SHIFT_RIGHT, both, 32)
                                      : ir_extend(rw->ir, both, 32, false);
    }
    struct ir_value task = current_task(rw);
    if (builtin == BUILTIN_PPID)
        task = task_member(rw, task, "real_parent", 8);
    if (!wants_structure)
        return task_member(rw, task, builtin == BUILTIN_TID ? "pid" : "tgid", 4);
    if (builtin != BUILTIN_TID)
        task = task_member(rw, task, "group_leader", 8);
    return as_address(rw, task_member(rw, task, "thread_pid", 8));
}

/* Older kernels keep the helper from tc programs. In struct cred, too, the gid follows the uid. */
static struct ir_value user_and_group(struct rewriter *rw)
{
    if (rw->input->event->place != EVENT_IN_PACKET_PATH)
        return ask(rw, BPF_FUNC_get_current_uid_gid);
    int32_t offset = 0;
    if (!rw->failed && !target_offset(rw->input->target, "cred", "uid", &offset, rw->err))
        rw->failed = true;
    return copy_word(rw, as_address(rw, task_member(rw, current_task(rw), "cred", 8)), offset);
}

static struct ir_value context_value(struct rewriter *rw, enum builtin builtin,
                                     struct origin *origin)
{
    switch (builtin) {
    case BUILTIN_PID:
    case BUILTIN_TID:
    case BUILTIN_PPID:
        return process_id(rw, builtin);
    case BUILTIN_UID:
        return ir_extend(rw->ir, user_and_group(rw), 32, false);
    case BUILTIN_GID:
        return ir_immediate(rw->ir, IR_SHIFT_RIGHT, user_and_group(rw), 32);
    case BUILTIN_CPU:
        return ask(rw, BPF_FUNC_get_smp_processor_id);
    case BUILTIN_ERRNO:
        return error_number(rw);
    case BUILTIN_CURTHREAD:
        origin->pointer = current_task(rw);
        if (!rw->input->event->is_rare &&
            !target_structure(rw->input->target, "task_struct", &origin->type, rw->err))
            rw->failed = true;
        return as_address(rw, origin->pointer);
    case BUILTIN_VTIMESTAMP:
        return task_member(rw, current_task(rw), "se.sum_exec_runtime", 8);
    default:
        return ask(rw, BPF_FUNC_ktime_get_ns);
    }
}

static void command_name(struct rewriter *rw, struct ir_value pointer, int32_t offset)
{
    if (rw->input->event->is_rare) {
        HELPER(rw, get_current_comm,
               IR_OPERANDS(ir_immediate(rw->ir, IR_ADD, pointer, offset), ir_constant(16)));
        return;
    }
    struct ir_value task = current_task(rw);
    for (int32_t part = 0; part < 16; part += 8)
        ir_store(rw->ir, pointer, offset + part, 8,
                 ir_load(rw->ir, task, task_offset(rw, "comm") + part, 8));
}

/* The scalar that lies exactly there, if the verifier is sure to see it the same way. */
static const struct type *plain_member(const struct type *type, uint64_t offset, uint64_t size)
{
    if (type_is_scalar(type))
        return offset == 0 && size == type->size ? type : NULL;
    if (type->kind != TYPE_STRUCT)
        return NULL;
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        uint64_t inside = offset - member->offset_bits / 8;
        if (!member->width_bits && inside < member->type->size)
            return plain_member(member->type, inside, size);
    }
    return NULL;
}

/*
 * A plain load is twenty times cheaper than the helper, but gives 0 for a bad pointer. So where the
 * pointer may be bad, a 0 is read again through the helper, which can tell.
 */
static void try_direct_load(struct rewriter *rw, const struct ir_instruction *read,
                            struct origin from, struct ir_value result, ir_label done)
{
    struct ir_function *ir = rw->ir;
    int64_t offset = from.offset + read->offset;
    const struct type *type = from.type && rw->input->liberties.direct_loads
                                  ? plain_member(from.type, (uint64_t)offset, read->detail)
                                  : NULL;
    if (!type)
        return;
    struct ir_value loaded = ir_new_register(ir);
    ir_label slow = ir_new_label(ir);
    if (from.may_be_null) {
        ir_move(ir, loaded, ir_constant(0));
        ir_jump_if_zero(ir, from.pointer, slow);
    }
    ir_move(ir, loaded, ir_load(ir, from.pointer, offset, read->detail));
    ir_move(ir, result, as_address(rw, loaded));
    if (from.may_be_bad)
        ir_jump_unless_zero(ir, result, done);
    else
        ir_jump(ir, done);
    ir_bind(ir, slow);
    if (type->kind == TYPE_POINTER && type->target->kind == TYPE_STRUCT)
        rw->origins[read->result] = (struct origin){ type->target, loaded, 0, true, true };
}

static struct ir_value copy_once(struct rewriter *rw, bool is_string, bool from_user,
                                 const struct ir_value *operands)
{
    static const uint32_t helpers[2][2] = {
        { BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_user },
        { BPF_FUNC_probe_read_kernel_str, BPF_FUNC_probe_read_user_str },
    };
    struct ir_value result = IR_PRODUCE(rw->ir, IR_HELPER, .detail = helpers[is_string][from_user],
                                        IR_OPERANDS(operands[0], operands[1], operands[2]));
    if (!is_string || !from_user)
        return result;
    /* Older kernels do not count the terminator of an empty string. */
    ir_label counted = ir_new_label(rw->ir);
    ir_jump_unless_zero(rw->ir, result, counted);
    ir_move(rw->ir, result, ir_constant(1));
    ir_bind(rw->ir, counted);
    return result;
}

/* Only a copy that fails may sleep. */
static struct ir_value copy_from_process(struct rewriter *rw, bool is_string,
                                         const struct ir_value *operands)
{
    if (!rw->input->liberties.may_sleep)
        return copy_once(rw, is_string, true, operands);
    struct ir_function *ir = rw->ir;
    struct ir_value result = ir_new_register(ir);
    ir_label done = ir_new_label(ir);
    ir_move(ir, result, copy_once(rw, is_string, true, operands));
    /* A string's length is not known, so its pages are touched only as it proves to need them. */
    for (int64_t page = 0; page < (is_string ? STRING_PAGES : 1); page++) {
        ir_branch(ir, result, IR_NOT_LESS, ir_constant(0), done);
        if (is_string) {
            struct ir_value address = ir_immediate(ir, IR_ADD, operands[2], page * PAGE_SIZE);
            HELPER(rw, copy_from_user, IR_OPERANDS(frame_word(rw), ir_constant(1), address));
        }
        ir_move(ir, result,
                is_string ? copy_once(rw, true, true, operands)
                          : HELPER(rw, copy_from_user,
                                   IR_OPERANDS(operands[0], operands[1], operands[2])));
    }
    ir_bind(ir, done);
    return result;
}

/* The operands are the destination, the size and the source. */
static struct ir_value copy_memory(struct rewriter *rw, bool is_string, enum read_source source,
                                   const struct ir_value *operands)
{
    if (source != READ_FROM_EITHER)
        return source == READ_FROM_USER ? copy_from_process(rw, is_string, operands)
                                        : copy_once(rw, is_string, false, operands);
    struct ir_function *ir = rw->ir;
    struct ir_value result = ir_new_register(ir);
    ir_label in_kernel = ir_new_label(ir);
    ir_label done = ir_new_label(ir);
    ir_branch(ir, operands[2], IR_LESS, ir_constant(0), in_kernel);
    ir_move(ir, result, copy_from_process(rw, is_string, operands));
    ir_jump(ir, done);
    ir_bind(ir, in_kernel);
    ir_move(ir, result, copy_once(rw, is_string, false, operands));
    ir_bind(ir, done);
    return result;
}

static struct ir_value read_scalar(struct rewriter *rw, const struct ir_instruction *read,
                                   struct ir_value address, struct origin from)
{
    struct ir_function *ir = rw->ir;
    struct ir_value result = ir_new_register(ir);
    ir_label done = ir_new_label(ir);
    if (read->op == IR_READ)
        try_direct_load(rw, read, from, result, done);
    address = ir_immediate(ir, IR_ADD, address, read->offset);
    struct ir_value operands[] = { frame_word(rw), ir_constant(read->detail), address };
    enum read_source source = read->op == IR_READ_USER ? READ_FROM_USER : READ_FROM_KERNEL;
    if (read->op == IR_READ && rw->input->event->place == EVENT_IN_PROCESS && !from.type)
        source = READ_FROM_EITHER;
    ir_jump_unless_zero(ir, copy_memory(rw, false, source, operands), read->label);
    ir_move(ir, result, ir_load(ir, IR_FRAME_POINTER, FRAME_WORD, read->detail));
    ir_bind(ir, done);
    return result;
}

static struct ir_value use_map(struct rewriter *rw, const struct ir_instruction *instruction,
                               const struct ir_value *operands)
{
    struct ir_function *ir = rw->ir;
    struct ir_value map = ir_get(ir, IR_MAP, instruction->detail);
    struct ir_value key = operands[0];
    if (instruction->op == IR_TABLE_DELETE)
        return HELPER(rw, map_delete_elem, IR_OPERANDS(map, key));
    if (instruction->op == IR_TABLE_PUT) {
        struct ir_value flags = ir_constant(ir_is(operands[2], 0) ? BPF_ANY : BPF_NOEXIST);
        return HELPER(rw, map_update_elem, IR_OPERANDS(map, key, operands[1], flags));
    }
    if (instruction->op == IR_MEMORY) {
        ir_store(ir, IR_FRAME_POINTER, FRAME_WORD, 4, key);
        key = frame_word(rw);
    }
    return IR_PRODUCE(ir, IR_PURE_HELPER, .detail = BPF_FUNC_map_lookup_elem,
                      IR_OPERANDS(map, key));
}

struct ir_value rewrite_in_kernel(struct rewriter *rw, const struct ir_instruction *instruction,
                                  const struct ir_value *operands, struct origin from)
{
    struct ir_function *ir = rw->ir;
    const struct event_access *event = rw->input->event;
    struct origin *origin = &rw->origins[instruction->result];
    struct ir_value detail = ir_constant(instruction->detail);
    switch (instruction->op) {
    case IR_SETTING:
        return ir_unsigned(rw->input->settings[instruction->detail]);
    case IR_CONTEXT:
        return context_value(rw, instruction->detail, origin);
    case IR_COMMAND_NAME:
        command_name(rw, operands[0], instruction->offset);
        return IR_NO_VALUE;
    case IR_ARGUMENT:
        return fetch(rw, &event->arguments[instruction->detail], origin);
    case IR_SELECTOR:
        return fetch(rw, &event->selector, NULL);
    case IR_USER_REGISTERS:
        return as_address(rw, user_registers(rw));
    case IR_FUNCTION:
        return event->is_function ? IR_PRODUCE(ir, IR_PURE_HELPER, .detail = BPF_FUNC_get_func_ip,
                                               IR_OPERANDS(rw->context))
                                  : ir_constant(0);
    case IR_RANDOM:
        return ask(rw, BPF_FUNC_get_prandom_u32);
    case IR_READ:
    case IR_READ_USER:
        return read_scalar(rw, instruction, operands[0], from);
    case IR_READ_BYTES:
    case IR_READ_STRING:
        return copy_memory(rw, instruction->op == IR_READ_STRING, instruction->detail, operands);
    case IR_WRITE_USER:
        return HELPER(rw, probe_write_user, IR_OPERANDS(operands[2], operands[0], operands[1]));
    case IR_READ_STACK:
        return HELPER(rw, get_stack,
                      IR_OPERANDS(rw->context, operands[0], operands[1], ir_constant(0)));
    case IR_THREAD_STORAGE:
        return HELPER(
            rw, task_storage_get,
            IR_OPERANDS(ir_get(ir, IR_MAP, MAP_threads), current_task(rw), ir_constant(0), detail));
    case IR_RAISE:
        return HELPER(rw, send_signal, IR_OPERANDS(operands[0]));
    case IR_REPEAT:
        round_repeat(ir, rw->rounds, operands);
        return IR_NO_VALUE;
    case IR_CARRIED:
        return rw->input->is_round ? round_carried(ir, rw->rounds, instruction->detail)
                                   : ir_constant(0);
    case IR_FIRING_ID:
        return as_address(rw, rw->context);
    case IR_CONTINUE:
        HELPER(rw, tail_call,
               IR_OPERANDS(rw->context, ir_get(ir, IR_MAP, MAP_continuations), detail));
        return IR_NO_VALUE;
    default:
        return use_map(rw, instruction, operands);
    }
}

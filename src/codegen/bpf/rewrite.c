#include "codegen/bpf/rewriter.h"
#include "codegen/bpf/rounds.h"

static void rewrite_instruction(struct rewriter *rw, struct ir_instruction instruction)
{
    struct ir_value operands[IR_MAX_OPERANDS] = { 0 };
    struct origin from = { 0 };
    for (uint32_t i = 0; i < instruction.operand_count; i++) {
        operands[i] = instruction.operands[i];
        if (operands[i].kind != IR_REGISTER)
            continue;
        if (i == 0)
            from = rw->origins[operands[i].number];
        if (rw->replacements[operands[i].number].kind != IR_NOTHING)
            operands[i] = rw->replacements[operands[i].number];
    }
    struct ir_value *replacement = &rw->replacements[instruction.result];
    if (rw->input->event->is_native &&
        (instruction.op >= IR_SETTING || is_replaced_natively(&instruction))) {
        *replacement = rewrite_natively(rw, &instruction, operands);
    } else if (instruction.op >= IR_SETTING) {
        *replacement = rewrite_in_kernel(rw, &instruction, operands, from);
    } else if (instruction.op == IR_PARAMETER) {
        *replacement = rw->context;
    } else if (instruction.op >= IR_ADD && instruction.op <= IR_CLAMP) {
        /* Settings have become constants, so there may be more to fold. */
        *replacement = ir_binary(rw->ir, instruction.op, operands[0], operands[1]);
        if (instruction.op == IR_ADD && operands[1].kind == IR_CONSTANT) {
            from.offset = (int64_t)((uint64_t)from.offset + (uint64_t)operands[1].number);
            rw->origins[instruction.result] = from;
        }
    } else if (instruction.op == IR_RETURN && rw->input->is_round) {
        round_end(rw->ir, rw->rounds);
    } else if (instruction.op == IR_RETURN && rw->input->event->is_shared) {
        IR_APPEND(rw->ir, IR_RETURN, IR_OPERANDS(ir_constant(1)));
    } else if (instruction.op == IR_BRANCH) {
        ir_branch(rw->ir, operands[0], instruction.detail, operands[1], instruction.label);
    } else {
        instruction.operands = operands;
        ir_append(rw->ir, instruction);
    }
}

bool rewrite_for_place(const struct rewrite_input *input, const struct ir_function *from,
                       struct ir_function *to, struct error *err)
{
    to->last_register = from->last_register;
    to->last_label = from->last_label;
    struct rewriter rw = {
        .input = input,
        .ir = to,
        .replacements = NEW_ARRAY(to->arena, struct ir_value, from->last_register + 1),
        .origins = NEW_ARRAY(to->arena, struct origin, from->last_register + 1),
        .err = err,
    };
    rw.context = input->is_round ? round_begin(to, &rw.rounds) : ir_get(to, IR_PARAMETER, 0);
    VEC_EACH (instruction, &from->code)
        rewrite_instruction(&rw, *instruction);
    ir_prune(to);
    return !rw.failed;
}

#include "codegen/ir/ir.h"

static const bool is_pure[] = {
#define X(name, pure) [IR_##name] = (pure),
    IR_OPERATIONS(X)
#undef X
};

/* Whether only labels stand between `next` and `label`. */
static bool label_follows(const struct ir_function *function, size_t next, ir_label label)
{
    for (; next < function->code.count && function->code.items[next].op == IR_LABEL; next++)
        if (function->code.items[next].label == label)
            return true;
    return false;
}

/* Jumps go forwards, so by the time a label is reached, every jump to it has been seen. */
static void prune_flow(struct ir_function *function)
{
    AUTO_FREE bool *is_target = must_calloc(function->last_label + 1, sizeof(bool));
    struct ir_instruction *code = function->code.items;
    size_t kept = 0;
    bool is_reachable = true;
    for (size_t i = 0; i < function->code.count; i++) {
        struct ir_instruction instruction = code[i];
        if (instruction.op == IR_LABEL) {
            if (is_target[instruction.label]) {
                is_reachable = true;
                code[kept++] = instruction;
            }
            continue;
        }
        bool only_jumps = instruction.op == IR_JUMP || instruction.op == IR_BRANCH;
        if (!is_reachable || (only_jumps && label_follows(function, i + 1, instruction.label)))
            continue;
        if (instruction.op == IR_BRANCH && code[i + 1].op == IR_JUMP &&
            label_follows(function, i + 2, instruction.label)) {
            instruction.detail ^= 1;
            instruction.label = code[++i].label;
        }
        is_target[instruction.label] = true;
        is_reachable = instruction.op != IR_JUMP && instruction.op != IR_RETURN;
        code[kept++] = instruction;
    }
    function->code.count = kept;
}

static void prune_results(struct ir_function *function)
{
    AUTO_FREE bool *is_used = must_calloc(function->last_register + 1, sizeof(bool));
    struct ir_instruction *code = function->code.items;
    size_t first_kept = function->code.count;
    for (size_t i = function->code.count; i-- > 0;) {
        if (!is_used[code[i].result]) {
            if (is_pure[code[i].op])
                continue;
            code[i].result = 0;
        }
        for (uint32_t j = 0; j < code[i].operand_count; j++)
            if (code[i].operands[j].kind == IR_REGISTER)
                is_used[code[i].operands[j].number] = true;
        code[--first_kept] = code[i];
    }
    function->code.items += first_kept;
    function->code.count -= first_kept;
    function->code.capacity -= first_kept;
}

void ir_prune(struct ir_function *function)
{
    prune_flow(function);
    prune_results(function);
    prune_flow(function);
}

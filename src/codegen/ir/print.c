#include "codegen/ir/ir.h"

#include <ctype.h>
#include <inttypes.h>

#include "runtime/scratch.h"

static const char *const op_names[] = {
#define X(name, is_pure) [IR_##name] = #name,
    IR_OPERATIONS(X)
#undef X
};

static const char *const routine_names[] = {
#define X(name, operands) #name,
    RUNTIME_ROUTINES(X) RUNTIME_BARE_ROUTINES(X)
#undef X
};

static const char *const setting_names[] = {
#define X(name) #name,
    RUNTIME_SETTINGS(X)
#undef X
};

static const char *const condition_names[] = {
    "==", "!=", "u<", "u>=", "u>", "u<=", "<", ">=", ">", "<=",
};

static void print_detail(const struct ir_instruction *instruction, FILE *out)
{
    if (instruction->op == IR_CALL)
        (void)fprintf(out, " %s", routine_names[instruction->detail]);
    else if (instruction->op == IR_SETTING)
        (void)fprintf(out, " %s", setting_names[instruction->detail]);
    else if (instruction->op == IR_BRANCH)
        (void)fprintf(out, " %s", condition_names[instruction->detail]);
    else if (instruction->detail)
        (void)fprintf(out, ".%u", instruction->detail);
}

static void print_instruction(const struct ir_instruction *instruction, FILE *out)
{
    (void)fputs("    ", out);
    if (instruction->result)
        (void)fprintf(out, "v%u = ", instruction->result);
    for (const char *letter = op_names[instruction->op]; *letter; letter++)
        (void)fputc(tolower(*letter), out);
    print_detail(instruction, out);
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        struct ir_value operand = instruction->operands[i];
        (void)fputs(i ? ", " : " ", out);
        if (operand.kind == IR_FRAME)
            (void)fputs("frame", out);
        else
            (void)fprintf(out, "%s%" PRId64, operand.kind == IR_REGISTER ? "v" : "",
                          operand.number);
    }
    if (instruction->offset)
        (void)fprintf(out, " at %+d", instruction->offset);
    if (instruction->label)
        (void)fprintf(out, " -> L%u", instruction->label);
    (void)fputc('\n', out);
}

void ir_print(const struct ir_function *function, FILE *out)
{
    VEC_EACH (instruction, &function->code) {
        if (instruction->op == IR_LABEL)
            (void)fprintf(out, "L%u:\n", instruction->label);
        else
            print_instruction(instruction, out);
    }
}

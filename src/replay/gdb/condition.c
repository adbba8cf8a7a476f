#include "replay/gdb/condition.h"

#include "replay/gdb/link.h"

#define STACK_LIMIT 64
#define STEP_LIMIT 100000

enum operation {
    OP_ADD = 0x02,
    OP_SUB,
    OP_MUL,
    OP_DIV_SIGNED,
    OP_DIV_UNSIGNED,
    OP_REM_SIGNED,
    OP_REM_UNSIGNED,
    OP_LSH,
    OP_RSH_SIGNED,
    OP_RSH_UNSIGNED,
    OP_LOG_NOT = 0x0e,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_NOT,
    OP_EQUAL,
    OP_LESS_SIGNED,
    OP_LESS_UNSIGNED,
    OP_EXT,
    OP_REF8,
    OP_REF16,
    OP_REF32,
    OP_REF64,
    OP_IF_GOTO = 0x20,
    OP_GOTO,
    OP_CONST8,
    OP_CONST16,
    OP_CONST32,
    OP_CONST64,
    OP_REG,
    OP_END,
    OP_DUP,
    OP_POP,
    OP_ZERO_EXT,
    OP_SWAP,
    OP_PICK = 0x32,
};

/* Each expression has a 16-bit length before it, and a length of 0 ends them. */
void *condition_parse(struct reader *packet)
{
    struct text all = { 0 };
    uint8_t code[UINT16_MAX];
    while (take_text(packet, "X") || take_text(packet, ";X")) {
        uint64_t stated = take_hex(packet);
        expect_text(packet, ",");
        uint16_t size = (uint16_t)take_hex_bytes(packet, code, sizeof(code));
        if (!size || size != stated) {
            free(all.bytes);
            return NULL;
        }
        text_add(&all, &size, sizeof(size));
        text_add(&all, code, size);
    }
    if (all.size)
        text_add(&all, &(uint16_t){ 0 }, sizeof(uint16_t));
    return all.bytes;
}

struct machine {
    struct reader whole, code;
    struct condition_subject subject;
    bool has_failed;
    size_t depth;
    uint64_t stack[STACK_LIMIT];
};

static uint64_t operand(struct machine *machine, size_t size)
{
    return __builtin_bswap64(read_le(&machine->code, size)) >> (64 - 8 * size);
}

static void push(struct machine *machine, uint64_t value)
{
    machine->has_failed |= machine->depth == STACK_LIMIT;
    if (!machine->has_failed)
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, uint64_t below)
{
    machine->has_failed |= below >= machine->depth;
    return machine->has_failed ? 0 : machine->stack[machine->depth - 1 - below];
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= !machine->has_failed;
    return value;
}

static uint64_t combine(struct machine *machine, enum operation operation)
{
    uint64_t b = pop(machine), a = pop(machine);
    int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;
    bool divides = operation >= OP_DIV_SIGNED && operation <= OP_REM_UNSIGNED;
    bool shifts = operation >= OP_LSH && operation <= OP_RSH_UNSIGNED;
    if ((divides && (!b || (signed_a == INT64_MIN && signed_b == -1))) || (shifts && b >= 64))
        operation = OP_END;
    switch (operation) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV_SIGNED:
        return (uint64_t)(signed_a / signed_b);
    case OP_DIV_UNSIGNED:
        return a / b;
    case OP_REM_SIGNED:
        return (uint64_t)(signed_a % signed_b);
    case OP_REM_UNSIGNED:
        return a % b;
    case OP_LSH:
        return a << b;
    case OP_RSH_SIGNED:
        return (uint64_t)(signed_a >> b);
    case OP_RSH_UNSIGNED:
        return a >> b;
    case OP_BIT_AND:
        return a & b;
    case OP_BIT_OR:
        return a | b;
    case OP_BIT_XOR:
        return a ^ b;
    case OP_EQUAL:
        return a == b;
    case OP_LESS_SIGNED:
        return signed_a < signed_b;
    case OP_LESS_UNSIGNED:
        return a < b;
    default:
        machine->has_failed = true;
        return 0;
    }
}

static uint64_t extend(struct machine *machine, bool is_signed)
{
    uint64_t bits = operand(machine, 1), unused = bits && bits < 64 ? 64 - bits : 0;
    uint64_t raised = pop(machine) << unused;
    return is_signed ? (uint64_t)((int64_t)raised >> unused) : raised >> unused;
}

static void jump(struct machine *machine, bool is_taken)
{
    uint64_t target = operand(machine, sizeof(uint16_t));
    if (is_taken && !machine->code.truncated) {
        machine->code = machine->whole;
        read_bytes(&machine->code, target);
    }
}

static void execute(struct machine *machine, enum operation operation)
{
    struct condition_subject subject = machine->subject;
    uint64_t value = 0;
    switch (operation) {
    case OP_IF_GOTO:
    case OP_GOTO:
        jump(machine, operation == OP_GOTO || pop(machine));
        return;
    case OP_POP:
        pop(machine);
        return;
    case OP_LOG_NOT:
        value = !pop(machine);
        break;
    case OP_BIT_NOT:
        value = ~pop(machine);
        break;
    case OP_EXT:
    case OP_ZERO_EXT:
        value = extend(machine, operation == OP_EXT);
        break;
    case OP_REF8:
    case OP_REF16:
    case OP_REF32:
    case OP_REF64:
        if (!subject.read_memory(subject.context, pop(machine), &value,
                                 1U << (operation - OP_REF8)))
            machine->has_failed = true;
        break;
    case OP_CONST8:
    case OP_CONST16:
    case OP_CONST32:
    case OP_CONST64:
        value = operand(machine, 1U << (operation - OP_CONST8));
        break;
    case OP_REG:
        if (!subject.read_register(subject.context, operand(machine, sizeof(uint16_t)), &value))
            machine->has_failed = true;
        break;
    case OP_DUP:
    case OP_PICK:
        value = peek(machine, operation == OP_DUP ? 0 : operand(machine, 1));
        break;
    case OP_SWAP: {
        uint64_t top = pop(machine);
        value = pop(machine);
        push(machine, top);
        break;
    }
    default:
        value = combine(machine, operation);
    }
    push(machine, value);
}

static bool is_false(struct reader code, struct condition_subject subject)
{
    struct machine machine = { code, code, subject };
    for (int i = 0; i < STEP_LIMIT && !machine.has_failed && !machine.code.truncated; i++) {
        enum operation operation = (enum operation)read_le(&machine.code, 1);
        if (operation == OP_END)
            return !pop(&machine) && !machine.has_failed;
        execute(&machine, operation);
    }
    return false;
}

bool condition_may_hold(const void *condition, struct condition_subject subject)
{
    for (const uint8_t *at = condition;;) {
        uint16_t size;
        memcpy(&size, at, sizeof(size));
        if (!size || !is_false((struct reader){ at + sizeof(size), size }, subject))
            return size;
        at += sizeof(size) + size;
    }
}

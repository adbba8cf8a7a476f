/*
 * The intermediate form: a list of instructions over any number of 64-bit virtual registers.
 *
 * D has no loops, so every jump goes forwards. A register may be written on several paths, but it
 * lives over one stretch of the list, which makes each pass a single walk. Nothing here assumes the
 * kernel: what depends on where a clause runs is an abstract operation, which that place rewrites
 * into the others.
 *
 * A *pointer* is into the tracer's own memory and can be loaded from. An *address* is a number, and
 * only IR_READ and its kin follow it.
 */
#pragma once

#include <stdio.h>

#include "base/arena.h"

/* X(name, has no effect but its result). a, b and c are the operands. */
#define IR_OPERATIONS(X)                                                                          \
    X(MOVE, true)                                                                                 \
    X(ADD, true)                                                                                  \
    X(SUBTRACT, true)                                                                             \
    X(MULTIPLY, true)                                                                             \
    X(DIVIDE, true) /* unsigned, like REMAINDER */                                                \
    X(REMAINDER, true)                                                                            \
    X(AND, true)                                                                                  \
    X(OR, true)                                                                                   \
    X(XOR, true)                                                                                  \
    X(SHIFT_LEFT, true)                                                                           \
    X(SHIFT_RIGHT, true)                                                                          \
    X(SHIFT_RIGHT_SIGNED, true)                                                                   \
    X(CLAMP, true)       /* the unsigned lesser of a and the constant b */                        \
    X(LOW_HALF, true)    /* a's low 32 bits */                                                    \
    X(SWAP_BYTES, true)  /* the low `detail` bytes */                                             \
    X(ADDRESS_OF, true)  /* pointer a as an address */                                            \
    X(LOAD, true)        /* `detail` bytes at pointer a + offset, zero-extended */                \
    X(STORE, false)      /* b goes there */                                                       \
    X(ATOMIC_ADD, false) /* gives the old value, if it has a result */                            \
    X(EXCHANGE, false)                                                                            \
    X(LABEL, false)                                                                               \
    X(JUMP, false)                                                                                \
    X(BRANCH, false) /* if a `detail` b */                                                        \
    X(RETURN, false)                                                                              \
    X(PARAMETER, true)     /* number `detail`; only as the first instruction */                   \
    X(CALL, false)         /* routine `detail` */                                                 \
    X(CALL_HANDLER, false) /* the ERROR clauses */                                                \
    X(STATE, true)         /* pointer to `offset` in the run's own memory */                      \
    /* Abstract. */                                                                               \
    X(SETTING, true)        /* `detail`, which is known once everything is compiled */            \
    X(CONTEXT, true)        /* built-in variable `detail`; for vtimestamp, a starting value */    \
    X(COMMAND_NAME, false)  /* execname's 16 bytes, padded with zeros, to pointer a + offset */   \
    X(ARGUMENT, true)       /* the event's argument `detail` */                                   \
    X(SELECTOR, true)       /* tells apart the probes of one event */                             \
    X(USER_REGISTERS, true) /* address of the registers that the process left behind */           \
    X(FUNCTION, true)       /* address of the function that the event enters or leaves, or 0 */   \
    X(RANDOM, true)                                                                               \
    X(READ, false) /* `detail` bytes at address a + offset; jumps if it is bad */                 \
    X(READ_USER, false)                                                                           \
    X(READ_BYTES, false)     /* b bytes from address c, in `detail`, to pointer a; 0 if good */   \
    X(READ_STRING, false)    /* the same up to a NUL; gives the bytes stored, or under 0 */       \
    X(WRITE_USER, false)     /* b bytes from pointer a to address c; 0 if good */                 \
    X(READ_STACK, false)     /* up to b bytes of return addresses to pointer a; gives the size */ \
    X(MEMORY, true)          /* pointer to block a of map `detail`, or 0 */                       \
    X(THREAD_STORAGE, false) /* pointer, or 0; creates it if `detail` */                          \
    X(TABLE_FIND, true)      /* pointer to the value for key pointer a in map `detail`, or 0 */   \
    X(TABLE_PUT, false)      /* value pointer b, unless c and the key is there; 0 if stored */    \
    X(TABLE_DELETE, false)                                                                        \
    X(RAISE, false)    /* signal a to the current process; 0 if sent */                           \
    X(FIRING_ID, true) /* differs between the firings in progress on a CPU */                     \
    X(CONTINUE, false) /* goes on in part `detail`; comes back only if that is gone */            \
    X(REPEAT, false)   /* the firing runs again after it returns, carrying a and b */             \
    X(CARRIED, true)   /* value `detail` of the REPEAT before, or 0 */                            \
    /* Made by rewriting.              */                                                         \
    X(HELPER, false)                                                                              \
    X(PURE_HELPER, true)                                                                          \
    X(MAP, true)

enum ir_op {
#define X(name, is_pure) IR_##name,
    IR_OPERATIONS(X)
#undef X
};

/* The `detail` of IR_READ_BYTES and IR_READ_STRING. */
enum read_source {
    READ_FROM_KERNEL,
    READ_FROM_USER,
    READ_FROM_EITHER, /* whichever half of the address space the address is in */
};

/* Each is next to its opposite, so that `condition ^ 1` negates it. */
enum ir_condition {
    IR_EQUAL,
    IR_NOT_EQUAL,
    IR_BELOW,
    IR_NOT_BELOW,
    IR_ABOVE,
    IR_NOT_ABOVE,
    IR_LESS, /* this and the rest are signed */
    IR_NOT_LESS,
    IR_GREATER,
    IR_NOT_GREATER,
};

enum ir_value_kind {
    IR_NOTHING,
    IR_CONSTANT,
    IR_REGISTER,
    IR_FRAME, /* pointer to the end of a few bytes of stack */
};

struct ir_value {
    enum ir_value_kind kind;
    int64_t number;
};

/* What lies before IR_FRAME. Spilled registers come below it. */
enum {
    FRAME_WORD = -8, /* for one abstract operation at a time */
    FRAME_COMMAND_NAME = -24,
    FRAME_FAULT_VALUE = -32,
    FRAME_FAULT_SITE = -36,
    FRAME_FAULT_KIND = -40,
    FRAME_RESERVED = 40,
};

#define IR_MAX_OPERANDS 5

typedef uint32_t ir_label; /* 0 is none */

struct ir_instruction {
    enum ir_op op;
    uint32_t detail;
    uint32_t result; /* a register, or 0 */
    ir_label label;
    int32_t offset;
    uint32_t operand_count;
    struct ir_value *operands;
};

struct ir_function {
    struct arena *arena;
    VEC(struct ir_instruction) code;
    uint32_t last_register;
    ir_label last_label;
};

#define IR_NO_VALUE ((struct ir_value){ IR_NOTHING, 0 })
#define IR_FRAME_POINTER ((struct ir_value){ IR_FRAME, 0 })

static inline struct ir_value ir_constant(int64_t number)
{
    return (struct ir_value){ IR_CONSTANT, number };
}

static inline struct ir_value ir_unsigned(uint64_t number)
{
    return ir_constant((int64_t)number);
}

static inline bool ir_is(struct ir_value value, int64_t number)
{
    return value.kind == IR_CONSTANT && value.number == number;
}

struct ir_value ir_new_register(struct ir_function *function);
ir_label ir_new_label(struct ir_function *function);

/* Appends as it is, but for the operands, which are copied. */
void ir_append(struct ir_function *function, struct ir_instruction instruction);
/* The same, with a fresh register for the result. */
struct ir_value ir_produce(struct ir_function *function, struct ir_instruction instruction);

#define IR_OPERANDS(...)                            \
    .operands = (struct ir_value[]){ __VA_ARGS__ }, \
    .operand_count = COUNT_OF(((struct ir_value[]){ __VA_ARGS__ }))
#define IR_APPEND(function, operation, ...) \
    ir_append(function, (struct ir_instruction){ .op = (operation), __VA_ARGS__ })
#define IR_PRODUCE(function, operation, ...) \
    ir_produce(function, (struct ir_instruction){ .op = (operation), __VA_ARGS__ })

/* These fold constants and identities. */
struct ir_value ir_binary(struct ir_function *function, enum ir_op op, struct ir_value a,
                          struct ir_value b);
struct ir_value ir_immediate(struct ir_function *function, enum ir_op op, struct ir_value a,
                             int64_t b);
/* Keeps the low `bits` and extends them to 64. */
struct ir_value ir_extend(struct ir_function *function, struct ir_value value, unsigned bits,
                          bool is_signed);
void ir_branch(struct ir_function *function, struct ir_value a, enum ir_condition condition,
               struct ir_value b, ir_label target);

/* An operation with no operands. */
struct ir_value ir_get(struct ir_function *function, enum ir_op op, uint32_t detail);
struct ir_value ir_load(struct ir_function *function, struct ir_value pointer, int64_t offset,
                        uint32_t size);
void ir_store(struct ir_function *function, struct ir_value pointer, int64_t offset, uint32_t size,
              struct ir_value value);
void ir_atomic_add(struct ir_function *function, struct ir_value pointer, int64_t offset,
                   uint32_t size, struct ir_value value);
void ir_move(struct ir_function *function, struct ir_value to, struct ir_value from);
void ir_jump(struct ir_function *function, ir_label target);
void ir_jump_if_zero(struct ir_function *function, struct ir_value value, ir_label target);
void ir_jump_unless_zero(struct ir_function *function, struct ir_value value, ir_label target);
void ir_bind(struct ir_function *function, ir_label label);

/* Moves the instructions from `from` to the end, so that they start at the earlier place `to`. */
void ir_move_back(struct ir_function *function, size_t from, size_t to);

/* Removes code that cannot be reached, results that nobody uses and jumps that go nowhere. */
void ir_prune(struct ir_function *function);

void ir_print(const struct ir_function *function, FILE *out);

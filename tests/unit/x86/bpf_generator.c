/*
 * Between statements, every register that a function uses holds a number. A statement that needs a
 * pointer borrows a register for it. Each result goes into a sum, so that a wrong one shows even if
 * it is overwritten.
 */
#include "bpf_generator.h"

#include "x86/jit_outline.h"

#define PICK(g, ...) \
    ((const int[]){ __VA_ARGS__ }[below(g, (int)COUNT_OF(((const int[]){ __VA_ARGS__ })))])

enum {
    WORD = 8,
    MOVE = BPF_ALU64 | BPF_MOV | BPF_X,
    SET = BPF_ALU64 | BPF_MOV,
    ADD = BPF_ALU64 | BPF_ADD,
    LOAD = BPF_LDX | BPF_MEM | BPF_DW,
    STORE = BPF_STX | BPF_MEM | BPF_DW,
    STORE_IMMEDIATE = BPF_ST | BPF_MEM | BPF_DW,
    ATOMIC = BPF_STX | BPF_ATOMIC | BPF_DW,
    CALL = BPF_JMP | BPF_CALL,
    EXIT = BPF_JMP | BPF_EXIT,
};

/* A frame. What lies below these is never addressed through r10 itself. */
enum {
    SUM = -8,
    BORROWED = -16,
    COUNTER = -24,
    SPILL = -32,
    DATA = -48,
    DATA_WORDS = 2
};

/* Each but the first is called by the one before. The last two have fixed code. */
enum {
    MOST_RANDOM_FUNCTIONS = 3,
    POKE = MOST_RANDOM_FUNCTIONS,
    CALLBACK,
    FUNCTIONS
};

/* How far below their pointer those two reach. */
#define REACH 24

struct reference {
    size_t position;
    int function;
};

struct generator {
    struct arena *arena;
    uint64_t *seed;
    bool has_v4;
    struct random_program program;
    VEC(struct reference) references;
    int function, function_count;
    unsigned usable; /* a bit for each register */
    int forks_left;  /* keeps the verifier quick */
    bool is_in_loop;
};

static uint64_t next(uint64_t *seed)
{
    uint64_t z = *seed += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

uint64_t random_operand(uint64_t *seed)
{
    static const unsigned edges[] = { 0, 0, 0, 5, 6, 7, 8, 15, 16, 31, 31, 32, 63, 63 };
    uint64_t edge = (UINT64_C(1) << edges[next(seed) % COUNT_OF(edges)]) - next(seed) % 2;
    uint64_t any = next(seed);
    const uint64_t choices[] = { edge, -edge, any << 32 | (uint32_t)-edge, any >> any % 64, any };
    return choices[next(seed) % COUNT_OF(choices)];
}

static int below(struct generator *g, int limit)
{
    return (int)(next(g->seed) % (uint64_t)limit);
}

static int32_t any_immediate(struct generator *g)
{
    return (int32_t)random_operand(g->seed);
}

static int any_register_but(struct generator *g, int unwanted)
{
    for (;;) {
        int reg = below(g, BPF_REG_10);
        if (g->usable >> reg & 1 && reg != unwanted)
            return reg;
    }
}

static int any_register(struct generator *g)
{
    return any_register_but(g, -1);
}

static size_t put(struct generator *g, int code, int to, int from, int offset, int32_t immediate)
{
    struct bpf_insn insn = { (uint8_t)code, (unsigned)to & 0xf, (unsigned)from & 0xf,
                             (int16_t)offset, immediate };
    VEC_PUSH(g->arena, &g->program.code, insn);
    return g->program.code.count - 1;
}

static size_t put_wide(struct generator *g, int to, int kind, uint64_t value)
{
    put(g, JIT_LOAD_WIDE, to, kind, 0, (int32_t)value);
    return put(g, 0, 0, 0, 0, (int32_t)(value >> 32)) - 1;
}

static void refer(struct generator *g, size_t position, int function)
{
    VEC_PUSH(g->arena, &g->references, (struct reference){ position, function });
}

static void land(struct generator *g, size_t jump)
{
    struct bpf_insn *insn = &g->program.code.items[jump];
    size_t distance = g->program.code.count - jump - 1;
    if (insn->code == (BPF_JMP32 | BPF_JA))
        insn->imm = (int32_t)distance;
    else
        insn->off = (int16_t)distance;
}

static void observe(struct generator *g, int reg)
{
    put(g, ATOMIC, BPF_REG_10, reg, SUM, BPF_ADD);
}

static void point_at_value(struct generator *g, int reg, int offset)
{
    put_wide(g, reg, BPF_PSEUDO_MAP_IDX_VALUE, (uint64_t)offset << 32);
}

static void load_input(struct generator *g, int reg)
{
    point_at_value(g, reg, below(g, VALUE_WORDS) * WORD);
    put(g, LOAD, reg, reg, 0, 0);
}

static void load_inputs(struct generator *g, int first, int last)
{
    for (int reg = first; reg <= last; reg++)
        if (g->usable >> reg & 1)
            load_input(g, reg);
}

static void fresh_value(struct generator *g)
{
    int reg = any_register(g);
    if (below(g, 4))
        load_input(g, reg);
    else
        put_wide(g, reg, 0, random_operand(g->seed));
}

static void binary(struct generator *g)
{
    int class = PICK(g, BPF_ALU, BPF_ALU64), to = any_register(g), from = any_register(g);
    int operation = PICK(g, BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_DIV, BPF_MOD, BPF_MOD, BPF_OR,
                         BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH, BPF_ARSH, BPF_MOV);
    bool divides = operation == BPF_DIV || operation == BPF_MOD;
    int is_signed = divides && g->has_v4 && below(g, 2);
    int32_t immediate = any_immediate(g);
    if (operation == BPF_LSH || operation == BPF_RSH || operation == BPF_ARSH)
        immediate &= class == BPF_ALU ? 31 : 63;
    if (below(g, 2)) {
        load_input(g, to);
        load_input(g, from);
    }
    if (below(g, 2) || (divides && !immediate))
        put(g, class | operation | BPF_X, to, from, is_signed, 0);
    else
        put(g, class | operation, to, 0, is_signed, immediate);
    observe(g, to);
}

static void unary(struct generator *g)
{
    int class = PICK(g, BPF_ALU, BPF_ALU64), to = any_register(g), from = any_register(g);
    int bits = PICK(g, 16, 32, 64);
    switch (below(g, g->has_v4 ? 4 : 2)) {
    case 0:
        put(g, class | BPF_NEG, to, 0, 0, 0);
        break;
    case 1:
        put(g, BPF_ALU | BPF_END | PICK(g, BPF_TO_LE, BPF_TO_BE), to, 0, 0, bits);
        break;
    case 2:
        put(g, BPF_ALU64 | BPF_END, to, 0, 0, bits);
        break;
    default:
        put(g, bits == 64 ? MOVE : class | BPF_MOV | BPF_X, to, from, bits / 2, 0);
    }
    observe(g, to);
}

static size_t put_condition(struct generator *g)
{
    int code = PICK(g, BPF_JMP, BPF_JMP32);
    code |= PICK(g, BPF_JEQ, BPF_JNE, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT, BPF_JSGE,
                 BPF_JSLT, BPF_JSLE, BPF_JSET);
    int left = any_register(g), right = any_register_but(g, left);
    load_input(g, left);
    g->forks_left--;
    if (below(g, 2))
        return put(g, code, left, 0, 0, any_immediate(g));
    load_input(g, right);
    return put(g, code | BPF_X, left, right, 0, 0);
}

/* What the compiler fuses, and near misses: another register or count, or a jump in between. */
static void pair(struct generator *g)
{
    int to = any_register(g), second = below(g, 4) ? to : any_register(g);
    size_t jump = g->forks_left > 0 && !below(g, 4) ? put_condition(g) : 0;
    bool is_sum = below(g, 2);
    if (is_sum)
        put(g, MOVE, to, any_register(g), 0, 0);
    else
        put(g, BPF_ALU64 | BPF_LSH, to, 0, 0, PICK(g, 32, 32, 31));
    if (jump)
        land(g, jump);
    int shift = BPF_ALU64 | PICK(g, BPF_RSH, BPF_ARSH);
    put(g, is_sum ? ADD : shift, second, 0, 0, is_sum ? any_immediate(g) : PICK(g, 32, 32, 33));
    observe(g, to);
}

static void put_atomic(struct generator *g, int base, int offset, bool is_whole)
{
    int size = is_whole ? BPF_DW : BPF_W, operand = any_register_but(g, base);
    int operation = PICK(g, BPF_ADD, BPF_OR, BPF_AND, BPF_XOR);
    operation = PICK(g, operation, operation | BPF_FETCH, operation | BPF_FETCH, BPF_XCHG,
                     base == BPF_REG_0 ? BPF_XCHG : BPF_CMPXCHG);
    /* Makes it succeed, with something in r0's high half if that is not compared. */
    if (operation == BPF_CMPXCHG && offset % WORD == 0 && below(g, 2))
        put(g, LOAD, BPF_REG_0, base, offset, 0);
    put(g, BPF_STX | BPF_ATOMIC | size, base, operand, offset, operation);
    observe(g, operation == BPF_CMPXCHG ? BPF_REG_0 : operand);
}

/* Somewhere in the word at the offset. */
static void put_access(struct generator *g, int base, int offset)
{
    static const int sizes[] = { BPF_B, BPF_H, BPF_W, BPF_DW };
    int kind = below(g, 5), order = kind < 3 ? below(g, 4) : 2 + below(g, 2);
    offset += below(g, WORD >> order) << order;
    if (kind == 0) {
        int to = any_register(g);
        int mode = g->has_v4 && order < 3 && below(g, 2) ? JIT_SIGNED_LOAD : BPF_MEM;
        put(g, BPF_LDX | mode | sizes[order], to, base, offset, 0);
        observe(g, to);
    } else if (kind == 1) {
        put(g, BPF_ST | BPF_MEM | sizes[order], base, 0, offset, any_immediate(g));
    } else if (kind == 2) {
        put(g, BPF_STX | BPF_MEM | sizes[order], base, any_register_but(g, base), offset, 0);
    } else {
        put_atomic(g, base, offset, order == 3);
    }
}

static void access_frame(struct generator *g)
{
    put_access(g, BPF_REG_10, DATA + below(g, DATA_WORDS) * WORD);
}

static void access_value(struct generator *g)
{
    int base = any_register(g), word = below(g, VALUE_WORDS);
    int pointed = below(g, 4) ? below(g, VALUE_WORDS) : word;
    put(g, STORE, BPF_REG_10, base, BORROWED, 0);
    point_at_value(g, base, pointed * WORD);
    put_access(g, base, (word - pointed) * WORD);
    put(g, LOAD, base, BPF_REG_10, BORROWED, 0);
}

/* Leaves r0 to r5 undefined. */
static void look_up(struct generator *g)
{
    put(g, STORE_IMMEDIATE, BPF_REG_10, 0, SPILL, 0);
    put_wide(g, BPF_REG_1, BPF_PSEUDO_MAP_IDX, 0);
    put(g, MOVE, BPF_REG_2, BPF_REG_10, 0, 0);
    put(g, ADD, BPF_REG_2, 0, 0, SPILL);
    put(g, CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
    put(g, BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 2, 0);
    put(g, LOAD, BPF_REG_0, BPF_REG_0, below(g, VALUE_WORDS) * WORD, 0);
    observe(g, BPF_REG_0);
}

/* Sets the register to r10 + offset, by one of the ways that could hide the frame's depth. */
static void point_at_frame(struct generator *g, int reg, int offset)
{
    switch (below(g, 5)) {
    case 0:
        put(g, SET, reg, 0, 0, offset);
        put(g, ADD | BPF_X, reg, BPF_REG_10, 0, 0);
        return;
    case 1:
        put(g, STORE, BPF_REG_10, BPF_REG_10, SPILL, 0);
        put(g, LOAD, reg, BPF_REG_10, SPILL, 0);
        break;
    case 2:
        put(g, MOVE, reg, BPF_REG_10, 0, 0);
        put(g, STORE, reg, reg, SPILL, 0);
        put(g, LOAD, reg, BPF_REG_10, SPILL, 0);
        break;
    default:
        put(g, MOVE, reg, BPF_REG_10, 0, 0);
    }
    put(g, ADD, reg, 0, 0, offset);
}

/* A word deep in the frame must outlast a helper, which overwrites the stack below the frame. */
static void keep_deep(struct generator *g)
{
    int words = (JIT_LARGEST_FRAME / g->function_count - 128) / WORD;
    int deep = DATA - WORD - below(g, words) * WORD;
    point_at_frame(g, BPF_REG_1, deep + REACH);
    load_input(g, BPF_REG_2);
    refer(g, put(g, CALL, 0, BPF_PSEUDO_CALL, 0, 0), POKE);
    if (!g->is_in_loop && g->forks_left > 0 && !below(g, 3)) {
        g->forks_left -= 2;
        put(g, SET, BPF_REG_1, 0, 0, below(g, 4));
        refer(g, put_wide(g, BPF_REG_2, BPF_PSEUDO_FUNC, 0), CALLBACK);
        point_at_frame(g, BPF_REG_3, deep + REACH);
        put(g, SET, BPF_REG_4, 0, 0, 0);
        put(g, CALL, 0, 0, 0, BPF_FUNC_loop);
        observe(g, BPF_REG_0);
    }
    look_up(g);
    point_at_frame(g, BPF_REG_1, deep + REACH);
    put(g, SET, BPF_REG_2, 0, 0, 0);
    refer(g, put(g, CALL, 0, BPF_PSEUDO_CALL, 0, 0), POKE);
    observe(g, BPF_REG_0);
    load_inputs(g, BPF_REG_0, BPF_REG_5);
}

static void statements(struct generator *g, int count);

static void branch(struct generator *g)
{
    if (g->forks_left <= 0)
        return;
    size_t jump;
    if (g->has_v4 && !g->is_in_loop && !below(g, 12)) {
        g->forks_left--;
        jump = put(g, BPF_JMP | JIT_MAY_GOTO, 0, 0, 0, 0);
    } else {
        jump = put_condition(g);
    }
    put(g, STORE_IMMEDIATE, BPF_REG_10, 0, DATA, any_immediate(g));
    statements(g, below(g, 8));
    if (below(g, 2)) {
        size_t over = put(g, (g->has_v4 && below(g, 2) ? BPF_JMP32 : BPF_JMP) | BPF_JA, 0, 0, 0, 0);
        land(g, jump);
        statements(g, below(g, 8));
        jump = over;
    }
    land(g, jump);
}

static void loop(struct generator *g)
{
    if (g->is_in_loop || g->forks_left < 2)
        return;
    int reg = any_register(g), forks_after = g->forks_left - 2;
    put(g, SET, reg, 0, 0, 2);
    size_t top = put(g, STORE, BPF_REG_10, reg, COUNTER, 0);
    g->is_in_loop = true;
    g->forks_left = 1;
    statements(g, below(g, 6));
    g->is_in_loop = false;
    g->forks_left = forks_after;
    put(g, LOAD, reg, BPF_REG_10, COUNTER, 0);
    put(g, BPF_ALU64 | BPF_SUB, reg, 0, 0, 1);
    put(g, BPF_JMP | BPF_JNE, reg, 0, (int)top - (int)g->program.code.count - 1, 0);
}

static void statements(struct generator *g, int count)
{
    static void (*const kinds[])(struct generator *) = {
        binary, binary,       binary,       binary,       binary,      binary, unary,  unary,
        pair,   access_frame, access_value, access_value, fresh_value, branch, branch, loop,
    };
    for (int i = 0; i < count; i++)
        (below(g, 40) ? kinds[below(g, COUNT_OF(kinds))] : keep_deep)(g);
}

static void random_function(struct generator *g)
{
    g->usable = 0x3f | (unsigned)below(g, 16) << BPF_REG_6;
    g->forks_left = 6 / g->function_count;
    load_inputs(g, BPF_REG_0, g->function ? BPF_REG_0 : BPF_REG_5);
    load_inputs(g, BPF_REG_6, BPF_REG_9);
    put(g, STORE, BPF_REG_10, BPF_REG_0, SUM, 0);
    for (int i = 0; i < DATA_WORDS; i++)
        put(g, STORE, BPF_REG_10, any_register(g), DATA + i * WORD, 0);
    statements(g, below(g, 24));
    if (g->function + 1 < g->function_count) {
        refer(g, put(g, CALL, 0, BPF_PSEUDO_CALL, 0, 0), g->function + 1);
        load_inputs(g, BPF_REG_1, BPF_REG_5);
        statements(g, below(g, 12));
    }
    for (int reg = BPF_REG_0; reg <= BPF_REG_9; reg++)
        if (g->usable >> reg & 1)
            observe(g, reg);
    point_at_value(g, BPF_REG_1, g->function * (1 + DATA_WORDS) * WORD);
    for (int i = 0; i <= DATA_WORDS; i++) {
        put(g, LOAD, BPF_REG_0, BPF_REG_10, i < DATA_WORDS ? DATA + i * WORD : SUM, 0);
        put(g, ATOMIC, BPF_REG_1, BPF_REG_0, i * WORD, BPF_ADD);
    }
}

static void put_function(struct generator *g)
{
    if (g->function == POKE) {
        put(g, LOAD, BPF_REG_0, BPF_REG_1, -REACH, 0);
        put(g, STORE, BPF_REG_1, BPF_REG_2, -REACH, 0);
    } else if (g->function == CALLBACK) {
        put(g, BPF_ALU | BPF_ADD, BPF_REG_1, 0, 0, 1);
        put(g, ATOMIC, BPF_REG_2, BPF_REG_1, -REACH, BPF_ADD);
        put(g, SET, BPF_REG_0, 0, 0, below(g, 2));
    } else {
        random_function(g);
    }
    put(g, EXIT, 0, 0, 0, 0);
}

struct random_program random_program(struct arena *arena, uint64_t *seed, bool has_v4)
{
    struct generator g = { .arena = arena, .has_v4 = has_v4 };
    g.seed = seed;
    g.function_count = 1 + below(&g, MOST_RANDOM_FUNCTIONS);
    for (; g.function < FUNCTIONS; g.function++) {
        size_t start = g.program.code.count;
        bool is_needed = g.function == 0;
        VEC_EACH (reference, &g.references) {
            if (reference->function != g.function)
                continue;
            g.program.code.items[reference->position].imm =
                (int32_t)(start - reference->position - 1);
            is_needed = true;
        }
        if (is_needed) {
            VEC_PUSH(arena, &g.program.starts, (uint32_t)start);
            put_function(&g);
        }
    }
    return g.program;
}

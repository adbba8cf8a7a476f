/* The code that stands in for each kind of instruction. */
#include "replay/cache/internal.h"

#define SPILL(reg) (STATE_SPILLS + sizeof(uint64_t) * (reg))
#define LOOP 0xe2
#define JRCXZ 0xe3
#define JMP_SHORT 0xeb
#define JCC_SHORT 0x70
#define JUMP_SIZE 5

static void spill(struct x86_code *code, enum x86_register reg)
{
    x86_store(code, SPILL(reg), reg);
}

static void unspill(struct x86_code *code, enum x86_register reg)
{
    x86_load(code, reg, SPILL(reg));
}

void end_piece(struct translator *translator, unsigned kind, size_t source_size)
{
    struct zone *zone = translator->zone;
    struct piece piece = { (uint16_t)(zone->code.size - translator->piece_start),
                           (uint8_t)source_size, (uint8_t)kind };
    VEC_PUSH(&translator->cache->arena, &zone->pieces, piece);
    translator->piece_start = zone->code.size;
}

uint32_t emit_stub(struct translator *translator, struct exit exit)
{
    struct x86_code *stubs = &translator->zone->stubs;
    uint64_t start = x86_here(stubs);
    X86_EMIT(stubs, 0xc7, 0x04, 0x25); /* mov dword [STATE_EXIT], ... */
    x86_emit_32(stubs, STATE_EXIT);
    x86_emit_32(stubs, start + STUB_CODE_SIZE);
    x86_jump(stubs, AGENT_ENTER);
    x86_emit(stubs, &exit, sizeof(exit));
    return (uint32_t)start;
}

static uint32_t emit_pause(struct translator *translator, uint64_t pc)
{
    return emit_stub(translator, (struct exit){ .pc = pc, .kind = EXIT_PAUSE });
}

/* The same, for where rcx has yet to be restored. */
static uint64_t emit_pause_with_rcx(struct translator *translator, uint64_t pc)
{
    struct x86_code *stubs = &translator->zone->stubs;
    uint64_t start = x86_here(stubs);
    unspill(stubs, RCX);
    emit_pause(translator, pc);
    return start;
}

/* The branch just written goes to `pc`, which is in this region. */
static void link_to(struct translator *translator, uint64_t pc, bool is_call)
{
    uint32_t site = (uint32_t)(x86_here(&translator->zone->code) - sizeof(uint32_t));
    assert(translator->link_count < LINK_LIMIT);
    translator->links[translator->link_count++] = (struct link){ pc, site, is_call };
}

static bool can_link(const struct translator *translator, uint64_t pc)
{
    return translator->is_careful || region_holds(translator->region, pc);
}

static void emit_tick(struct x86_code *code)
{
    X86_EMIT(code, 0xff, 0x0c, 0x25); /* dec dword [budget] */
    x86_emit_32(code, STATE_BUDGET);
}

/* Changes the budget by way of rcx, without touching the flags. places.c knows these bytes. */
static void emit_budget_change(struct x86_code *code, int8_t change)
{
    X86_EMIT(code, 0x8b, 0x0c, 0x25); /* mov ecx, [budget] */
    x86_emit_32(code, STATE_BUDGET);
    X86_EMIT(code, 0x8d, 0x49, (uint8_t)change); /* lea ecx, [rcx + change] */
    X86_EMIT(code, 0x89, 0x0c, 0x25);            /* mov [budget], ecx */
    x86_emit_32(code, STATE_BUDGET);
}

/* Goes to the address in r11, with r11 and rcx spilled. The landing counts the tick. */
static void emit_dispatch(struct x86_code *code)
{
    X86_EMIT(code, 0x41, 0x0f, 0xb7, 0xcb); /* movzx ecx, r11w */
    X86_EMIT(code, 0x8b, 0x0c, 0x8d);       /* mov ecx, [QUICK_TABLE + 4 * rcx] */
    x86_emit_32(code, QUICK_TABLE);
    X86_EMIT(code, 0xff, 0xe1); /* jmp rcx */
}

static void emit_transfer(struct translator *translator, uint64_t pc, bool ticks, bool is_call)
{
    struct x86_code *code = &translator->zone->code;
    if (!can_link(translator, pc)) {
        spill(code, R11);
        spill(code, RCX);
        if (!ticks)
            emit_budget_change(code, 1);
        x86_set(code, R11, pc);
        emit_dispatch(code);
    } else if (!ticks) {
        x86_jump(code, 0);
        link_to(translator, pc, is_call);
    } else if (flags_are_dead(translator, pc)) {
        emit_tick(code);
        x86_branch(code, X86_IF_NOT_ZERO, 0);
        link_to(translator, pc, is_call);
        x86_jump(code, emit_pause(translator, pc));
    } else {
        spill(code, RCX);
        emit_budget_change(code, -1);
        size_t spent = x86_skip(code, JRCXZ);
        unspill(code, RCX);
        x86_jump(code, 0);
        link_to(translator, pc, is_call);
        x86_skip_end(code, spent);
        x86_jump(code, emit_pause_with_rcx(translator, pc));
    }
}

void emit_jump(struct translator *translator, uint64_t pc)
{
    emit_transfer(translator, pc, false, false);
    end_piece(translator, PIECE_GLUE, 0);
}

/* Leaves r11 less `value` in rcx, and the flags alone. */
static void emit_difference(struct x86_code *code, uint64_t value)
{
    if (value <= INT32_MAX) {
        X86_EMIT(code, 0x49, 0x8d, 0x8b); /* lea rcx, [r11 - value] */
        x86_emit_32(code, -value);
    } else {
        x86_set(code, RCX, -value);
        X86_EMIT(code, 0x4a, 0x8d, 0x0c, 0x19); /* lea rcx, [rcx + r11] */
    }
}

static void emit_short_branch(struct x86_code *code, uint8_t opcode, size_t target)
{
    X86_EMIT(code, opcode, (uint8_t)(target - code->size - 2));
}

/*
 * The comparison leaves the flags alone, since the branch may be meant for somewhere else. With
 * `loop`, a match takes no branch; but only AMD's CPUs run that instruction quickly.
 */
void emit_landing(struct translator *translator, uint64_t pc)
{
    struct x86_code *code = &translator->zone->code;
    bool may_spoil_flags = flags_are_dead(translator, pc);
    size_t spent = code->size;
    if (!may_spoil_flags)
        x86_jump(code, emit_pause_with_rcx(translator, pc));
    size_t wrong = code->size;
    x86_jump(code, AGENT_LOOKUP);

    add_landing(translator->cache, translator->region, pc, x86_here(code));
    if (translator->cache->has_quick_loop) {
        emit_difference(code, pc - 1);
        emit_short_branch(code, LOOP, wrong);
    } else {
        emit_difference(code, pc);
        X86_EMIT(code, JRCXZ, 2);
        emit_short_branch(code, JMP_SHORT, wrong);
    }
    unspill(code, R11);
    if (may_spoil_flags) {
        unspill(code, RCX);
        emit_tick(code);
        x86_branch(code, X86_IF_ZERO, emit_pause(translator, pc));
    } else {
        emit_budget_change(code, -1);
        emit_short_branch(code, JRCXZ, spent);
        unspill(code, RCX);
    }
    end_piece(translator, PIECE_GLUE, 0);
}

static void emit_check_end(struct x86_code *code)
{
    X86_EMIT(code, 0x04, 0x7f, 0x9e); /* add al, 127; sahf */
    unspill(code, RAX);
    unspill(code, RCX);
}

void emit_check(struct translator *translator, uint64_t pc, const uint8_t *bytes, size_t size)
{
    struct x86_code *code = &translator->zone->code, *stubs = &translator->zone->stubs;
    uint64_t stale = x86_here(stubs);
    emit_check_end(stubs);
    while (stubs->size % sizeof(uint64_t))
        X86_EMIT(stubs, 0x90);
    emit_stub(translator, (struct exit){ pc, (uint32_t)x86_here(code), EXIT_STALE });

    spill(code, RAX);
    spill(code, RCX);
    X86_EMIT(code, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
    x86_set(code, RCX, pc);
    /* Aligned, since a program may have asked for faults on all else. */
    for (size_t at = 0, step; at < size; at += step) {
        for (step = sizeof(uint32_t); (pc + at) % step || step > size - at;)
            step /= 2;
        if (step == sizeof(uint16_t))
            X86_EMIT(code, 0x66);
        X86_EMIT(code, step == 1 ? 0x80 : 0x81, 0x79, (uint8_t)at); /* cmp [rcx + at], ... */
        x86_emit(code, bytes + at, step);
        x86_branch(code, X86_IF_NOT_ZERO, stale);
    }
    emit_check_end(code);
    end_piece(translator, PIECE_CHECK, 0);
}

static void emit_push(struct translator *translator, uint64_t value)
{
    struct zone *zone = translator->zone;
    if (value <= INT32_MAX) {
        X86_EMIT(&zone->code, 0x68);
        x86_emit_32(&zone->code, value);
        return;
    }
    /* Two 32-bit stores would stall the load that returns. */
    X86_EMIT(&zone->code, 0xff, 0x35);
    x86_emit_distance(&zone->code, x86_here(&zone->data));
    x86_emit(&zone->data, &value, sizeof(value));
}

static void emit_taken(struct translator *translator, const struct x86_instruction *instruction)
{
    emit_transfer(translator, instruction->target, instruction->target <= instruction->address,
                  instruction->kind == X86_CALL);
}

static void emit_branch(struct translator *translator, const struct x86_instruction *instruction)
{
    struct x86_code *code = &translator->zone->code;
    unsigned condition = instruction->opcode & 15;
    size_t not_taken;
    if (instruction->kind == X86_COUNT_BRANCH) {
        if (instruction->has_short_address)
            X86_EMIT(code, 0x67);
        X86_EMIT(code, instruction->opcode, 2);
        not_taken = x86_skip(code, JMP_SHORT);
    } else if (instruction->target > instruction->address &&
               can_link(translator, instruction->target)) {
        x86_branch(code, condition, 0);
        link_to(translator, instruction->target, false);
        return;
    } else {
        not_taken = x86_skip(code, (uint8_t)(JCC_SHORT | (condition ^ 1)));
    }
    emit_taken(translator, instruction);
    x86_skip_end(code, not_taken);
}

static void emit_indirect(struct translator *translator, const struct x86_instruction *instruction)
{
    struct x86_code *code = &translator->zone->code;
    spill(code, R11);
    if (instruction->kind == X86_RETURN)
        X86_EMIT(code, 0x41, 0x5b); /* pop r11 */
    else
        x86_load_operand(code, R11, instruction);
    if (instruction->popped) {
        X86_EMIT(code, 0x48, 0x8d, 0xa4, 0x24); /* lea rsp, [rsp + popped] */
        x86_emit_32(code, instruction->popped);
    }
    if (instruction->kind == X86_CALL_INDIRECT)
        emit_push(translator, instruction->address + instruction->length);
    spill(code, RCX);
    emit_dispatch(code);
}

/* Clears the address of the last x87 instruction, which would be one of ours, at rcx + offset. */
static void emit_clear_x87_pointer(struct x86_code *code, uint8_t offset)
{
    X86_EMIT(code, 0xc7, 0x41, offset, 0, 0, 0, 0);
}

/*
 * Only the components that the program was told of are saved or restored. The CPU marks those that
 * it believes to be in use, which depends on context switches, so we mark them all.
 */
static void emit_xsave(struct x86_code *code, const struct x86_instruction *instruction)
{
    spill(code, RAX);
    spill(code, RCX);
    spill(code, RDX);
    x86_load_operand_address(code, RCX, instruction);
    X86_EMIT(code, 0x0f, 0xb6, 0xc0, 0x0f, 0xb6, 0x80); /* movzx eax, al; movzx eax, [rax + ...] */
    x86_emit_32(code, AGENT_CONFIG + offsetof(struct agent_config, xsave_masks));
    x86_set(code, RDX, 0);
    if (instruction->kind == X86_XRSTOR) {
        X86_EMIT(code, 0x48, 0x0f, 0xae, 0x29); /* xrstor64 [rcx] */
    } else {
        X86_EMIT(code, 0x48, 0x0f, 0xae, 0x21);       /* xsave64 [rcx] */
        X86_EMIT(code, 0x88, 0x81, 0x00, 0x02, 0, 0); /* mov [rcx + 512], al */
        emit_clear_x87_pointer(code, 8);
    }
    unspill(code, RAX);
    unspill(code, RCX);
    unspill(code, RDX);
}

static unsigned emit_save_x87(struct x86_code *code, const struct x86_instruction *instruction)
{
    unsigned borrowed = x86_relocate(code, instruction, STATE_SPILLS);
    spill(code, RCX);
    x86_load_operand_address(code, RCX, instruction);
    emit_clear_x87_pointer(code, instruction->x87_pointer_at);
    unspill(code, RCX);
    return borrowed;
}

static void emit_exit(struct translator *translator, const struct x86_instruction *instruction)
{
    static const uint8_t exits[] = {
        [X86_SYSCALL] = EXIT_SYSCALL, [X86_RDTSC] = EXIT_RDTSC,     [X86_RDTSCP] = EXIT_RDTSCP,
        [X86_RDRAND] = EXIT_RDRAND,   [X86_RDPID] = EXIT_RDPID,     [X86_CPUID] = EXIT_CPUID,
        [X86_XGETBV] = EXIT_XGETBV,   [X86_FOREIGN] = EXIT_FOREIGN,
    };
    struct x86_code *code = &translator->zone->code;
    struct exit exit = {
        .pc = instruction->address,
        .link = (uint32_t)(x86_here(code) + JUMP_SIZE),
        .kind = exits[instruction->kind],
        .length = instruction->length,
        .reg = instruction->rm,
        .width_bits = instruction->width_bits,
    };
    x86_jump(code, emit_stub(translator, exit));
}

/* Lets the agent look at a `rep` first. A width of 0 says that its addresses are not plain. */
static void emit_repeat_guard(struct translator *translator,
                              const struct x86_instruction *instruction)
{
    struct x86_code *code = &translator->zone->code;
    struct exit exit = { instruction->address, (uint32_t)(x86_here(code) + JUMP_SIZE), EXIT_REPEAT,
                         .reg = instruction->opcode };
    if (!instruction->has_short_address && !instruction->segment_prefix)
        exit.width_bits = instruction->opcode & 1 ? instruction->width_bits : 8;
    x86_jump(code, emit_stub(translator, exit));
}

static void emit_instrument(struct translator *translator,
                            const struct x86_instruction *instruction)
{
    const struct instrument *instrument = &translator->cache->instrument;
    struct x86_code *code = &translator->zone->code;
    size_t start = code->size;
    if (instrument->emit)
        instrument->emit(instrument->context, code, instruction);
    if (code->size > start)
        end_piece(translator, PIECE_CHECK, 0);
}

bool emit_instruction(struct translator *translator, const struct x86_instruction *instruction)
{
    struct x86_code *code = &translator->zone->code;
    enum x86_kind kind = instruction->kind;
    uint64_t next = instruction->address + instruction->length;
    unsigned piece = PIECE_PLAIN;
    emit_instrument(translator, instruction);
    bool is_last_careful = translator->is_careful && !translator->allowance;
    if (kind == X86_REPEAT && translator->cache->keeps_flags && !is_last_careful)
        emit_repeat_guard(translator, instruction);
    switch (kind) {
    case X86_PLAIN:
    case X86_REPEAT:
    case X86_HALT:
        piece = x86_relocate(code, instruction, STATE_SPILLS);
        break;
    case X86_TRAP:
        x86_emit(code, instruction->bytes, instruction->length);
        X86_EMIT(code, 0x90); /* so that the signal comes within this piece */
        piece = PIECE_TRAP;
        break;
    case X86_BRANCH:
    case X86_COUNT_BRANCH:
        emit_branch(translator, instruction);
        break;
    case X86_XBEGIN:
        x86_set(code, RAX, 0); /* a transaction may always abort */
        emit_taken(translator, instruction);
        break;
    case X86_CALL:
        emit_push(translator, next);
        emit_taken(translator, instruction);
        break;
    case X86_JUMP:
        emit_taken(translator, instruction);
        break;
    case X86_JUMP_INDIRECT:
    case X86_CALL_INDIRECT:
    case X86_RETURN:
        emit_indirect(translator, instruction);
        piece = R11;
        break;
    case X86_XSAVE:
    case X86_XRSTOR:
        emit_xsave(code, instruction);
        piece = PIECE_XSAVE;
        break;
    case X86_SAVE_X87:
        piece = emit_save_x87(code, instruction);
        break;
    case X86_SYSCALL:
    case X86_RDTSC:
    case X86_RDTSCP:
    case X86_RDRAND:
    case X86_RDPID:
    case X86_CPUID:
    case X86_XGETBV:
    case X86_FOREIGN:
        emit_exit(translator, instruction);
        break;
    }
    end_piece(translator, piece, instruction->length);

    if (kind == X86_CALL || kind == X86_CALL_INDIRECT) {
        if (translator->is_careful || !region_holds(translator->region, next) ||
            has_landing(translator->cache, translator->region, next))
            return false;
        emit_landing(translator, next);
    }
    return kind != X86_JUMP && kind != X86_JUMP_INDIRECT && kind != X86_RETURN &&
           kind != X86_HALT && kind != X86_XBEGIN && kind != X86_FOREIGN;
}

/* Walks the current thread's stack by the tables of unwind.h, or sends it to the tracer. */
#include "runtime/pids.h"
#include "runtime/unwind_step.h"

HELPER(5, uint64_t, clock_ns, void);
HELPER(158, void *, current_task_pointer, void);
HELPER(175, void *, saved_registers, void *task);

#define NO_WAKEUP 1 /* BPF_RB_NO_WAKEUP */
#define RED_ZONE 128
#define LONGEST_INSTRUCTION 15
#define USER_64_BIT_SEGMENT 0x33
#define LARGEST_COPY (UINT64_C(128) * 1024)
#define BLIND_COPY (UINT64_C(16) * 1024) /* where the top of the stack is unknown */
#define LARGEST_STACK (UINT64_C(64) * 1024 * 1024)

/* The words of struct pt_regs. */
enum {
    SAVED_R15,
    SAVED_R14,
    SAVED_R13,
    SAVED_R12,
    SAVED_RBP,
    SAVED_RBX,
    SAVED_R11,
    SAVED_R10,
    SAVED_R9,
    SAVED_R8,
    SAVED_RAX,
    SAVED_RCX,
    SAVED_RDX,
    SAVED_RSI,
    SAVED_RDI,
    SAVED_RIP = 16,
    SAVED_CS,
    SAVED_RSP = 19,
};

/* For what every walk reads: a plain load is much cheaper than peek(), and gives 0 for NULL. */
#define MEMBER(type, pointer, offset) (*(type const *)((const uint8_t *)(pointer) + (offset)))

struct walk_place {
    struct scratch scratch;
};

WALKER bool walker_read(struct walk_place *place, void *to, uint64_t size, uint64_t address)
{
    const struct stack_window *window = &place->scratch.window;
    if (size != STACK_WORD || address - window->start >= window->reach)
        return read_user(to, size, address) == 0;
    *(uint64_t *)to =
        MEMBER(uint64_t, window->bytes, walker_mask(address - window->start, WINDOW_SIZE - 1));
    return true;
}

/* One read serves several frames. It stays within a page, since the next may be absent. */
INLINE void move_window(struct walk_place *place, uint64_t address)
{
    struct stack_window *window = &place->scratch.window;
    if (address - window->start < window->reach)
        return;
    window->start = address & -(uint64_t)WINDOW_SIZE;
    bool is_read = read_user(window->bytes, WINDOW_SIZE, window->start) == 0;
    window->reach = is_read ? WINDOW_SIZE - STACK_WORD + 1 : 0;
}

WALKER const union unwind_node *walker_node(struct walk_place *place, uint32_t number)
{
    (void)place;
    return map_find(MAP(unwind_nodes), &number);
}

WALKER void walker_put(struct walk_place *place, uint64_t frame)
{
    const struct unwinding *state = &place->scratch.unwinding;
    if (state->flags & WALK_STORES)
        *word_at(&place->scratch, state->frames_offset + state->count * STACK_WORD) = frame;
}

INLINE bool take_process(struct unwinding *state, uint32_t pid)
{
    const struct unwind_process *process = map_find(MAP(unwind_processes), &pid);
    if (!process || process->stamp != state->stamp)
        return false;
    state->process = *process;
    return true;
}

/* Leaves state->process empty if the tracer has yet to see it. */
INLINE void find_process(struct unwinding *state)
{
    const void *task = current_task_pointer();
    const void *mm = MEMBER(void *, task, OFFSET_OF(task_struct, mm));
    state->pid = SETTING(in_pid_namespace) ? process_number(current_task())
                                           : MEMBER(uint32_t, task, OFFSET_OF(task_struct, tgid));
    state->mm = address_of(mm);
    uint64_t end_of_code = MEMBER(uint64_t, mm, OFFSET_OF(mm_struct, end_code));
    state->stamp =
        program_stamp(end_of_code, MEMBER(uint64_t, mm, OFFSET_OF(mm_struct, start_stack)));
    /* Halfway through exec, the registers are those of a program that is no longer there. */
    if (!end_of_code)
        state->mm = 0;
    state->process = (struct unwind_process){ 0 };
    /* A new child has the code of its parent. */
    if (!take_process(state, (uint32_t)state->pid))
        take_process(state, (uint32_t)process_number(
                                peek(current_task() + OFFSET_OF(task_struct, real_parent))));
    state->regions = state->process.regions;
    state->region.start = state->region.end = 0;
}

INLINE uint64_t code_pages(const struct unwinding *state)
{
    return peek(state->mm + OFFSET_OF(mm_struct, exec_vm));
}

/* Searches one node. Gives WALK_WHOLE once state->region holds the address. */
INLINE enum walk_outcome seek_region(struct walk_place *place, struct unwinding *state)
{
    const union unwind_node *node = walker_node(place, (uint32_t)state->regions);
    if (!node)
        return WALK_OUT_OF_DATE;
    uint64_t address = walk_address(state), index = 0;
    for (uint64_t step = NODE_REGIONS / 2; step; step /= 2)
        index += search_step(node->regions[index + step].start, address, step);
    struct unwind_region *region = &state->region;
    *region = node->regions[index];
    if (region_holds(region, address)) {
        state->regions = state->process.regions;
        /* The header of a file that was just loaded is in memory, so a failure means no change. */
        uint64_t mark = region->mark_address ? stack_word(place, region->mark_address) : 0;
        return mark && mark != region->mark ? WALK_OUT_OF_DATE : WALK_WHOLE;
    }
    state->regions = region->next_node;
    if (state->regions)
        return WALK_GOES_ON;
    bool may_be_new =
        state->footing < FOOTING_FRAME_POINTER || code_pages(state) != state->process.code_pages;
    return may_be_new ? WALK_OUT_OF_DATE : WALK_LOST;
}

/* A return probe puts its trampoline in place of a return address, which the kernel keeps. */
INLINE enum walk_outcome seek_return_address(struct unwinding *state)
{
    uint64_t kept = state->returns;
    if (!kept)
        return WALK_LOST;
    state->returns = peek(kept + OFFSET_OR_ZERO(return_instance, next));
    if (peek(kept + OFFSET_OR_ZERO(return_instance, stack)) ==
        state->registers[UNWIND_RSP] - STACK_WORD)
        state->registers[UNWIND_RIP] = peek(kept + OFFSET_OR_ZERO(return_instance, orig_ret_vaddr));
    return WALK_GOES_ON;
}

INLINE struct unwind_rule recall_rule(struct walk_place *place, const struct unwinding *state)
{
    uint64_t key =
        (uint64_t)state->region.table << 48 ^ (walk_address(state) - state->region.origin);
    uint32_t index = (uint32_t)(key * HASH_MULTIPLIER >> (64 - CACHED_RULE_BITS));
    volatile struct cached_rule *cached = map_find(MAP(unwind_cache), &index);
    union {
        uint64_t word;
        struct unwind_rule rule;
    } found = { 0 };
    if (!cached || state->region.table == TABLE_NONE)
        return found.rule;
    found.word = cached->rule;
    if ((cached->check ^ found.word) != key) {
        found.rule = find_rule(place, state);
        cached->rule = found.word;
        cached->check = key ^ found.word;
    }
    return found.rule;
}

INLINE enum walk_outcome advance(struct walk_place *place, struct unwinding *state)
{
    if (state->registers[UNWIND_RIP] == state->trampoline)
        return seek_return_address(state);
    if (!region_holds(&state->region, walk_address(state))) {
        enum walk_outcome outcome = seek_region(place, state);
        if (outcome != WALK_WHOLE)
            return outcome;
    }
    if (state->region.table == TABLE_PENDING)
        return WALK_OUT_OF_DATE;
    struct unwind_rule rule = recall_rule(place, state);
    if (rule.kind != RULE_OFFSET || rule.base != UNWIND_RSP)
        return unwind_step(place, state, rule);
    /* Nearly every frame comes here, and gets a copy of the step without the other cases. */
    struct unwind_rule plain = { .offset = rule.offset, RULE_OFFSET, UNWIND_RSP };
    plain.rbp_slot = rule.rbp_slot;
    plain.rbx_slot = rule.rbx_slot;
    move_window(place, state->registers[UNWIND_RSP] + (uint64_t)rule.offset - STACK_WORD);
    return unwind_step(place, state, plain);
}

static long walking_callback(uint32_t round, struct walk_place **context)
{
    (void)round;
    struct unwinding *state = &(*context)->scratch.unwinding;
    state->outcome = advance(*context, state);
    return state->outcome != WALK_GOES_ON;
}

static long seeking_callback(uint32_t round, struct walk_place **context)
{
    (void)round;
    struct unwinding *state = &(*context)->scratch.unwinding;
    state->outcome = seek_region(*context, state);
    return state->outcome != WALK_GOES_ON;
}

INLINE void undo_uprobes(struct unwinding *state)
{
    uint64_t offset = OFFSET_OR_ZERO(task_struct, utask);
    uint64_t probed = offset ? address_of(MEMBER(void *, current_task_pointer(), offset)) : 0;
    state->trampoline = UINT64_MAX;
    state->returns = 0;
    if (!probed)
        return;
    uint64_t area = peek(state->mm + OFFSET_OR_ZERO(mm_struct, uprobes_state) +
                         OFFSET_OR_ZERO(uprobes_state, xol_area));
    if (area)
        state->trampoline = peek(area + OFFSET_OR_ZERO(xol_area, vaddr));
    state->returns = peek(probed + OFFSET_OR_ZERO(uprobe_task, return_instances));
    /* The kernel may be stepping a copy of a probed instruction. */
    uint64_t copy = peek(probed + OFFSET_OR_ZERO(uprobe_task, xol_vaddr));
    uint64_t progress = state->registers[UNWIND_RIP] - copy;
    if (copy && progress <= LONGEST_INSTRUCTION)
        state->registers[UNWIND_RIP] = peek(probed + OFFSET_OR_ZERO(uprobe_task, vaddr)) + progress;
}

/* Goes to the innermost frame. False for a 32-bit program. */
INLINE bool start_walk(struct unwinding *state)
{
    const volatile uint64_t *saved = saved_registers(current_task_pointer());
#define TAKE(name) state->registers[UNWIND_##name] = saved[SAVED_##name]
    TAKE(R8), TAKE(R9), TAKE(R10), TAKE(R11), TAKE(R12), TAKE(R13), TAKE(R14), TAKE(R15);
    TAKE(RDI), TAKE(RSI), TAKE(RBP), TAKE(RBX), TAKE(RDX), TAKE(RAX), TAKE(RCX);
    TAKE(RSP), TAKE(RIP);
    state->rbp_at = state->rbx_at = 0;
    state->footing = FOOTING_EXACT;
    bool is_64_bit = (uint16_t)saved[SAVED_CS] == USER_64_BIT_SEGMENT;
    undo_uprobes(state);
    return is_64_bit;
}

INLINE void *reserve(uint64_t size)
{
    struct cpu_state *cpu = this_cpu();
    if (!enter_ring(cpu, RING_NOTICES))
        return NULL;
    void *room = ring_reserve(MAP(unwind_notices), size, 0);
    leave_ring(cpu, RING_NOTICES);
    return room;
}

INLINE void send_word(struct unwinding *state, uint64_t address, uint64_t word)
{
    struct unwind_piece *piece = reserve(sizeof(*piece) + sizeof(word));
    if (!piece)
        return;
    *piece = (struct unwind_piece){ state->ticket, address };
    *(uint64_t *)(piece + 1) = word;
    ring_submit(piece, NO_WAKEUP);
    state->piece_count++;
}

static long copying_callback(uint32_t round, struct walk_place **context)
{
    (void)round;
    struct unwinding *state = &(*context)->scratch.unwinding;
    uint64_t from = state->copy_from, kept = state->returns;
    if (from < state->copy_end) {
        struct unwind_piece *piece = reserve(sizeof(*piece) + PIECE_SIZE);
        if (!piece)
            return 1;
        *piece = (struct unwind_piece){ state->ticket, from };
        state->copy_from += PIECE_SIZE;
        /* A large array may leave pages untouched between two frames. */
        if (read_user(piece + 1, PIECE_SIZE, from) == 0) {
            ring_submit(piece, NO_WAKEUP);
            state->piece_count++;
        } else {
            ring_discard(piece, NO_WAKEUP);
        }
        return 0;
    }
    if (!kept)
        return 1;
    uint64_t slot = peek(kept + OFFSET_OR_ZERO(return_instance, stack));
    if (stack_word(*context, slot) == state->trampoline)
        send_word(state, slot, peek(kept + OFFSET_OR_ZERO(return_instance, orig_ret_vaddr)));
    state->returns = peek(kept + OFFSET_OR_ZERO(return_instance, next));
    return 0;
}

/* A thread's stack ends where its thread-local storage begins, and the first one's at argc. */
INLINE uint64_t size_to_copy(const struct unwinding *state)
{
    uint64_t pointer = state->registers[UNWIND_RSP];
    uint64_t to_arguments = peek(state->mm + OFFSET_OF(mm_struct, start_stack)) - pointer;
    uint64_t to_storage =
        peek(current_task() + OFFSET_OF(task_struct, thread) + OFFSET_OF(thread_struct, fsbase)) -
        pointer;
    uint64_t size = to_arguments < to_storage ? to_arguments : to_storage;
    if (size > LARGEST_STACK)
        return BLIND_COPY;
    return size < LARGEST_COPY ? size : LARGEST_COPY;
}

/* The tracer cannot read past a notice until it is submitted, so it finds the pieces there too. */
INLINE uint64_t send_notice(struct walk_place *place, struct unwinding *state, bool has_stack)
{
    struct unwind_notice *notice = state->pid ? reserve(sizeof(*notice)) : NULL;
    if (!notice)
        return 0;
    state->ticket = __sync_fetch_and_add(&CONTROL->tickets, 1);
    state->piece_count = 0;
    notice->most_frames = 0;
    notice->flags = (uint32_t)state->flags;
    if (has_stack) {
        start_walk(state);
        uint64_t pointer = state->registers[UNWIND_RSP], code = state->registers[UNWIND_RIP];
        for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
            notice->registers[i] = state->registers[i];
        notice->most_frames = (uint32_t)state->most_frames;
        state->copy_from = (pointer - RED_ZONE) / PIECE_SIZE * PIECE_SIZE;
        state->copy_end = state->copy_from ? pointer + size_to_copy(state) : 0;
        send_word(state, code, stack_word(place, code));
        repeat(MOST_REPEATS, (void *)copying_callback, &place, 0);
    }
    notice->ticket = state->ticket;
    notice->address = 0;
    notice->time_ns = clock_ns();
    notice->stamp = state->stamp;
    notice->code_pages = code_pages(state);
    notice->pid = (uint32_t)state->pid;
    notice->piece_count = (uint32_t)state->piece_count;
    ring_submit(notice, 0);
    return OWNER_IS_TICKET | state->ticket;
}

INLINE uint64_t known_owner(const struct unwinding *state)
{
    return state->process.owner ? state->process.owner : OWNER_IS_PID | state->pid;
}

/* Stores the owner at `offset`, then the frames. Gives the size of both. */
ROUTINE rt_user_stack(struct scratch *scratch, uint64_t offset, uint64_t most_frames,
                      uint64_t flags)
{
    if (!scratch)
        return 0;
    struct walk_place *place = (struct walk_place *)scratch;
    struct unwinding *state = &scratch->unwinding;
    state->frames_offset = offset + STACK_WORD;
    state->most_frames = most_frames;
    state->flags = flags | WALK_NEEDS_TABLES;
    state->count = 0;
    scratch->window.reach = 0;
    *word_at(scratch, offset) = 0;
    find_process(state);
    bool is_64_bit = start_walk(state);
    if (!state->mm || !state->registers[UNWIND_RIP])
        return STACK_WORD;

    state->outcome = WALK_LOST;
    if (is_64_bit)
        repeat(MOST_REPEATS, (void *)walking_callback, &place, 0);
    if (state->outcome == WALK_OUT_OF_DATE || !is_64_bit)
        put_stray_frame(place, state);
    uint64_t owner = known_owner(state);
    if (is_cut_short(state->outcome, state->flags))
        owner |= OWNER_IS_CUT_SHORT;
    *word_at(scratch, state->frames_offset - STACK_WORD) = owner;
    if (state->outcome == WALK_OUT_OF_DATE) {
        uint64_t ticket = send_notice(place, state, state->flags & WALK_MAY_DEFER);
        if (ticket && (state->flags & WALK_MAY_DEFER)) {
            *word_at(scratch, state->frames_offset - STACK_WORD) = ticket;
            state->count = 0;
        }
    }
    return (state->count + 1) * STACK_WORD;
}

/* The owner of an address of the current process, which need not be one of code. */
ROUTINE rt_user_owner(struct scratch *scratch, uint64_t address)
{
    if (!scratch)
        return 0;
    struct walk_place *place = (struct walk_place *)scratch;
    struct unwinding *state = &scratch->unwinding;
    state->registers[UNWIND_RIP] = address + 1;
    state->footing = FOOTING_INSTRUCTION;
    state->flags = 0;
    scratch->window.reach = 0;
    find_process(state);
    if (!state->mm)
        return OWNER_IS_PID | state->pid;
    repeat(MOST_REPEATS, (void *)seeking_callback, &place, 0);
    if (state->outcome != WALK_OUT_OF_DATE)
        return known_owner(state);
    uint64_t ticket = send_notice(place, state, false);
    return ticket ? ticket : OWNER_IS_PID | state->pid;
}

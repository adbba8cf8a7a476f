/* What a comparison with the kernel cannot show. */
#include "../unit.h"

#include <pthread.h>
#include <sys/mman.h>

#include "x86/jit_outline.h"

#define MOVE(to, from) ((struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_X, to, from })
#define SET(to, value) ((struct bpf_insn){ BPF_ALU64 | BPF_MOV, to, .imm = (value) })
#define ADD(to, value) ((struct bpf_insn){ BPF_ALU64 | BPF_ADD, to, .imm = (value) })
#define LOAD(to, base, at) ((struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_DW, to, base, at })
#define STORE(base, at, from) ((struct bpf_insn){ BPF_STX | BPF_MEM | BPF_DW, base, from, at })
#define ATOMIC(base, at, from, operation) \
    ((struct bpf_insn){ BPF_STX | BPF_ATOMIC | BPF_DW, base, from, at, operation })
#define WIDE(to, kind, low) ((struct bpf_insn){ JIT_LOAD_WIDE, to, kind, 0, low }), RAW(0)
#define UNLESS_ZERO(reg, distance) ((struct bpf_insn){ BPF_JMP | BPF_JNE, reg, 0, distance })
#define CALL(distance) ((struct bpf_insn){ BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, distance })
#define HELPER(number) ((struct bpf_insn){ BPF_JMP | BPF_CALL, .imm = (number) })
#define EXIT RAW(BPF_JMP | BPF_EXIT)
#define RAW(...) ((struct bpf_insn){ __VA_ARGS__ })

#define PROGRAM(...)                                                                            \
    (&(struct jit_input){ (struct bpf_insn[]){ __VA_ARGS__ },                                   \
                          COUNT_OF(((struct bpf_insn[]){ __VA_ARGS__ })), maps, COUNT_OF(maps), \
                          helpers, COUNT_OF(helpers) })

#define PAGE 4096

static const struct jit_map maps[1];
static uint64_t helpers[BPF_FUNC_loop + 1];
static struct arena arena;
static void *room;

static uint64_t weigh_arguments(uint64_t r1, uint64_t r2, uint64_t r3, uint64_t r4, uint64_t r5,
                                void *context)
{
    __asm__ volatile("xor %%r9d, %%r9d" ::: "r9");
    return r1 + 10 * r2 + 100 * r3 + 1000 * r4 + 10000 * r5 + (uintptr_t)context;
}

static struct jit_code compile(const struct jit_input *input)
{
    struct jit_code code;
    struct error err;
    if (!jit_compile(&arena, input, &code, &err))
        fail_test("%s", err.text);
    return code;
}

static jit_function *install(const struct jit_input *input)
{
    struct jit_code code = compile(input);
    return (jit_function *)memcpy(room, code.bytes, code.size);
}

static uint32_t depth_of(const struct jit_input *input)
{
    struct jit_outline outline;
    struct error err;
    assert_true(jit_outline(&arena, input, &outline, &err));
    jit_find_depths(&arena, &outline);
    return outline.subprograms.items[0].depth;
}

TEST(a_helper_gets_five_arguments_and_the_context)
{
    assert_int_equal(install(PROGRAM(HELPER(1), EXIT))(1, 2, 3, 4, 5, (void *)600000), 654321);
}

TEST(the_context_outlasts_calls)
{
    jit_function *program = install(
        PROGRAM(CALL(3), WIDE(0, BPF_PSEUDO_MAP_IDX, JIT_CONTEXT_MAP), EXIT, HELPER(1), EXIT));
    assert_ptr_equal(program(0, 0, 0, 0, 0, &arena), &arena);
}

TEST(may_goto_ends_an_endless_loop)
{
    jit_function *program = install(PROGRAM(HELPER(1), RAW(BPF_JMP | JIT_MAY_GOTO, .off = 2),
                                            ADD(0, 1), RAW(BPF_JMP | BPF_JA, .off = -3), EXIT));
    assert_int_equal(program(0, 0, 0, 0, 0, NULL), 1 << 23);
}

#define ROUNDS 500000

static void *hammer(void *words)
{
    ((jit_function *)room)((uintptr_t)words, ROUNDS, 0, 0, 0, NULL);
    return NULL;
}

TEST(atomics_lose_nothing_between_threads)
{
    /* The last word gets two changes a round. Its xor leaves the count in the low bits alone. */
    install(PROGRAM(SET(3, 1), ATOMIC(1, 0, 3, BPF_ADD), ATOMIC(1, 8, 3, BPF_ADD | BPF_FETCH),
                    SET(3, 1 << 30), ATOMIC(1, 8, 3, BPF_XOR | BPF_FETCH), ADD(2, -1),
                    UNLESS_ZERO(2, -7), EXIT));
    uint64_t words[2] = { 0 };
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, hammer, words), 0);
    hammer(words);
    pthread_join(other, NULL);
    assert_int_equal(words[0], 2 * ROUNDS);
    assert_int_equal(words[1], 2 * ROUNDS);
}

/* Two threads on a busy machine may never meet inside it. */
TEST(the_retried_cmpxchg_is_locked)
{
    struct jit_code code = compile(PROGRAM(ATOMIC(1, 0, 2, BPF_OR | BPF_FETCH), EXIT));
    assert_non_null(memmem(code.bytes, code.size, "\xf0\x4c\x0f\xb1", 4));
}

TEST(frames_are_as_deep_as_their_pointers_reach)
{
    assert_int_equal(depth_of(PROGRAM(LOAD(0, 1, -64), EXIT)), 0);
    assert_int_equal(depth_of(PROGRAM(STORE(10, -16, 1), EXIT)), 16);
    assert_int_equal(depth_of(PROGRAM(MOVE(1, 10), ADD(1, -20), HELPER(1), EXIT)), 24);
    assert_int_equal(depth_of(PROGRAM(STORE(10, -8, 10), MOVE(1, 10), CALL(1), EXIT, LOAD(2, 1, -8),
                                      STORE(2, -40, 3), EXIT)),
                     40);
    assert_int_equal(depth_of(PROGRAM(MOVE(1, 10), CALL(2), STORE(0, -8, 0), EXIT, MOVE(0, 1),
                                      ADD(0, -48), EXIT)),
                     56);
    assert_int_equal(
        depth_of(PROGRAM(MOVE(1, 10), UNLESS_ZERO(2, 1), SET(1, 0), STORE(1, -32, 2), EXIT)), 32);
}

TEST(a_callback_deepens_the_frame_that_it_is_given)
{
    assert_int_equal(depth_of(PROGRAM(WIDE(2, BPF_PSEUDO_FUNC, 4), MOVE(3, 10),
                                      HELPER(BPF_FUNC_loop), EXIT, STORE(2, -24, 1), EXIT)),
                     24);
}

TEST(an_unbounded_pointer_gets_the_largest_frame)
{
    assert_int_equal(
        depth_of(PROGRAM(MOVE(1, 10), ADD(1, -8), STORE(1, 0, 2), UNLESS_ZERO(2, -3), EXIT)), 512);
    assert_int_equal(
        depth_of(PROGRAM(RAW(BPF_ALU64 | BPF_ADD | BPF_X, 1, 10), STORE(1, 0, 2), EXIT)), 512);
}

TEST(a_function_saves_only_what_it_writes)
{
    struct jit_code code = compile(PROGRAM(MOVE(6, 1), MOVE(0, 6), EXIT));
    /* push rbx; mov rbx, rdi; mov rax, rbx; pop rbx; ret */
    assert_int_equal(code.size, 9);
    assert_memory_equal(code.bytes, "\x53\x48\x89\xfb\x48\x89\xd8\x5b\xc3", 9);
}

TEST(a_jump_is_short_as_far_as_it_can_be)
{
    /* Each exit is one byte. */
    for (size_t distance = 127; distance <= 128; distance++) {
        struct bpf_insn code[132] = { { BPF_JMP | BPF_JA, .off = (int16_t)distance } };
        for (size_t i = 1; i < COUNT_OF(code); i++)
            code[i] = EXIT;
        code[distance + 1] = MOVE(0, 1);
        struct jit_input input = { code, COUNT_OF(code) };
        assert_int_equal(compile(&input).bytes[0], distance == 127 ? 0xeb : 0xe9);
        assert_int_equal(install(&input)(distance, 0, 0, 0, 0, NULL), distance);
    }
}

TEST(the_size_does_not_depend_on_addresses)
{
    struct jit_input *input = PROGRAM(WIDE(1, BPF_PSEUDO_MAP_IDX, 0),
                                      WIDE(2, BPF_PSEUDO_MAP_IDX_VALUE, 0), HELPER(1), EXIT);
    size_t size = compile(input).size;
    input->maps = &(struct jit_map){ UINT64_MAX / 3, UINT64_MAX / 5 };
    input->helpers = (uint64_t[]){ 0, 1 };
    assert_int_equal(compile(input).size, size);
}

TEST(bad_programs_are_refused_with_place_and_cause)
{
    const struct {
        const struct jit_input *input;
        const char *message;
    } cases[] = {
        { &(struct jit_input){ 0 }, "not 0" },
        { PROGRAM(EXIT, RAW(BPF_LD | BPF_ABS), EXIT), "instruction 1: opcode 0x20" },
        { PROGRAM(WIDE(1, BPF_PSEUDO_MAP_FD, 0), EXIT), "opcode 0x18 with source 1" },
        { PROGRAM(RAW(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL), EXIT), "0x85 with source 2" },
        { PROGRAM(ATOMIC(1, 0, 2, BPF_MUL), EXIT), "immediate 32 is not supported" },
        { PROGRAM(MOVE(0, 11), EXIT), "there is no register r11" },
        { PROGRAM(ADD(10, 8), EXIT), "r10 is read-only" },
        { PROGRAM(ATOMIC(1, 0, 10, BPF_XCHG), EXIT), "r10 is read-only" },
        { PROGRAM(STORE(10, -4, 1), EXIT), "r10-4 leaves the frame" },
        { PROGRAM(LOAD(0, 10, -520), EXIT), "r10-520 leaves the frame" },
        { PROGRAM(RAW(JIT_LOAD_WIDE)), "lacks its second half" },
        { PROGRAM(WIDE(1, BPF_PSEUDO_MAP_IDX_VALUE, JIT_CONTEXT_MAP), EXIT), "no map 32767" },
        { PROGRAM(HELPER(0), EXIT), "helper 0 is not available" },
        { PROGRAM(HELPER(999), EXIT), "helper 999 is not available" },
        { PROGRAM(CALL(-2), EXIT), "its target, -1, is not an instruction" },
        { PROGRAM(UNLESS_ZERO(1, 1), WIDE(1, 0, 0), EXIT), "its target, 2, is not an instruction" },
        { PROGRAM(CALL(2), UNLESS_ZERO(1, 1), EXIT, EXIT), "the jump leaves its function" },
        { PROGRAM(CALL(0), EXIT), "instruction 0: the function runs past its end" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct jit_code code;
        struct error err;
        assert_false(jit_compile(&arena, cases[i].input, &code, &err));
        assert_contains(err.text, cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_helper_gets_five_arguments_and_the_context),
        cmocka_unit_test(the_context_outlasts_calls),
        cmocka_unit_test(may_goto_ends_an_endless_loop),
        cmocka_unit_test(atomics_lose_nothing_between_threads),
        cmocka_unit_test(the_retried_cmpxchg_is_locked),
        cmocka_unit_test(frames_are_as_deep_as_their_pointers_reach),
        cmocka_unit_test(a_callback_deepens_the_frame_that_it_is_given),
        cmocka_unit_test(an_unbounded_pointer_gets_the_largest_frame),
        cmocka_unit_test(a_function_saves_only_what_it_writes),
        cmocka_unit_test(a_jump_is_short_as_far_as_it_can_be),
        cmocka_unit_test(the_size_does_not_depend_on_addresses),
        cmocka_unit_test(bad_programs_are_refused_with_place_and_cause),
    };
    helpers[1] = helpers[BPF_FUNC_loop] = (uintptr_t)weigh_arguments;
    room = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}

/* Patches in awkward functions. Each takes a small number, and gives one. */
#include "../unit.h"
#include "patched.h"

#define FUNCTION(name, body)                                                                  \
    __asm__(".text\n.p2align 4\n.type " #name ", @function\n" #name ": .cfi_startproc\n" body \
            "\n.cfi_endproc\n.size " #name ", . - " #name "\n.p2align 4\n")
/* Keeps all padding beyond the reach of a short jump. */
#define MOAT ".fill 140, 1, 0xf4\n"

__asm__(".data\ncell: .quad 0\ncallee_pointer: .quad callee\n");
FUNCTION(callee, "mov (%rsp), %rax; add %rdi, %rax; ret");

FUNCTION(bare_return, "ret");
FUNCTION(relative_operands,
         "mov %rdi, cell(%rip); addl $0x1234, cell(%rip); cmpb $0x35, cell(%rip);"
         "lea cell(%rip), %rax; adc cell(%rip), %rax; ret");
FUNCTION(red_zone_and_flags, "mov %rdi, -8(%rsp); mov %rdi, -128(%rsp); cmp $2, %edi;"
                             "mov -8(%rsp), %rax; adc -128(%rsp), %rax; ret");
FUNCTION(short_branches, "xor %eax, %eax; mov %edi, %ecx; jrcxz 2f; 1: add %ecx, %eax; nop; nop;"
                         "loop 1b; test $1, %al; jz 2f; inc %eax; jmp 2f; 2: ret");
FUNCTION(calls, "push %rbx; call callee; mov %rax, %rbx; call *callee_pointer(%rip);"
                "add %rax, %rbx; lea callee(%rip), %r11; call *%r11; add %rax, %rbx; push %r11;"
                "call *(%rsp); pop %rcx; add %rbx, %rax; pop %rbx; ret");
FUNCTION(tail_calls, "cmp $1, %edi; je short_branches; cmp $2, %edi; jne 1f; jmp bare_zero;"
                     "1: lea short_branches(%rip), %rax; jmp *%rax");
FUNCTION(bare_zero, "xor %eax, %eax; ret");
FUNCTION(marked_entry, "endbr64; lea 1(%rdi), %eax; ret");
FUNCTION(skipped_lock, "mov %rdi, cell(%rip); test $1, %dil; jz 1f; lock; 1: incq cell(%rip);"
                       "mov cell(%rip), %rax; ret");
FUNCTION(system_call, "mov $24, %eax; syscall; add %edi, %eax; ret");
FUNCTION(falling_cases, "xor %eax, %eax; lea 9f(%rip), %rdx; movslq (%rdx,%rdi,4), %rcx;"
                        "add %rdx, %rcx; jmp *%rcx; 1: inc %eax; 2: inc %eax; 3: inc %eax; 4: ret;"
                        ".section .rodata; .p2align 2; 9: .long 1b-9b, 2b-9b, 3b-9b, 4b-9b; .text");
FUNCTION(label_distances,
         "xor %eax, %eax; lea 9f(%rip), %rdx; movslq (%rdx,%rdi,4), %rcx; lea 1f(%rip), %rdx;"
         "add %rdx, %rcx; jmp *%rcx; 1: inc %eax; 2: inc %eax; 3: inc %eax; 4: ret;"
         ".section .rodata; .p2align 2; 9: .long 0, 2b-1b, 3b-1b, 4b-1b; .text");
FUNCTION(label_pointers, "xor %eax, %eax; lea 9f(%rip), %rdx; jmp *(%rdx,%rdi,8);"
                         "1: inc %eax; 2: inc %eax; 3: inc %eax; 4: ret;"
                         ".data; .p2align 3; 9: .quad 1b, 2b, 3b, 4b; .text");
FUNCTION(computed_jump, "xor %eax, %eax; lea 1f(%rip), %rdx; lea (%rdx,%rdi,2), %rdx; jmp *%rdx;"
                        "1: inc %eax; inc %eax; inc %eax; ret");
FUNCTION(entered_nearby, "inc %edi; .Lnearby: inc %edi; mov %edi, %eax; ret");
FUNCTION(enters_nearby, "jmp .Lnearby");
FUNCTION(entered_from_afar,
         "inc %edi; .Lafar: inc %edi; mov %edi, %eax; ret\n" MOAT MOAT MOAT MOAT);
FUNCTION(enters_from_afar, "jmp .Lafar");

FUNCTION(moat, MOAT);
FUNCTION(loop_at_entry, "xor %eax, %eax; 1: inc %eax; dec %edi; jns 1b; ret\n" MOAT);
FUNCTION(with_handler, ".cfi_lsda 0x1b, 9f; 1: xor %eax, %eax; 2: inc %eax; inc %eax; ret\n" MOAT
                       ".section .rodata; 9: .byte 0xff, 0xff, 1, 4, 0, 1, 2b-1b, 0; .text");
FUNCTION(our_site, "nop; .byte 0x0f, 0x1f, 0x44, 0, 0; xor %eax, %eax; lea 1f(%rip), %rdx;"
                   "lea (%rdx,%rdi,2), %rdx; jmp *%rdx; 1: inc %eax; inc %eax; inc %eax; ret");
FUNCTION(roomy_site, "nop; lea 1(%rdi), %eax; inc %eax; ret");
FUNCTION(cramped_site, "nop; 1: dec %edi; jns 1b; mov %edi, %eax; ret");
FUNCTION(restorer, "mov $15, %rax; syscall");

static const char *const awkward[] = {
    "relative_operands", "red_zone_and_flags", "short_branches",    "calls",
    "tail_calls",        "marked_entry",       "skipped_lock",      "system_call",
    "falling_cases",     "label_distances",    "label_pointers",    "computed_jump",
    "entered_nearby",    "enters_nearby",      "entered_from_afar", "enters_from_afar",
    "loop_at_entry",     "bare_zero",
};

typedef uint64_t small_function(uint64_t);
static small_function *chosen, *all[COUNT_OF(awkward)];

static uint64_t run_once(void)
{
    return chosen(3);
}

static uint64_t run_chosen(void)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 4; i++)
        sum = sum * 31 + chosen(i);
    return sum;
}

static uint64_t run_all(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        chosen = all[i];
        sum = sum * 31 + run_chosen();
    }
    return sum;
}

static uint64_t address_of(struct subject *subject, const char *name)
{
    const struct elf_symbol *symbol = elf_symbol_named(subject->file, name);
    assert_non_null(symbol);
    return symbol->address;
}

/* Forgets all hooks, and makes that function the workload. */
static struct surveyed_function choose(struct subject *subject, const char *name)
{
    uint64_t address = address_of(subject, name);
    subject->hooks.count = 0;
    chosen = (small_function *)(address + subject->bias);
    return function_survey(&subject->arena, subject->file, elf_symbol_named(subject->file, name),
                           address);
}

static struct hook *hook_entry(struct subject *subject, const char *name, bool is_usdt)
{
    uint64_t address = choose(subject, name).address;
    add_hook(subject, address, HOOK_ALWAYS);
    subject->hooks.items[0].is_usdt = is_usdt;
    subject_plan(subject);
    return subject->hooks.items;
}

TEST(a_hook_on_any_one_instruction_fires_as_often_as_it_runs)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    subject.allows_breakpoints = true;
    /* Each round hooks one instruction in every function. */
    for (size_t round = 0; round < 14; round++) {
        VEC(struct hook) hooks = { 0 };
        for (size_t i = 0; i < COUNT_OF(awkward); i++) {
            struct survey code = choose(&subject, awkward[i]).code;
            all[i] = chosen;
            VEC_PUSH(&subject.arena, &hooks,
                     (struct hook){ code.items[round % code.count].address });
        }
        VEC_EACH (hook, &hooks)
            add_hook(&subject, hook->address, HOOK_ALWAYS);
        subject_plan(&subject);
        assert_in_range(check_firings(&subject, run_all), COUNT_OF(awkward) - 2, SIZE_MAX);
    }
}

TEST(patches_may_come_and_go_at_any_instruction)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    static const char *const names[] = { "red_zone_and_flags", "short_branches", "calls",
                                         "tail_calls", "entered_nearby" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct surveyed_function function = choose(&subject, names[i]);
        add_hook(&subject, function.address, HOOK_ALWAYS);
        add_return_hooks(&subject, &function);
        subject_plan(&subject);
        assert_int_equal(check_firings(&subject, run_chosen), subject.hooks.count);
        check_interruptions(&subject, run_once);
    }
}

TEST(functions_without_hooks_may_still_jump_into_one_that_has)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    subject.allows_breakpoints = true;
    static const char *const pairs[][2] = { { "entered_nearby", "enters_nearby" },
                                            { "entered_from_afar", "enters_from_afar" } };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        hook_entry(&subject, pairs[i][0], false);
        assert_int_equal(check_firings(&subject, run_chosen), 1);
        chosen = (small_function *)(address_of(&subject, pairs[i][1]) + subject.bias);
        assert_int_equal(check_firings(&subject, run_chosen), 0);
    }
}

TEST(a_lone_ret_takes_the_padding_after_it)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    assert_null(hook_entry(&subject, "bare_return", false)->obstacle);
    assert_int_equal(subject.island.patches.count, 1);
    assert_int_equal(subject.island.patches.items[0].length, 5);
}

TEST(landings_are_obstacles_that_a_breakpoint_overcomes)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    static const char *const names[] = { "loop_at_entry", "with_handler" };
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        subject.allows_breakpoints = i % 2;
        const struct hook *hook = hook_entry(&subject, names[i / 2], false);
        assert_non_null(hook->obstacle);
        assert_string_equal(hook->obstacle, "a branch lands inside the patch");
        assert_int_equal(hook->has_breakpoint, i % 2);
        assert_int_equal(check_firings(&subject, run_chosen), i % 2);
    }
}

TEST(endbr64_and_the_nops_of_usdt_sites_stay)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    static const struct {
        const char *name;
        uint64_t kept;
    } cases[] = { { "marked_entry", 4 }, { "our_site", 1 }, { "roomy_site", 1 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct hook *hook = hook_entry(&subject, cases[i].name, cases[i].kept == 1);
        assert_null(hook->obstacle);
        assert_int_equal(subject.island.patches.items[0].address,
                         hook->address + subject.bias + cases[i].kept);
        assert_int_equal(check_firings(&subject, run_chosen), 1);
    }
    subject.allows_breakpoints = true;
    assert_true(hook_entry(&subject, "cramped_site", true)->has_breakpoint);
    assert_int_equal(check_firings(&subject, run_chosen), 1);
}

TEST(the_signal_restorer_and_pinned_instructions_are_left_alone)
{
    AUTO_SUBJECT struct subject subject = subject_around(awkward);
    subject.allows_breakpoints = true;
    uint64_t pinned = address_of(&subject, "relative_operands");
    VEC_PUSH(&subject.arena, &subject.pinned, pinned);
    static const char *const names[] = { "restorer", "relative_operands" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_non_null(hook_entry(&subject, names[i], false)->obstacle);
        assert_int_equal(subject.island.patches.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hook_on_any_one_instruction_fires_as_often_as_it_runs),
        cmocka_unit_test(patches_may_come_and_go_at_any_instruction),
        cmocka_unit_test(functions_without_hooks_may_still_jump_into_one_that_has),
        cmocka_unit_test(a_lone_ret_takes_the_padding_after_it),
        cmocka_unit_test(landings_are_obstacles_that_a_breakpoint_overcomes),
        cmocka_unit_test(endbr64_and_the_nops_of_usdt_sites_stay),
        cmocka_unit_test(the_signal_restorer_and_pinned_instructions_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

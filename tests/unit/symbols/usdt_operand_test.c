/* The operands that need no symbol. tests/e2e/test_usdt_operands.py reads all kinds for real. */
#include "../unit.h"

#include "symbols/usdt.h"

#define NONE OPERAND_NO_REGISTER

static struct arena arena;

static struct usdt_operands parse(const char *text)
{
    struct usdt_operands operands;
    usdt_read_operands(NULL, &(struct usdt_site){ .operand_text = text }, &arena, &operands);
    return operands;
}

static const char *describe(const struct operand *operand)
{
    if (operand->unreadable)
        return operand->unreadable;
    return arena_printf(&arena, "%ld + r%d + r%d * %d >> %d, size %d, flags %d%d%d%d",
                        operand->displacement, operand->base, operand->index, operand->scale,
                        operand->shift, operand->size, operand->is_memory, operand->is_signed,
                        operand->is_float, operand->is_thread_local);
}

TEST(both_syntaxes_give_the_same_operands)
{
    static const struct {
        const char *att, *intel;
        struct operand operand;
    } rows[] = {
        { "8@%r15", "8@r15", { NULL, 0, OPERAND_R15, NONE, 1, 8 } },
        { "-4@%edi", "-4@edi", { NULL, 0, OPERAND_RDI, NONE, 1, 4, .is_signed = true } },
        { "2@%r9w", "2@r9w", { NULL, 0, OPERAND_R9, NONE, 1, 2 } },
        { "1@%ch", "1@ch", { NULL, 0, OPERAND_RCX, NONE, 1, 1, .shift = 8 } },
        { "8@%eax", "8@eax", { NULL, 0, OPERAND_RAX, NONE, 1, 4 } },
        { "-4@$-5", "-4@-5", { NULL, -5, NONE, NONE, 1, 4, .is_signed = true } },
        { "8@$0xffffffffffffffff", "8@18446744073709551615", { NULL, -1, NONE, NONE, 1, 8 } },
        { "8f@%rax", "8f@rax", { NULL, 0, OPERAND_RAX, NONE, 1, 8, .is_float = true } },
        { "8@(%rsp)", "8@QWORD PTR [rsp]", { NULL, 0, OPERAND_RSP, NONE, 1, 8, 0, true } },
        { "4@-20(%rbp)", "4@DWORD PTR -20[rbp]", { NULL, -20, OPERAND_RBP, NONE, 1, 4, 0, true } },
        { "4@-20(%rbp)", "4@[rbp - 20]", { NULL, -20, OPERAND_RBP, NONE, 1, 4, 0, true } },
        { "1@(%rax,%rdx)",
          "1@BYTE PTR [rax+rdx]",
          { NULL, 0, OPERAND_RAX, OPERAND_RDX, 1, 1, 0, true } },
        { "4@8(%rsi,%r12,4)",
          "4@dword ptr [rsi + 4*r12 + 8]",
          { NULL, 8, OPERAND_RSI, OPERAND_R12, 4, 4, 0, true } },
        { "8@16(,%rax,8)",
          "8@QWORD PTR 16[0+rax*8]",
          { NULL, 16, NONE, OPERAND_RAX, 8, 8, 0, true } },
        { "8@%fs:40",
          "8@QWORD PTR fs:40",
          { NULL, 40, NONE, NONE, 1, 8, 0, true, .is_thread_local = true } },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *texts[] = { rows[i].att, rows[i].intel };
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            struct usdt_operands twice = parse(arena_printf(&arena, "%s %s", texts[j], texts[j]));
            assert_int_equal(twice.count, 2);
            assert_string_equal(describe(&twice.items[0]), describe(&rows[i].operand));
            assert_string_equal(describe(&twice.items[1]), describe(&rows[i].operand));
        }
    }
}

TEST(the_oldest_notes_give_no_sizes)
{
    struct usdt_operands operands = parse(" %rdi  $7 ");
    assert_int_equal(operands.count, 2);
    assert_int_equal(operands.items[0].size, 8);
    assert_int_equal(operands.items[1].displacement, 7);
    assert_int_equal(parse("").count, 0);
}

TEST(an_unreadable_operand_says_why_and_spares_its_neighbour)
{
    static const char *const rows[][2] = {
        { "8f@%xmm3", "floating-point register" },
        { "16f@(%rsp)", "wider than 8 bytes" },
        { "4@(%eax)", "not 64 bits wide" },
        { "8@x@GOTPCREL(%rip)", "only the linker" },
        { "8@8(%rip)", "not an operand" },
        { "3@%rax", "not an operand" },
        { "8@(%rax,%rbx,3)", "not an operand" },
        { "8@(%rax", "not an operand" },
        { "8@", "not an operand" },
        { "8@%\033[2J", "8@%?[2J cannot be read" },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct usdt_operands operands = parse(arena_printf(&arena, "%s 4@$9", rows[i][0]));
        assert_int_equal(operands.count, 2);
        assert_contains(describe(&operands.items[0]), rows[i][1]);
        assert_int_equal(operands.items[1].displacement, 9);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_syntaxes_give_the_same_operands),
        cmocka_unit_test(the_oldest_notes_give_no_sizes),
        cmocka_unit_test(an_unreadable_operand_says_why_and_spares_its_neighbour),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}

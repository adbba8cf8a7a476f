/* Rules that are read from the code, beside those that the compiler gave for the same code. */
#include "symbols/epilogues.h"

#include <fcntl.h>

#include "../unit.h"

struct score {
    size_t described, found, wrong;
};

static void score_function(struct elf_file *file, const struct frame_description *description,
                           struct score *score)
{
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows told = { 0 }, read = { 0 };
    size_t size = description->end - description->start, at = 0;
    assert_true(eh_frame_rows(description, &arena, &told));
    const uint8_t *code = elf_file_read(file, &arena, description->start, size);
    epilogue_rows(code, size, description->start, &arena, &read);
    for (size_t i = 0; i + 1 < read.count; i++) {
        while (at + 1 < told.count && told.items[at + 1].address <= read.items[i].address)
            at++;
        struct unwind_rule truth = told.items[at].rule, rule = read.items[i].rule;
        /* Padding never runs, and is described as whatever comes before it. */
        const uint8_t *bytes = code + (read.items[i].address - description->start);
        bool is_padding = bytes[0] == 0x90 || bytes[0] == 0x66 || bytes[0] == 0x0f;
        if (truth.kind != RULE_OFFSET || truth.base != UNWIND_RSP || is_padding)
            continue;
        score->described++;
        score->found += rule.kind != RULE_NONE;
        score->wrong += rule.kind != RULE_NONE && rule.offset != truth.offset;
    }
}

TEST(frame_sizes_agree_with_the_tables_of_libc)
{
    const char *path = "/usr/lib/x86_64-linux-gnu/libc.so.6";
    struct error err;
    struct elf_file *file =
        elf_file_open(open(path, O_RDONLY | O_CLOEXEC), path, -1, (struct warner){ 0 }, &err);
    assert_non_null(file);
    struct score score = { 0 };
    VEC_EACH (description, eh_frame_descriptions(file))
        score_function(file, description, &score);
    elf_file_close(file);
    if (score.found * 10 < score.described * 8 || score.wrong * 500 >= score.found)
        fail_test("of %zu instructions, %zu got a rule and %zu a wrong one", score.described,
                  score.found, score.wrong);
}

static struct unwind_rule first_rule(const char *code, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows rows = { 0 };
    epilogue_rows((const uint8_t *)code, size, 0x1000, &arena, &rows);
    return rows.items[0].rule;
}
#define FIRST_RULE(code) first_rule(code, sizeof(code) - 1)

TEST(saved_registers_are_found_between_their_push_and_their_pop)
{
    struct unwind_rule inside = FIRST_RULE("\x31\xed\x5b\x5d\xc3"); /* xor ebp; pop rbx, rbp; ret */
    assert_int_equal(inside.offset, 24);
    assert_int_equal(inside.rbx_slot, 3);
    assert_int_equal(inside.rbp_slot, 2);
    struct unwind_rule before = FIRST_RULE("\x55\x53\x31\xed\x5b\x5d\xc3");
    assert_int_equal(before.offset, 8);
    assert_int_equal(before.rbx_slot, SLOT_UNCHANGED);
    assert_int_equal(before.rbp_slot, SLOT_UNCHANGED);
    assert_int_equal(FIRST_RULE("\x31\xed\xc3").rbp_slot, SLOT_LOST);
}

TEST(what_cannot_be_followed_gets_no_rule)
{
    assert_int_equal(FIRST_RULE("\x90\xc9\xc3").kind, RULE_NONE);         /* leave */
    assert_int_equal(FIRST_RULE("\x90\xff\xe0\xc3").kind, RULE_NONE);     /* jmp *%rax */
    assert_int_equal(FIRST_RULE("\x50\xc3").kind, RULE_NONE);             /* push; ret */
    assert_int_equal(FIRST_RULE("\xff\xd0\x55\x5d\xc3").kind, RULE_NONE); /* call; a function */
    assert_int_equal(FIRST_RULE("\x0f\x05\xc3").kind, RULE_NONE);         /* syscall */
    assert_int_equal(FIRST_RULE("\xeb\xfe\xc3").kind, RULE_NONE);         /* a loop for ever */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_sizes_agree_with_the_tables_of_libc),
        cmocka_unit_test(saved_registers_are_found_between_their_push_and_their_pop),
        cmocka_unit_test(what_cannot_be_followed_gets_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

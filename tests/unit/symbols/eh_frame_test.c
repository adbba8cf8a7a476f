/* Our reading of .eh_frame beside libdw's, on the libraries that this test itself runs with. */
#include "symbols/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "../unit.h"
#include "base/dynamic.h"
#include "symbols/code_names.h"
#include "symbols/elf_symbols.h"

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"
#define COLUMN_RBP 6

static struct {
    DYNAMIC_POINTER(dwarf_getcfi_elf);
    DYNAMIC_POINTER(dwarf_cfi_end);
    DYNAMIC_POINTER(dwarf_cfi_addrframe);
    DYNAMIC_POINTER(dwarf_frame_cfa);
    DYNAMIC_POINTER(dwarf_frame_register);
} dw;

static void refuse_warning(void *context, const struct error *warning)
{
    (void)context;
    fail_test("%s", warning->text);
}

static struct elf_file *open_file(const char *path)
{
    struct error err;
    struct elf_file *file = elf_file_open(open(path, O_RDONLY | O_CLOEXEC), path, -1,
                                          (struct warner){ refuse_warning }, &err);
    if (!file)
        fail_test("%s", err.text);
    return file;
}

static void compare(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule rule)
{
    static const uint8_t columns[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7 };
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op room[3], *ops;
    size_t count;
    assert_int_equal(dw.dwarf_cfi_addrframe(cfi, address, &frame), 0);
    assert_int_equal(dw.dwarf_frame_cfa(frame, &ops, &count), 0);
    assert_int_equal(ops[0].atom, DW_OP_bregx);
    assert_int_equal(ops[0].number, columns[rule.base]);
    assert_int_equal(ops[0].number2, rule.offset);
    assert_int_equal(dw.dwarf_frame_register(frame, COLUMN_RBP, room, &ops, &count), 0);
    if (rule.rbp_slot < SLOT_AT_RBP)
        assert_int_equal(count == 2 ? -ops[1].number / 8 : 0, rule.rbp_slot);
}

TEST(each_row_agrees_with_libdw)
{
    const struct dynamic_function wanted[] = {
        DYNAMIC_FUNCTION(dw, dwarf_getcfi_elf),     DYNAMIC_FUNCTION(dw, dwarf_cfi_end),
        DYNAMIC_FUNCTION(dw, dwarf_cfi_addrframe),  DYNAMIC_FUNCTION(dw, dwarf_frame_cfa),
        DYNAMIC_FUNCTION(dw, dwarf_frame_register),
    };
    struct error err;
    assert_true(dynamic_load("libdw.so.1", "libdw1", wanted, COUNT_OF(wanted), &err));
    const char *paths[] = { LIBRARIES "libc.so.6", LIBRARIES "libstdc++.so.6",
                            LIBRARIES "libcrypto.so.3" };
    size_t kinds[RULE_NODE] = { 0 };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct elf_file *file = open_file(paths[i]);
        Dwarf_CFI *cfi = dw.dwarf_getcfi_elf(file->elf);
        unwind_rows rows = { 0 };
        VEC_EACH (description, eh_frame_descriptions(file)) {
            rows.count = 0;
            assert_true(eh_frame_rows(description, &file->arena, &rows));
            VEC_EACH (row, &rows) {
                bool is_last = row + 1 == rows.items + rows.count;
                kinds[row->rule.kind]++;
                if (row->rule.kind != RULE_OFFSET)
                    continue;
                compare(cfi, row->address, row->rule);
                compare(cfi, (is_last ? description->end : row[1].address) - 1, row->rule);
            }
        }
        dw.dwarf_cfi_end(cfi);
        elf_file_close(file);
    }
    for (enum rule_kind kind = RULE_OFFSET; kind < RULE_LOST; kind++)
        assert_true(kinds[kind] > 0);
    assert_true(kinds[RULE_LOST] * 1000 < kinds[RULE_OFFSET]);
}

TEST(a_function_has_its_range_and_its_return_address_on_top_at_entry)
{
    struct elf_file *file = open_file(LIBRARIES "libc.so.6");
    const struct elf_symbol *symbol = elf_symbol_named(file, "getenv");
    const struct frame_description *range = eh_frame_at(file, symbol->address + 1);
    assert_int_equal(range->start, symbol->address);
    assert_int_equal(range->end, symbol->address + symbol->size);
    assert_int_equal(eh_frame_stack_top(file, range->start), STACK_TOP_IS_RETURN_ADDRESS);
    assert_int_equal(eh_frame_stack_top(file, range->start + 32), STACK_TOP_IS_OTHER);
    assert_int_equal(eh_frame_stack_top(file, 1), STACK_TOP_UNKNOWN);
    elf_file_close(file);
}

TEST(the_stubs_of_a_stripped_program_are_named_for_their_targets)
{
    struct elf_file *file = open_file("/usr/bin/xz");
    const char *tables[] = { ".plt", ".plt.got" },
               *wanted[] = { "lzma_code@plt", "__cxa_finalize@plt" };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct elf_section section;
        assert_true(elf_file_section(file, tables[i], &section));
        size_t bytes = 0;
        for (size_t at = 0; at < section.size; at++)
            bytes += strcmp(code_name_at(file, section.address + at).text, wanted[i]) == 0;
        assert_int_equal(bytes, i == 0 ? 16 : 8);
    }
    assert_string_equal(code_name_at(file, file->entry + 1).text, "_start");
    elf_file_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_agrees_with_libdw),
        cmocka_unit_test(a_function_has_its_range_and_its_return_address_on_top_at_entry),
        cmocka_unit_test(the_stubs_of_a_stripped_program_are_named_for_their_targets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

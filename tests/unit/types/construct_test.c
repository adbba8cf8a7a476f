#include "../unit.h"

#include "types/construct.h"

TEST(layout_is_the_c_compilers)
{
    struct sample {
        char a;
        int b : 20, c : 20, : 0;
        short d : 3;
        char e;
        long f;
        char g;
    };
    static const struct member_declaration members[] = {
        { "a", &type_char },        { "b", &type_int, true, 20 },  { "c", &type_int, true, 20 },
        { "", &type_int, true, 0 }, { "d", &type_short, true, 3 }, { "e", &type_char },
        { "f", &type_long },        { "g", &type_char },
    };
    static const uint64_t offsets[] = { 0,
                                        8,
                                        32,
                                        64,
                                        offsetof(struct sample, e) * 8,
                                        offsetof(struct sample, f) * 8,
                                        offsetof(struct sample, g) * 8 };
    AUTO_ARENA struct arena arena = { 0 };
    struct type *type = type_declare(&arena, TYPE_STRUCT, "struct sample");
    const struct type *alias = type_alias(&arena, "sample_t", type);
    assert_false(type_is_complete(alias));
    assert_true(type_define_members(&arena, type, members, COUNT_OF(members)));
    assert_int_equal(alias->size, sizeof(struct sample));
    assert_int_equal(type_members(alias).count, COUNT_OF(offsets));
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        assert_int_equal(type_members(alias).items[i].offset_bits, offsets[i]);

    struct type *overlaid = type_declare(&arena, TYPE_UNION, NULL);
    assert_true(type_define_members(&arena, overlaid, members, COUNT_OF(members)));
    assert_int_equal(overlaid->size, sizeof(long));
}

TEST(types_are_spelt_as_in_c)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct type *array = type_array_of(&arena, &type_char_pointer, 4);
    const struct type *function = type_function(&arena, &type_int, (struct member_list){ 0 });
    assert_string_equal(type_spell(&arena, array), "char *[4]");
    assert_string_equal(type_spell(&arena, type_pointer_to(&arena, array)), "char *(*)[4]");
    assert_string_equal(type_spell(&arena, type_pointer_to(&arena, function)), "int (*)()");
    assert_null(type_array_of(&arena, &type_long, UINT64_C(1) << 62));
}

TEST(values_wrap_to_their_type)
{
    assert_int_equal(type_wrap(&type_char, 0x180), (uint64_t)-128);
    assert_int_equal(type_wrap(&type_uint32, UINT64_MAX), UINT32_MAX);
    assert_true(type_equal(&type_pid, &type_int) && !type_equal(&type_uid, &type_int));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_is_the_c_compilers),
        cmocka_unit_test(types_are_spelt_as_in_c),
        cmocka_unit_test(values_wrap_to_their_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "../unit.h"

#include "types/btf.h"

#define INFO(kind, count) ((uint32_t)(kind) << 24 | (count))
#define FLAG (UINT32_C(1) << 31)

/* Offsets: int 1, pair 5, a 10, b 12, pair_t 14, get 21, LOW 25; the module's own start at 29. */
static const char kernel_strings[] = "\0int\0pair\0a\0b\0pair_t\0get\0LOW";
static const char module_strings[] = "extra";

/* clang-format off */
static const uint32_t kernel_records[] = {
    1,  INFO(1, 0),        4, 1 << 24 | 32,                   /* 1: int */
    5,  INFO(4, 2) | FLAG, 16, 10, 1, 3 << 24 | 4, 12, 3, 64, /* 2: struct pair { a:3; *b } */
    0,  INFO(2, 0),        4,                                 /* 3: pointer to 4 */
    0,  INFO(10, 0),       2,                                 /* 4: const struct pair */
    14, INFO(8, 0),        2,                                 /* 5: pair_t */
    0,  INFO(13, 2),       1, 10, 3, 0, 0,                    /* 6: int (pointer a, ...) */
    21, INFO(12, 0),       6,                                 /* 7: get() */
    0,  INFO(6, 1) | FLAG, 4, 25, UINT32_MAX,                 /* 8: enum { LOW = -1 } */
    12, INFO(8, 0),        9,                                 /* 9: a typedef of itself */
};
static const uint32_t module_records[] = {
    29, INFO(4, 1),        16, 10, 5, 0,                      /* 10: struct extra { pair_t a } */
};
/* clang-format on */

struct fixture {
    struct arena arena;
    char directory[32];
    struct kernel_types *types;
};

static void write_btf(struct fixture *fixture, const char *name, const uint32_t *records,
                      uint32_t records_size, const char *strings, uint32_t strings_size)
{
    const uint32_t header[] = { 0x0001eb9f, 24, 0, records_size, records_size, strings_size };
    FILE *file = fopen(arena_printf(&fixture->arena, "%s/%s", fixture->directory, name), "w");
    assert_non_null(file);
    assert_int_equal(fwrite(header, sizeof(header), 1, file) +
                         fwrite(records, records_size, 1, file) +
                         fwrite(strings, strings_size, 1, file),
                     3);
    assert_int_equal(fclose(file), 0);
}

static void open_fixture(struct fixture *fixture, const uint32_t *records, uint32_t size)
{
    *fixture = (struct fixture){ .directory = "/tmp/unstir-btf-XXXXXX" };
    assert_non_null(mkdtemp(fixture->directory));
    write_btf(fixture, "vmlinux", records, size, kernel_strings, sizeof(kernel_strings));
    write_btf(fixture, "shop", module_records, sizeof(module_records), module_strings,
              sizeof(module_strings));
    fixture->types = kernel_types_open(fixture->directory);
}

static void close_fixture(struct fixture *fixture)
{
    kernel_types_close(fixture->types);
    (void)unlink(arena_printf(&fixture->arena, "%s/vmlinux", fixture->directory));
    (void)unlink(arena_printf(&fixture->arena, "%s/shop", fixture->directory));
    (void)rmdir(fixture->directory);
    arena_free(&fixture->arena);
}

TEST(records_become_types)
{
    struct fixture f;
    open_fixture(&f, kernel_records, sizeof(kernel_records));
    struct btf_match match;
    struct member member;
    assert_true(kernel_types_find(f.types, NULL, BTF_NAME_TYPEDEF, "pair_t", &match));
    assert_true(type_find_member(match.type, "a", &member));
    assert_true(member.type->is_signed && member.offset_bits == 4 && member.width_bits == 3);
    assert_true(type_find_member(match.type, "b", &member));
    assert_string_equal(type_spell(&f.arena, member.type), "struct pair *");

    assert_true(kernel_types_find(f.types, "vmlinux", BTF_NAME_FUNCTION, "get", &match));
    assert_int_equal(match.id, 7);
    assert_int_equal(type_members(match.type).count, 1);

    int64_t value;
    assert_true(kernel_types_find_enumerator(f.types, "LOW", &value, &match.type));
    assert_int_equal(value, -1);
    assert_false(kernel_types_find(f.types, NULL, BTF_NAME_UNION, "pair", &match));
    assert_true(kernel_types_find(f.types, NULL, BTF_NAME_TYPEDEF, "b", &match));
    assert_int_equal(match.type->kind, TYPE_VOID);
    close_fixture(&f);
}

static void count_name(void *count, const char *module, const char *name)
{
    (void)name;
    *(int *)count += module ? 10 : 1;
}

TEST(a_module_continues_the_kernel)
{
    struct fixture f;
    open_fixture(&f, kernel_records, sizeof(kernel_records));
    struct btf_match match;
    struct member member;
    assert_false(kernel_types_find(f.types, "vmlinux", BTF_NAME_STRUCT, "extra", &match));
    assert_true(kernel_types_find(f.types, NULL, BTF_NAME_STRUCT, "extra", &match));
    assert_string_equal(match.module, "shop");
    assert_int_equal(match.id, 10);
    assert_true(type_find_path(match.type, "a.b", &member));
    assert_int_equal(member.offset_bits, 64);
    int count = 0;
    kernel_types_each(f.types, BTF_NAME_STRUCT, count_name, &count);
    assert_int_equal(count, 11);
    close_fixture(&f);
}

TEST(damaged_btf_is_refused_or_read_within_bounds)
{
    size_t refused = 0;
    for (size_t i = 0; i < COUNT_OF(kernel_records); i++) {
        uint32_t records[COUNT_OF(kernel_records)];
        memcpy(records, kernel_records, sizeof(records));
        records[i] ^= 0x00ffff00;
        struct fixture f;
        open_fixture(&f, records, sizeof(records));
        struct error err;
        struct btf_match match;
        struct member member;
        refused += !kernel_types_load(f.types, &err);
        if (kernel_types_find(f.types, NULL, BTF_NAME_STRUCT, "extra", &match))
            assert_false(type_find_path(match.type, "a.nope", &member));
        close_fixture(&f);
    }
    assert_int_equal(refused, 3); /* the three records that have a count */
}

TEST(missing_btf_names_the_remedy)
{
    struct kernel_types *types = kernel_types_open("/no/such");
    struct error err;
    assert_false(kernel_types_load(types, &err));
    assert_contains(err.text, "CONFIG_DEBUG_INFO_BTF");
    kernel_types_close(types);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_become_types),
        cmocka_unit_test(a_module_continues_the_kernel),
        cmocka_unit_test(damaged_btf_is_refused_or_read_within_bounds),
        cmocka_unit_test(missing_btf_names_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "../unit.h"

#include "harness.h"

TEST(types_come_from_the_first_assignment)
{
    static const struct example examples[] = {
        { "BEGIN { x = 1; self->x = \"a\"; this->x = arg0; x = this->x }",
          "(= x 1) (= self->x 'a') (= this->x arg0) (= x <int>this->x)" },
        { "BEGIN /self->s == \"a\"/ { } END { self->s = execname; self->s = 0 }",
          "/(== self->s 'a')/ | (= self->s execname) (= self->s <string>0)" },
        { "BEGIN /seen[pid]/ { } END { seen[1] = 1 }",
          "/(seen <int64_t>pid)/ | (= (seen 1:int64_t) 1)" },
        { "BEGIN { n++; --m }", "(post= n (+ old 1:int64_t)) (= m (- old 1:int64_t))" },
        { "BEGIN { n = n + 1 }", "(= n (+ n 1:int64_t))" },
        { "BEGIN { s = strjoin(s, \"x\") } END { s = \"\" }", "(= s (strjoin s 'x')) | (= s '')" },
        { "BEGIN { a = b; b = a; b = \"x\" }", "(= a b) (= b a) (= b 'x')" },
        { "BEGIN { 0 ? x = \"a\" : x = 1 }", "(= x 1)" },
        { "BEGIN { this->p[1] = 2 } END { this->p = (char *)alloca(2) }",
          "(= (* (+ this->p 1:uintptr_t)) 2:char) | (= this->p <char *>(alloca 2:size_t))" },
        { "BEGIN { *self->p } buy:entry { self->p = args[1] }",
          "(* self->p) | (= self->p <char *>arg1)" },
        { "char name[8]; BEGIN { s = name; s = \"x\"; name = s; name = 0 }",
          "(= s <string>name) (= s 'x') (= name <char [8]>s) (= name <char [8]>0)" },
        { "self short a[string, char]; BEGIN { self->a[\"k\", 1] = 2 }",
          "(= (self->a 'k' 1:char) 2:short)" },
        { "BEGIN { root = 1; root }", "(= root 1) root" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(misused_variables_are_refused)
{
    static const struct example examples[] = {
        { "total = 1; totl",
          "unknown variable 'totl': it is never declared or assigned; did you mean 'total'?" },
        { "self->ts = 1; this->ts", "did you mean 'self->ts'?" },
        { "execnmae", "did you mean 'execname'?" },
        { "x = 1; x = \"a\"", "cannot assign string to 'x', which line 1 made int" },
        { "x = 1; x = &x", "cannot assign int * to 'x'" },
        { "*(int *)arg0 = \"a\"", "cannot assign string to int" },
        { "s = \"a\"; s += 1", "changed in place" },
        { "x; x = nope", "unknown variable 'nope'" },
        { "a[1] = 1; a[1, 2]", "takes 1 key, not 2" },
        { "a[1] = 1; a", "takes 1 key, not 0" },
        { "a[1] = 1; a[\"k\"]", "key 1 of a[] must be int64_t, not string" },
        { "a[a[1]] = 1", "depends on itself" },
        { "this->a[1] = 1", "cannot be clause-local" },
        { "pid = 1", "built-in variable 'pid'" },
        { "`jiffies = 1", "kernel symbol" },
        { "1 = 2", "can be assigned" },
        { "*(userland int *)arg0 = 1", "use copyout()" },
        { "s = stack()", "a stack cannot be kept" },
        { "__arg[0] = 1; __arg", "takes 1 key" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | MUST_FAIL);
}

/* Gives T or F for the operand of each trace() that is a statement. */
static const char *traced_flags(struct harness *harness, const char *text)
{
    assert_true(harness_compile(harness, text));
    const char *flags = "";
    VEC_EACH (clause, &harness->program->clauses) {
        for (size_t i = 0; i < (*clause)->body->operand_count; i++) {
            const struct expr *statement = (*clause)->body->operands[i];
            if (statement->kind == EXPR_ACTION)
                flags = arena_printf(&harness->arena, "%s%c", flags,
                                     statement->operands[0]->is_traced ? 'T' : 'F');
        }
    }
    return flags;
}

TEST(traced_bytes_are_followed_through_variables)
{
    static const struct example examples[] = {
        { "BEGIN { trace(\"a\"); trace($$2); trace(execname); trace(stringof(8)) }", "FFTT" },
        { "BEGIN { trace(pid ? \"a\" : strjoin(\"b\", \"c\")); trace(toupper(execname)) }", "FT" },
        { "BEGIN { color[pid] = \"a\"; color[tid] = 0; trace(color[pid]) }", "F" },
        { "BEGIN { trace(c); c = b; b = a; a = \"\" } END { a = copyinstr(0) }", "T" },
        { "BEGIN { s = \"a\"; copyinto(0, 1, s); trace(s) }", "T" },
        { "BEGIN { s = \"a\"; s[0] = arg0; trace(s) }", "T" },
        { "BEGIN { b = a = execname; trace(b); trace(strtok(NULL, \" \")) }", "TT" },
        { "inline string f[string s] = s; BEGIN { trace(f[execname]); trace(f[\"a\"]) }", "TF" },
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct harness harness;
        harness_open(&harness, false);
        assert_string_equal(traced_flags(&harness, examples[i].text), examples[i].expected);
        harness_close(&harness);
    }
}

static unsigned bits_of(const variable_set *set)
{
    unsigned bits = 0;
    VEC_EACH (index, set)
        bits += 1U << *index;
    return bits;
}

TEST(clauses_know_what_they_read_and_write)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_true(harness_compile(&harness, "int a, b, c, d, e[int];"
                                          "BEGIN /a/ { b = a + a; c++; &d; e[a] = 1 }"));
    assert_int_equal(bits_of(&harness.program->clauses.items[0]->reads), 0x0d);
    assert_int_equal(bits_of(&harness.program->clauses.items[0]->writes), 0x1e);
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_come_from_the_first_assignment),
        cmocka_unit_test(misused_variables_are_refused),
        cmocka_unit_test(traced_bytes_are_followed_through_variables),
        cmocka_unit_test(clauses_know_what_they_read_and_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

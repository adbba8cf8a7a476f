#include "../unit.h"

#include "harness.h"

TEST(declarations_define_types)
{
    static const struct example examples[] = {
        { "struct s { char a; long b; struct { short c[3]; } in; }; BEGIN { sizeof (struct s); "
          "offsetof(struct s, in.c) }",
          "24:size_t 16:size_t" },
        { "typedef struct n n_t; struct n { n_t *next; int v; }; BEGIN { sizeof (n_t) }",
          "16:size_t" },
        { "enum e { A = -1, B, C = B + 5, }; enum e v; BEGIN { A; B; C; v + 1 }",
          "-1 0 5 (+ <int>v 1)" },
        { "struct { union { int a; char b; }; } v; BEGIN { v.b }", "(.b v)" },
        { "struct { unsigned a:3; } v; BEGIN { v.a - 1; v.a += 1 }",
          "(- <int>(.a v) 1) (= (.a v) <unsigned int>(+ <int>old 1))" },
        { "int a[N][3]; inline int N = 2; BEGIN { sizeof (a); sizeof (a[0]) }",
          "24:size_t 12:size_t" },
        { "typedef int t; typedef int t; int x; int x; BEGIN { x }", "x" },
        { "typedef char hrtime_t; inline int ENOENT = 9; BEGIN { sizeof (hrtime_t); ENOENT; EPERM "
          "}",
          "1:size_t 9 1" },
        { "extern short ticks; BEGIN { `ticks; &ext4`ticks; `_pagesize }",
          "(* 4096:short *) 8192:short * 4096:long" },
        { "struct s { int a; }; BEGIN { __has_member(struct s, a); __has_member(struct s, b); "
          "__has_type(nope_t); __has_enumerator(B_TRUE) }",
          "1 0 0 1" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(bad_declarations_are_refused)
{
    static const struct example examples[] = {
        { "int x; long x;", "already declared, with another type" },
        { "typedef int x; int x;", "'x' is already declared" },
        { "enum { A, A };", "'A' is already declared" },
        { "int pid;", "built-in variable" },
        { "struct s { int a; }; struct s { int b; };", "struct s is already defined" },
        { "struct s { int a, a; };", "'a' is declared twice" },
        { "struct s { struct s inner; };", "struct s is not defined" },
        { "struct s { int; };", "member lacks a name" },
        { "struct s { int a:33; };", "1 to 32 bits wide" },
        { "struct s { char *a:3; };", "bit-field must be an integer" },
        { "struct s { int a:3; } v; BEGIN { &v.a }", "address of the bit-field" },
        { "struct s { int a:3; } v; BEGIN { sizeof (v.a) }",
          "sizeof cannot be applied to a bit-field" },
        { "struct s { int a:3; }; BEGIN { offsetof(struct s, a) }", "offsetof cannot" },
        { "struct s { char a[1 << 30], b[1 << 30], c; };", "larger than 2 GiB" },
        { "struct s { int a[string]; };", "only a variable can be an associative array" },
        { "int a[-1];", "cannot be negative" },
        { "int a[pid];", "must be an integer constant" },
        { "long a[1L << 40];", "larger than the limit" },
        { "int a[];", "has no size" },
        { "void v;", "void has no size" },
        { "this int a[int];", "cannot be clause-local" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(inlines_and_translators_expand)
{
    static const struct example examples[] = {
        { "inline char c = 300; inline long p = pid; BEGIN { c; p }", "44:char <long>pid" },
        { "inline int twice[int n] = n + n; BEGIN { twice[2]; twice[twice[1]]; twice[rand()] }",
          "4 4 (bind rand (+ it it))" },
        { "inline int first(int a, int b) = a; BEGIN { first(1, pid); first(1, n++) }",
          "1 (bind <int>(post= n (+ old 1:int64_t)) 1)" },
        { "inline int broken = nope; BEGIN { 1 }", "1" },
        { "inline int next = n + 1; BEGIN { n = next }", "(= n <int64_t><int>(+ n 1:int64_t))" },
        { "struct o { int a, b; }; translator struct o < int i > { a = i; b = nope; }; BEGIN { "
          "xlate <struct o *> (pid)->a }",
          "(bind pid it)" },
        { "struct o { int a, b; }; translator struct o < int i > { b = i; }; BEGIN { v = xlate "
          "<struct o> (3) }",
          "(= v (compose (.b 3)))" },
        { "struct o { int a; }; translator struct o < int i > { a = 1; }; translator struct o < "
          "string s > { a = 2; }; BEGIN { xlate <struct o> (\"x\").a; xlate <struct o> (7L).a }",
          "2 1" },
        { "inline timespec_t at[long n] = xlate <timespec_t> (n); BEGIN { at[3000000001].tv_nsec }",
          "1:long" },
        { "struct o { char s[4]; }; translator struct o < int i > { s = execname; }; BEGIN { xlate "
          "<struct o> (1).s; trace(xlate <struct o> (1)) }",
          "execname (trace (compose (.s <char [4]>execname)))" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(bad_inlines_and_translators_are_refused)
{
    static const struct example examples[] = {
        { "inline int a = b; inline int b = a; BEGIN { a }", "'a' is defined in terms of itself" },
        { "inline int a = \"x\"; BEGIN { a }",
          "the value of the inline 'a' must be int, not string" },
        { "inline int f[int n] = n; BEGIN { f[1, 2] }", "'f' takes 1 argument, not 2" },
        { "inline int f[int n] = n; BEGIN { f[\"x\"] }", "argument 1 of 'f' must be int" },
        { "inline int a = 1; BEGIN { a = 2 }", "not a variable" },
        { "translator int < int i > { };", "must give a structure or union" },
        { "struct o { int a; }; translator struct o < int i > { b = 1; };", "has no member 'b'" },
        { "struct o { int a; }; translator struct o < int i > { a = 1; a = 2; };",
          "gives 'a' twice" },
        { "struct o { int a; }; translator struct o < int i > { }; BEGIN { xlate <struct o> (1).a "
          "}",
          "does not give the member 'a'" },
        { "struct o { int a; }; translator struct o < int i > { a = xlate <struct o> (i).a; }; "
          "BEGIN { xlate <struct o> (1).a }",
          "nested more than" },
        { "struct o { int a; }; BEGIN { xlate <struct o> (1) }",
          "no translator from int to struct o" },
        { "BEGIN { xlate <int> (1) }", "xlate gives a structure" },
        { "BEGIN {\n cwd }", "test.d:2:2: struct task_struct is not defined (in files.d:" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declarations_define_types),
        cmocka_unit_test(bad_declarations_are_refused),
        cmocka_unit_test(inlines_and_translators_expand),
        cmocka_unit_test(bad_inlines_and_translators_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

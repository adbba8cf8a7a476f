#include "../unit.h"

#include "harness.h"

TEST(constants_need_no_kernel_types)
{
    static const struct example examples[] = {
        { "ENOENT; EWOULDBLOCK; SIGKILL; O_CREAT; CLD_DUMPED; AF_INET6; IPPROTO_UDP; "
          "DTRACEFLT_DIVZERO",
          "2 11 9 64 3 10 17 4" },
        { "uregs[R_PC]; sizeof (caddr_t); sizeof (psinfo_t *); (kthread_t *)0 == curthread",
          "(uregs 16:int64_t) 8:size_t 8:size_t (== 0:struct task_struct * curthread)" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(directories_add_libraries)
{
    static const struct example examples[] = {
        { "#pragma D option libdir=tests/unit/dlang/library\nBEGIN { sizeof (node_t); LARGE; "
          "sizeof (handler_t); sizeof (pair_t) }",
          "16:size_t 7 8:size_t 8:size_t" },
        { "#pragma D option libdir=tests/unit/dlang/library\n#pragma D depends_on library "
          "shop.d\nBEGIN { self->visits; EPERM; motto }",
          "self->visits 100 'a;b'" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(library_failures_wait_for_a_use)
{
    static const struct example examples[] = {
        { "#pragma D option libdir=tests/unit/dlang/library\nBEGIN { broken }",
          "test.d:2:9: unknown type 'missing_t' (in tests/unit/dlang/library/shop.d:10)" },
        { "#pragma D option libdir=tests/unit/dlang/library\nBEGIN { hidden }",
          "unknown variable 'hidden'" },
        { "#pragma D option libdir=tests/unit/dlang/library\n#pragma D option nolibs\nBEGIN { "
          "motto }",
          "unknown variable 'motto'" },
        { "#pragma D option libdir=/no/such", "cannot read the library directory" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(kernel_types_are_usable)
{
    static const struct example examples[] = {
        { "curthread->tgid; stringof(curthread->comm)",
          "(.tgid (* curthread)) <string>(.comm (* curthread))" },
        { "(gfp_t)-1; sizeof (atomic_t); sizeof (struct vmlinux`list_head); PIDTYPE_PID",
          "4294967295:gfp_t 4:size_t 16:size_t 0" },
        { "__has_member(struct task_struct, se.vruntime); __has_member(struct file, nope)", "1 0" },
        { "curpsinfo->pr_fname", "<string>(.comm (* (.group_leader (* curthread))))" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | WITH_KERNEL);
}

TEST(kernel_mistakes_are_explained)
{
    static const struct example examples[] = {
        { "curthread->t_procp",
          "use curpsinfo for the process, curlwpsinfo for the thread and fds[]" },
        { "curthread->real_parnet", "did you mean 'real_parent'" },
        { "sizeof (struct task_strcut)", "did you mean 'task_struct'" },
        { "curthread->pid = 1", "cannot assign to the kernel's memory" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | WITH_KERNEL | MUST_FAIL);
}

TEST(every_translator_suits_this_kernel)
{
    struct harness harness;
    harness_open(&harness, true);
    if (!harness_compile(&harness,
                         "BEGIN { print(curpsinfo); print(curlwpsinfo); print(curcpu);"
                         "print(fds[0]); pset + chip + lgrp + ipl; cwd; root; zonename;"
                         "mutex_owned(0) + mutex_type_adaptive(0) + mutex_type_spin(0);"
                         "rw_read_held(0) + rw_write_held(0); stringof(`utsname.nodename);"
                         "`hp_avenrun[0] + `mpid + `ncpus_online; } create { args[0]->pr_pid }"))
        fail_test("%s", harness.error.text);
    assert_string_equal(harness.warnings, "");
    assert_true(harness_compile(&harness, "BEGIN { `untyped }"));
    assert_contains(harness.warnings, "extern TYPE untyped");
    harness_close(&harness);
}

/* BTF is read on first use, so a directory that appears only after compiling shows if it was. */
TEST(ordinary_scripts_leave_btf_unread)
{
    struct harness harness;
    harness_open(&harness, true);
    char link[] = "/tmp/unstir-btf-XXXXXX";
    assert_non_null(mkdtemp(link));
    assert_int_equal(rmdir(link), 0);
    kernel_types_close(harness.host.kernel_types);
    harness.host.kernel_types = kernel_types_open(link);
    assert_true(harness_compile(&harness,
                                "hrtime_t start; struct file *f; int a[ENOENT]; BEGIN /(n) - 1/ {"
                                "self->t = curthread; @[(uint64_t)-n, errno == EINTR] = count();"
                                "sizeof (n); n = (ENOENT) * 2; f = (struct file *)arg0 }"));
    assert_int_equal(symlink("/sys/kernel/btf", link), 0);
    bool was_unread = kernel_types_load(harness.host.kernel_types, &harness.error);
    assert_int_equal(unlink(link), 0);
    assert_true(was_unread);
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_need_no_kernel_types),
        cmocka_unit_test(directories_add_libraries),
        cmocka_unit_test(library_failures_wait_for_a_use),
        cmocka_unit_test(kernel_types_are_usable),
        cmocka_unit_test(kernel_mistakes_are_explained),
        cmocka_unit_test(every_translator_suits_this_kernel),
        cmocka_unit_test(ordinary_scripts_leave_btf_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

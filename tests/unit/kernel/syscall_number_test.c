#include "../unit.h"

#include <sys/syscall.h>

#include "kernel/syscall_number.h"
#include "kernel/tracefs.h"

TEST(numbers_come_from_the_running_kernel)
{
    if (geteuid() != 0) {
        print_message("reading the kernel's memory needs root\n");
        skip();
    }
    struct kernel_types *types = kernel_types_open("/sys/kernel/btf");
    AUTO_CLOSE int events = tracefs_open_events();
    uint32_t number;
    assert_true(find_syscall_number(types, events, "openat", &number));
    assert_int_equal(number, SYS_openat);
    assert_true(find_syscall_number(types, events, "newuname", &number));
    assert_int_equal(number, SYS_uname);
    assert_false(find_syscall_number(types, events, "no_such_call", &number));
    kernel_types_close(types);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(numbers_come_from_the_running_kernel) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

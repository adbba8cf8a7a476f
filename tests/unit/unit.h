/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own; use fail_test() */

#define fail_test(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                               \
    do {                                                          \
        if (!strstr(text, part))                                  \
            fail_test("\"%s\" does not hold \"%s\"", text, part); \
    } while (0)

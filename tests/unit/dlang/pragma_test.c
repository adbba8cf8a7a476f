#include "../unit.h"

#include "harness.h"

TEST(pragmas_are_accepted)
{
    static const struct example examples[] = {
        { "BEGIN {\n  #  pragma D option strsize = 8 /* why */\n sizeof (string) }", "8:size_t" },
        { "#pragma ident \"@(#)x\"\n#ident \"y\"\n#pragma once\n#\nBEGIN { 1 }", "1" },
        { "#pragma D attributes Stable/Stable/Common provider p args\n#pragma D binding \"1.0\" "
          "x\nBEGIN { 1 }",
          "1" },
        { "#pragma D depends_on library procfs.d\n#pragma D depends_on provider io\n#pragma D "
          "depends_on module ip\nBEGIN { 1 }",
          "1" },
        { "#pragma D option destructive\nBEGIN { stop() }", "(raise 19)" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(bad_pragmas_are_refused)
{
    static const struct example examples[] = {
        { "\n#pragma D option queit", "test.d:2:2: unknown option 'queit'; did you mean 'quiet'?" },
        { "#pragma D option", "needs the name of an option" },
        { "#pragma D option quiet", "non-breaking space" },
        { "#pragma D optoin quiet", "did you mean 'option'" },
        { "#pragma D depends_on library nope.d", "depends on library 'nope.d'" },
        { "#pragma D depends_on provider absent", "depends on provider 'absent'" },
        { "#pragma D depends_on module absent", "depends on module 'absent'" },
        { "#pragma D depends_on x", "takes library, module or provider" },
        { "#pragma D binding", "needs a value" },
        { "#pragma D error too old", "#error: too old" },
        { "#error too new", "#error: too new" },
        { "#define A 1", "use -C" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(cpp_runs_when_asked)
{
    static const struct example examples[] = {
        { "#!/usr/sbin/dtrace -s\n#pragma D option cpp\n#pragma D option define=N=4\n#define "
          "TWICE(x) (2 * (x))\nBEGIN { TWICE(N) + $1; linux = 1 }",
          "22 (= linux 1)" },
        { "#pragma D option cpp\n#if 0\n#pragma D option nope\n#endif\nBEGIN { 1 }", "1" },
        { "#pragma D option cpp\n#include <sys/stat.h>\n#include <stdio.h>\n#include "
          "<stdlib.h>\n#include <signal.h>\n#include <unistd.h>\n#include <netinet/in.h>\nBEGIN { "
          "sizeof (struct stat); sizeof (siginfo_t); sizeof (struct sockaddr_in6) }",
          "144:size_t 128:size_t 28:size_t" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(errors_keep_their_place_through_cpp)
{
    static const struct example examples[] = {
        { "#!/bin/x\n#pragma D option cpp\n#include <stddef.h>\n\nBEGIN { nope }",
          "test.d:5:9: unknown variable" },
        { "#pragma D option cpp\n#include \"nope.h\"", "test.d:2:10: fatal error: nope.h" },
        { "#pragma D option cpp\n#pragma D option cpppath=/no/cpp",
          "cannot run the preprocessor '/no/cpp'" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pragmas_are_accepted),
        cmocka_unit_test(bad_pragmas_are_refused),
        cmocka_unit_test(cpp_runs_when_asked),
        cmocka_unit_test(errors_keep_their_place_through_cpp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

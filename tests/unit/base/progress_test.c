#include "../unit.h"

#include <stdio.h>

#include "base/progress.h"

#define LINE_SIZE 128

static void remember(void *line, const char *text)
{
    (void)snprintf(line, LINE_SIZE, "%s", text);
}

/* The job's last report dates from when the machine started. */
static void report_after_long_silence(size_t total, void *line)
{
    struct progress progress = { { remember, line }, "attached", "events", total, 1 };
    progress_report(&progress, 7);
}

TEST(long_slow_job_says_how_far_it_is)
{
    char line[LINE_SIZE] = "";
    report_after_long_silence(500, line);
    assert_string_equal(line, "attached 7 of 500 events");
}

TEST(short_job_is_silent)
{
    char line[LINE_SIZE] = "";
    report_after_long_silence(10, line);
    assert_string_equal(line, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_slow_job_says_how_far_it_is),
        cmocka_unit_test(short_job_is_silent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

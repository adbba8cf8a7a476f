/* Patches in Debian's own libraries. */
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <search.h>
#include <stdio.h>
#include <time.h>
#include <wchar.h>

#include "../unit.h"
#include "base/table.h"
#include "patched.h"
#include "symbols/eh_frame.h"

static struct subject open_libc(void)
{
    return subject_around(gnu_get_libc_version());
}

/* The unwind tables know the functions that have no symbol too. */
static struct surveyed_function survey_frame(struct arena *arena, struct elf_file *file,
                                             const struct frame_description *frame)
{
    struct elf_symbol symbol = { frame->start, frame->end - frame->start, "" };
    if (frame->family->is_signal_frame)
        return (struct surveyed_function){ 0 };
    return function_survey(arena, file, &symbol, frame->start);
}

/* Gives the number of entries, whose hooks come first. */
static size_t hook_every_function(struct subject *subject)
{
    const struct frame_descriptions *frames = eh_frame_descriptions(subject->file);
    VEC_EACH (frame, frames)
        if (!frame->family->is_signal_frame)
            add_hook(subject, frame->start, HOOK_ALWAYS);
    size_t entries = subject->hooks.count;
    VEC_EACH (frame, frames) {
        AUTO_ARENA struct arena arena = { 0 };
        struct surveyed_function function = survey_frame(&arena, subject->file, frame);
        add_return_hooks(subject, &function);
    }
    return entries;
}

static void check_share(const struct subject *subject, const char *what, size_t first, size_t end)
{
    size_t reached = 0;
    for (size_t i = first; i < end; i++)
        reached += !subject->hooks.items[i].obstacle;
    print_message("%s: %zu of %zu %s (%.1f%%)\n", subject->file->path, reached, end - first, what,
                  100.0 * (double)reached / (double)(end - first));
    assert_true(end - first > 1000);
    assert_true(reached * 10 >= (end - first) * 9);
}

static void check_shares(struct subject subject)
{
    size_t entries = hook_every_function(&subject);
    subject_plan(&subject);
    check_share(&subject, "entries", 0, entries);
    check_share(&subject, "returns", entries, subject.hooks.count);
    subject_close(&subject);
}

TEST(nine_in_ten_entries_and_returns_take_a_jump)
{
    check_shares(open_libc());
    check_shares(subject_open("/usr/bin/python3"));
    check_shares(subject_open("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0"));
}

static int compare_ints(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static uint64_t use_libc(void)
{
    static char text[1024];
    char *end = text;
    static jmp_buf place;
    if (!setjmp(place))
        longjmp(place, 1);

    end += sprintf(end, "%5d|%-8s|%#lx|%.9g|%a|%c|%%|%ls", -42, "left", 0xbeefUL, 1e100 / 3, 0.1,
                   'c', L"wide");
    end += sprintf(end, "%2$s %1$o", 8, "swapped");
    int numbers[] = { 9, 3, 7, 1, 8, 2, 6, 0 };
    qsort(numbers, COUNT_OF(numbers), sizeof(int), compare_ints);
    void *tree = NULL;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *end++ = (char)('a' + **(int **)tsearch(&numbers[i], &tree, compare_ints));

    struct tm when;
    gmtime_r(&(time_t){ 1234567890 }, &when);
    end += strftime(end, 100, "%a %b %e %T %Y %j %U", &when);
    end += sprintf(end, "%.3f %ld", strtod("2.718281828e3", NULL), strtol("-0x7f", NULL, 0));
    *end++ = (char)fnmatch("*[a-c]?.d", "probes/abc.d", 0);

    FILE *file = fopen("/dev/zero", "re");
    if (file) {
        *end++ = (char)fgetc(file);
        *end++ = (char)fclose(file);
    }
    return hash_bytes(text, (size_t)(end - text));
}

TEST(every_entry_and_return_of_libc_fires_as_often_as_it_runs)
{
    AUTO_SUBJECT struct subject subject = open_libc();
    hook_every_function(&subject);
    subject.allows_breakpoints = true;
    subject_plan(&subject);
    assert_in_range(check_firings(&subject, use_libc), 150, SIZE_MAX);
}

TEST(so_do_hooks_at_any_offset)
{
    const uint64_t one_in = 3;
    AUTO_SUBJECT struct subject subject = open_libc();
    VEC_EACH (frame, eh_frame_descriptions(subject.file)) {
        AUTO_ARENA struct arena arena = { 0 };
        struct surveyed_function function = survey_frame(&arena, subject.file, frame);
        VEC_EACH (one, &function.code)
            if (hash_bytes(&one->address, sizeof(one->address)) % one_in == 0)
                add_hook(&subject, one->address, HOOK_ALWAYS);
    }
    subject.allows_breakpoints = true;
    subject_plan(&subject);
    assert_in_range(check_firings(&subject, use_libc), 5000 / one_in, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nine_in_ten_entries_and_returns_take_a_jump),
        cmocka_unit_test(every_entry_and_return_of_libc_fires_as_often_as_it_runs),
        cmocka_unit_test(so_do_hooks_at_any_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "../unit.h"

#include "fake_host.h"
#include "harness.h"

static void keep_warning(void *context, const struct error *warning)
{
    struct harness *harness = context;
    harness->warnings = arena_printf(&harness->arena, "%s%s\n", harness->warnings, warning->text);
}

void harness_open(struct harness *harness, bool has_kernel_types)
{
    *harness =
        (struct harness){ .options = options_default(), .host = fake_host(), .warnings = "" };
    harness->options.argref = true;
    harness->host.context = harness;
    harness->host.warner = (struct warner){ keep_warning, harness };
    if (!has_kernel_types)
        return;
    harness->host.kernel_types = kernel_types_open("/sys/kernel/btf");
    if (!kernel_types_load(harness->host.kernel_types, &harness->error)) {
        print_message("%s\n", harness->error.text);
        harness_close(harness);
        skip();
    }
}

void harness_close(struct harness *harness)
{
    kernel_types_close(harness->host.kernel_types);
    arena_free(&harness->arena);
}

bool harness_compile_source(struct harness *harness, const struct source *source)
{
    harness->compiler = compiler_create(&harness->arena, &harness->host, &harness->options);
    harness->program = NULL;
    return compiler_add(harness->compiler, source, &harness->error) &&
           compiler_check(harness->compiler, &harness->program, &harness->error);
}

bool harness_compile(struct harness *harness, const char *text)
{
    struct source source = { "test.d", text, strlen(text), true, PROBE_NAME };
    return harness_compile_source(harness, &source);
}

static bool holds(const struct example *example, unsigned style)
{
    struct harness harness;
    harness_open(&harness, style & WITH_KERNEL);
    const char *text = example->text;
    if (style & IN_CLAUSE)
        text = arena_printf(&harness.arena, "BEGIN { %s }", text);
    bool compiled = harness_compile(&harness, text);
    const struct error *error = &harness.error;
    const char *outcome = compiled ? dump_program(&harness.arena, harness.program)
                                   : arena_printf(&harness.arena, "%s:%u:%u: %s", error->file,
                                                  error->line, error->column, error->text);
    bool is_right = style & MUST_FAIL ? !compiled && strstr(outcome, example->expected)
                                      : compiled && strcmp(outcome, example->expected) == 0;
    if (!is_right)
        print_error("%s\n    wanted: %s\n    got:    %s\n", example->text, example->expected,
                    outcome);
    harness_close(&harness);
    return is_right;
}

void check_examples(const struct example *examples, size_t count, unsigned style)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += !holds(&examples[i], style);
    assert_int_equal(wrong, 0);
}

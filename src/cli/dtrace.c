#include "cli/dtrace.h"

#include "cli/flags.h"
#include "cli/help.h"
#include "usdt/generate.h"

#define PROGRAM "dtrace"
#define EXIT_USAGE 2

static void print_warning(void *context, const struct error *warning)
{
    (void)context;
    error_print(warning, PROGRAM, stderr);
}

static void print_notice(void *context, const char *text)
{
    const struct options *options = context;
    if (!options->quiet)
        (void)fprintf(stderr, PROGRAM ": %s\n", text);
}

static bool generate(enum usdt_product product, struct trace_request *given, struct arena *arena,
                     struct error *err)
{
    struct usdt_request request = {
        .product = product,
        .sources = given->sources.items,
        .source_count = given->sources.count,
        .operands = given->macro_arguments.items,
        .operand_count = given->macro_arguments.count,
        .options = &given->options,
        .output_path = given->output_path,
        .warner = { print_warning },
    };
    return usdt_generate(&request, arena, err);
}

int dtrace_main(char **argv, recording_tracer *over_recording)
{
    /* Whole lines, so that messages do not mingle with those of a traced command. */
    (void)setvbuf(stderr, NULL, _IOLBF, 0);

    AUTO_ARENA struct arena arena = { 0 };
    struct trace_request request;
    struct error err;
    int status = EXIT_SUCCESS;
    enum invocation invocation = flags_parse(&arena, (const char *const *)argv, &request, &err);
    switch (invocation) {
    case INVOKE_TRACE:
        request.warner = (struct warner){ print_warning };
        request.notifier = (struct notifier){ print_notice, &request.options };
        if ((request.recording ? over_recording : trace_run)(&request, &arena, &status, &err))
            return status;
        break;
    case INVOKE_HEADER:
    case INVOKE_OBJECT:
        if (generate(invocation == INVOKE_HEADER ? USDT_HEADER : USDT_OBJECT, &request, &arena,
                     &err))
            return EXIT_SUCCESS;
        break;
    case INVOKE_HELP:
        help_print_full(stdout);
        return EXIT_SUCCESS;
    case INVOKE_VERSION:
        help_print_version(stdout);
        return EXIT_SUCCESS;
    case INVOKE_BAD_USAGE:
        error_print(&err, PROGRAM, stderr);
        help_print_usage(stderr);
        return EXIT_USAGE;
    case INVOKE_FAILED:
        break;
    }
    error_print(&err, PROGRAM, stderr);
    return EXIT_FAILURE;
}

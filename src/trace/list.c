/* -l: the probes that descriptions match, and with -v the types of their arguments. */
#include <errno.h>
#include <string.h>

#include "consumer/json/values.h"
#include "trace/run.h"

/* There may be 200,000 rows, and fprintf() would take longer over them than all the rest. */
static void print_row(const char *id, const char *const parts[PROBE_PART_COUNT], FILE *out)
{
    static const char blanks[] = "                                   ";
    static const size_t widths[] = { 5, 10, 17, 33, 0 };
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        const char *text = i ? parts[i - 1] : id;
        size_t length = strlen(text);
        (void)fwrite_unlocked(blanks, 1, (i > 0) + MAX(widths[i], length) - length, out);
        (void)fwrite_unlocked(text, 1, length, out);
    }
    (void)putc_unlocked('\n', out);
}

static const char *type_name(struct run *run, const struct probe_argument *argument)
{
    if (argument->translated_name)
        return argument->translated_name;
    return argument->native ? type_spell(run->arena, argument->native) : argument->native_name;
}

/* A function without debug information has no types, and is worth listing all the same. */
static bool find_signature(struct run *run, const struct probe *probe,
                           struct probe_signature *signature, struct error *err)
{
    return catalog_signature(run->catalog, probe, signature, err) || probe->id >= FIRST_USER_ID;
}

static bool print_signature(struct run *run, const struct probe *probe, FILE *out,
                            struct error *err)
{
    struct probe_signature signature;
    if (!find_signature(run, probe, &signature, err))
        return false;
    (void)fputs(signature.count ? "\n\tArgument Types\n" : "\n\tArgument Types\n\t\tNone\n", out);
    for (size_t i = 0; i < signature.count; i++) {
        const struct probe_argument *argument = &signature.arguments[i];
        (void)fprintf(out, "\t\targs[%zu]: %s%s%s\n", i, type_name(run, argument),
                      argument->unreadable ? "; " : "",
                      argument->unreadable ? argument->unreadable : "");
    }
    (void)fputc('\n', out);
    return true;
}

static bool print_json(struct run *run, const struct probe *probe, FILE *out, struct error *err)
{
    struct probe_signature signature = { 0 };
    if (run->request->verbose && !find_signature(run, probe, &signature, err))
        return false;
    struct chars line = { 0 };
    put_text(&line, JSON_LINE_OF("probe"));
    put_json_probe(&line, probe);
    if (run->request->verbose) {
        put_text(&line, ",\"arguments\":[");
        for (size_t i = 0; i < signature.count; i++) {
            put_json_separator(&line);
            put_json_text(&line, type_name(run, &signature.arguments[i]));
        }
        put_char(&line, ']');
    }
    put_text(&line, "}\n");
    (void)fwrite_unlocked(line.bytes, 1, line.length, out);
    chars_free(&line);
    return true;
}

static bool print_text(struct run *run, const struct probe *probe, FILE *out, struct error *err)
{
    char id[16];
    (void)snprintf(id, sizeof(id), "%u", probe->id);
    print_row(id, probe->parts, out);
    return !run->request->verbose || print_signature(run, probe, out, err);
}

static bool print_probes(struct run *run, const probe_list *probes, FILE *out, struct error *err)
{
    bool is_json = run->options->oformat == OUTPUT_JSON;
    if (!is_json)
        print_row("ID", (const char *[]){ "PROVIDER", "MODULE", "FUNCTION", "NAME" }, out);
    VEC_EACH (probe, probes)
        if (!(is_json ? print_json : print_text)(run, *probe, out, err))
            return false;
    return (fflush(out) == 0 && !ferror(out)) || fail(err, NOWHERE, errno, "cannot write the list");
}

bool list_probes(struct run *run, struct error *err)
{
    probe_list probes = { 0 };
    if (!run->request->sources.count && !catalog_list(run->catalog, &probes, err))
        return false;
    VEC_EACH (clause, &run->program->clauses)
        VEC_EACH (probe, &(*clause)->probes)
            VEC_PUSH(run->arena, &probes, *probe);

    const char *path = run->request->output_path;
    FILE *out = path ? fopen(path, "ae") : stdout;
    if (!out)
        return fail(err, NOWHERE, errno, "cannot open %s", path);
    size_t buffer_size = 64 * KIB;
    (void)setvbuf(out, arena_alloc(run->arena, buffer_size), _IOFBF, buffer_size);
    bool succeeded = print_probes(run, &probes, out, err);
    if (path)
        (void)fclose(out);
    else
        (void)setvbuf(out, NULL, _IONBF, 0); /* the arena does not last until the exit */
    return succeeded;
}

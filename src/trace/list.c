/* -l: the probes that descriptions match, and with -v the types of their arguments. */
#include <errno.h>

#include "trace/run.h"

#define ROW "%5s %10s %17s %33s %s\n"

static bool print_signature(struct run *run, const struct probe *probe, FILE *out,
                            struct error *err)
{
    struct probe_signature signature;
    if (!catalog_signature(run->catalog, probe, &signature, err))
        return false;
    (void)fputs(signature.count ? "\n\tArgument Types\n" : "\n\tArgument Types\n\t\tNone\n", out);
    for (size_t i = 0; i < signature.count; i++) {
        const struct probe_argument *argument = &signature.arguments[i];
        const char *type = argument->translated_name;
        if (!type)
            type =
                argument->native ? type_spell(run->arena, argument->native) : argument->native_name;
        (void)fprintf(out, "\t\targs[%zu]: %s\n", i, type);
    }
    (void)fputc('\n', out);
    return true;
}

static bool print_probes(struct run *run, const probe_list *probes, FILE *out, struct error *err)
{
    (void)fprintf(out, ROW, "ID", "PROVIDER", "MODULE", "FUNCTION", "NAME");
    VEC_EACH (probe, probes) {
        const char *const *parts = (*probe)->parts;
        char id[16];
        (void)snprintf(id, sizeof(id), "%u", (*probe)->id);
        (void)fprintf(out, ROW, id, parts[0], parts[1], parts[2], parts[3]);
        if (run->request->verbose && !print_signature(run, *probe, out, err))
            return false;
    }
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
    bool succeeded = print_probes(run, &probes, out, err);
    if (path)
        (void)fclose(out);
    return succeeded;
}

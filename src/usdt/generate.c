#include "usdt/generate.h"

#include <errno.h>
#include <sys/stat.h>

#include "usdt/products.h"

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* NAME.d gives NAME.h or NAME.o in the current directory, as with every other dtrace. */
static const char *default_output(const struct usdt_request *request, struct arena *arena,
                                  struct error *err)
{
    bool is_header = request->product == USDT_HEADER;
    const char *name = base_name(request->sources[0].name);
    size_t length = strlen(name);
    if (request->source_count == 1 && length > 2 && strcmp(name + length - 2, ".d") == 0)
        return arena_printf(arena, "%.*s%c", (int)length - 1, name, is_header ? 'h' : 'o');
    if (!is_header)
        return "d.out";
    error_set(err, NOWHERE, 0, "-h needs -o, unless it is given one file whose name ends in .d");
    return NULL;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool check_inputs(const struct usdt_request *request, const char *output, struct error *err)
{
    bool overwrites = false;
    for (size_t i = 0; i < request->source_count; i++)
        overwrites |= request->sources[i].is_file && is_same_file(request->sources[i].name, output);
    for (size_t i = 1; request->product == USDT_OBJECT && i < request->operand_count; i++) {
        if (access(request->operands[i], R_OK) != 0)
            return fail(err, NOWHERE, errno, "cannot read the object %s", request->operands[i]);
        overwrites |= is_same_file(request->operands[i], output);
    }
    return !overwrites ||
           fail(err, NOWHERE, 0, "%s is an input too; name another output with -o", output);
}

/* A provider file is for any machine, so nothing is asked of this one. */
static bool assume_present(void *context, const char *name)
{
    (void)context, (void)name;
    return true;
}

static bool read_providers(const struct usdt_request *request, struct arena *arena,
                           struct provider_file *file, struct error *err)
{
    struct compiler_host host = {
        .has_provider = assume_present,
        .has_module = assume_present,
        .warner = request->warner,
        .reads_provider_files = true,
        .macro_arguments = request->operands,
        .macro_argument_count = request->operand_count,
    };
    struct compiler *compiler = compiler_create(arena, &host, request->options);
    for (size_t i = 0; i < request->source_count; i++)
        if (!compiler_add(compiler, &request->sources[i], err))
            return false;
    return compiler_check_providers(compiler, file, err);
}

/* Half a file would look up to date to make. */
static bool save(const char *path, const char *bytes, size_t size, struct error *err)
{
    FILE *out = fopen(path, "we");
    if (!out)
        return fail(err, NOWHERE, errno, "cannot write %s", path);
    bool is_whole = fwrite(bytes, 1, size, out) == size;
    if (fclose(out) == 0 && is_whole)
        return true;
    error_set(err, NOWHERE, errno, "cannot write %s", path);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        (void)unlink(path);
    return false;
}

bool usdt_generate(const struct usdt_request *request, struct arena *arena, struct error *err)
{
    const char *path =
        request->output_path ? request->output_path : default_output(request, arena, err);
    struct provider_file file;
    if (!path || !check_inputs(request, path, err) || !read_providers(request, arena, &file, err))
        return false;
    struct type_note note = make_type_note(arena, &file);

    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return fail(err, NOWHERE, errno, "cannot make %s", path);
    bool is_made = true;
    if (request->product == USDT_HEADER)
        is_made = write_header(out, &file, &note, base_name(path), err);
    else
        write_object(out, &file, &note);
    if (fclose(out) != 0)
        return fail(err, NOWHERE, errno, "cannot make %s", path);
    return is_made && save(path, bytes, size, err);
}

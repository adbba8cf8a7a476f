/* Whatever dtrace -G accepts as a provider file must give a note of types that can be read back. */
#include <assert.h>

#include "symbols/usdt_types.h"
#include "target.h"
#include "usdt/products.h"

static void forbid_warning(void *context, const struct error *warning)
{
    (void)context;
    error_print(warning, "reading back", stderr);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct options options = options_default();
    struct compiler_host host = { .is_sealed = true, .reads_provider_files = true };
    struct compiler *compiler = compiler_create(&arena, &host, &options);
    struct source source = { "input", (const char *)data, size, true, PROBE_NAME };
    struct provider_file providers;
    struct error err;
    if (!compiler_add(compiler, &source, &err) ||
        !compiler_check_providers(compiler, &providers, &err))
        return 0;

    struct type_note note = make_type_note(&arena, &providers);
    AUTO_FREE char *bytes = NULL;
    FILE *out = open_memstream(&bytes, &size);
    assert(out);
    write_object(out, &providers, &note);
    (void)write_header(out, &providers, &note, "input.h", &err);
    (void)fclose(out);
    struct elf_file *file =
        elf_file_from_memory(bytes, size, "object", (struct warner){ forbid_warning }, &err);
    assert(file);
    struct program_types *types = usdt_program_types(file);
    VEC_EACH (type, &providers.types)
        assert(!(*type)->name || types->find(types, (*type)->name));
    elf_file_close(file);
    return 0;
}

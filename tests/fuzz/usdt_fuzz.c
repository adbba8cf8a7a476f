/* Reads the USDT notes of an ELF file: sites, operands and argument types. */
#include "symbols/usdt_types.h"
#include "target.h"
#include "walk_types.h"

static void verify_operand(const struct operand *operand)
{
    assert(type_size_fits_register(operand->size) && type_size_fits_register(operand->scale));
    assert(operand->base <= OPERAND_RSP && operand->index <= OPERAND_RSP);
    assert(operand->shift == 0 || operand->size == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct elf_file *file = elf_file_from_memory(data, size, "input", (struct warner){ 0 }, &err);
    if (!file)
        return 0;
    AUTO_ARENA struct arena arena = { 0 };
    struct usdt_sites sites = usdt_read_sites(file, &arena);
    VEC_EACH (site, &sites) {
        struct usdt_operands operands;
        usdt_read_operands(file, site, &arena, &operands);
        for (size_t i = 0; i < operands.count; i++)
            verify_operand(&operands.items[i]);
        struct probe_signature signature;
        usdt_signature(file, site, &arena, &signature);
        walk_signature(&signature);
    }
    elf_file_close(file);
    return 0;
}

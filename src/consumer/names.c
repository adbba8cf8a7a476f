#include "consumer/names.h"

struct symbol_name look_up_address(struct namer namer, struct code_address code)
{
    const struct consumer_host *host = namer.host;
    if (!host->name_address || (code.is_user && namer.options->noresolve))
        return (struct symbol_name){ 0 };
    return host->name_address(host->context, code.is_user, code.owner, code.address);
}

void put_name(struct chars *out, struct symbol_name name, uint64_t address, enum symbol_style style)
{
    if (name.module) {
        put_text(out, name.module);
        if (style == SYMBOL_MODULE)
            return;
        put_char(out, '`');
    }
    if (!name.function || style == SYMBOL_MODULE) {
        put_text(out, "0x");
        put_hex(out, address);
        return;
    }
    put_text(out, name.function);
    if (style == SYMBOL_ADDRESS && name.offset) {
        put_char(out, '+');
        put_prefixed_hex(out, name.offset);
    }
}

void put_address_name(struct chars *out, struct namer namer, struct code_address code,
                      enum symbol_style style)
{
    put_name(out, look_up_address(namer, code), code.address, style);
}

void put_symbol_name(struct chars *out, struct namer namer, const struct value *symbol)
{
    if (symbol->is_named) {
        put_bytes(out, symbol->bytes, symbol->size);
        return;
    }
    struct code_address code = { symbol->type->is_user, symbol->owner, symbol->word };
    put_address_name(out, namer, code, symbol->type->symbol_style);
}

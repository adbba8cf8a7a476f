#include "consumer/names.h"

#include "runtime/unwind.h"

uint64_t plain_address(struct code_address code)
{
    /* A script may also pass a number with all of its top bits set. */
    bool is_return = code.is_user && code.address >> 62 == FRAME_IS_RETURN >> 62;
    return is_return ? code.address & ~FRAME_IS_RETURN : code.address;
}

struct symbol_name look_up_address(struct namer namer, struct code_address code)
{
    const struct consumer_host *host = namer.host;
    if (!host->name_address || (code.is_user && namer.options->noresolve))
        return (struct symbol_name){ 0 };
    /* A call that never returns may be the last instruction of its function. */
    bool is_return = plain_address(code) != code.address;
    struct symbol_name name = host->name_address(host->context, code.is_user, code.owner,
                                                 plain_address(code) - is_return);
    name.offset += is_return && name.function;
    return name;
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
    put_name(out, look_up_address(namer, code), plain_address(code), style);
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

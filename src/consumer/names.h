/* The names of addresses. The text is raw: a traced program may have chosen it. */
#pragma once

#include "consumer/chars.h"
#include "consumer/value.h"

struct namer {
    const struct consumer_host *host;
    const struct options *options;
};

struct code_address {
    bool is_user;
    uint64_t owner, address;
};

/* Without the mark of a return address. */
uint64_t plain_address(struct code_address code);

struct symbol_name look_up_address(struct namer namer, struct code_address code);

/* Whatever has no name is shown as the address in hexadecimal. */
void put_name(struct chars *out, struct symbol_name name, uint64_t address,
              enum symbol_style style);
void put_address_name(struct chars *out, struct namer namer, struct code_address code,
                      enum symbol_style style);

/* For a value of TYPE_SYMBOL, in the style of its type. */
void put_symbol_name(struct chars *out, struct namer namer, const struct value *symbol);

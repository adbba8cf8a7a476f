/*
 * An operand is "SIZE@" and then whatever the compiler wrote for the assembler: in AT&T's syntax,
 * or under -masm=intel in Intel's. Both are a sum of numbers, a symbol and registers.
 */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "symbols/usdt.h"
#include "symbols/usdt_symbol.h"

#define MALFORMED "it is not an operand of x86-64"

struct parser {
    const char *at;
    struct arena *arena;
    struct operand *operand;
    const char *symbol; /* NULL if it names none */
    bool is_intel;
    bool counts_from_rip;
    bool symbol_is_thread_local;
};

static const struct register_names {
    enum operand_register offset;
    const char *by_size[4]; /* 1, 2, 4 and 8 bytes */
    const char *high_byte;
} registers[] = {
    { OPERAND_RAX, { "al", "ax", "eax", "rax" }, "ah" },
    { OPERAND_RBX, { "bl", "bx", "ebx", "rbx" }, "bh" },
    { OPERAND_RCX, { "cl", "cx", "ecx", "rcx" }, "ch" },
    { OPERAND_RDX, { "dl", "dx", "edx", "rdx" }, "dh" },
    { OPERAND_RSI, { "sil", "si", "esi", "rsi" } },
    { OPERAND_RDI, { "dil", "di", "edi", "rdi" } },
    { OPERAND_RBP, { "bpl", "bp", "ebp", "rbp" } },
    { OPERAND_RSP, { "spl", "sp", "esp", "rsp" } },
    { OPERAND_R8, { "r8b", "r8w", "r8d", "r8" } },
    { OPERAND_R9, { "r9b", "r9w", "r9d", "r9" } },
    { OPERAND_R10, { "r10b", "r10w", "r10d", "r10" } },
    { OPERAND_R11, { "r11b", "r11w", "r11d", "r11" } },
    { OPERAND_R12, { "r12b", "r12w", "r12d", "r12" } },
    { OPERAND_R13, { "r13b", "r13w", "r13d", "r13" } },
    { OPERAND_R14, { "r14b", "r14w", "r14d", "r14" } },
    { OPERAND_R15, { "r15b", "r15w", "r15d", "r15" } },
};

struct named_register {
    enum operand_register offset;
    uint8_t size, shift;
};

static bool find_register(const char *name, struct named_register *found)
{
    for (const struct register_names *row = registers; row < registers + COUNT_OF(registers);
         row++) {
        *found = (struct named_register){ row->offset, 1, 8 };
        if (row->high_byte && !strcmp(name, row->high_byte))
            return true;
        found->shift = 0;
        for (size_t i = 0; i < COUNT_OF(row->by_size); i++, found->size *= 2)
            if (!strcmp(name, row->by_size[i]))
                return true;
    }
    return false;
}

static bool is_floating_register(const char *name)
{
    if (!strcmp(name, "st"))
        return true;
    name += name[0] && strchr("xyz", name[0]);
    return !strncmp(name, "mm", 2) && name[2] && !name[2 + strspn(name + 2, "0123456789")];
}

static bool refuse(struct parser *p, const char *reason)
{
    if (!p->operand->unreadable)
        p->operand->unreadable = reason;
    return false;
}

static bool accept(struct parser *p, const char *text)
{
    p->at += strspn(p->at, " ");
    if (strncasecmp(p->at, text, strlen(text)) != 0)
        return false;
    p->at += strlen(text);
    p->at += strspn(p->at, " ");
    return true;
}

static const char *take_word(struct parser *p)
{
    const char *start = p->at;
    while (isalnum((unsigned char)*p->at) || (*p->at && strchr("_.$", *p->at)) || (*p->at & 0x80))
        p->at++;
    return arena_strndup(p->arena, start, (size_t)(p->at - start));
}

static bool take_scale(struct parser *p)
{
    if (!*p->at || !strchr("1248", *p->at))
        return refuse(p, MALFORMED);
    p->operand->scale = (uint8_t)(*p->at++ - '0');
    return true;
}

static bool add_register(struct parser *p, const char *name, bool is_index)
{
    struct operand *operand = p->operand;
    struct named_register found;
    if (!strcmp(name, "rip")) {
        p->counts_from_rip = true;
        return true;
    }
    if (!find_register(name, &found))
        return refuse(p, is_floating_register(name)
                             ? "it is in a floating-point register, which a probe cannot see"
                             : MALFORMED);
    if (operand->is_memory && found.size != 8)
        return refuse(p, "its address is not 64 bits wide");
    if (!operand->is_memory) {
        operand->size = MIN(operand->size, found.size);
        operand->shift = found.shift;
    }
    enum operand_register *slot =
        is_index || operand->base != OPERAND_NO_REGISTER ? &operand->index : &operand->base;
    if (*slot != OPERAND_NO_REGISTER)
        return refuse(p, MALFORMED);
    *slot = found.offset;
    return true;
}

static bool add_symbol(struct parser *p, const char *name)
{
    if (p->symbol || !name[0])
        return refuse(p, MALFORMED);
    p->symbol = name;
    return true;
}

/*
 * term: NUMBER | SYMBOL | "(" SYMBOL ")"
 * and for Intel: "OFFSET" ["FLAT:"] term | REGISTER ["*" SCALE] | SCALE "*" REGISTER
 */
static bool parse_term(struct parser *p, bool is_negative)
{
    if (p->is_intel && accept(p, "offset "))
        accept(p, "flat:");
    if (p->is_intel && p->at[0] && p->at[1] == '*')
        return take_scale(p) && accept(p, "*") && add_register(p, take_word(p), true);
    if (isdigit((unsigned char)*p->at)) {
        char *end;
        uint64_t number = strtoull(p->at, &end, 0);
        p->at = end;
        p->operand->displacement =
            (int64_t)((uint64_t)p->operand->displacement + (is_negative ? -number : number));
        return true;
    }
    if (is_negative)
        return refuse(p, MALFORMED);
    if (accept(p, "(")) /* around a name that begins with $ */
        return add_symbol(p, take_word(p)) && accept(p, ")");
    const char *word = take_word(p);
    struct named_register ignored;
    if (!p->is_intel ||
        !(find_register(word, &ignored) || is_floating_register(word) || !strcmp(word, "rip")))
        return add_symbol(p, word);
    bool is_scaled = accept(p, "*");
    return (!is_scaled || take_scale(p)) && add_register(p, word, is_scaled);
}

static bool parse_sum(struct parser *p)
{
    do {
        if (!parse_term(p, accept(p, "-")))
            return false;
        p->symbol_is_thread_local |= accept(p, "@tpoff");
        if (accept(p, "@"))
            return refuse(p, "only the linker knew where it is");
    } while (accept(p, "+") || *p->at == '-');
    return true;
}

/* "%" REGISTER | "$" sum | ["%fs:"] [sum] ["(" ["%" BASE] ["," "%" INDEX ["," SCALE]] ")"] */
static bool parse_att(struct parser *p)
{
    p->operand->is_thread_local = accept(p, "%fs:");
    if (!p->operand->is_thread_local && accept(p, "%"))
        return add_register(p, take_word(p), false);
    if (accept(p, "$"))
        return parse_sum(p);
    p->operand->is_memory = true;
    if (strncmp(p->at, "(%", 2) != 0 && strncmp(p->at, "(,", 2) != 0 && !parse_sum(p))
        return false;
    if (!accept(p, "("))
        return true;
    if (accept(p, "%") && !add_register(p, take_word(p), false))
        return false;
    if (accept(p, ",") && !(accept(p, "%") && add_register(p, take_word(p), true)))
        return false;
    return (!accept(p, ",") || take_scale(p)) && accept(p, ")");
}

/* [WIDTH "PTR"] ["fs:" | "ds:"] [sum] ["[" sum "]"] */
static bool parse_intel(struct parser *p)
{
    const char *pointer = strcasestr(p->at, " ptr ");
    p->operand->is_memory = pointer || strchr(p->at, '[');
    if (pointer)
        p->at = pointer + strlen(" ptr ");
    p->operand->is_thread_local = accept(p, "fs:");
    accept(p, "ds:");
    if (*p->at != '[' && !parse_sum(p))
        return false;
    return !accept(p, "[") || (parse_sum(p) && accept(p, "]"));
}

/* The length of ["-"] SIZE ["f"] "@", or 0 if the text does not begin so. */
static size_t prefix_length(const char *text)
{
    size_t sign = text[0] == '-', digits = strspn(text + sign, "0123456789");
    size_t length = sign + digits + (text[sign + digits] == 'f');
    return digits && text[length] == '@' ? length + 1 : 0;
}

static bool parse_size(struct parser *p)
{
    size_t length = prefix_length(p->at);
    if (length == 0)
        return true; /* the oldest notes give none */
    p->operand->is_signed = accept(p, "-");
    char *end;
    unsigned long size = strtoul(p->at, &end, 10);
    p->at = end;
    p->operand->is_float = accept(p, "f");
    accept(p, "@");
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return refuse(p, size > 8 ? "it is wider than 8 bytes" : MALFORMED);
    p->operand->size = (uint8_t)size;
    return true;
}

static bool is_intel(const char *operand, const char *all)
{
    struct named_register ignored;
    if (strpbrk(all, "%$"))
        return false;
    /* A bare name is a variable in memory for AT&T. A bare number is taken for Intel's constant. */
    return strpbrk(operand, "[ ") || find_register(operand, &ignored) ||
           is_floating_register(operand) || !operand[strspn(operand, "-0123456789")];
}

static bool parse_operand(struct parser *p, struct elf_file *file, const struct usdt_site *site)
{
    if (!parse_size(p))
        return false;
    p->is_intel = is_intel(p->at, site->operand_text);
    if (!(p->is_intel ? parse_intel(p) : parse_att(p)) || *p->at)
        return refuse(p, MALFORMED);
    if (p->counts_from_rip && (!p->symbol || !p->operand->is_memory))
        return refuse(p, MALFORMED);
    if (!p->symbol)
        return true;
    uint64_t value;
    const char *flaw =
        usdt_find_symbol(file, p->symbol, site->address, p->symbol_is_thread_local, &value);
    if (flaw)
        return refuse(p, flaw);
    p->operand->displacement = (int64_t)((uint64_t)p->operand->displacement + value);
    p->operand->needs_bias = !p->symbol_is_thread_local;
    return true;
}

/* Intel's operands hold blanks, so one that has a size ends only where the next size begins. */
static size_t operand_length(const char *text)
{
    size_t length = strcspn(text, " ");
    while (prefix_length(text) && text[length] && !prefix_length(text + length + 1))
        length += 1 + strcspn(text + length + 1, " ");
    while (text[length - 1] == ' ')
        length--;
    return length;
}

void usdt_read_operands(struct elf_file *file, const struct usdt_site *site, struct arena *arena,
                        struct usdt_operands *operands)
{
    const char *at = arena_strndup(arena, site->operand_text,
                                   strnlen(site->operand_text, USDT_MAX_OPERANDS * KIB));
    for (operands->count = 0; operands->count < USDT_MAX_OPERANDS; operands->count++) {
        at += strspn(at, " ");
        if (!*at)
            return;
        size_t length = operand_length(at);
        char *text = arena_strndup(arena, at, length);
        at += length;
        struct operand *operand = &operands->items[operands->count];
        *operand = operand_of_size(8, false);
        if (parse_operand(&(struct parser){ text, arena, operand }, file, site))
            continue;
        for (char *each = text; *each; each++)
            if (!isprint((unsigned char)*each))
                *each = '?';
        operand->unreadable = arena_printf(arena, "%.100s cannot be read: %s", text,
                                           operand->unreadable ? operand->unreadable : MALFORMED);
    }
}

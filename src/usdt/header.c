/*
 * Writes the header of dtrace -h. Makefiles run sed over it, to change the providers' upper-case
 * prefix and "char *". So the prefix stands only in the name that a line defines, other macros are
 * in lower case, and the note of types is all digits.
 *
 * Every header begins with macros.h.in. Headers of different releases may meet in one source file,
 * so a change to what its macros take or mean needs new names for them.
 */
#include <ctype.h>

#include "base/embedded.h"
#include "base/table.h"
#include "symbols/usdt_note.h"
#include "usdt/products.h"

/* Beyond this, the compiler may run out of registers. */
#define MAX_IN_REGISTERS 12
#define MAX_ASM_OPERANDS 30 /* gcc takes no more */
#define WORDS_IN_LINE 7

/* In upper case, with one underscore for two and for what C allows in no name. */
static const char *macro_name(struct arena *arena, const char *text)
{
    char *name = arena_alloc(arena, strlen(text) + 1);
    for (char *at = name; *text; text += text[0] == '_' && text[1] == '_' ? 2 : 1)
        *at++ = (char)(isalnum((unsigned char)*text) ? toupper((unsigned char)*text) : '_');
    return name;
}

static void write_note(FILE *out, const struct type_note *note)
{
    (void)fprintf(out,
                  "\n/* The types of the arguments. */\n"
                  "__asm__(\".ifndef .L%s\\n\"\n"
                  "        \".pushsection %s,\\\"G\\\",@note,%s,comdat\\n\"\n"
                  "        \".balign 4\\n.L%s:",
                  note->group, TYPE_NOTE_SECTION, note->group, note->group);
    for (size_t i = 0; i < note->bytes.count / 4; i++) {
        uint32_t word;
        memcpy(&word, note->bytes.items + 4 * i, sizeof(word));
        (void)fprintf(out, "%s%#x", i % WORDS_IN_LINE ? ", " : "\\n\"\n        \".4byte ", word);
    }
    (void)fputs("\\n\"\n        \".popsection\\n.endif\\n\");\n", out);
}

/* Converts as a call would, without naming the program's types: the file may not declare them. */
static void write_operand(FILE *out, const struct type *type, size_t index, const char *constraint)
{
    static const char *const integers[][2] = {
        { "unsigned char", "signed char" },
        { "unsigned short", "short" },
        { "unsigned", "int" },
    };
    bool is_boolean = type->size == 1 && type->name &&
                      (strcmp(type->name, "_Bool") == 0 || strcmp(type->name, "bool") == 0);
    if (type->kind == TYPE_FLOAT)
        (void)fprintf(out, "\"r\"(unstir1_as(%s, arg%zu))", type->size == 4 ? "float" : "double",
                      index);
    else if (is_boolean)
        (void)fprintf(out, "\"%s\"((arg%zu) ? 1 : 0)", constraint, index);
    else if (type->size == 8)
        (void)fprintf(out, "\"%s\"(unstir1_word(arg%zu))", constraint, index);
    else
        (void)fprintf(out, "\"%s\"(unstir1_as(%s, unstir1_word(arg%zu)))", constraint,
                      integers[__builtin_ctzll(type->size)][type->is_signed], index);
}

static void write_site(FILE *out, const char *provider, const struct probe_definition *probe)
{
    const struct type *const *types = probe->arguments.items;
    size_t count = probe->arguments.count;
    (void)fprintf(out, "    unstir1_asm(unstir1_site(\"%s\", \"%s\", \"", provider, probe->name);
    bool may_point = false;
    for (size_t i = 0; i < count; i++) {
        /* Whole registers, since tools disagree about the names of their parts. */
        (void)fprintf(out, "%s%s%lu@%%q%zu", i ? " " : "", types[i]->is_signed ? "-" : "",
                      types[i]->size, i);
        may_point |= types[i]->size == 8 && types[i]->kind != TYPE_FLOAT;
    }
    (void)fputs("\") : :", out);
    for (size_t i = 0; i < count; i++) {
        (void)fputs(i ? ", \\\n        " : " \\\n        ", out);
        /* An operand in memory may name a symbol, which strip removes. */
        write_operand(out, types[i], i, count <= MAX_IN_REGISTERS ? "nr" : "nro");
    }
    /* Without this, the compiler may put off or drop the stores to what is pointed at. */
    (void)fputs(may_point ? " : \"memory\"); \\\n" : "); \\\n", out);
}

static void write_probe(FILE *out, struct arena *arena, const char *macro, const char *provider,
                        const struct probe_definition *probe)
{
    (void)fprintf(out, "\n/* %s(", probe->name);
    for (size_t i = 0; i < probe->arguments.count; i++)
        (void)fprintf(out, "%s%s", i ? ", " : "", type_spell(arena, probe->arguments.items[i]));
    (void)fprintf(out, ") */\n#define %s(", macro);
    for (size_t i = 0; i < probe->arguments.count; i++)
        (void)fprintf(out, "%sarg%zu", i ? ", " : "", i);
    (void)fputs(") do { \\\n", out);
    write_site(out, provider, probe);
    (void)fprintf(out,
                  "} while (0)\n"
                  "#define %s_ENABLED() unstir1_enabled(unstir1_counter(\"%s\", \"%s\"))\n",
                  macro, provider, probe->name);
}

static bool claim(struct arena *arena, struct table *taken, const char *macro,
                  const struct probe_definition *probe, struct error *err)
{
    const char *other = table_get_text(taken, macro);
    if (other)
        return fail(err, probe->where, 0, "probes '%s' and '%s' would both define the macro %s",
                    other, probe->name, macro);
    table_put_text(arena, taken, macro, arena_strdup(arena, probe->name));
    return true;
}

bool write_header(FILE *out, const struct provider_file *file, const struct type_note *note,
                  const char *name, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *guard = macro_name(&arena, name);
    (void)fprintf(out,
                  "/* Made by dtrace -h from a provider file. Change that, not this. */\n"
                  "#ifndef _%s\n#pragma GCC system_header\n#define _%s\n\n%s",
                  guard, guard, usdt_macros[0].bytes);
    struct table taken = { 0 };
    VEC_EACH (provider, &file->providers)
        VEC_EACH (probe, &(*provider)->probes) {
            const char *macro = arena_printf(&arena, "%s_%s", macro_name(&arena, (*provider)->name),
                                             macro_name(&arena, probe->name));
            if (!claim(&arena, &taken, macro, probe, err) ||
                !claim(&arena, &taken, arena_printf(&arena, "%s_ENABLED", macro), probe, err))
                return false;
            if (probe->arguments.count > MAX_ASM_OPERANDS)
                return fail(err, probe->where, 0, "a probe in C may have at most %d arguments",
                            MAX_ASM_OPERANDS);
            write_probe(out, &arena, macro, (*provider)->name, probe);
        }
    if (file->providers.count)
        write_note(out, note);
    (void)fputs("\n#endif\n", out);
    return true;
}

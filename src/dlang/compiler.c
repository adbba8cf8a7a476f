#include "dlang/compiler.h"

#include <string.h>

#include "dlang/checker.h"

bool descend(struct compiler *c, struct srcpos where)
{
    if (c->depth >= MAX_NESTING)
        return refuse(c, where, "this is nested more than %d deep", MAX_NESTING);
    c->depth++;
    return true;
}

void offer_keys(struct suggestion *suggestion, const struct table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].key)
            suggestion_offer(suggestion, table->entries[i].key);
}

const char *did_you_mean(struct compiler *c, const struct suggestion *suggestion)
{
    return suggestion->best ? arena_printf(c->arena, "; did you mean '%s'?", suggestion->best) : "";
}

struct compiler *compiler_create(struct arena *arena, const struct compiler_host *host,
                                 struct options *options)
{
    struct compiler *c = NEW(arena, struct compiler);
    c->arena = arena;
    c->host = *host;
    c->options = options;
    c->macro_is_used = NEW_ARRAY(arena, bool, host->macro_argument_count);
    c->context.scope = &c->script;
    return c;
}

/* Copies the text so that a NUL ends it, as the lexer and the printing of errors need. */
static bool take_text(struct compiler *c, struct source *source)
{
    if (source->size > COMPILER_MAX_SOURCE_SIZE)
        return refuse(c, NOWHERE, "%s is larger than the limit of 16 MiB", source->name);
    source->name = arena_strdup(c->arena, source->name);
    char *text = arena_strndup(c->arena, source->text, source->size);
    /* A carriage return on its own ends a line too. */
    for (char *at = strchr(text, '\r'); at; at = strchr(at + 1, '\r'))
        if (at[1] != '\n')
            *at = '\n';
    source->text = text;
    if (strlen(source->text) == source->size)
        return true;
    bool is_utf16 = source->size >= 2 && (memcmp(source->text, "\xff\xfe", 2) == 0 ||
                                          memcmp(source->text, "\xfe\xff", 2) == 0);
    return refuse(c, NOWHERE, "%s %s", source->name,
                  is_utf16 ? "is UTF-16; save it as UTF-8"
                           : "is not text: it has a NUL byte in it");
}

bool compiler_add(struct compiler *c, const struct source *source, struct error *err)
{
    c->err = err;
    struct source text = *source;
    bool asks_for_cpp = false;
    if (!take_text(c, &text) || !pragmas_apply_early(c, &text, &asks_for_cpp))
        return false;
    if (c->options->cpp && (text.is_file || asks_for_cpp) && !preprocess(c, &text))
        return false;
    if (!pragmas_apply(c, &text) || !library_read_directories(c) || !parse_source(c, &text))
        return false;
    c->source_count++;
    return true;
}

static bool match_probes(struct compiler *c, struct clause_syntax *clause)
{
    probe_list *probes = &clause->probes;
    VEC_EACH (each, &clause->descriptions)
        if (!c->host.match_probes(c->host.context, &each->description, clause->source, each->where,
                                  c->arena, probes, c->err))
            return false;
    if (clause->descriptions.count == 1)
        return true;
    /* A probe that two descriptions match still runs the clause once. */
    AUTO_ARENA struct arena scratch = { 0 };
    struct table seen = { 0 };
    size_t kept = 0;
    VEC_EACH (probe, probes) {
        struct table_entry *entry =
            table_slot(&scratch, &seen, (const void *)probe, sizeof(void *));
        if (!entry->value)
            probes->items[kept++] = *probe;
        entry->value = c;
    }
    probes->count = kept;
    return true;
}

static void define_basic_types(struct compiler *c)
{
    struct type string = {
        .kind = TYPE_STRING, .name = "string", .size = c->options->strsize, .alignment = 1
    };
    c->string_type = arena_copy(c->arena, &string, sizeof(string));
    c->thread_type =
        type_pointer_to(c->arena, type_declare(c->arena, TYPE_STRUCT, "struct task_struct"));
}

static bool declare_or_leave_out(struct compiler *c, const struct declaration *declaration)
{
    if (declare(c, declaration))
        return true;
    if (declaration->is_optional &&
        (declaration->kind == DECLARE_TYPEDEFS || !declaration->declarators.count))
        warn_of_lost_type(c, declaration->where);
    return declaration->is_optional;
}

/* Inlines go first, so that the size of an array can use one that is declared further down. */
bool declare_all(struct compiler *c)
{
    define_basic_types(c);
    VEC_EACH (declaration, &c->declarations)
        if ((*declaration)->kind == DECLARE_INLINE && !declare_or_leave_out(c, *declaration))
            return false;
    VEC_EACH (declaration, &c->declarations)
        if ((*declaration)->kind != DECLARE_INLINE && !declare_or_leave_out(c, *declaration))
            return false;
    return true;
}

bool compiler_check(struct compiler *c, const struct program **program, struct error *err)
{
    c->err = err;
    /* Declarations may use the types of the programs whose probes match. */
    VEC_EACH (clause, &c->clauses) {
        if (!match_probes(c, *clause))
            return false;
        note_program_types(c, &(*clause)->probes);
    }
    if (!declare_all(c))
        return false;
    VEC_EACH (clause, &c->clauses)
        if (!check_clause(c, *clause))
            return false;
    if (!finish_aggregations(c) || !analyse_program(c))
        return false;
    macro_warn_of_unused(c);
    *program = &c->program;
    return true;
}

bool compiler_check_adapter(struct compiler *c, const char *name, const char *text,
                            const struct probe_signature *event, const struct clause **clause,
                            struct error *err)
{
    c->err = err;
    c->steps = 0;
    c->context = (struct context){ .scope = &c->adapters };
    struct probe_signature *signature = NEW(c->arena, struct probe_signature);
    if (event)
        *signature = *event;
    const struct clause_syntax *syntax =
        parse_adapter(c, arena_strdup(c->arena, name), arena_strdup(c->arena, text), signature);
    struct clause *checked = syntax ? check_adapter(c, syntax) : NULL;
    *clause = checked;
    return checked && analyse_adapter(c, checked);
}

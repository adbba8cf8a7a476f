/*
 * D libraries. A scan notes where each name is declared, without parsing; a declaration is parsed
 * and checked when one of its names is first needed. So a declaration that does not suit this
 * kernel costs nothing and breaks nothing. Even the scan waits for the first name that is missed.
 */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/embedded.h"
#include "base/file.h"
#include "dlang/checker.h"

struct library_entry {
    struct srcpos where;
    bool is_loaded;
    const struct error *failure;
    struct library_entry *next_translator; /* with the same output */
};

struct scanner {
    struct compiler *c;
    struct lexer lexer;
    struct library_entry *entry;
};

static void note(struct scanner *s, enum library_space space, const struct token *name)
{
    if (name->kind != TOKEN_NAME)
        return;
    struct table_entry *slot =
        table_slot(s->c->arena, &s->c->libraries.spaces[space], name->text, name->length);
    if (space == LIBRARY_TRANSLATOR)
        s->entry->next_translator = slot->value;
    slot->value = s->entry;
}

/* The name is the last one before the parameters, the value or the input. */
static void scan_heading(struct scanner *s, enum library_space space)
{
    struct token name = { 0 };
    for (struct token token = lexer_next(&s->lexer);
         token.kind == TOKEN_NAME || token.punctuator == '*'; token = lexer_next(&s->lexer))
        if (token.kind == TOKEN_NAME)
            name = token;
    note(s, space, &name);
}

/* No member's value has a brace in it, so the body ends at one that follows a semicolon. */
static void skip_translator(struct scanner *s)
{
    struct token token;
    do
        token = lexer_next(&s->lexer);
    while (token.kind != TOKEN_END && token.punctuator != '{');
    while (token.kind != TOKEN_END && token.punctuator != '}') {
        token = lexer_next(&s->lexer);
        lexer_skip_statement(&s->lexer);
    }
}

/* Notes tags and enumerators at any depth, and the names that are declared outside all braces. */
static void scan_declarators(struct scanner *s, struct token first, enum library_space space)
{
    struct token last = first;
    struct token before_last = { 0 };
    int depth = 0;
    bool in_enum = false;
    for (;;) {
        struct token token = lexer_next(&s->lexer);
        int mark = token.punctuator;
        bool follows_tag =
            before_last.keyword >= KEYWORD_STRUCT && before_last.keyword <= KEYWORD_ENUM;
        if (mark == '{') {
            in_enum = last.keyword == KEYWORD_ENUM || before_last.keyword == KEYWORD_ENUM;
            if (follows_tag)
                note(s, LIBRARY_TAG, &last);
        } else if (in_enum && (last.punctuator == '{' || last.punctuator == ',')) {
            note(s, LIBRARY_VALUE, &token);
        } else if (!follows_tag && !last.keyword &&
                   (depth == 0 ? mark == ';' || mark == ',' || mark == '['
                               : depth == 1 && mark == ')' && before_last.punctuator == '*')) {
            note(s, space, &last);
        }
        in_enum &= mark != '}';
        depth += (mark == '{' || mark == '(' || mark == '[') -
                 (mark == '}' || mark == ')' || mark == ']');
        if (token.kind == TOKEN_END || (mark == ';' && depth <= 0))
            return;
        before_last = last;
        last = token;
    }
}

static enum library_space space_declared_by(enum keyword keyword)
{
    return keyword == KEYWORD_TYPEDEF  ? LIBRARY_TYPEDEF
           : keyword == KEYWORD_EXTERN ? LIBRARY_EXTERN
           : keyword == KEYWORD_SELF   ? LIBRARY_THREAD
           : keyword == KEYWORD_THIS   ? LIBRARY_FIRING
                                       : LIBRARY_VALUE;
}

static void scan(struct compiler *c, const char *name, const char *text)
{
    struct scanner s = { .c = c, .lexer = lexer_start(c->arena, name, text) };
    for (struct token first = lexer_next(&s.lexer); first.kind != TOKEN_END;
         first = lexer_next(&s.lexer)) {
        if (first.kind != TOKEN_NAME)
            continue;
        s.entry = NEW(c->arena, struct library_entry);
        s.entry->where = first.where;
        if (first.keyword == KEYWORD_INLINE) {
            scan_heading(&s, LIBRARY_VALUE);
            lexer_skip_statement(&s.lexer);
        } else if (first.keyword == KEYWORD_TRANSLATOR) {
            scan_heading(&s, LIBRARY_TRANSLATOR);
            skip_translator(&s);
        } else {
            scan_declarators(&s, first, space_declared_by(first.keyword));
        }
    }
}

/* Later files win, so a library directory can replace what is built in. */
static const struct table *index_of(struct compiler *c, enum library_space space)
{
    struct library_index *index = &c->libraries;
    if (!index->has_scanned_embedded) {
        index->has_scanned_embedded = true;
        for (size_t i = 0; i < dlib_file_count; i++)
            scan(c, dlib_files[i].name, dlib_files[i].bytes);
        if (c->host.recording_library)
            scan(c, c->host.recording_library->name, c->host.recording_library->text);
    }
    while (index->files_scanned < index->files.count) {
        const struct source *file = &index->files.items[index->files_scanned++];
        if (pragmas_allow_library(c, file))
            scan(c, file->name, file->text);
    }
    return &index->spaces[space];
}

static int is_library_file(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && strcmp(extension, ".d") == 0;
}

static bool read_library(struct compiler *c, const char *directory, const char *name)
{
    const char *path = arena_printf(c->arena, "%s/%s", directory, name);
    struct file_contents contents;
    if (!file_read(c->arena, path, COMPILER_MAX_SOURCE_SIZE, &contents, c->err))
        return false;
    VEC_PUSH(c->arena, &c->libraries.files,
             (struct source){ .name = path, .text = contents.bytes, .size = contents.size });
    return true;
}

static bool read_directory(struct compiler *c, const char *directory)
{
    if (c->host.is_sealed)
        return refuse(c, NOWHERE, "library directories are not available here");
    struct dirent **entries;
    int count = scandir(directory, &entries, is_library_file, alphasort);
    if (count < 0)
        return fail(c->err, NOWHERE, errno, "cannot read the library directory %s", directory);
    bool was_read = true;
    for (int i = 0; i < count; i++) {
        was_read = was_read && read_library(c, directory, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return was_read;
}

bool library_read_directories(struct compiler *c)
{
    const text_list *directories = &c->options->library_directories;
    while (!c->options->nolibs && c->libraries.directories_read < directories->count)
        if (!read_directory(c, directories->items[c->libraries.directories_read++]))
            return false;
    return true;
}

static bool has_file_name(const char *path, const char *file_name)
{
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, file_name) == 0;
}

bool library_exists(struct compiler *c, const char *file_name)
{
    /* Other systems divide their standard library differently. */
    static const char *const standard[] = { "errno.d",  "io.d",     "ip.d",    "net.d",
                                            "procfs.d", "regs.d",   "sched.d", "signal.d",
                                            "tcp.d",    "unistd.d", "udp.d" };
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (strcmp(standard[i], file_name) == 0)
            return true;
    for (size_t i = 0; i < dlib_file_count; i++)
        if (has_file_name(dlib_files[i].name, file_name))
            return true;
    VEC_EACH (file, &c->libraries.files)
        if (has_file_name(file->name, file_name))
            return true;
    return false;
}

bool library_declares(struct compiler *c, enum library_space space, const char *name)
{
    return table_get_text(index_of(c, space), name) != NULL;
}

void library_offer(struct compiler *c, enum library_space space, struct suggestion *suggestion)
{
    offer_keys(suggestion, index_of(c, space));
}

static bool load_entry(struct compiler *c, struct library_entry *entry, struct srcpos where)
{
    if (entry->is_loaded && !entry->failure)
        return true;
    if (!descend(c, where))
        return false;
    struct context outer = enter_scope(c, &c->library, where);
    if (entry->failure) {
        *c->err = *entry->failure;
    } else {
        entry->is_loaded = true;
        const struct declaration *declaration = parse_library_declaration(c, entry->where);
        if (!declaration || !declare(c, declaration))
            entry->failure = arena_copy(c->arena, c->err, sizeof(*c->err));
    }
    c->depth--;
    return leave_scope(c, outer, !entry->failure);
}

static bool load_chain(struct compiler *c, struct library_entry *entry, struct srcpos where)
{
    for (; entry; entry = entry->next_translator)
        if (!load_entry(c, entry, where))
            return false;
    return true;
}

bool library_load(struct compiler *c, enum library_space space, const char *name,
                  struct srcpos where)
{
    return load_chain(c, table_get_text(index_of(c, space), name), where);
}

void library_load_all(struct compiler *c, enum library_space space, struct srcpos where)
{
    const struct table *index = index_of(c, space);
    for (size_t i = 0; i < index->capacity; i++)
        (void)load_chain(c, index->entries[i].value, where);
}

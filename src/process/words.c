#include "process/words.h"

#include <string.h>

static bool is_escape(const char *at, char quote)
{
    if (at[0] != '\\' || at[1] == '\0' || quote == '\'')
        return false;
    return strchr(quote ? "\"\\" : "\"'\\" WORD_BLANKS, at[1]) != NULL;
}

/* Copies one word and moves both pointers past it. Returns the quote left open, or 0. */
static char copy_word(const char **from, char **to)
{
    const char *in = *from;
    char *out = *to;
    char quote = 0;
    for (; *in && (quote || !strchr(WORD_BLANKS, *in)); in++) {
        if (is_escape(in, quote))
            *out++ = *++in;
        else if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '\'' || *in == '"'))
            quote = *in;
        else
            *out++ = *in;
    }
    *out++ = '\0';
    *from = in;
    *to = out;
    return quote;
}

bool words_split(struct arena *arena, const char *text, struct words *words, struct error *err)
{
    size_t length = strlen(text);
    char *storage = arena_alloc(arena, length + 1);
    *words = (struct words){ .items = NEW_ARRAY(arena, char *, length / 2 + 2) };
    for (const char *at = text; *(at += strspn(at, WORD_BLANKS));) {
        words->items[words->count++] = storage;
        char quote = copy_word(&at, &storage);
        if (quote)
            return fail(err, NOWHERE, 0, "no closing %c in: %s", quote, text);
    }
    return true;
}

#include "base/error.h"

#include <stdarg.h>
#include <string.h>

static bool continues_utf8(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void keep_excerpt(struct error *err, const char *line, size_t caret)
{
    size_t length = strcspn(line, "\r\n");
    caret = MIN(caret, length);
    size_t room = sizeof(err->excerpt) - 1;
    size_t start = length > room && caret > room / 2 ? caret - room / 2 : 0;
    while (start < caret && continues_utf8(line[start]))
        start++;
    length = MIN(length - start, room);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)line[start + i];
        bool is_control = (byte < ' ' && byte != '\t') || byte == 0x7f;
        err->excerpt[i] = (char)(is_control ? '?' : byte);
    }
    err->excerpt_caret = (uint32_t)(caret - start);
}

PRINTF_LIKE(4, 0)
static void fill(struct error *err, struct srcpos where, int cause, const char *format,
                 va_list args)
{
    /* Built apart, since the arguments may point into *err. */
    struct error fresh = { .line = where.line, .column = where.column, .cause = cause };
    (void)vsnprintf(fresh.text, sizeof(fresh.text), format, args);
    if (where.file)
        (void)snprintf(fresh.file, sizeof(fresh.file), "%s", where.file);
    if (where.line_text && where.column)
        keep_excerpt(&fresh, where.line_text, where.column - 1);
    *err = fresh;
}

void error_set(struct error *err, struct srcpos where, int cause, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err, where, cause, format, args);
    va_end(args);
}

bool error_wrap(struct error *err, const char *format, ...)
{
    char context[sizeof(err->text)];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof(context), format, args);
    va_end(args);

    struct error joined;
    error_set(&joined, NOWHERE, 0, "%s: %s", context, err->text);
    memcpy(err->text, joined.text, sizeof(err->text));
    return false;
}

static void print_excerpt(const struct error *err, FILE *out)
{
    (void)fprintf(out, "    %s\n    ", err->excerpt);
    for (uint32_t i = 0; i < err->excerpt_caret; i++)
        if (!continues_utf8(err->excerpt[i]))
            (void)fputc(err->excerpt[i] == '\t' ? '\t' : ' ', out);
    (void)fputs("^\n", out);
}

void error_print(const struct error *err, const char *prefix, FILE *out)
{
    (void)fprintf(out, "%s: ", prefix);
    if (err->file[0] && err->line)
        (void)fprintf(out, "%s:%u:%u: ", err->file, err->line, err->column);
    else if (err->file[0])
        (void)fprintf(out, "%s: ", err->file);
    (void)fputs(err->text, out);
    if (err->cause)
        (void)fprintf(out, ": %s", strerror(err->cause));
    (void)fputc('\n', out);
    if (err->excerpt[0])
        print_excerpt(err, out);
}

void warn_at(struct warner warner, struct srcpos where, const char *format, ...)
{
    if (!warner.warn)
        return;
    struct error warning;
    va_list args;
    va_start(args, format);
    fill(&warning, where, 0, format, args);
    va_end(args);
    warner.warn(warner.context, &warning);
}

#include "net/client/table.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"

#define MOST_COLUMNS 32

struct column {
    char *name;
    bool is_number;
    size_t width;
};

static size_t take_heading(char **text, struct column *columns)
{
    char *line = strsep(text, "\n");
    size_t count = 0;
    for (char *name; count < MOST_COLUMNS && (name = strsep(&line, "\t")); count++) {
        bool is_number = *name == '#';
        columns[count] = (struct column){ name + is_number, is_number, strlen(name + is_number) };
    }
    return count;
}

static void print_cell(const struct column *column, const char *cell, bool is_last, FILE *out)
{
    int width = (int)column->width;
    if (!column->is_number)
        width = is_last ? 0 : -width;
    (void)fprintf(out, "%*s%s", width, cell && *cell ? cell : "-", is_last ? "\n" : "  ");
}

void table_print(char *text, FILE *out)
{
    struct column columns[MOST_COLUMNS];
    size_t count = take_heading(&text, columns), index = 0;
    for (const char *at = text; at && *at;) {
        size_t length = strcspn(at, "\t\n");
        if (index < count)
            columns[index].width = MAX(columns[index].width, length);
        index = at[length] == '\t' ? index + 1 : 0;
        at += length + (at[length] != 0);
    }
    for (size_t i = 0; i < count; i++) {
        for (char *letter = columns[i].name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        print_cell(&columns[i], columns[i].name, i + 1 == count, out);
    }
    for (char *line; (line = strsep(&text, "\n")) && *line;)
        for (size_t i = 0; i < count; i++)
            print_cell(&columns[i], strsep(&line, "\t"), i + 1 == count, out);
}

/* A cell holds only what the configuration's grammar allows, none of which needs escaping. */
void table_print_json(char *text, FILE *out)
{
    struct column columns[MOST_COLUMNS];
    size_t count = take_heading(&text, columns);
    const char *separator = "";
    (void)fputc('[', out);
    for (char *line; (line = strsep(&text, "\n")) && *line; separator = ",") {
        (void)fprintf(out, "%s\n{", separator);
        for (size_t i = 0; i < count; i++) {
            const char *cell = strsep(&line, "\t");
            bool is_empty = !cell || !*cell;
            const char *quote = is_empty || columns[i].is_number ? "" : "\"";
            (void)fprintf(out, "%s\"%s\": %s%s%s", i ? ", " : "", columns[i].name, quote,
                          is_empty ? "null" : cell, quote);
        }
        (void)fputc('}', out);
    }
    (void)fputs("\n]\n", out);
}

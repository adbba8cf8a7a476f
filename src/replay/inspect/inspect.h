/* Listings of recordings. They only read the log, so they work on any machine. */
#pragma once

#include "replay/log/reader.h"

/* Hears of each event as a listing goes through the log, and of event 0 before a line is printed.
 */
struct event_counter {
    void (*count)(void *context, uint64_t number, uint64_t total); /* may be NULL */
    void *context;
};

void list_heading(FILE *out);
/* One line: when it began, its size, how it ended, and its command. */
bool list_recording(struct log_reader *log, const char *name, FILE *out, struct error *err);

bool list_processes(struct log_reader *log, struct event_counter counter, FILE *out,
                    struct error *err);

struct dump_options {
    uint64_t first, last;
    uint32_t thread; /* 0 for all */
    bool shows_effects, shows_registers;
};

bool dump_events(struct log_reader *log, const struct dump_options *options,
                 struct event_counter counter, FILE *out, struct error *err);

/* Words that each end in a NUL, with blanks between them and control characters escaped. */
void print_words(const uint8_t *bytes, size_t size, FILE *out);

/* The subcommands for recordings. Each takes its own name as argv[0], and gives an exit status. */
#pragma once

#include "base/error.h"

int record_main(int argc, char **argv);
int replay_main(int argc, char **argv);
int ls_main(int argc, char **argv);
int ps_main(int argc, char **argv);
int dump_main(int argc, char **argv);

/* As for env(1) and timeout(1), whose statuses are otherwise the command's too. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Keeps our files from the number of a closed standard stream. The command finds it closed. */
void hold_closed_streams(void);

/* Gives the exit status for a wait status. For a death by signal, dies the same way instead. */
int pass_on_status(int status);

/* Says what is wrong with the command line, and gives EXIT_OWN_FAILURE. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same after getopt_long() has given '?' or ':'. */
int option_error(const char *command, int letter, char *const *argv);

bool parse_number(const char *text, uint64_t *number);
/* Bytes, or a number with K, M, G or T. */
bool parse_size(const char *text, uint64_t *size);

/* A line at the foot of the terminal that shows how long work is going. Elsewhere it is silent. */
struct status_line {
    uint64_t due_ns;
    bool is_shown;
};

bool status_line_is_due(struct status_line *line);
void status_line_show(struct status_line *line, const char *format, ...) PRINTF_LIKE(2, 3);
/* Call before other output. The line stays away for a while. */
void status_line_clear(struct status_line *line);

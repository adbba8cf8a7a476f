/* What dtrace says about itself. */
#pragma once

#include <stdio.h>

void help_print_usage(FILE *out);
void help_print_full(FILE *out);
void help_print_version(FILE *out);

const char *help_version(void);

/* Prints the tables of engine/report.h for people, or as JSON. Both take the text apart. */
#pragma once

#include <stdio.h>

void table_print(char *text, FILE *out);
/* An array with an object for each row. An empty cell is null. */
void table_print_json(char *text, FILE *out);

/* `unstir doctor`: what this machine supports, and how to get the rest. */
#pragma once

#include <stdio.h>

#include "base/util.h"

/* Prints the report. False if something is missing that all tracing needs. */
bool doctor_report(FILE *out);

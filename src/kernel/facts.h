/* Fills the table that runtime/facts.h describes. */
#pragma once

#include <stdint.h>

void learn_lasting_facts(int64_t *facts, uint32_t cpu_count);
void refresh_changing_facts(int64_t *facts);

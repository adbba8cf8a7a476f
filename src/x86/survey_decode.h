/* One instruction, for those who know where it starts. Call survey_prepare() first. */
#pragma once

#include "x86/survey.h"

/* False if the bytes are no instruction. */
bool survey_decode(const uint8_t *bytes, size_t size, uint64_t address, struct surveyed *result);

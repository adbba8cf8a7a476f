/*
 * What an engine holds, as tables: a line of column names, then a line for each row, with tabs
 * between the cells. A name starts with '#' if its column holds numbers. An empty cell has no
 * value.
 */
#pragma once

#include "net/engine/engine.h"

#define EVERY_PORT (-1)

typedef void reporter(const struct engine *engine, int slot, uint64_t now_ns, FILE *out);

reporter report_ports, report_layers, report_rules, report_flows, report_uft, report_tcp;
reporter report_counters, report_mappings;

/* Takes DIRECTION PROTOCOL SOURCE DESTINATION [type N] [code N] [size N], and changes nothing. */
bool report_explanation(struct engine *engine, int slot, const char *question, uint64_t now_ns,
                        FILE *out, struct error *err);

/* For report_counters(), which cannot see the devices. The slot may be UNDERLAY. */
void engine_set_queue_drops(struct engine *engine, int slot, uint64_t count);

/* Where a rewrite sends a packet. */
struct text delivery_text(const struct engine *engine, const struct rewrite *rewrite);

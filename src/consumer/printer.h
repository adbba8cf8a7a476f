/*
 * An output format. These calls are all that the rest of the consumer knows of how things look:
 * they take decoded values and sorted rows, and append to the output.
 */
#pragma once

#include "consumer/listing.h"
#include "consumer/output.h"

struct record_origin {
    const struct probe *probe;
    uint64_t timestamp_ns;
    uint32_t cpu, clause;
    bool is_first, is_last; /* of its firing's records */
};

enum mishap_kind {
    MISHAP_DROPS,
    MISHAP_FAULT,
    MISHAP_FAILED_ACTION,
    MISHAP_MALFORMED,
};

/* Something that went wrong while tracing. It is also reported as a warning. */
struct mishap {
    enum mishap_kind kind;
    const char *name; /* of the kind of drop, the fault, the action or the buffer */
    uint64_t count;
    const char *message; /* raw */
    struct srcpos where;
    const uint32_t *cpu; /* of drops; NULL if they are not counted by CPU */
    /* Of a fault: */
    const struct record_origin *origin;
    uint32_t statement;
    const uint64_t *address;
    const int64_t *number; /* a size or an index */
};

/* The first member of each format's own structure. Calls that are marked optional may be NULL. */
struct printer {
    void (*begin_record)(struct printer *printer, const struct record_origin *origin);
    void (*end_record)(struct printer *printer);

    /* Within a record. Any action but the two below, once it has been carried out. */
    void (*action)(struct printer *printer, const struct action *action,
                   const struct value_list *operands);
    void (*printa)(struct printer *printer, const struct format *format /* may be NULL */,
                   const struct listing *listing);
    bool (*system)(struct printer *printer, const char *command, struct error *err);
    /* Optional: the last chance to write, before freopen() or ftruncate() is tried. */
    void (*leave_file)(struct printer *printer, enum action_kind reason);

    /* After the last record: each aggregation that is still to be shown, between the other two. */
    void (*begin_summary)(struct printer *printer); /* optional */
    void (*aggregation)(struct printer *printer, const struct listing *listing);
    void (*finish)(struct printer *printer); /* optional */

    void (*mishap)(struct printer *printer, const struct mishap *mishap); /* optional */
    void (*end_pass)(struct printer *printer);                            /* optional */
    void (*close)(struct printer *printer);
};

/* The arguments must outlive the printer. */
struct printer *text_printer_open(struct output *output, struct namer namer);
struct printer *json_printer_open(struct output *output, struct namer namer);
/* For folded stacks or a flame graph, as the options say. */
struct printer *profile_printer_open(struct output *output, struct namer namer,
                                     const struct program *program);

/* The bytes that tracemem() asks to see. A negative length shows all, as a too great one does. */
static inline size_t tracemem_size(const struct value_list *operands)
{
    size_t recorded = operands->items[0].size;
    return operands->count > 1 ? MIN(operands->items[1].word, recorded) : recorded;
}

/*
 * Every trace event of the kernel, with the fields that it records as the arguments.
 *
 * Only perf fills the fields in, and the kernel takes tens of milliseconds to detach each perf
 * event, one after another. So a probe whose arguments nobody reads uses the tracepoint beneath.
 */
#include <string.h>

#include "kernel/tracefs.h"
#include "provider/sharing.h"
#include "provider/tracepoints.h"
#include "types/construct.h"

#define WORD 8

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    if (!part_matches(search, PROBE_FUNCTION, "") || !search_reaches(search, PROBE_NAME, false))
        return true;
    const struct trace_event_list *events = trace_events(catalog);
    if (!events->all.count && search_names_provider(search))
        return provider_is_absent(catalog, search,
                                  "tracefs cannot be read; that needs root, and a kernel built "
                                  "with CONFIG_EVENT_TRACING",
                                  err);
    for (uint32_t i = 0; i < MIN(events->all.count, FIRST_RAWTP_ID - FIRST_SDT_ID); i++) {
        const struct trace_event *event = &events->all.items[i];
        struct probe probe = { FIRST_SDT_ID + i, { "sdt", event->system, "", event->name } };
        offer_probe(catalog, search, (struct provided_probe){ probe, &sdt_provider });
    }
    return true;
}

static bool read_format(struct catalog *catalog, const struct probe *probe,
                        struct tracepoint_format *format, struct error *err)
{
    const char *const *parts = probe->parts;
    return tracefs_read_format(catalog->arena, catalog_events(catalog), parts[PROBE_MODULE],
                               parts[PROBE_NAME], format) ||
           fail(err, NOWHERE, 0, "cannot read the format of the trace event %s:%s",
                parts[PROBE_MODULE], parts[PROBE_NAME]);
}

static bool take_prefix(const char **text, const char *prefix)
{
    bool has_it = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

/* What is in the record by value but fits no register is given by its address. */
struct field_shape {
    struct value_source source;
    const char *type; /* without its qualifier; for an array, of an element */
    bool is_array;
};

/* Declarations look like "pid_t pid", "char comm[16]" and "__data_loc char[] name". */
static struct field_shape shape_of(struct arena *arena, const char *declaration,
                                   struct field_layout layout)
{
    struct field_shape shape = { { SOURCE_FIELD, layout.offset, .size = (uint8_t)layout.size,
                                   .is_signed = layout.is_signed } };
    bool is_relative = take_prefix(&declaration, "__rel_loc ");
    bool is_located = is_relative || take_prefix(&declaration, "__data_loc ");
    take_prefix(&declaration, "const ");
    size_t length = strcspn(declaration, "[");
    shape.is_array = declaration[length];
    if (!is_located || !shape.is_array)
        while (length && !strchr(" *", declaration[length - 1]))
            length--;
    while (length && declaration[length - 1] == ' ')
        length--;
    shape.type = arena_strndup(arena, declaration, length);

    bool fits = layout.size && layout.size <= WORD && !(layout.size & (layout.size - 1));
    if (is_located)
        shape.source =
            (struct value_source){ SOURCE_FIELD_LOCATED, layout.offset,
                                   is_relative ? (uint16_t)(layout.offset + layout.size) : 0 };
    else if (shape.is_array || !fits)
        shape.source = (struct value_source){ SOURCE_FIELD_ADDRESS, layout.offset };
    else if (layout.offset % layout.size)
        shape.source.kind = SOURCE_FIELD_COPY;
    return shape;
}

static void give_type(struct arena *arena, struct field_shape shape,
                      struct probe_argument *argument)
{
    if (shape.is_array && strcmp(shape.type, "char") == 0)
        argument->native_name = "string";
    else if (!shape.source.size)
        argument->native_name = arena_printf(arena, "%s *", shape.type);
    else if (strchr(shape.type, '*'))
        argument->native_name = shape.type;
    else
        argument->native =
            type_alias(arena, shape.type, type_integer(shape.source.size, shape.source.is_signed));
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    struct tracepoint_format format;
    if (!read_format(catalog, &probe->probe, &format, err))
        return false;
    uniform_signature(signature, MIN(format.fields.count, PROBE_MAX_ARGUMENTS), NULL);
    for (size_t i = 0; i < signature->count; i++)
        give_type(catalog->arena,
                  shape_of(catalog->arena, format.fields.items[i], format.layouts.items[i]),
                  &signature->arguments[i]);
    return true;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    struct sharing sharing = { 0 };
    VEC_EACH (one, enabled) {
        if (!one->used_arguments) {
            share_tracepoint(catalog, &sharing, sites, one, 0);
            continue;
        }
        struct tracepoint_format format;
        if (!read_format(catalog, one->probe, &format, err))
            return false;
        const char *name = one->probe->parts[PROBE_NAME];
        struct site model = { .event = { EVENT_TRACEPOINT, "trace events" } };
        for (size_t i = 0; i < MIN(format.fields.count, PROBE_MAX_ARGUMENTS); i++)
            model.access.arguments[i] =
                shape_of(catalog->arena, format.fields.items[i], format.layouts.items[i]).source;
        struct site *site = share_site(catalog, &sharing, sites, &model, one);
        site->event.name = site->probes.count > 1
                               ? model.event.name
                               : arena_printf(catalog->arena, "the trace event %s", name);
        add_place(catalog, site,
                  (struct place){ name, .tracepoint_id = format.id,
                                  .is_optional = !provided(one->probe)->is_named });
    }
    return true;
}

const struct provider sdt_provider = { "sdt", match, signature, plan };

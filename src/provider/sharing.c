#include "provider/sharing.h"

struct site *share_site(struct catalog *catalog, struct sharing *sharing, site_list *sites,
                        const struct site *model, const struct enabled_probe *enabled)
{
    uint64_t key[PROBE_MAX_ARGUMENTS + 1] = { model->event.kind * 2U + model->event.is_multi };
    size_t length = 1;
    for (uint64_t i = 0; i < PROBE_MAX_ARGUMENTS; i++) {
        const struct value_source *source = &model->access.arguments[i];
        if (enabled->used_arguments >> i & 1)
            key[length++] = i << 56 | (uint64_t)source->kind << 48 | (uint64_t)source->size << 40 |
                            (uint64_t)source->is_signed << 32 | (uint64_t)source->offset << 16 |
                            source->inner_offset;
    }
    struct table_entry *entry =
        table_slot(catalog->arena, &sharing->sites, key, length * sizeof(key[0]));
    if (!entry->value)
        entry->value = add_site(catalog, sites, model->event);
    struct site *site = entry->value;
    if (site->probes.count)
        site->access.selector.kind = SOURCE_COOKIE;
    else
        *site = *model;
    add_to_site(catalog, site, enabled->probe, (uint32_t)site->probes.count);
    return site;
}

void add_place(struct catalog *catalog, struct site *site, struct place place)
{
    place.cookie = (uint32_t)site->probes.count - 1;
    VEC_PUSH(catalog->arena, &site->event.places, place);
}

void share_tracepoint(struct catalog *catalog, struct sharing *sharing, site_list *sites,
                      const struct enabled_probe *enabled, size_t argument_count)
{
    const char *name = enabled->probe->parts[PROBE_NAME];
    struct site model = { .event = {
                              EVENT_BARE_TRACEPOINT,
                              arena_printf(catalog->arena, "the raw tracepoint %s", name) } };
    for (size_t i = 0; i < MIN(argument_count, PROBE_MAX_ARGUMENTS); i++)
        model.access.arguments[i] =
            (struct value_source){ SOURCE_CONTEXT, (uint16_t)(i * sizeof(uint64_t)) };
    bool can_share = !sharing->sites.count || kernel_has_tracepoint_cookies(&catalog->features);
    struct site *site =
        share_site(catalog, can_share ? sharing : &(struct sharing){ 0 }, sites, &model, enabled);
    if (site->probes.count > 1)
        site->event.name = "raw tracepoints";
    add_place(catalog, site,
              (struct place){ name, .is_optional = !provided(enabled->probe)->is_named });
}

/* The settings that each kind of section has. For the files of this folder only. */
#pragma once

#include "net/config/config.h"

enum section_kind {
    SECTION_HOST,
    SECTION_NETWORK,
    SECTION_PORT,
    SECTION_KINDS
};
enum occurrence {
    OPTIONAL,
    REQUIRED,
    REPEATED
};

/* What is being filled in: the configuration, and the network or port of this section. */
struct destination {
    struct config *config;
    struct network_config *network;
    struct port_config *port;
};

struct setting {
    const char *name;
    enum occurrence occurrence;
    bool (*take)(struct words *words, struct destination to);
};

struct section_type {
    const char *name;
    const struct setting *settings;
    size_t count;
};

extern const struct section_type section_types[SECTION_KINDS];

/* Gives the mapping that already has this prefix instead, if there is one. */
struct mapping_config *mappings_add(struct arena *arena, struct mappings *mappings,
                                    struct mapping_config *mapping);

/* Fills in what was left out, and reports what is wrong between one line and another. */
void config_complete(struct config *config, struct warner mistakes);

/* Takes text as a configuration, and builds an engine's rules from what is accepted. */
#include <assert.h>

#include "net/engine/rules.h"
#include "target.h"

static void count_mistake(void *count, const struct error *mistake)
{
    assert(mistake->text[0] && mistake->file[0]);
    ++*(size_t *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t mistakes = 0;
    struct config *config =
        config_parse("fuzz", (const char *)data, size, (struct warner){ count_mistake, &mistakes });
    assert(!config == (mistakes > 0));
    if (config)
        VEC_EACH (port, &config->ports)
            ruleset_build(&config->arena, *port, ruleset_build(&config->arena, *port, NULL));
    config_free(config);
    return 0;
}

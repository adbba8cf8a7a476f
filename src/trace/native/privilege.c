/* What a script must do without when the tracer may not use the kernel. */
#include <string.h>

#include "provider/user/probes.h"
#include "trace/run.h"

#define WHAT_WORKS "without them, a script can use pid, USDT, BEGIN, END, ERROR and tick probes"

static bool needs_kernel(const struct probe *probe)
{
    return !as_user_probe(probe) && probe->id > PROBE_ID_ERROR &&
           (strcmp(probe->parts[PROBE_PROVIDER], "profile") != 0 ||
            strncmp(probe->parts[PROBE_NAME], "tick-", strlen("tick-")) != 0);
}

bool check_privilege(const struct run *run, struct error *err)
{
    if (run->is_privileged)
        return true;
    VEC_EACH (each, &run->program->clauses) {
        const struct clause *clause = *each;
        VEC_EACH (probe, &clause->probes) {
            const char *const *parts = (*probe)->parts;
            if (needs_kernel(*probe))
                return fail(err, clause->where, 0, "%s:%s:%s:%s needs " PRIVILEGE "; " WHAT_WORKS,
                            parts[0], parts[1], parts[2], parts[3]);
        }
        const char *feature = clause_ties(clause).to_kernel;
        if (feature)
            return fail(err, clause->where, 0, "using %s needs " PRIVILEGE, feature);
    }
    return true;
}

#include "codegen/schema.h"

#include "runtime/layout.h"

uint32_t llquantize_bounds(const struct aggregation *aggregation, int64_t *bounds)
{
    int64_t factor = aggregation->factor;
    int64_t bound = 1;
    for (uint32_t magnitude = 0; magnitude < aggregation->low_magnitude; magnitude++)
        bound *= factor;

    uint32_t count = 0;
    for (uint32_t magnitude = aggregation->low_magnitude; magnitude <= aggregation->high_magnitude;
         magnitude++) {
        int64_t end = bound * factor;
        int64_t width = MAX(end / aggregation->steps, 1);
        for (; bound < end; bound += MIN(width, end - bound), count++)
            if (bounds)
                bounds[count] = bound;
    }
    if (bounds)
        bounds[count] = bound;
    return count + 1;
}

uint32_t aggregation_value_words(const struct aggregation *aggregation)
{
    switch (aggregation->function) {
    case AGG_COUNT:
        return 1;
    case AGG_SUM:
    case AGG_AVG:
    case AGG_MIN:
    case AGG_MAX:
        return 2;
    case AGG_STDDEV:
        return 5;
    case AGG_QUANTIZE:
        return QUANTIZE_BUCKETS;
    case AGG_LQUANTIZE: {
        uint64_t range = (uint64_t)aggregation->high - (uint64_t)aggregation->low;
        return (uint32_t)((range - 1) / (uint64_t)aggregation->step + 1) + 2;
    }
    case AGG_LLQUANTIZE:
        return 2 * llquantize_bounds(aggregation, NULL) + 1;
    }
    return 0;
}

const char *trusted_action_name(enum action_kind kind)
{
    static const char *const names[ACTION_RAISE + 1] = {
        [ACTION_SYSTEM] = "system()",
        [ACTION_FREOPEN] = "freopen()",
        [ACTION_FTRUNCATE] = "ftruncate()",
        [ACTION_SETOPT] = "setopt()",
    };
    return names[kind];
}

#include "sweep.h"

#include <mtpool.h>

static const double WORTHWHILE_GAIN = 1.05;

static struct contender with_batch(size_t batch)
{
    struct contender contender = {ON_MTPOOL, true, batch, "auto"};
    if (batch)
        snprintf(contender.name, sizeof contender.name, "%zu", batch);
    return contender;
}

uint32_t sweep_plan(struct result *results)
{
    size_t present = mtpool_get_option(MTPOOL_OPT_BATCH);
    uint32_t count = 0;
    results[count++].contender = with_batch(0);
    for (size_t batch = 1; batch <= 4096; batch *= 4) {
        if (present > batch / 4 && present < batch)
            results[count++].contender = with_batch(present);
        results[count++].contender = with_batch(batch);
    }
    return count;
}

static double speed(const struct result *result)
{
    return result->outcome->figures[SPEED];
}

/* Its worst round must beat the other's best, and its median must gain enough to matter. */
static bool clearly_beats(const struct result *one, const struct result *other)
{
    return one->slowest > other->fastest && speed(one) > speed(other) * WORTHWHILE_GAIN;
}

struct advice sweep_advise(const struct result *results, size_t count, size_t present_batch)
{
    struct advice advice = {results, results, results};
    for (const struct result *result = results; result < results + count; result++) {
        if (result->contender.batch == present_batch)
            advice.present = result;
        if (clearly_beats(result, advice.automatic) && speed(result) > speed(advice.best))
            advice.best = result;
    }
    return advice;
}

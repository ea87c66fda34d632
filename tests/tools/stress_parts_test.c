/* The parts of mtpool-stress whose results a timed run cannot pin down. */
#include "../../bench/stress/measure.h"
#include "../../bench/stress/sweep.h"

#include <criterion/criterion.h>
#include <math.h>

Test(stress_parts, quantiles_are_at_most_an_eighth_too_high)
{
    struct histogram histogram = {};
    for (uint64_t ns = 1; ns <= 5000; ns++)
        histogram_add(&histogram, ns);
    static const double shares[] = {0.001, 0.01, 0.5, 0.99};
    for (size_t i = 0; i < sizeof shares / sizeof *shares; i++) {
        double ratio = histogram_quantile(&histogram, shares[i]) / (5000 * shares[i]);
        cr_assert(ratio >= 1 && ratio <= 1.125, "%g at %g", ratio, shares[i]);
    }
    cr_assert(isnan(histogram_quantile(&histogram, 0.9999)));
}

/* Against `auto`, whose rounds ran from 98 to 102. */
static size_t advised_batch(double slowest, double median)
{
    struct outcome outcomes[] = {{.figures[SPEED] = 100}, {.figures[SPEED] = median}};
    struct result results[] = {{{.batch = 0}, &outcomes[0], 98, 102},
                               {{.batch = 64}, &outcomes[1], slowest, median + 1}};
    return sweep_advise(results, 2, 0).best->contender.batch;
}

Test(stress_parts, a_sweep_advises_only_a_gain_that_is_beyond_noise_and_worthwhile)
{
    cr_assert_eq(advised_batch(110, 120), 64);
    cr_assert_eq(advised_batch(101, 120), 0);
    cr_assert_eq(advised_batch(103, 104), 0);
    cr_assert_eq(advised_batch(50, 60), 0);
}

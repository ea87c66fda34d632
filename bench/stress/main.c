/* mtpool-stress(1): runs one load on each contender, round after round, and reports the medians.
 *
 *   main     rounds, in shuffled order          options, sizes   the command line
 *   watch    progress, memory, crashes          sweep, report    the conclusions
 *   run      a fresh process and its threads
 *   worker   the calls, and the checks on them */
#include "random.h"
#include "report.h"
#include "sweep.h"
#include "watch.h"

#include <err.h>
#include <mtpool.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct outcome rounds[MOST_ROUNDS];

static uint32_t plan(const struct options *options, struct result *results)
{
    if (options->sweep)
        return sweep_plan(results);
    uint32_t count = 0;
    if (options->allocator & ON_MTPOOL)
        results[count++].contender = (struct contender){ON_MTPOOL, .name = "mtpool"};
    if (options->allocator & ON_MALLOC)
        results[count++].contender = (struct contender){ON_MALLOC, .name = "malloc"};
    return count;
}

/* Returns the result that failed, or NULL. */
static const struct result *run_rounds(const struct options *options, struct result *results,
                                       uint32_t count, rounds *outcomes)
{
    uint64_t random = options->seed;
    uint32_t order[MOST_CONTENDERS];
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    for (size_t round = 0; round < options->rounds; round++) {
        for (uint32_t i = 0; i < count; i++) {
            struct result *result = &results[order[i]];
            struct outcome *outcome = &outcomes[order[i]][round];
            char label[96];
            int length = snprintf(label, sizeof label, "%s%s", options->sweep ? "batch " : "",
                                  result->contender.name);
            if (options->rounds > 1)
                snprintf(label + length, sizeof label - (size_t)length, ", round %zu of %zu",
                         round + 1, options->rounds);
            result->outcome = outcome;
            if (!watch_run(options, &result->contender, label, outcome))
                return result;
        }
        random_shuffle(&random, order, count);
    }
    return nullptr;
}

static int by_speed(const void *one, const void *other)
{
    double first = ((const struct outcome *)one)->figures[SPEED];
    double second = ((const struct outcome *)other)->figures[SPEED];
    return (first > second) - (first < second);
}

static void take_median(struct result *result, struct outcome *outcomes, size_t count)
{
    qsort(outcomes, count, sizeof *outcomes, by_speed);
    result->outcome = &outcomes[count / 2];
    result->slowest = outcomes[0].figures[SPEED];
    result->fastest = outcomes[count - 1].figures[SPEED];
}

/* MTPOOL_STATS is meant for the runs; this process has allocated nothing to report. */
static void skip_own_statistics()
{
    mtpool_set_option(MTPOOL_OPT_STATS, 0);
}

int main(int argc, char **argv)
{
    static struct options options;
    options_parse(argc, argv, &options);

    struct result results[MOST_CONTENDERS];
    uint32_t count = plan(&options, results);
    rounds *outcomes = mmap(nullptr, MOST_CONTENDERS * sizeof(rounds), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcomes == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");

    const struct result *failed = run_rounds(&options, results, count, outcomes);
    skip_own_statistics();
    if (failed) {
        report_failure(&options, failed);
        return EXIT_FAILURE;
    }
    for (uint32_t i = 0; i < count; i++)
        take_median(&results[i], outcomes[i], options.rounds);
    report_pass(&options, results, count);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the report");
    return EXIT_SUCCESS;
}

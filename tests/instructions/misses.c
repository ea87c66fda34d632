/* Each path_* function is one warm miss, or a pair of calls, for callgrind to count: see
 * .ci/steps/instructions. Counting starts once the heap has settled. An argument is a number of
 * CPUs. */
#include <mtpool.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <valgrind/callgrind.h>

#define PATH(type, name, ...)                                                                      \
    type path_##name(__VA_ARGS__) __attribute__((noinline));                                       \
    type path_##name(__VA_ARGS__)

enum { CALLS = 1000, BATCH = 32, BATCHES = 10, SIZE = 1024, LARGE = 1 << 20 };

PATH(void *, refill, void)
{
    return mtpool_alloc(SIZE);
}

PATH(void, flush, void *block)
{
    mtpool_free_sized(block, SIZE);
}

PATH(void, large_pair, void)
{
    void *volatile block = mtpool_alloc(LARGE);
    mtpool_free(block);
}

/* ---- A large host, whose other threads share no blocks with this one ---- */

static thread_local int my_cpu;

int sched_getcpu()
{
    return my_cpu;
}

static void *leave_spans_half_used(void *cpu)
{
    my_cpu = (int)(intptr_t)cpu;
    for (int i = 0; i < BATCH; i++)
        cpu = mtpool_alloc(SIZE);
    return cpu;
}

static void visit_other_cpus(intptr_t cpus)
{
    mtpool_free(mtpool_alloc(SIZE));
    mtpool_thread_flush();
    for (intptr_t cpu = 1; cpu < cpus; cpu++) {
        pthread_t thread;
        if (pthread_create(&thread, nullptr, leave_spans_half_used, (void *)cpu) != 0)
            abort();
        pthread_join(thread, nullptr);
    }
}

/* ---- The work ---- */

static void *blocks[(BATCHES + 2) * BATCH];

/* It starts and ends with a full list of two batches, so the misses come at known calls. */
static void swing()
{
    for (int i = 0; i < (BATCHES + 2) * BATCH; i++)
        blocks[i] = i >= 2 * BATCH && i % BATCH == 0 ? path_refill() : mtpool_alloc(SIZE);
    for (int i = (BATCHES + 2) * BATCH - 1; i >= 0; i--) {
        if (i < BATCHES * BATCH && i % BATCH == BATCH - 1)
            path_flush(blocks[i]);
        else
            mtpool_free_sized(blocks[i], SIZE);
    }
}

int main(int argc, char **argv)
{
    mtpool_set_option(MTPOOL_OPT_SHARDS, 128);
    mtpool_set_option(MTPOOL_OPT_BACKGROUND, 0);
    mtpool_set_option(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
    mtpool_set_batch(SIZE, BATCH);
    visit_other_cpus(argc > 1 ? strtol(argv[1], nullptr, 10) : 1);
    for (int round = 0; round < 100; round++) {
        swing();
        path_large_pair();
    }
    mtpool_stats before, after;
    mtpool_get_stats(&before);
    CALLGRIND_ZERO_STATS;
    for (int round = 0; round < CALLS / BATCHES; round++)
        swing();
    for (int i = 0; i < CALLS; i++)
        path_large_pair();
    mtpool_get_stats(&after);
    return after.refills - before.refills != CALLS || after.flushes - before.flushes != CALLS;
}

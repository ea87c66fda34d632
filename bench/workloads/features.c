/* Object pools and the limit, pushed to where their cost might jump. No peer has them, so these
 * workloads make a program of their own. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/door.h"
#include "workloads.h"

constexpr int OBJECT_SIZE = 64;

static mtpool_objpool *new_pool(size_t max)
{
    mtpool_objpool *pool = mtpool_objpool_create(
        &(mtpool_objpool_config){.size = OBJECT_SIZE, .initial = max, .max = max});
    if (!pool)
        fail("cannot create a pool");
    return pool;
}

/* ---- many pools: each pair is on a random one ---- */

constexpr int USUAL_POOLS = 1000;
constexpr int PAIRS = 6000000;

static void use_pools(struct worker *worker)
{
    mtpool_objpool **pools = worker->shared;
    size_t count = live_count(USUAL_POOLS);
    size_t pairs = work_count(PAIRS / worker->threads);
    uint64_t random = worker->seed;

    start_clock(worker);
    for (size_t i = 0; i < pairs; i++) {
        mtpool_objpool *pool = pools[random_below(&random, count)];
        mtpool_objpool_free(pool, written(mtpool_objpool_alloc(pool), OBJECT_SIZE, i));
    }
    stop_clock(worker, pairs, 0);
}

void run_many_pools()
{
    size_t count = live_count(USUAL_POOLS);
    mtpool_objpool **pools = map_zeroed(count * sizeof(mtpool_objpool *));
    for (size_t i = 0; i < count; i++)
        pools[i] = new_pool(0);
    time_workers(thread_count(2), use_pools, pools);
}

/* ---- beside parked: calls that might visit every thread's cache ---- */

constexpr int LIMIT_BYTES = 16 * MIB;
constexpr int TIMED_NS = 20 * MS_NS;
constexpr int CALLS_PER_READING = 16;

/* A cache's entries, each linked to the next newer one. */
static uintptr_t oldest, *newest;
static mtpool_objpool *counted;

static bool add_entry()
{
    uintptr_t *entry = mtpool_alloc(OBJECT_SIZE);
    if (!entry)
        return false;
    *entry = 0;
    *(oldest ? newest : &oldest) = (uintptr_t)entry;
    newest = entry;
    return true;
}

static bool evict(size_t)
{
    if (!oldest)
        return false;
    oldest = consume((void *)oldest, OBJECT_SIZE);
    return true;
}

static void add_at_limit()
{
    if (!add_entry())
        fail("an allocation failed though its handler made room");
}

static void count_pool()
{
    if (mtpool_objpool_count(counted) != 1)
        fail("a pool's count is wrong");
}

static void make_and_destroy_pool()
{
    mtpool_objpool *pool = new_pool(0);
    written(mtpool_objpool_alloc(pool), OBJECT_SIZE, 0);
    mtpool_objpool_destroy(pool);
}

/* For a fixed time and not a fixed count, since the cost may differ ten thousandfold. */
static void report_mean_ns(const char *name, void (*call)())
{
    uint64_t started_ns = now_ns();
    size_t calls = 0;
    do {
        for (int i = 0; i < CALLS_PER_READING; i++, calls++)
            call();
    } while (now_ns() - started_ns < work_count(TIMED_NS));
    report(name, (double)(now_ns() - started_ns) / (double)calls);
}

static void time_calls()
{
    written(mtpool_objpool_alloc(counted), OBJECT_SIZE, 0);
    report_mean_ns("count", count_pool);
    report_mean_ns("destroy", make_and_destroy_pool);

    mtpool_set_option(MTPOOL_OPT_LIMIT, LIMIT_BYTES);
    while (add_entry())
        continue;
    mtpool_set_oom_handler(evict);
    report_mean_ns("limit", add_at_limit);
    mtpool_set_option(MTPOOL_OPT_LIMIT, 0);
}

static void park_or_time(struct worker *worker)
{
    atomic_uint *arrived = worker->shared;
    consume(new_block(OBJECT_SIZE, 0), OBJECT_SIZE);
    if (worker->index < 2) /* a count visits the threads that have used the pool */
        mtpool_objpool_free(counted, mtpool_objpool_alloc(counted));
    if (++*arrived == worker->threads)
        time_calls();
    meet();
}

void run_beside_parked()
{
    atomic_uint arrived = 0;
    counted = new_pool(0);
    run_workers(thread_count(1), park_or_time, &arrived);
}

/* ---- full pool and open pool: fork and trim, while threads want more than a pool's max ---- */

constexpr int MAX_OBJECTS = 100;
constexpr int WANTED = 8;
constexpr int HEAD_START_NS = 100 * MS_NS;
constexpr int PATIENCE_NS = SECOND_NS;

struct rush {
    mtpool_objpool *pool;
    _Atomic uint64_t end_ns;
};

static void fork_and_forget()
{
    pid_t child = fork();
    if (child < 0)
        fail("cannot fork");
    if (child == 0)
        _exit(EXIT_SUCCESS);
}

static void trim()
{
    mtpool_trim();
}

/* The others pause once the call has taken too long, so that a starved call ends too. */
static void report_ms(struct rush *rush, const char *name, void (*call)())
{
    rush->end_ns = UINT64_MAX;
    sleep_until(now_ns() + work_count(HEAD_START_NS));
    uint64_t started_ns = now_ns();
    rush->end_ns = started_ns + work_count(PATIENCE_NS);
    call();
    report(name, (double)(now_ns() - started_ns) / MS_NS);
}

static void take_and_return(mtpool_objpool *pool)
{
    void *objects[WANTED];
    size_t got = 0;
    for (int i = 0; i < WANTED; i++) {
        objects[got] = mtpool_objpool_alloc(pool);
        got += objects[got] != nullptr;
    }
    while (got > 0)
        mtpool_objpool_free(pool, objects[--got]);
}

static void rush_or_time(struct worker *worker)
{
    struct rush *rush = worker->shared;
    meet();
    if (worker->index == 0) {
        report_ms(rush, "fork", fork_and_forget);
        report_ms(rush, "trim", trim);
        rush->end_ns = 0;
        wait(nullptr);
    }
    for (uint64_t end_ns; (end_ns = rush->end_ns) != 0;) {
        if (now_ns() < end_ns)
            take_and_return(rush->pool);
        else
            sleep_until(now_ns() + HEAD_START_NS / 10);
    }
}

static void rush_pool(size_t max)
{
    struct rush rush = {new_pool(max), UINT64_MAX};
    run_workers(thread_count(64) + 1, rush_or_time, &rush);
}

void run_full_pool()
{
    rush_pool(MAX_OBJECTS);
}

void run_open_pool()
{
    rush_pool(0);
}

#include "run.h"

#include "worker.h"

#include <errno.h>
#include <math.h>
#include <mtpool.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int STACK_BYTES = 256 << 10;
constexpr int OPERATIONS_PER_LOOK_AT_CLOCK = 4096;

static struct {
    const struct options *options;
    struct outcome *outcome;
    struct worker *workers;
    pthread_barrier_t barrier;
    uint64_t deadline_ns;
} run;

/* The workers stand still between two meetings, while the main thread starts the clock or reads
 * statistics, which are exact only then. */
static void meet()
{
    pthread_barrier_wait(&run.barrier);
}

static pthread_t start_thread(void *(*body)(void *), struct worker *worker)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&thread, &attributes, body, worker);
    if (error)
        fail("cannot start a thread: %s", strerror(error));
    pthread_attr_destroy(&attributes);
    return thread;
}

static void *succeed(void *worker);

static void *work(struct worker *worker)
{
    uint64_t left = run.options->turnover ? run.options->turnover : UINT64_MAX;
    worker->thread = pthread_self();
    worker->threads_started++;
    for (;;) {
        /* One burst at first: of thousands of threads, most may not run before the deadline. */
        uint64_t step = worker->operations ? OPERATIONS_PER_LOOK_AT_CLOCK : 1;
        uint64_t done = worker_churn(worker, left < step ? left : step);
        atomic_fetch_add_explicit(&run.outcome->operations, done, memory_order_relaxed);
        worker->finished_ns = now_ns();
        if (worker->finished_ns >= run.deadline_ns)
            break;
        if (done >= left) {
            start_thread(succeed, worker);
            return nullptr;
        }
        left -= done;
    }
    meet();
    meet();
    worker_empty(worker);
    return nullptr;
}

static void *succeed(void *worker)
{
    pthread_join(((struct worker *)worker)->thread, nullptr);
    return work(worker);
}

static void *begin(void *worker)
{
    worker_fill(worker);
    meet();
    meet();
    return work(worker);
}

static pid_t fork_bound_child()
{
    pid_t child = fork();
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static void *renew(void *worker)
{
    worker_empty(worker);
    worker_fill(worker);
    return nullptr;
}

/* Each child checks and replaces blocks that it inherited, then has a new thread do the same. */
static void fork_once(struct worker *spare)
{
    renew(spare);
    pid_t child = fork_bound_child();
    if (child == 0) {
        renew(spare);
        pthread_join(start_thread(renew, spare), nullptr);
        worker_empty(spare);
        _exit(EXIT_SUCCESS);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fail("cannot fork: %s", strerror(errno));
    if (WIFSIGNALED(status))
        fail("a forked child was killed by signal %d (%s)", WTERMSIG(status),
             strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != EXIT_SUCCESS)
        _exit(WEXITSTATUS(status));
}

static uint64_t fork_until_deadline()
{
    struct worker *spare = &run.workers[run.options->threads];
    uint64_t forks = 0;
    do {
        double due = (double)forks / (double)run.options->forks;
        if (due >= run.options->duration)
            break;
        double early = due - seconds_since(run.outcome->started_ns);
        if (early > 0)
            sleep_seconds(early);
        fork_once(spare);
        forks++;
    } while (now_ns() < run.deadline_ns);
    worker_empty(spare);
    return forks;
}

static void total_the_workers(double *figures)
{
    struct worker total = {};
    for (const struct worker *each = run.workers; each < run.workers + run.options->threads;
         each++) {
        total.operations += each->operations;
        total.frees += each->frees;
        total.cross_frees += each->cross_frees;
        total.evictions += each->evictions;
        total.refusals += each->refusals;
        total.threads_started += each->threads_started;
        if (each->finished_ns > total.finished_ns)
            total.finished_ns = each->finished_ns;
        histogram_merge(&total.latency, &each->latency);
    }
    figures[OPERATIONS] = (double)total.operations;
    figures[SPEED] =
        figures[OPERATIONS] * 1e9 / (double)(total.finished_ns - run.outcome->started_ns);
    figures[CROSS_PERCENT] = 100 * (double)total.cross_frees / (double)total.frees;
    figures[P99_NS] = histogram_quantile(&total.latency, 0.99);
    figures[P999_NS] = histogram_quantile(&total.latency, 0.999);
    figures[P9999_NS] = histogram_quantile(&total.latency, 0.9999);
    figures[THREADS_STARTED] = (double)total.threads_started;
    if (mtpool_get_option(MTPOOL_OPT_LIMIT)) {
        figures[EVICTIONS] = (double)total.evictions;
        figures[REFUSALS] = (double)total.refusals;
    }
}

/* Holds the library's statistics to what the workers have, and to the limit. */
static mtpool_stats audit()
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    size_t held = 0;
    for (size_t i = 0; i < run.options->threads; i++)
        held += worker_usable_bytes(&run.workers[i]);
    if (stats.live_bytes != held)
        fail("wrong accounts: live_bytes is %zu, but %zu are held", stats.live_bytes, held);
    size_t limit = mtpool_get_option(MTPOOL_OPT_LIMIT);
    if (limit && stats.live_bytes + stats.cached_bytes > limit)
        fail("over the limit of %zu: live_bytes is %zu and cached_bytes %zu", limit,
             stats.live_bytes, stats.cached_bytes);
    return stats;
}

static void run_load(bool on_mtpool)
{
    size_t threads = run.options->threads;
    double *figures = run.outcome->figures;
    pthread_barrier_init(&run.barrier, nullptr, (unsigned)threads + 1);
    for (size_t i = 0; i < threads; i++)
        start_thread(begin, &run.workers[i]);
    meet();
    /* The watcher may wait long for a CPU once all the threads are let go. */
    run.outcome->resident[0] = resident_bytes(getpid());
    run.outcome->started_ns = now_ns();
    run.deadline_ns = run.outcome->started_ns + (uint64_t)(run.options->duration * 1e9);
    meet();

    if (run.options->forks)
        figures[FORKS] = (double)fork_until_deadline();

    meet();
    total_the_workers(figures);
    if (on_mtpool) {
        mtpool_stats stats = audit();
        figures[CACHED] = (double)stats.cached_bytes;
        figures[REFILLS] = (double)stats.refills;
        figures[FLUSHES] = (double)stats.flushes;
        figures[LOCK_WAITS] = (double)stats.lock_waits;
    }
    meet();

    for (size_t i = 0; i < threads; i++)
        pthread_join(run.workers[i].thread, nullptr);
    if (on_mtpool)
        audit();
}

pid_t run_start(const struct options *options, const struct contender *contender,
                struct outcome *outcome)
{
    for (enum figure figure = 0; figure < FIGURES; figure++)
        outcome->figures[figure] = NAN;
    pid_t child = fork_bound_child();
    if (child != 0)
        return child;

    if (contender->allocator == ON_MALLOC) {
        mtpool_set_option(MTPOOL_OPT_STATS, 0);
        mtpool_set_option(MTPOOL_OPT_LIMIT, 0);
    }
    if (contender->sets_batch)
        mtpool_set_option(MTPOOL_OPT_BATCH, contender->batch);
    if (options->limit)
        mtpool_set_option(MTPOOL_OPT_LIMIT, options->limit);
    run.options = options;
    run.outcome = outcome;
    run.workers = workers_create(options, contender->allocator, outcome);
    run_load(contender->allocator == ON_MTPOOL);
    exit(EXIT_SUCCESS);
}

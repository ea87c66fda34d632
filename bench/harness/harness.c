#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spy.h"

constexpr int THREADED_WAIT_SECONDS = 3;

struct options options = {.live = 1, .work = 1};

/* ---- Inputs ---- */

static uint64_t seed_for(uint64_t purpose)
{
    uint64_t bits = (purpose + 1) * 0x9e3779b97f4a7c15U + options.variant;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return bits;
}

static size_t scaled(size_t count, double factor)
{
    size_t result = (size_t)((double)count * factor);
    return result ? result : 1;
}

size_t varied(size_t count)
{
    uint64_t random = seed_for(count);
    return options.variant ? count - count / 2 + random_below(&random, count) : count;
}

size_t live_count(size_t usual)
{
    return scaled(varied(usual), options.live);
}

size_t work_count(size_t usual)
{
    return scaled(usual, options.work);
}

unsigned thread_count(unsigned usual)
{
    return options.threads ? options.threads : usual;
}

size_t wait_seconds(size_t with_one_thread)
{
    return options.idle_thread ? THREADED_WAIT_SECONDS : with_one_thread;
}

struct sizes size_range(uint32_t smallest)
{
    uint32_t largest = LARGEST_SIZE;
    if (options.variant) {
        uint64_t random = seed_for(0);
        smallest += random_below(&random, 32);
        largest -= random_below(&random, 72);
    }
    return (struct sizes){smallest, largest - smallest + 1};
}

/* ---- Threads ---- */

struct thread {
    struct worker worker;
    pthread_t handle;
    void (*body)(struct worker *);
};

static pthread_barrier_t barrier;

static void *stay_idle(void *unused)
{
    while (pause() < 0)
        continue;
    return unused;
}

void start_idle_thread()
{
    pthread_t handle;
    if (pthread_create(&handle, nullptr, stay_idle, nullptr) != 0)
        fail("cannot start a thread");
}

static void *run_body(void *argument)
{
    struct thread *thread = argument;
    thread->body(&thread->worker);
    return nullptr;
}

/* Returns the workers' sums, from the first start to the last stop. */
static struct worker run_team(unsigned threads, void (*body)(struct worker *), void *shared)
{
    struct thread *team = map_zeroed(threads * sizeof *team);
    pthread_barrier_init(&barrier, nullptr, threads);
    for (unsigned i = 0; i < threads; i++) {
        team[i].body = body;
        team[i].worker =
            (struct worker){.index = i, .threads = threads, .seed = seed_for(i), .shared = shared};
        if (pthread_create(&team[i].handle, nullptr, run_body, &team[i]) != 0)
            fail("cannot start a thread");
    }

    struct worker total = {.started_ns = UINT64_MAX};
    for (unsigned i = 0; i < threads; i++) {
        const struct worker *worker = &team[i].worker;
        pthread_join(team[i].handle, nullptr);
        if (worker->started_ns < total.started_ns)
            total.started_ns = worker->started_ns;
        if (worker->stopped_ns > total.stopped_ns)
            total.stopped_ns = worker->stopped_ns;
        total.operations += worker->operations;
        total.checksum += worker->checksum;
    }
    pthread_barrier_destroy(&barrier);
    return total;
}

void run_workers(unsigned threads, void (*body)(struct worker *), void *shared)
{
    run_team(threads, body, shared);
}

/* Wall time is multiplied by the cores in use, so that perfect scaling shows as a flat line. */
void time_workers(unsigned threads, void (*body)(struct worker *), void *shared)
{
    struct worker total = run_team(threads, body, shared);
    cpu_set_t usable;
    sched_getaffinity(0, sizeof usable, &usable);
    unsigned cores = (unsigned)CPU_COUNT(&usable);
    uint64_t core_ns = (total.stopped_ns - total.started_ns) * (threads < cores ? threads : cores);

    report("ns", (double)core_ns / (double)total.operations);
    report("operations", (double)total.operations);
    report("checksum", (uint32_t)total.checksum);
    report("peak_mib", peak_resident_mib());
}

void meet()
{
    pthread_barrier_wait(&barrier);
}

void start_clock(struct worker *worker)
{
    meet();
    if (spy_watch)
        spy_watch(true);
    worker->started_ns = now_ns();
}

void stop_clock(struct worker *worker, uint64_t operations, uint64_t checksum)
{
    worker->stopped_ns = now_ns();
    worker->operations = operations;
    worker->checksum = checksum;
    meet(); /* an early exit would be timed as part of the others' work */
    if (spy_watch)
        spy_watch(false);
}

/* ---- The system ---- */

uint64_t now_ns()
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

void sleep_until(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
}

void *map_zeroed(size_t bytes)
{
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        fail("cannot map a table");
    return memory;
}

uint32_t *shuffled_indexes(size_t count, uint64_t seed)
{
    uint32_t *indexes = map_zeroed(count * sizeof *indexes);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = random_below(&seed, i + 1);
        indexes[i] = indexes[other];
        indexes[other] = i;
    }
    return indexes;
}

/* Without stdio, which would call the allocator that is being watched. */
static double status_mib(const char *field)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(file, status, sizeof status - 1) > 0 ? strstr(status, field) : nullptr;
    if (!line)
        fail("cannot read /proc/self/status");
    close(file);
    return (double)strtoul(line + strlen(field), nullptr, 10) / 1024;
}

double resident_mib()
{
    return status_mib("VmRSS:");
}

double peak_resident_mib()
{
    return status_mib("VmHWM:");
}

void report(const char *name, double value)
{
    printf("%s %.12g\n", name, value);
}

void fail(const char *reason)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, reason);
    _exit(EXIT_FAILURE);
}

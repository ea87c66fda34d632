/* A server's day in a quarter of a minute: bursts, and lulls with light traffic. One thread samples
 * the memory held while two serve. */
#include <stdio.h>

#include "list.h"
#include "workloads.h"

constexpr int SERVERS = 2;
constexpr int TICKS_PER_SECOND = 100;
constexpr int TICKS_PER_SAMPLE = 20;
constexpr int PERIOD = 6 * TICKS_PER_SECOND; /* a burst begins a second into each */
constexpr int RISE_START = TICKS_PER_SECOND;
constexpr int RISE_TICKS = TICKS_PER_SECOND / 2;
constexpr int FALL_START = 2 * TICKS_PER_SECOND;
constexpr int REQUEST_BLOCKS = 300;
constexpr int SESSIONS = 500; /* long-lived blocks, of which each tick replaces one */

static const size_t burst_mib[] = {300, 120, 400};
constexpr int TICKS = PERIOD * sizeof burst_mib / sizeof *burst_mib;

static void await_tick(const struct worker *worker, size_t tick)
{
    sleep_until(worker->started_ns + tick * work_count(SECOND_NS / TICKS_PER_SECOND));
}

static void serve(struct worker *worker)
{
    const struct sizes sizes = node_sizes();
    struct node *sessions[SESSIONS] = {};
    struct node *backlog[RISE_TICKS] = {};
    uint64_t random = worker->seed;

    for (size_t tick = 0; tick < TICKS; tick++) {
        await_tick(worker, tick);
        size_t phase = tick % PERIOD;
        size_t burst_blocks = live_count(burst_mib[tick / PERIOD] * MIB / mean_size(sizes));
        if (phase - RISE_START < RISE_TICKS)
            backlog[phase - RISE_START] =
                build_list(burst_blocks / SERVERS / RISE_TICKS, &random, sizes);
        if (phase - FALL_START < RISE_TICKS)
            free_list(backlog[phase - FALL_START]);

        struct node *request =
            build_list(1 + random_below(&random, REQUEST_BLOCKS), &random, sizes);
        struct node **session = &sessions[random_below(&random, SESSIONS)];
        free_list(*session);
        *session = build_list(1, &random, sizes);
        free_list(request);
    }
}

/* Each result is named for its time in seconds. */
static void sample(struct worker *worker)
{
    for (size_t tick = 0; tick < TICKS; tick += TICKS_PER_SAMPLE) {
        char name[16];
        await_tick(worker, tick);
        snprintf(name, sizeof name, "%.1f", (double)tick / TICKS_PER_SECOND);
        report(name, held_mib());
    }
}

static void take_part(struct worker *worker)
{
    start_clock(worker);
    if (worker->index < SERVERS)
        serve(worker);
    else
        sample(worker);
}

void run_bursts()
{
    run_workers(SERVERS + 1, take_part, nullptr);
}

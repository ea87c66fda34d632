/* real time: three threads share a CPU. The lowest allocates without pause, and the middle one
 * preempts it, perhaps inside a lock. How long does the highest then take over its own blocks? */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "list.h"
#include "workloads.h"

enum role { LOW, MIDDLE, HIGH, ROLES };
constexpr int RUN_MS = 1200;
constexpr int SPIN_NS = 20 * MS_NS;
constexpr int PAUSE_NS = 3 * MS_NS;
constexpr int LOW_BLOCKS = 20000;
constexpr int HIGH_BLOCKS = 6000;

struct scene {
    cpu_set_t cpu;
    uint64_t end_ns, worst_ns;
    atomic_bool refused;
};

static uint64_t time_request(size_t blocks, uint64_t *random)
{
    uint64_t started_ns = now_ns();
    free_list(build_list(blocks, random, (struct sizes){64, 1}));
    return now_ns() - started_ns;
}

static void play_role(struct worker *worker)
{
    struct scene *scene = worker->shared;
    enum role role = (enum role)worker->index;
    struct sched_param priority = {.sched_priority = (int)role};
    if (sched_setaffinity(0, sizeof scene->cpu, &scene->cpu) != 0 ||
        (role != LOW && pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority) != 0))
        scene->refused = true;
    time_request(HIGH_BLOCKS, &worker->seed); /* takes the cold start's page faults */

    meet();
    while (!scene->refused && now_ns() < scene->end_ns) {
        if (role == LOW) {
            time_request(LOW_BLOCKS, &worker->seed);
        } else if (role == MIDDLE) {
            sleep_until(now_ns() + SPIN_NS / 2);
            for (uint64_t until_ns = now_ns() + SPIN_NS; now_ns() < until_ns;)
                continue;
        } else {
            sleep_until(now_ns() + PAUSE_NS);
            uint64_t ns = time_request(HIGH_BLOCKS, &worker->seed);
            scene->worst_ns = ns > scene->worst_ns ? ns : scene->worst_ns;
        }
    }
}

void run_real_time()
{
    struct scene scene = {.end_ns = now_ns() + (uint64_t)work_count(RUN_MS) * MS_NS};
    CPU_SET((size_t)sched_getcpu(), &scene.cpu);
    run_workers(ROLES, play_role, &scene);
    report("refused", scene.refused);
    report("worst_ms", (double)scene.worst_ns / MS_NS);
}

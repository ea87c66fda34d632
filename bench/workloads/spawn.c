/* spawn: short-lived threads, each with a few thousand blocks. */
#include <pthread.h>

#include "list.h"
#include "workloads.h"

constexpr int USUAL_BLOCKS = 3000;
constexpr int OPERATIONS = 4000000;

struct job {
    size_t blocks;
    struct sizes sizes;
    uint64_t random, sum;
};

static void *do_job(void *argument)
{
    struct job *job = argument;
    uint64_t random = job->random;
    job->sum += free_list(build_list(job->blocks, &random, job->sizes));
    job->random = random;
    return nullptr;
}

static void spawn_jobs(struct worker *worker)
{
    struct job job = {live_count(USUAL_BLOCKS), node_sizes(), worker->seed, 0};
    size_t jobs = work_count(OPERATIONS / worker->threads / job.blocks);

    start_clock(worker);
    for (size_t i = 0; i < jobs; i++) {
        pthread_t thread;
        if (pthread_create(&thread, nullptr, do_job, &job) != 0)
            fail("cannot start a thread");
        pthread_join(thread, nullptr);
    }
    stop_clock(worker, jobs * job.blocks, job.sum);
}

void run_spawn()
{
    time_workers(thread_count(2), spawn_jobs, nullptr);
}

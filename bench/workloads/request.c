/* request: takes a few dozen structs of known types, drops them all, and repeats. */
#include "harness/door.h"
#include "workloads.h"

constexpr int TYPES = 4;
constexpr int USUAL_PARTS = 9;
constexpr int OPERATIONS = 30000000;

/* Always inlined, so that each size is a constant, as a sizeof would be. */
INLINE void serve(struct worker *worker, size_t size_a, size_t size_b, size_t size_c, size_t size_d)
{
    size_t parts = live_count(USUAL_PARTS);
    size_t requests = work_count(OPERATIONS / worker->threads / TYPES / parts);
    void *(*held)[TYPES] = map_zeroed(parts * sizeof *held);
    uint64_t sum = 0;

    start_clock(worker);
    door_mark();
    for (size_t request = 0; request < requests; request++) {
        for (size_t i = 0; i < parts; i++) {
            held[i][0] = new_block(size_a, request);
            held[i][1] = new_block(size_b, i);
            held[i][2] = new_block(size_c, request);
            held[i][3] = new_block(size_d, i);
        }
        for (size_t i = 0; i < parts; i++) {
            sum += consume(held[i][0], size_a);
            sum += consume(held[i][1], size_b);
            sum += consume(held[i][2], size_c);
            sum += consume(held[i][3], size_d);
        }
        door_rewind();
    }
    stop_clock(worker, requests * parts * TYPES, sum);
}

static void serve_requests(struct worker *worker)
{
    if (options.variant % 3 == 0)
        serve(worker, 24, 40, 64, 112);
    else if (options.variant % 3 == 1)
        serve(worker, 16, 48, 48, 128);
    else
        serve(worker, 8, 32, 56, 88);
}

void run_request()
{
    time_workers(thread_count(2), serve_requests, nullptr);
}

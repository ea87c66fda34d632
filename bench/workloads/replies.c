/* replies: a dozen buffers grow side by side by realloc, some to 1 MiB. */
#include "spread.h"
#include "workloads.h"

constexpr int USUAL_REPLIES = 12;
constexpr int FIRST_SIZE = 64;
constexpr int OPERATIONS = 1800000;

struct reply {
    void *buffer;
    size_t size, final_size;
};

static struct reply begin_reply(uint64_t *random)
{
    size_t final_size = draw_size(random, SIZES_BETWEEN(256, MIB));
    uint64_t first_word = final_size;
    return (struct reply){new_filled(FIRST_SIZE, first_word), FIRST_SIZE, final_size};
}

/* By half, as growing strings and vectors commonly do. */
static void grow(struct reply *reply)
{
    size_t size = reply->size + reply->size / 2;
    if (size > reply->final_size)
        size = reply->final_size;
    uintptr_t *buffer = door_realloc(reply->buffer, size);
    reply->buffer = filled(buffer, reply->size - 1, size, buffer ? *buffer + 1 : 0);
    reply->size = size;
}

/* An operation is one call of realloc, or the end of one reply and the start of the next. */
static void write_replies(struct worker *worker)
{
    size_t count = live_count(USUAL_REPLIES);
    size_t steps = work_count(OPERATIONS / worker->threads);
    struct reply *replies = map_zeroed(count * sizeof *replies);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        replies[i] = begin_reply(&random);

    start_clock(worker);
    for (size_t step = 0; step < steps; step++) {
        struct reply *reply = &replies[random_below(&random, count)];
        if (reply->size < reply->final_size) {
            grow(reply);
        } else {
            sum += consume_any(reply->buffer);
            *reply = begin_reply(&random);
        }
    }
    stop_clock(worker, steps, sum);
}

void run_replies()
{
    time_workers(thread_count(2), write_replies, nullptr);
}

/* aged: a million blocks are freed in random order, a few survive; new lists are built and walked
 * in the heap that this leaves. */
#include "list.h"
#include "workloads.h"

constexpr int USUAL_BLOCKS = 1000000;
constexpr int BLOCKS_PER_SURVIVOR = 100;
constexpr int LISTS = 2;
constexpr int WALKS = 2;

static void age_and_reuse(struct worker *worker)
{
    const struct sizes sizes = node_sizes();
    size_t count = live_count(USUAL_BLOCKS / worker->threads);
    size_t survivors = count / varied(BLOCKS_PER_SURVIVOR);
    size_t lists = work_count(LISTS);
    uint64_t random = worker->seed;
    uint64_t sum = 0;
    uint32_t *order = shuffled_indexes(count, ~random);
    void **nodes = map_zeroed(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++)
        nodes[i] = nodes; /* takes the table's page faults before the clock starts */

    start_clock(worker);
    door_mark();
    for (size_t i = 0; i < count; i++)
        nodes[i] = new_node(random_size(&random, sizes));
    for (size_t i = survivors; i < count; i++)
        sum += free_list(nodes[order[i]]);

    for (size_t i = 0; i < lists; i++) {
        door_rewind(); /* nothing reads the survivors, so the floor may write over them */
        struct node *list = build_list(count, &random, sizes);
        for (int walk = 0; walk < WALKS; walk++) {
            sum += walk_list(list);
            __asm__ volatile("" ::: "memory"); /* or the walks would be merged */
        }
        sum += free_list(list);
    }
    stop_clock(worker, count * (1 + lists), sum);
}

void run_aged()
{
    time_workers(thread_count(2), age_and_reuse, nullptr);
}

/* documents: builds some tens of MiB of the usual sizes, part of it by calloc, and drops it all. */
#include "spread.h"
#include "workloads.h"

constexpr int USUAL_BLOCKS = 150000;
constexpr int BLOCKS_PER_CALLOC = 4;
constexpr int DOCUMENTS = 32;

static void *build_document(size_t blocks, uint64_t *random)
{
    uintptr_t first = 0;
    uintptr_t *link = &first;
    for (size_t i = 0; i < blocks; i++) {
        size_t size = draw_size(random, USUAL_SIZES);
        void *block = i % BLOCKS_PER_CALLOC ? door_alloc_any(size) : door_calloc_any(size);
        *link = (uintptr_t)filled(block, 0, size, 0);
        link = block;
    }
    return (void *)first;
}

static void build_and_drop(struct worker *worker)
{
    size_t blocks = live_count(USUAL_BLOCKS);
    size_t documents = work_count(DOCUMENTS);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    start_clock(worker);
    for (size_t i = 0; i < documents; i++)
        sum += free_chain_any(build_document(blocks, &random));
    stop_clock(worker, documents * blocks, sum);
}

void run_documents()
{
    time_workers(thread_count(2), build_and_drop, nullptr);
}

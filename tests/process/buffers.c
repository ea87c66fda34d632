/* What blocks above 128 bytes cost in memory, when the pool serves them. */
#include "work.h"

#include <sys/mman.h>

static void start()
{
    serve_every_size();
    start_measuring();
}

static void *written(void *block, size_t size)
{
    CHECK(block);
    return memset(block, 1, size);
}

CASE(buffers, a_small_program_with_many_sizes_stays_small)
{
    start();
    size_t live = 0;
    for (size_t size = 16; size <= 64 * KIB; live += size, size += size / 2)
        written(door_alloc(size), size);
    CHECK_LE(growth(), live + MIB);
}

/* By then the heap is large enough for huge pages, one of which would be 2 MiB for each touch. */
CASE(buffers, barely_touched_ones_stay_barely_resident)
{
    start();
    CHECK(chain_new(8 * MIB, 128));
    size_t before = growth();
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 4) {
        for (int i = 0; i < 2; i++) {
            char *block = i ? door_calloc(1, size) : door_alloc(size);
            CHECK(block);
            ((volatile char *)block)[0] = ((volatile char *)block)[size - 1] = 1;
        }
    }
    CHECK_LE(growth(), before + 6 * MIB);
}

CASE(buffers, a_huge_one_grows_without_being_copied)
{
    start();
    void *block = door_alloc(40 * MIB);
    CHECK(block);
    fill(block, 100, 1);
    CHECK((block = door_realloc(block, 200 * MIB)) && holds(block, 100, 1));
    CHECK_LE(growth(), 6 * MIB);
    door_free(block);
}

/* Advice for a part makes several mappings of it, which the system will not resize as one. */
CASE(buffers, a_huge_one_grows_after_the_program_has_split_its_mapping)
{
    start();
    size_t mapped = mapped_bytes();
    char *block = door_alloc(40 * MIB);
    CHECK(block);
    fill(block, 40 * MIB, 1);
    CHECK(madvise(block + 8 * MIB - (uintptr_t)block % MIB, 8 * MIB, MADV_DONTDUMP) == 0);
    CHECK((block = door_realloc(block, 80 * MIB)) && holds(block, 40 * MIB, 1));
    ((volatile char *)block)[80 * MIB - 1] = 1;
    door_free(block);
    CHECK_LE(mapped_bytes(), mapped + 16 * MIB);
    check_nothing_stranded();
}

CASE(buffers, a_run_grows_in_place_where_there_is_room)
{
    serve_every_size();
    void *block = door_alloc(MIB);
    size_t moves = 0;
    for (size_t size = MIB; size <= 8 * MIB; size += 64 * KIB) {
        size_t before = unknown((uintptr_t)block);
        CHECK((block = door_realloc(block, size)));
        moves += unknown((uintptr_t)block) != before;
    }
    CHECK_LE(moves, 8);
    door_free(block);
}

CASE(buffers, aligned_ones_leave_no_holes)
{
    start();
    for (size_t size = 4 * KIB; size <= 256 * KIB; size *= 4)
        for (size_t i = 0; i < 8 * MIB / size; i++)
            written(door_aligned_alloc(size, size), size);
    CHECK_LE(stats_now().committed_bytes, 40 * MIB);
    CHECK_LE(growth(), 40 * MIB);
}

CASE(buffers, are_reused_without_page_faults)
{
    start();
    void *blocks[20];
    size_t before = 0;
    for (int round = 0; round < 105; round++) {
        if (round == 5)
            before = page_faults();
        for (size_t i = 0; i < COUNT(blocks); i++)
            blocks[i] = written(door_alloc(64 * KIB), 64 * KIB);
        for (size_t i = 0; i < COUNT(blocks); i++)
            door_free(blocks[i]);
    }
    CHECK_LE(page_faults() - before, 500);
}

/* The last block survives, which would keep the whole of an arena that is the thread's own. */
static void peak_in_turn()
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    struct link *chain = chain_new(16 * MIB, 16 * KIB);
    CHECK(chain);
    for (struct link *link = chain; link; link = link->next)
        written(link + 1, 16 * KIB - sizeof *link);
    chain_free(chain->next);
    pthread_mutex_unlock(&turn);
}

CASE(buffers, threads_do_not_each_keep_their_peak)
{
    start();
    struct crowd crowd = crowd_park(8, peak_in_turn, nullptr);
    CHECK_LE(growth(), 50 * MIB);
    crowd_wake_and_join(crowd);
}

CASE(buffers, and_small_blocks_use_each_others_pages)
{
    start();
    const size_t sizes[] = {64, 32 * KIB, 128, MIB, 96};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct link *phase = chain_new(64 * MIB, sizes[i]);
        for (struct link *link = phase; link; link = link->next)
            written(link + 1, sizes[i] - sizeof *link);
        CHECK_LE(growth(), 64 * MIB / 100 * 120);
        chain_free(phase);
    }
}

/* Correct programs that look suspect, or that come close to the limit. None may be stopped or
 * refused. */
#include "work.h"

#include <sys/mman.h>

/* ---- A live block holds what it held when it was free, as after a copy of unset bytes ---- */

static uint64_t first_word(size_t address)
{
    return *(volatile uint64_t *)address;
}

/* Reading a free block stands in for the longer way by which its bytes reach a program. */
static void free_blocks_that_look_free(size_t size)
{
    enum { BLOCKS = 300 };
    size_t addresses[BLOCKS];
    uint64_t words[BLOCKS];
    void *blocks[BLOCKS], *anchor = door_alloc(size);
    for (size_t i = 0; i < BLOCKS; i++)
        CHECK((addresses[i] = unknown((uintptr_t)door_alloc(size))));
    for (size_t i = 0; i < BLOCKS; i++) {
        door_free((void *)unknown(addresses[i]));
        words[i] = first_word(addresses[i]);
    }
    size_t matches = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        CHECK((blocks[i] = door_alloc(size)));
        for (size_t j = 0; j < BLOCKS; j++) {
            if (addresses[j] == unknown((uintptr_t)blocks[i])) {
                *(volatile uint64_t *)blocks[i] = words[j];
                matches++;
            }
        }
    }
    CHECK_LE(1, matches);
    for (size_t i = 0; i < BLOCKS; i++) {
        if (i % 3 == 0)
            door_free(blocks[i]);
        else if (i % 3 == 1)
            door_free_sized(blocks[i], size);
        else
            door_free(door_realloc(blocks[i], size + i % 2 * 100));
    }
    door_free(anchor);
}

CASE(stale_mark, in_a_live_block_is_no_double_free)
{
    struct crowd others = crowd_park(2, warm_every_bucket, churn);
    for (size_t size = 16; size <= 128; size += 16)
        free_blocks_that_look_free(size);
    crowd_wake_and_join(others);
    check_nothing_stranded();
}

CASE(stale_mark, in_a_live_buffer_is_no_double_free)
{
    serve_every_size();
    for (size_t size = 200; size <= 20 * KIB; size *= 3)
        free_blocks_that_look_free(size);
    check_nothing_stranded();
}

CASE(stale_mark, in_a_live_object_is_no_double_free)
{
    for (size_t max = 0; max <= 10; max += 10) {
        mtpool_objpool *pool =
            mtpool_objpool_create(&(mtpool_objpool_config){.size = 32, .max = max});
        CHECK(pool && mtpool_objpool_alloc(pool));
        size_t address = unknown((uintptr_t)mtpool_objpool_alloc(pool));
        mtpool_objpool_free(pool, (void *)unknown(address));
        uint64_t word = first_word(address);
        void *object = mtpool_objpool_alloc(pool);
        *(volatile uint64_t *)object = word;
        mtpool_objpool_free(pool, object);
        CHECK_EQ(mtpool_objpool_count(pool), 1);
        mtpool_objpool_destroy(pool);
    }
    check_nothing_stranded();
}

/* Rows are cut up into pieces of their own, over the same memory, with whatever the rows held. */
CASE(stale_mark, copied_from_unset_bytes_is_no_double_free)
{
    enum { PIECES = 20000, PIECE = 16, IN_A_ROW = 4 };
    static char contents[PIECES][PIECE];
    static void *blocks[PIECES];
    for (size_t round = 0; round < scaled(50); round++) {
        for (size_t i = 0; i < PIECES; i += IN_A_ROW) {
            CHECK((blocks[i] = door_alloc(IN_A_ROW * PIECE)));
            memcpy(contents[i], (void *)unknown((uintptr_t)blocks[i]), IN_A_ROW * PIECE);
        }
        for (size_t i = 0; i < PIECES; i += IN_A_ROW)
            door_free(blocks[i]);
        for (size_t i = 0; i < PIECES; i++) {
            CHECK((blocks[i] = door_alloc(PIECE)));
            memcpy(blocks[i], contents[i], PIECE);
        }
        for (size_t i = 0; i < PIECES; i++)
            door_free(blocks[i]);
    }
    check_nothing_stranded();
}

/* ---- The limit ---- */

static void use_at_most_25_kib(size_t number)
{
    static thread_local size_t turn;
    size_t size = 8 + (number + turn++) * 8 % 128;
    chain_free(chain_new(200 * size, size));
}

/* The workers' caches would fill the limit, and fill again as soon as they are emptied. */
static void ask_for_half_the_limit()
{
    set_option(MTPOOL_OPT_LIMIT, 4 * MIB);
    struct crowd workers = crowd_repeat(32, use_at_most_25_kib);
    for (size_t i = 0; i < scaled(20); i++) {
        let_others_run();
        void *block = door_alloc(2 * MIB);
        CHECK(block);
        door_free(block);
    }
    crowd_stop(workers);
    CHECK_EQ(stats_now().failures, 0);
}

CASE(limit, grants_what_fits_while_other_threads_refill)
{
    ask_for_half_the_limit();
}

CASE(limit, grants_a_run_that_fits_while_other_threads_refill)
{
    serve_every_size();
    ask_for_half_the_limit();
}

/* Locked memory is paged in as it is mapped, so a request that is tried first shows in the peak. */
CASE(limit, refuses_a_block_before_it_is_resident)
{
    needs_true_memory_figures();
    set_option(MTPOOL_OPT_LIMIT, 128 * MIB);
    void *held = door_alloc(100 * MIB), *small = door_alloc(1000);
    CHECK(held && small);
    skip_if(mlockall(MCL_FUTURE) != 0, "may not lock memory");
    size_t peak = number_in_file("/proc/self/status", "VmHWM:") * KIB;
    for (size_t size = 64 * MIB; size <= 256 * MIB; size *= 4) {
        CHECK(!door_calloc(1, size) && errno == ENOMEM);
        CHECK(!door_alloc(size) && !door_aligned_alloc(4 * KIB, size));
        CHECK(!door_realloc(small, size));
    }
    CHECK_LE(number_in_file("/proc/self/status", "VmHWM:") * KIB, peak + 16 * MIB);
    door_free(small);
    door_free(held);
}

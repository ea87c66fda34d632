/* Object pools across threads and fork, and what they cost. */
#include "work.h"

#include <stdlib.h>

static mtpool_objpool *pool;

static mtpool_objpool *new_pool(size_t size, size_t initial, size_t max)
{
    mtpool_objpool *made = mtpool_objpool_create(
        &(mtpool_objpool_config){.size = size, .initial = initial, .max = max});
    CHECK(made);
    return made;
}

static void cycle(mtpool_objpool *used, size_t count, size_t size)
{
    void *objects[200];
    for (size_t i = 0; i < count; i++) {
        CHECK((objects[i] = mtpool_objpool_alloc(used)));
        fill(objects[i], size, (uintptr_t)objects + i);
    }
    for (size_t i = 0; i < count; i++) {
        CHECK(holds(objects[i], size, (uintptr_t)objects + i));
        mtpool_objpool_free(used, objects[i]);
    }
}

static void cycle_the_pool()
{
    cycle(pool, 200, 32);
}

enum { RIVALS = 4, PLACES = 32 };

/* A thread claims a place in this count before it allocates, and leaves it after it has freed. So
 * the pool is often asked for its very last object, wherever that was freed. */
static atomic_int claimed;

static void take_what_is_left(size_t number)
{
    void *objects[PLACES];
    uint64_t random = number;
    for (size_t round = 0; round < scaled(30000); round++) {
        size_t held = 0;
        for (size_t wanted = 1 + random_below(&random, PLACES); held < wanted; held++) {
            if (claimed++ >= PLACES) {
                claimed--;
                break;
            }
            CHECK((objects[held] = mtpool_objpool_alloc(pool)));
        }
        for (; held > 0; claimed--)
            mtpool_objpool_free(pool, objects[--held]);
    }
}

CASE(objpool, an_allocation_succeeds_whenever_fewer_than_max_are_live)
{
    set_option(MTPOOL_OPT_SHARDS, RIVALS);
    for (size_t initial = 0; initial <= PLACES; initial += PLACES) {
        pool = new_pool(32, initial, PLACES);
        on_threads(RIVALS, take_what_is_left);
        CHECK_EQ(mtpool_objpool_count(pool), 0);
    }
}

static void take_all(size_t)
{
    while (mtpool_objpool_alloc(pool))
        continue;
    CHECK(errno == EAGAIN);
}

CASE(objpool, max_is_exact_though_idle_threads_freed_the_objects)
{
    pool = new_pool(32, 0, 4 * 200);
    struct crowd crowd = crowd_park(4, cycle_the_pool, nullptr);
    on_threads(4, take_all);
    CHECK_EQ(mtpool_objpool_count(pool), 4 * 200);
    CHECK_EQ(stats_now().live_bytes, 4 * 200 * 32);
    crowd_wake_and_join(crowd);
}

enum { SCARCE = 10 };

static void compete_for_objects(size_t)
{
    static atomic_size_t held_by_all;
    for (size_t i = 0; i < scaled(20000); i++) {
        void *objects[SCARCE + 1];
        size_t held = 0;
        for (; (objects[held] = mtpool_objpool_alloc(pool)); held++)
            CHECK_LE(++held_by_all, SCARCE);
        CHECK(errno == EAGAIN);
        held_by_all -= held;
        while (held > 0)
            mtpool_objpool_free(pool, objects[--held]);
    }
}

CASE(objpool, max_is_exact_while_threads_compete)
{
    pool = new_pool(32, 0, SCARCE);
    on_threads(4, compete_for_objects);
    CHECK_EQ(mtpool_objpool_count(pool), 0);
    take_all(0);
    CHECK_EQ(stats_now().live_bytes, SCARCE * 32);
}

CASE(objpool, free_objects_of_a_bounded_one_are_not_live_and_yield_to_the_limit)
{
    pool = new_pool(64, 0, 1000);
    cycle(pool, 200, 64);
    check_nothing_live();
    set_option(MTPOOL_OPT_LIMIT, 64 * KIB);
    cycle(pool, 200, 64);
    size_t bytes;
    chain_free(chain_until_refused(64, &bytes));
    CHECK_EQ(bytes, 64 * KIB);
}

CASE(objpool, a_bounded_one_gives_back_a_spike_that_is_freed_in_any_order)
{
    enum { SPIKE = 1 << 19, ODD_STEP = 100003 };
    void **objects = (void **)calloc(SPIKE, sizeof *objects);
    CHECK(objects);
    set_option(MTPOOL_OPT_SHARDS, 1); /* each keeps a reserve */
    pool = new_pool(128, 0, SPIKE);
    for (size_t i = 0; i < SPIKE; i++)
        CHECK((objects[i] = mtpool_objpool_alloc(pool)));
    for (size_t i = 0; i < SPIKE; i++)
        mtpool_objpool_free(pool, objects[(uint64_t)i * ODD_STEP % SPIKE]);
    free((void *)objects);
    CHECK_LE(stats_now().committed_bytes, 5 * MIB);
    mtpool_trim();
    CHECK_LE(stats_now().committed_bytes, 64 * KIB);
}

static void take_a_hundred()
{
    for (int i = 0; i < 100; i++)
        CHECK(mtpool_objpool_alloc(pool));
}

static void check_no_stale_object(void (*replace)())
{
    pool = new_pool(32, 0, 0);
    struct crowd crowd = crowd_park(4, cycle_the_pool, take_a_hundred);
    CHECK_EQ(mtpool_objpool_count(pool), 0);
    replace();
    CHECK_EQ(stats_now().cached_bytes, 0);

    /* The old objects' memory now holds these, which a stale object would overwrite. */
    static void *mine[4000];
    for (size_t i = 0; i < COUNT(mine); i++)
        fill(mine[i] = mtpool_objpool_alloc(pool), 32, i);
    crowd_wake_and_join(crowd);
    for (size_t i = 0; i < COUNT(mine); i++)
        CHECK(holds(mine[i], 32, i));
    CHECK_EQ(mtpool_objpool_count(pool), COUNT(mine) + 4 * 100);
    mtpool_objpool_destroy(pool);
    check_nothing_stranded();
}

static void destroy_and_create()
{
    mtpool_objpool_destroy(pool);
    pool = new_pool(32, 0, 0);
}

static void reset()
{
    mtpool_objpool_reset(pool);
}

CASE(objpool, a_new_pool_takes_the_place_of_one_that_idle_threads_cached)
{
    check_no_stale_object(destroy_and_create);
}

CASE(objpool, a_reset_takes_back_what_idle_threads_cached)
{
    check_no_stale_object(reset);
}

static void trim(size_t)
{
    mtpool_trim();
}

CASE(objpool, its_count_is_exact_while_another_thread_trims)
{
    pool = new_pool(32, 0, 0);
    take_a_hundred();
    struct crowd trimmer = crowd_repeat(1, trim);
    for (size_t i = 0; i < scaled(10000); i++) {
        mtpool_objpool_free(pool, mtpool_objpool_alloc(pool));
        CHECK_EQ(mtpool_objpool_count(pool), 100);
    }
    crowd_stop(trimmer);
}

static pthread_barrier_t done_with_pool;

static void cycle_and_exit(size_t)
{
    cycle_the_pool();
    pthread_barrier_wait(&done_with_pool);
}

CASE(objpool, is_destroyed_just_as_its_users_exit)
{
    for (size_t i = 0; i < scaled(1000); i++) {
        size_t users = 1 + i % 3;
        pool = new_pool(32, 0, 0);
        pthread_barrier_init(&done_with_pool, nullptr, (unsigned)users + 1);
        struct crowd crowd = crowd_start(users, cycle_and_exit);
        pthread_barrier_wait(&done_with_pool);
        mtpool_objpool_destroy(pool);
        crowd_join(crowd);
        pthread_barrier_destroy(&done_with_pool);
    }
    check_nothing_stranded();
}

static mtpool_objpool *many[60];

static void wander_among_pools(size_t number)
{
    uint64_t random = number;
    for (size_t i = 0; i < scaled(5000); i++) {
        cycle(many[random_below(&random, COUNT(many))], 1 + random_below(&random, 20), 32);
        if (number == 0 && i % 50 == 0)
            mtpool_trim();
    }
}

CASE(objpool, threads_share_more_pools_than_a_cache_has_lists)
{
    for (size_t i = 0; i < COUNT(many); i++)
        many[i] = new_pool(32, 0, 0);
    on_threads(4, wander_among_pools);
    for (size_t i = 0; i < COUNT(many); i++) {
        CHECK_EQ(mtpool_objpool_count(many[i]), 0);
        mtpool_objpool_destroy(many[i]);
    }
    check_nothing_stranded();
}

static void use_a_pool(size_t number)
{
    cycle(many[number], 200, 32);
    for (int i = 0; i < 1000; i++)
        mtpool_objpool_free(many[number], mtpool_objpool_alloc(many[number]));
    mtpool_thread_flush();
}

static void use_and_destroy_the_pools()
{
    for (size_t i = 0; i < 2; i++) {
        use_a_pool(i);
        mtpool_objpool_destroy(many[i]);
    }
    check_nothing_live();
}

/* A child may lose the span that a thread was carrying between two locks; the parent, nothing. */
CASE(objpool, survives_a_fork_while_threads_use_it)
{
    many[0] = new_pool(32, 0, 0);
    many[1] = new_pool(32, 0, 1000);
    struct crowd crowd = crowd_repeat(2, use_a_pool);
    for (size_t i = 0; i < scaled(100); i++)
        in_child(use_and_destroy_the_pools);
    crowd_stop(crowd);
    use_and_destroy_the_pools();
    check_nothing_stranded();
}

CASE(objpool, ten_thousand_small_ones_take_under_8_kib_each)
{
    needs_true_memory_figures();
    size_t before = resident_bytes();
    for (int i = 0; i < 10000; i++) {
        pool = new_pool(32, 0, 0);
        for (int object = 0; object < 20; object++)
            fill(mtpool_objpool_alloc(pool), 32, 1);
    }
    CHECK_LE(resident_bytes() - before, 10000 * 8 * KIB);
}

static size_t faults_in_using(size_t size, size_t count)
{
    static void *objects[50000];
    memset((void *)objects, 0, sizeof objects);
    pool = new_pool(size, count, count);
    size_t before = page_faults();
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++)
            fill(objects[i] = mtpool_objpool_alloc(pool), size, i);
        for (size_t i = 0; i < count; i++)
            mtpool_objpool_free(pool, objects[i]);
    }
    return page_faults() - before;
}

/* The first, tiny pool of each kind pages in the code and the root of the page map. */
CASE(objpool, a_bounded_one_takes_no_page_fault)
{
    needs_true_memory_figures();
    faults_in_using(8, 1000); /* enough for a flush */
    faults_in_using(200 * KIB, 2);
    CHECK_EQ(faults_in_using(100, 300), 0);
    CHECK_EQ(faults_in_using(100, 50000), 0);
    CHECK_EQ(faults_in_using(5000, 100), 0);
    CHECK_EQ(faults_in_using(200 * KIB, 10), 0);
}

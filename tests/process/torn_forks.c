/* A fork that cannot wait for another thread, wherever in the library that one has stopped. */
#include "fork_hooks.h"
#include "inside.h"
#include "stand_in.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static void start()
{
    skip_if(SANITIZED || is_emulated(), "this tool lets no such child go on");
    stand_in.seconds = 1000; /* which makes every patience short */
    serve_every_size();
}

/* ---- What the child does with the heap ---- */

static struct {
    void *blocks[300];
    size_t sizes[300];
    mtpool_objpool *pools[3];
    size_t destructed;
} inherited;

static void count_destruction(void *, void *)
{
    inherited.destructed++;
}

static size_t random_size(uint64_t *random)
{
    return 16 + random_below(random, (size_t)16 << random_below(random, 17));
}

static void make_inheritance()
{
    uint64_t random = 1;
    for (size_t i = 0; i < COUNT(inherited.blocks); i++) {
        CHECK((inherited.blocks[i] = mtpool_alloc(inherited.sizes[i] = random_size(&random))));
        stamp(inherited.blocks[i], inherited.sizes[i], i);
    }
    for (size_t i = 0; i < COUNT(inherited.pools); i++) {
        inherited.pools[i] = mtpool_objpool_create(&(mtpool_objpool_config){
            .size = i < 2 ? 64 : 20 * KIB, .max = i % 2 * 100, .destruct = count_destruction});
        for (int object = 0; object < 50; object++)
            CHECK(mtpool_objpool_alloc(inherited.pools[i]));
    }
}

static mtpool_objpool *busy_pools[3];

/* No new block may overlap another, or an inherited one. */
static void use_the_whole_heap()
{
    static void *blocks[3000];
    uint64_t random = 2;
    check_heap();
    for (size_t i = 0; i < COUNT(blocks); i++) {
        size_t size = i % 8 ? 16 + random_below(&random, 1000) : random_size(&random);
        blocks[i] = i % 5 || !busy_pools[0] ? mtpool_calloc(1, size)
                                            : mtpool_objpool_alloc(busy_pools[i % 3]);
        CHECK(blocks[i] && (i % 5 == 0 || is_zero_where_stamped(blocks[i], size)));
        fill(blocks[i], 16, i);
    }
    mtpool_trim();
    for (size_t i = 0; i < COUNT(blocks); i++)
        CHECK(holds(blocks[i], 16, i));
    for (size_t i = 0; i < COUNT(inherited.blocks); i++) {
        CHECK(has_stamp(inherited.blocks[i], inherited.sizes[i], i));
        mtpool_free(inherited.blocks[i]);
    }
    for (size_t i = 0; i < COUNT(inherited.pools); i++) {
        mtpool_objpool_destroy(inherited.pools[i]);
        mtpool_objpool_destroy(busy_pools[i]);
    }
    CHECK_EQ(inherited.destructed, 50 * COUNT(inherited.pools));
    CHECK_EQ(stats_now().threads, 1);
    check_heap();
}

/* ---- A thread that holds a shard ---- */

static void hold_the_shard()
{
    hold_shard(0);
}

static void let_go_of_the_shard()
{
    let_go_of_shard(0);
}

static void give_everything_back()
{
    for (size_t i = 0; i < COUNT(inherited.blocks); i++)
        mtpool_free(inherited.blocks[i]);
    for (size_t i = 0; i < COUNT(inherited.pools); i++)
        mtpool_objpool_destroy(inherited.pools[i]);
    check_nothing_stranded();
}

static struct crowd start_with_the_shard_held()
{
    start();
    end_if_stuck();
    make_inheritance();
    return crowd_park(1, hold_the_shard, let_go_of_the_shard);
}

CASE(torn_fork, loses_nothing_that_the_other_thread_did_not_have_in_hand)
{
    struct crowd holder = start_with_the_shard_held();
    in_child(use_the_whole_heap);
    in_child(give_everything_back);
    crowd_wake_and_join(holder);
}

static void (*early_event)();

static void allocate_in_hook()
{
    if (early_event)
        early_event();
}

static void add_hook()
{
    CHECK(pthread_atfork(nullptr, nullptr, allocate_in_hook) == 0);
}

RUN_BEFORE_THE_LIBRARY(add_hook)

CASE(torn_fork, is_mended_in_time_for_an_earlier_handler_that_allocates)
{
    struct crowd holder = start_with_the_shard_held();
    early_event = warm_every_bucket;
    in_child(give_everything_back);
    crowd_wake_and_join(holder);
}

static sem_t has_allocated;

static void allocate_and_stay(size_t)
{
    warm_every_bucket();
    sem_post(&has_allocated);
    pause();
}

static void start_a_worker()
{
    sem_init(&has_allocated, 0, 0);
    crowd_start(1, allocate_and_stay);
    sem_wait(&has_allocated);
}

static void check_the_worker_has_its_cache()
{
    CHECK_EQ(stats_now().threads, 2);
    give_everything_back();
}

CASE(torn_fork, is_mended_by_a_thread_that_an_earlier_handler_starts)
{
    struct crowd holder = start_with_the_shard_held();
    early_event = start_a_worker;
    in_child(check_the_worker_has_its_cache);
    crowd_wake_and_join(holder);
    in_child(check_the_worker_has_its_cache);
}

static void do_nothing() {}

static void start_a_worker_and_fork()
{
    early_event = nullptr;
    start_a_worker();
    in_child(do_nothing);
}

CASE(torn_fork, a_child_whose_earlier_handler_forks_keeps_its_own_threads)
{
    skip_if(!CAN_FORK_AT_ONCE, "no handler can fork here");
    struct crowd holder = start_with_the_shard_held();
    early_event = start_a_worker_and_fork;
    in_child(check_the_worker_has_its_cache);
    crowd_wake_and_join(holder);
}

static mtpool_objpool *early_pool;

/* A pop that came before the mending would race with any other thread that does it. */
static void take_an_object_and_find_the_heap_mended()
{
    void *object = mtpool_objpool_alloc(early_pool);
    CHECK(object && !is_shard_held(0));
    mtpool_objpool_free(early_pool, object);
}

CASE(torn_fork, is_mended_before_an_earlier_handler_gets_any_object)
{
    start();
    end_if_stuck();
    make_inheritance();
    early_event = take_an_object_and_find_the_heap_mended;
    for (size_t i = 0; i < 2; i++) {
        early_pool = inherited.pools[i];
        mtpool_objpool_free(early_pool, mtpool_objpool_alloc(early_pool));
        struct crowd holder = crowd_park(1, hold_the_shard, let_go_of_the_shard);
        in_child(give_everything_back);
        crowd_wake_and_join(holder);
    }
}

static void trim(size_t)
{
    mtpool_trim();
}

static void count_the_bounded_pool()
{
    end_if_stuck();
    CHECK_LE(50, mtpool_objpool_count(inherited.pools[1]));
}

CASE(torn_fork, in_a_trim_lets_an_earlier_handler_count_a_bounded_pool)
{
    start();
    end_if_stuck();
    stand_in_cpu = 1;
    make_inheritance();
    mtpool_objpool_free(inherited.pools[1], mtpool_objpool_alloc(inherited.pools[1]));
    struct crowd holder = crowd_park(1, hold_the_shard, let_go_of_the_shard);
    size_t sleeps = sleeps_so_far();
    struct crowd trimmer = crowd_start(1, trim);
    while (sleeps_so_far() == sleeps)
        let_others_run();
    early_event = count_the_bounded_pool;
    in_child(do_nothing);
    crowd_wake_and_join(holder);
    crowd_join(trimmer);
}

/* ---- A thread that a signal stops at any instruction ---- */

static sem_t has_stopped, may_go_on;
static _Atomic pthread_t worker;
static atomic_size_t steps;

static void stop_here(int)
{
    int saved_errno = errno;
    sem_post(&has_stopped);
    while (sem_wait(&may_go_on) != 0) /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
        continue;
    errno = saved_errno;
}

/* With batches of two, nearly all of its time is spent inside the gate. */
static void work_inside(size_t)
{
    static void *blocks[2000], *objects[COUNT(busy_pools)][200];
    static uint64_t random;
    worker = pthread_self();
    size_t pool = random_below(&random, 2), choice = random_below(&random, 2000);
    void **block = &blocks[random_below(&random, COUNT(blocks))];
    void **object = &objects[pool][random_below(&random, COUNT(objects[0]))];
    if (choice == 0) {
        mtpool_trim();
    } else if (choice < 40) {
        mtpool_objpool *brief =
            mtpool_objpool_create(&(mtpool_objpool_config){.size = 48, .max = choice % 2 * 9});
        CHECK(mtpool_objpool_alloc(brief));
        mtpool_objpool_destroy(brief);
    } else if (choice < 500) {
        mtpool_objpool_free(busy_pools[pool], *object);
        *object = *object ? nullptr : mtpool_objpool_alloc(busy_pools[pool]);
    } else if (*block && choice < 1800) {
        mtpool_free(*block);
        *block = nullptr;
    } else {
        CHECK((*block = mtpool_realloc(*block, choice == 1999 ? 33 * MIB : random_size(&random))));
        memset(*block, 1, 16);
    }
    steps++;
}

CASE(torn_fork, leaves_a_whole_heap_wherever_the_other_thread_was)
{
    start();
    set_option(MTPOOL_OPT_BATCH, 2);
    set_option(MTPOOL_OPT_RETAIN, 2 * MIB);
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    make_inheritance();
    for (size_t i = 0; i < COUNT(busy_pools); i++)
        busy_pools[i] =
            mtpool_objpool_create(&(mtpool_objpool_config){.size = 200, .max = i % 2 * 2000});
    sem_init(&has_stopped, 0, 0);
    sem_init(&may_go_on, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_here}, nullptr);
    struct crowd crowd = crowd_repeat(1, work_inside);
    for (int round = 0; round < 150; round++) {
        for (size_t i = 0; i < 2; i++) { /* so that the other's trims have objects to take */
            mtpool_objpool_free(inherited.pools[i], mtpool_objpool_alloc(inherited.pools[i]));
            inherited.destructed = 0;
        }
        for (size_t before = steps; steps - before < 100;)
            let_others_run();
        pthread_kill(worker, SIGUSR1);
        sem_wait(&has_stopped);
        in_child(use_the_whole_heap);
        sem_post(&may_go_on);
    }
    crowd_stop(crowd);
}

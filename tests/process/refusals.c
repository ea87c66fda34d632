/* The system says no: to each call in turn, and to all of a kind. */
#include "stand_in.h"

#include <stdio.h>
#include <sys/mman.h>

/* ---- A tour of everything that needs the system, on which any allocation may fail ---- */

static size_t nulls;

static bool got(const void *block)
{
    CHECK(block || errno == ENOMEM);
    nulls += !block;
    return block;
}

static void free_keeping_errno(void *block)
{
    errno = EDOM;
    mtpool_free(block);
    CHECK(errno == EDOM);
}

static void tour_blocks(size_t size, size_t bytes)
{
    struct link *chain = nullptr, *link;
    for (size_t i = 0; i < bytes / size && got(link = mtpool_calloc(1, size)); i++) {
        CHECK(is_zero(link, 16));
        link->next = chain;
        fill(link + 1, 8, (uintptr_t)link);
        chain = link;
    }
    while ((link = chain)) {
        CHECK(holds(link + 1, 8, (uintptr_t)link));
        chain = link->next;
        free_keeping_errno(link);
    }
}

static void tour_resizes()
{
    void *block = mtpool_aligned_alloc(256, 100), *resized;
    if (!got(block))
        return;
    fill(block, 100, 1);
    for (size_t size = 104; size < 10000; size *= 4) {
        if (got(resized = mtpool_realloc(block, size)))
            block = resized;
        CHECK(holds(block, 100, 1));
    }
    free_keeping_errno(block);
}

static void tour_large_blocks()
{
    tour_blocks(100 * KIB, MIB);
    void *block = nullptr, *resized;
    for (size_t size = MIB; size < 128 * MIB; size *= 3) {
        if (got(resized = mtpool_realloc(block, size))) {
            CHECK(!block || holds(resized, 100, 1));
            fill(block = resized, 100, 1);
        }
    }
    free_keeping_errno(block);
}

static void tour_pool(size_t size, size_t initial, size_t count)
{
    mtpool_objpool *pool =
        mtpool_objpool_create(&(mtpool_objpool_config){.size = size, .initial = initial});
    if (!got(pool))
        return;
    size_t live = 0;
    while (live < count && got(mtpool_objpool_alloc(pool)))
        live++;
    CHECK_EQ(mtpool_objpool_count(pool), live);
    mtpool_objpool_reset(pool);
    got(mtpool_objpool_alloc(pool));
    mtpool_objpool_destroy(pool);
}

static void tour()
{
    tour_blocks(16, 200 * KIB);
    tour_blocks(128, 5 * MIB);
    mtpool_trim();
    tour_blocks(64, 200 * KIB);
    tour_blocks(1000, 3000);
    tour_resizes();
    if (mtpool_get_option(MTPOOL_OPT_MAX_BYTES) == SIZE_MAX)
        tour_large_blocks();
    tour_pool(8, 20000, 100);
    tour_pool(20 * KIB, 2, 3);
}

/* ---- Each call in turn ---- */

static struct {
    enum call call;
    size_t allowed, refused;
    bool *was_reached; /* shared with the parent */
} trial;

static void run_trial()
{
    refuse(trial.call, trial.allowed, trial.refused);
    tour();
    *trial.was_reached = calls_made(trial.call) > trial.allowed;
    refuse_nothing();
    /* One refusal is made good by the retry, and advice is never needed. */
    if (trial.refused == 1 || trial.call == MADVISE)
        CHECK_EQ(nulls, 0);

    nulls = 0;
    tour();
    CHECK_EQ(nulls, 0);
    check_nothing_stranded();
}

/* Each trial is a fresh process. In one, a single call fails; in the next, all from there on. */
static void refuse_each_in_turn(enum call call)
{
    trial.was_reached = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    trial.call = call;
    do {
        printf("after %zu calls\n", trial.allowed);
        fflush(stdout);
        trial.refused = 1;
        in_child(run_trial);
        trial.refused = SIZE_MAX;
        in_child(run_trial);
        trial.allowed += scaled(10) == 10 ? 1 : 3;
    } while (*trial.was_reached);
    CHECK_LE(4, trial.allowed);
}

CASE(refused, each_mmap_in_turn)
{
    refuse_each_in_turn(MMAP);
}

CASE(refused, each_mmap_in_turn_for_every_size)
{
    serve_every_size();
    refuse_each_in_turn(MMAP);
}

CASE(refused, each_madvise_in_turn)
{
    refuse_each_in_turn(MADVISE);
}

CASE(refused, each_malloc_in_turn)
{
    refuse_each_in_turn(MALLOC);
}

CASE(refused, each_malloc_in_turn_in_debug_mode)
{
    set_option(MTPOOL_OPT_DEBUG, 1);
    refuse_each_in_turn(MALLOC);
}

/* ---- All of a kind ---- */

static struct link *parcels[64];
static atomic_size_t next_parcel;

static void free_a_parcel()
{
    errno = EDOM;
    chain_free(parcels[next_parcel++]);
    CHECK(errno == EDOM);
}

CASE(refused, a_cache_for_a_new_thread_that_frees)
{
    for (size_t i = 0; i < COUNT(parcels); i++)
        parcels[i] = chain_new(100 * 64, 64);
    refuse_always(MMAP);
    struct crowd crowd = crowd_park(COUNT(parcels), free_a_parcel, churn);
    CHECK_LE(stats_now().threads, COUNT(parcels) * 3 / 4);
    check_nothing_live();
    refuse_nothing();
    crowd_wake_and_join(crowd);
    check_nothing_stranded();
}

static bool relent(size_t)
{
    refuse_nothing();
    return true;
}

CASE(refused, mmap_or_malloc_until_the_handler_runs)
{
    mtpool_set_oom_handler(relent);
    refuse_always(MMAP);
    mtpool_free(chain_new(64, 64));
    refuse_always(MALLOC);
    mtpool_free(chain_new(640, 640));
    CHECK_EQ(stats_now().oom_calls, 2);
}

CASE(refused, by_the_limit_before_malloc_is_asked)
{
    set_option(MTPOOL_OPT_LIMIT, MIB);
    void *held = mtpool_alloc(MIB / 2);
    refuse_nothing();
    for (size_t size = MIB / 4 * 3; size <= 3 * MIB; size *= 4)
        CHECK(!mtpool_alloc(size) && !mtpool_calloc(1, size) && !mtpool_aligned_alloc(256, size));
    CHECK_EQ(calls_made(MALLOC), 0);
    mtpool_free(held);
}

static void warm_a_bucket()
{
    chain_free(chain_new(20 * 64, 64));
}

CASE(refused, mmap_while_other_caches_and_buckets_hold_free_blocks)
{
    size_t bytes;
    struct crowd crowd = crowd_park(4, warm_a_bucket, nullptr);
    chain_free(chain_new(MIB, 128));
    refuse_always(MMAP);
    struct link *chain = chain_until_refused(128, &bytes);
    CHECK_EQ(bytes, stats_now().committed_bytes);
    chain_free(chain);
    refuse_nothing();
    crowd_wake_and_join(crowd);
}

CASE(refused, a_large_chunk_but_not_a_small_one)
{
    struct link *heap = chain_new(64 * MIB, 128);
    stand_in.largest_mapping = 4 * MIB;
    chain_free(chain_new(16 * MIB, 128));
    CHECK_EQ(stats_now().failures, 0);
    chain_free(heap);
}

/* The page map's records for so many addresses would take a million mappings. */
CASE(refused, a_vast_realloc_before_anything_is_mapped_for_it)
{
    skip_if(sizeof(void *) < 8, "there is no such size");
    serve_every_size();
    needs_true_memory_figures();
    void *block = mtpool_alloc(40 * MIB);
    CHECK(block);
    stamp(block, 40 * MIB, 1);
    stand_in.largest_mapping = 1024 * MIB; /* even where the system overcommits without limit */
    size_t mapped = mapped_bytes();
    refuse_nothing();
    CHECK(!mtpool_realloc(block, (size_t)(1ULL << 46)) && errno == ENOMEM);
    CHECK_LE(calls_made(MMAP), 32);
    CHECK_EQ(mapped_bytes(), mapped);
    CHECK(has_stamp(block, 40 * MIB, 1));
    mtpool_free(block);
    check_nothing_stranded();
}

CASE(refused, madvise_and_munmap_so_that_nothing_counts_as_released)
{
    refuse_always(MADVISE);
    refuse_always(MUNMAP);
    chain_free(chain_new(16 * MIB, 128));
    CHECK_EQ(mtpool_trim(), 0);
    CHECK_LE(16 * MIB, stats_now().committed_bytes);
    tour();
    CHECK_LE(stats_now().peak_committed_bytes, 20 * MIB);
}

static void churn_and_trim(size_t number)
{
    for (size_t i = 0; i < scaled(300); i++) {
        churn();
        if (number == 0)
            mtpool_trim();
    }
}

static void check_threads_work()
{
    on_threads(4, churn_and_trim);
    chain_free(chain_new(8 * MIB, 128));
    check_nothing_stranded();
}

/* Without the fence an owner may be in mid-pop, so its blocks must be left for it to flush. */
CASE(refused, membarrier)
{
    refuse_always(MEMBARRIER);
    struct crowd crowd = crowd_park(2, warm_every_bucket, nullptr);
    size_t cached = stats_now().cached_bytes;
    mtpool_trim();
    CHECK_LE(1, calls_made(MEMBARRIER));
    CHECK_EQ(stats_now().cached_bytes, cached);
    crowd_wake_and_join(crowd);
    check_threads_work();
}

CASE(refused, cpu_numbers_and_random_bits)
{
    set_option(MTPOOL_OPT_SHARDS, 3);
    refuse_always(GETCPU);
    refuse_always(GETAFFINITY);
    refuse_always(GETRANDOM);
    check_threads_work();
    CHECK(calls_made(GETCPU) && calls_made(GETRANDOM));
}

static bool are_keys_gone;

/* The library asks for its key as it is loaded. glibc passes the arguments of main. */
static void take_every_key(int count, char **arguments)
{
    are_keys_gone = count > 1 && strstr(arguments[1], "a_key_for_thread_exit");
    for (pthread_key_t key; are_keys_gone && pthread_key_create(&key, nullptr) == 0;)
        continue;
}
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(int, char **) = take_every_key;

CASE(refused, a_key_for_thread_exit)
{
    skip_if(is_emulated(), "qemu-user has no robust mutexes");
    skip_if(SANITIZED, "ThreadSanitizer does not see a robust mutex pass on from the dead");
    skip_if(!are_keys_gone, "this libc runs nothing before the library");
    check_threads_work();
    CHECK_EQ(stats_now().threads, 1);
}

static void *objects[50000];
static mtpool_objpool *bounded;

static void do_nothing() {}

static void use_every_object()
{
    for (size_t i = 0; i < COUNT(objects); i++)
        CHECK((objects[i] = mtpool_objpool_alloc(bounded)));
    for (size_t i = 0; i < COUNT(objects); i++)
        mtpool_objpool_free(bounded, objects[i]);
}

CASE(refused, everything_once_a_bounded_pool_is_made)
{
    stand_in.seconds = 1000;
    bounded = mtpool_objpool_create(
        &(mtpool_objpool_config){.size = 200, .initial = COUNT(objects), .max = COUNT(objects)});
    struct crowd newcomer = crowd_park(1, do_nothing, use_every_object);
    const enum call calls[] = {MMAP, MUNMAP, MADVISE, MALLOC, MEMBARRIER, GETCPU};
    for (size_t i = 0; i < COUNT(calls); i++)
        refuse_always(calls[i]);
    for (int round = 0; round < 3; round++) {
        use_every_object();
        stand_in.seconds += 10;
    }
    crowd_wake_and_join(newcomer);
    for (size_t i = 0; i < COUNT(calls); i++)
        CHECK_EQ(calls_made(calls[i]), 0);
    refuse_nothing();
    mtpool_objpool_destroy(bounded);
}

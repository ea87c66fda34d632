/* The handler on many threads at once. */
#include "work.h"

#define LIMIT (2 * MIB)

/* An LRU cache, as a server would write it: entries are allocated outside its lock, or under it by
 * mtpool_try_alloc, and the handler takes the lock to evict. */
struct entry {
    struct entry *older, *newer;
    size_t key, size; /* its value follows, within `size` */
};

static struct {
    pthread_mutex_t lock;
    struct entry ends, *by_key[100000];
    size_t bytes, evictions, fewest_bytes;
} lru = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void unlink_entry(struct entry *entry)
{
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
}

static void make_newest(struct entry *entry)
{
    entry->newer = &lru.ends;
    entry->older = lru.ends.older;
    entry->older->newer = lru.ends.older = entry;
}

static void drop(struct entry *entry)
{
    CHECK(holds(entry + 1, entry->size - sizeof *entry, entry->key));
    unlink_entry(entry);
    lru.by_key[entry->key] = nullptr;
    lru.bytes -= entry->size;
    mtpool_free_sized(entry, entry->size);
}

static bool evict(size_t size)
{
    pthread_mutex_lock(&lru.lock);
    size_t before = lru.bytes;
    while (lru.bytes > 0 && before - lru.bytes < size + 4 * KIB) {
        drop(lru.ends.newer);
        lru.evictions++;
    }
    if (lru.bytes < lru.fewest_bytes)
        lru.fewest_bytes = lru.bytes;
    pthread_mutex_unlock(&lru.lock);
    return before > 0;
}

static void put(size_t key, size_t size)
{
    struct entry *entry = mtpool_alloc(size);
    CHECK(entry);
    *entry = (struct entry){.key = key, .size = size};
    fill(entry + 1, size - sizeof *entry, key);

    pthread_mutex_lock(&lru.lock);
    mtpool_free(mtpool_try_alloc(size));
    if (lru.by_key[key])
        drop(lru.by_key[key]);
    lru.by_key[key] = entry;
    lru.bytes += size;
    make_newest(entry);
    pthread_mutex_unlock(&lru.lock);
}

static void serve(size_t number)
{
    uint64_t random = number;
    for (size_t i = 0; i < 10000 + scaled(20000); i++) {
        size_t size = 32 + 8 * random_below(&random, i % 10 ? 13 : 60);
        put(random_below(&random, COUNT(lru.by_key)), size);
    }
}

CASE(handler, an_lru_cache_that_evicts_stays_nearly_full)
{
    lru.ends.older = lru.ends.newer = &lru.ends;
    lru.fewest_bytes = SIZE_MAX;
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    mtpool_set_oom_handler(evict);
    on_threads(4, serve);
    CHECK_LE(1000, lru.evictions);
    CHECK_LE(LIMIT / 100 * 90, lru.fewest_bytes);
    CHECK_LE(stats_now().live_bytes + stats_now().cached_bytes, LIMIT);
}

enum { THREADS = 8 };
static pthread_barrier_t all_inside;

static bool wait_for_all_and_give_up(size_t size)
{
    pthread_barrier_wait(&all_inside);
    CHECK(!mtpool_alloc(size));
    mtpool_trim();
    return false;
}

static void be_refused(size_t number)
{
    CHECK(!mtpool_alloc(number % 2 ? 64 : 640) && errno == ENOMEM);
}

CASE(handler, runs_on_many_threads_at_once)
{
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    struct link *everything = chain_new(LIMIT, 64);
    pthread_barrier_init(&all_inside, nullptr, THREADS);
    mtpool_set_oom_handler(wait_for_all_and_give_up);
    on_threads(THREADS, be_refused);
    CHECK_EQ(stats_now().oom_calls, THREADS);
    chain_free(everything);
}

static atomic_size_t granted;

static void take_a_share(size_t)
{
    size_t bytes;
    (void)chain_until_refused(64, &bytes);
    granted += bytes;
}

CASE(handler, threads_that_race_for_the_limit_never_pass_it)
{
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    on_threads(THREADS, take_a_share);
    take_a_share(0);
    CHECK_EQ(granted, LIMIT);
}

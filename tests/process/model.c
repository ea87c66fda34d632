/* Random calls against a model that only remembers what is live, its size and its contents. Workers
 * trade blocks through a shared table, so that any of them may end on another thread. A failure
 * names its seed; MODEL_SEED=N runs that one alone. */
#include "work.h"

#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 600, MOST_WORKERS = 6, POOLS = 4, BOUND = 50 };

struct entry {
    void *block;
    mtpool_objpool *pool;
    size_t size, alignment; /* as asked for; alignment is 0 for a plain block */
    uint64_t contents;
};

struct worker {
    uint64_t random;
    struct entry slots[SLOTS];
};

static struct worker workers[MOST_WORKERS];
static struct {
    pthread_mutex_t lock;
    struct entry entry;
} table[16];

static const mtpool_objpool_config configs[POOLS] = {
    {.size = 24},
    {.size = 320, .alignment = 64, .initial = 100},
    {.size = 40, .max = BOUND},
    {.size = 17 * KIB, .initial = 2},
};
static mtpool_objpool *pools[POOLS];

/* If not 0, some sizes and alignments go up to this. */
static size_t largest;

static size_t below(struct worker *worker, size_t bound)
{
    return random_below(&worker->random, bound);
}

/* Each doubling is two thirds as likely as the last. */
static size_t random_scale(struct worker *worker)
{
    size_t scale = 2 * KIB;
    while (scale < largest && below(worker, 3))
        scale *= 2;
    return scale;
}

static size_t random_size(struct worker *worker)
{
    if (largest && below(worker, 8) == 0)
        return below(worker, random_scale(worker));
    const size_t bounds[] = {17, 65, 129, 129, 129, 129, 300, 2000};
    return below(worker, bounds[below(worker, COUNT(bounds))]);
}

static void adopt(struct worker *worker, struct entry *entry, size_t alignment)
{
    CHECK(is_aligned(entry->block, alignment));
    entry->contents = random_next(&worker->random);
    stamp(entry->block, entry->size, entry->contents);
}

static bool was_refused(const struct entry *entry)
{
    if (entry->block)
        return false;
    CHECK(entry->pool == pools[2] ? errno == EAGAIN || errno == ENOMEM : errno == ENOMEM);
    CHECK(errno == EAGAIN || stats_now().failures > 0);
    return true;
}

static void allocate(struct worker *worker, struct entry *entry)
{
    *entry = (struct entry){.size = random_size(worker)};
    size_t alignment = promised_alignment(entry->size), kind = below(worker, 12);
    switch (kind) {
    case 0:
        entry->block = mtpool_calloc(1, entry->size);
        CHECK(!entry->block || is_zero_where_stamped(entry->block, entry->size));
        break;
    case 1:
        alignment = largest && below(worker, 8) == 0 ? random_scale(worker)
                                                     : (size_t)1 << below(worker, 10);
        entry->alignment = alignment;
        entry->block = mtpool_aligned_alloc(alignment, entry->size);
        break;
    case 2:
        entry->block = mtpool_try_alloc(entry->size);
        break;
    case 3:
    case 4:
    case 5: {
        size_t which = below(worker, 50) ? kind - 3 : POOLS - 1;
        *entry = (struct entry){.pool = pools[which], .size = configs[which].size};
        alignment = configs[which].alignment ? configs[which].alignment : 8;
        entry->block = mtpool_objpool_alloc(entry->pool);
        break;
    }
    default:
        entry->block = mtpool_alloc(entry->size);
    }
    if (!was_refused(entry))
        adopt(worker, entry, alignment);
}

static void resize(struct worker *worker, struct entry *entry)
{
    struct entry resized = {.size = random_size(worker)};
    resized.block = mtpool_realloc(entry->block, resized.size);
    if (was_refused(&resized)) {
        CHECK(resized.size > entry->size);
        return;
    }
    CHECK(has_stamp(resized.block, resized.size < entry->size ? resized.size : entry->size,
                    entry->contents));
    *entry = resized;
    adopt(worker, entry, promised_alignment(entry->size));
}

static void release(struct worker *worker, struct entry *entry)
{
    if (!entry->block)
        return;
    CHECK(has_stamp(entry->block, entry->size, entry->contents));
    if (entry->pool)
        mtpool_objpool_free(entry->pool, entry->block);
    else if (below(worker, 2))
        mtpool_free(entry->block);
    else if (entry->alignment)
        mtpool_free_aligned_sized(entry->block, entry->alignment, entry->size);
    else
        mtpool_free_sized(entry->block, entry->size);
    *entry = (struct entry){};
}

static void trade(struct worker *worker, struct entry *entry)
{
    size_t place = below(worker, COUNT(table));
    pthread_mutex_lock(&table[place].lock);
    struct entry theirs = table[place].entry;
    table[place].entry = *entry;
    pthread_mutex_unlock(&table[place].lock);
    *entry = theirs;
}

/* Enough of one size to run a list dry and over. */
static void burst(struct worker *worker)
{
    void *blocks[700];
    size_t size = random_size(worker) % 160;
    size_t count = mtpool_alloc_batch(size, below(worker, COUNT(blocks)), blocks);
    for (size_t i = 0; i < count; i++)
        fill(blocks[i], size, i);
    for (size_t i = 0; i < count; i++)
        CHECK(holds(blocks[i], size, i));
    mtpool_free_batch(size, count, blocks);
}

static void pool_for_a_request(struct worker *worker)
{
    mtpool_objpool *pool = mtpool_objpool_create(&configs[0]);
    CHECK(pool);
    size_t count = 0;
    for (size_t wanted = below(worker, 200); count < wanted && mtpool_objpool_alloc(pool);)
        count++;
    CHECK_EQ(mtpool_objpool_count(pool), count);
    mtpool_objpool_destroy(pool);
}

static void disturb(struct worker *worker)
{
    switch (below(worker, 12)) {
    case 0:
        mtpool_trim();
        break;
    case 1:
        mtpool_thread_flush();
        break;
    case 2:
        set_option(MTPOOL_OPT_BATCH, below(worker, 2) * below(worker, 300));
        break;
    case 3:
        CHECK(mtpool_set_batch(below(worker, 129), below(worker, 2) * below(worker, 50)) == 0);
        break;
    case 4:
        set_option(MTPOOL_OPT_CACHE_BYTES, below(worker, MIB) >> below(worker, 8));
        break;
    case 5:
        set_option(MTPOOL_OPT_LIMIT, below(worker, 3) ? 0 : below(worker, MIB));
        break;
    case 6:
        set_option(MTPOOL_OPT_RETAIN, below(worker, 2) ? SIZE_MAX : below(worker, 4 * MIB));
        break;
    case 7:
        pool_for_a_request(worker);
        break;
    default:
        burst(worker);
    }
}

static void work(size_t number)
{
    struct worker *worker = &workers[number];
    for (size_t step = 0; step < 4000; step++) {
        struct entry *entry = &worker->slots[below(worker, SLOTS)];
        size_t choice = below(worker, 100);
        if (choice == 0)
            disturb(worker);
        else if (choice < 15)
            trade(worker, entry);
        else if (!entry->block)
            allocate(worker, entry);
        else if (choice < 35 && !entry->pool)
            resize(worker, entry);
        else if (choice < 40 && !entry->pool && !entry->alignment)
            entry->block = mtpool_compact(entry->block);
        else
            release(worker, entry);
    }
}

/* ---- With every worker at rest ---- */

static struct entry *entry_number(size_t i)
{
    if (i < COUNT(table))
        return &table[i].entry;
    i -= COUNT(table);
    return i / SLOTS < MOST_WORKERS ? &workers[i / SLOTS].slots[i % SLOTS] : nullptr;
}

static int by_address(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)((const struct entry *)a)->block;
    uintptr_t second = (uintptr_t)((const struct entry *)b)->block;
    return (first > second) - (first < second);
}

/* Stamps are too sparse to show every overlap of large blocks. */
static void check_blocks_are_apart()
{
    static struct entry sorted[COUNT(table) + MOST_WORKERS * SLOTS];
    size_t count = 0;
    const struct entry *entry;
    for (size_t i = 0; (entry = entry_number(i)); i++)
        if (entry->block)
            sorted[count++] = *entry;
    qsort(sorted, count, sizeof *sorted, by_address);
    for (size_t i = 1; i < count; i++)
        CHECK_LE((uintptr_t)sorted[i - 1].block + sorted[i - 1].size, (uintptr_t)sorted[i].block);
}

/* What malloc adds, for debug mode and for objects, is not the model's to know. */
static void check_statistics()
{
    size_t in_pool = 0, from_malloc = 0, rounding = 0, objects[POOLS] = {};
    const struct entry *entry;
    for (size_t i = 0; (entry = entry_number(i)); i++) {
        if (!entry->block)
            continue;
        size_t usable = entry->pool ? entry->size : mtpool_usable_size(entry->block);
        CHECK_LE(entry->size, usable);
        /* In debug mode, a run counts whole, with its guard, but none of its spare room is usable.
         */
        if (mtpool_get_option(MTPOOL_OPT_DEBUG) && usable + entry->alignment > 128 * KIB - 1)
            rounding += 64 * KIB + 16;
        *(mtpool_owns(entry->block) ? &in_pool : &from_malloc) += usable;
        for (size_t which = 0; which < POOLS; which++)
            objects[which] += entry->pool == pools[which];
    }
    for (size_t which = 0; which < POOLS; which++)
        CHECK_EQ(mtpool_objpool_count(pools[which]), objects[which]);
    CHECK_LE(objects[2], BOUND);

    mtpool_stats stats = stats_now();
    CHECK_LE(in_pool, stats.live_bytes - stats.first_level_bytes);
    CHECK_LE(stats.live_bytes - stats.first_level_bytes, in_pool + rounding);
    CHECK_LE(from_malloc, stats.first_level_bytes);
    CHECK_LE(stats.cached_bytes, mtpool_get_option(MTPOOL_OPT_CACHE_BYTES));
    CHECK_LE(in_pool + stats.retained_bytes, stats.committed_bytes);
    CHECK_LE(in_pool + stats.cached_bytes, stats.committed_bytes);
    CHECK_LE(stats.committed_bytes, stats.peak_committed_bytes);
}

/* After all those changes of limit, its meter must still stand at zero for an empty heap. */
static void check_the_limit_has_not_drifted()
{
    size_t bytes;
    set_option(MTPOOL_OPT_LIMIT, 64 * KIB);
    struct link *chain = chain_until_refused(64, &bytes);
    CHECK_LE(stats_now().live_bytes, 64 * KIB);
    CHECK_LE(64 * KIB - 128, stats_now().live_bytes);
    chain_free(chain);
    set_option(MTPOOL_OPT_LIMIT, 0);
}

static void run_seed(uint64_t seed, size_t threads)
{
    printf("seed %llu\n", (unsigned long long)seed);
    fflush(stdout);
    for (size_t i = 0; i < POOLS; i++)
        CHECK((pools[i] = mtpool_objpool_create(&configs[i])));
    for (size_t i = 0; i < threads; i++)
        workers[i].random = random_next(&seed);

    for (int round = 0; round < 4; round++) {
        struct crowd others = crowd_start(threads - 1, work);
        work(threads - 1);
        crowd_join(others);
        check_heap();
        check_blocks_are_apart();
        check_statistics();
    }

    struct entry *entry;
    for (size_t i = 0; (entry = entry_number(i)); i++)
        release(workers, entry);
    for (size_t i = 0; i < POOLS; i++)
        mtpool_objpool_destroy(pools[i]);
    check_the_limit_has_not_drifted();
    check_nothing_stranded();
}

static void run_model(size_t threads)
{
    for (size_t i = 0; i < COUNT(table); i++)
        pthread_mutex_init(&table[i].lock, nullptr);
    const char *chosen = getenv("MODEL_SEED");
    if (chosen)
        run_seed(strtoull(chosen, nullptr, 10), threads);
    for (size_t seed = 1; !chosen && seed <= scaled((largest ? 6 : 24) / threads); seed++)
        run_seed(seed, threads);
}

#define MODEL_WITH(title, option, value)                                                           \
    CASE(model, one_thread_##title)                                                                \
    {                                                                                              \
        set_option(option, value);                                                                 \
        run_model(1);                                                                              \
    }                                                                                              \
    CASE(model, many_threads_##title)                                                              \
    {                                                                                              \
        set_option(option, value);                                                                 \
        run_model(MOST_WORKERS);                                                                   \
    }

MODEL_WITH(by_default, MTPOOL_OPT_BATCH, 0)
MODEL_WITH(with_one_shard, MTPOOL_OPT_SHARDS, 1)
MODEL_WITH(with_many_shards, MTPOOL_OPT_SHARDS, 37)
MODEL_WITH(with_more_buckets, MTPOOL_OPT_MAX_BYTES, 1024)
MODEL_WITH(in_debug_mode, MTPOOL_OPT_DEBUG, 1)
MODEL_WITH(on_malloc, MTPOOL_OPT_FORCE_MALLOC, 1)

#define MODEL_UP_TO(title, max_bytes, most, debug)                                                 \
    static void set_up_##title()                                                                   \
    {                                                                                              \
        set_option(MTPOOL_OPT_MAX_BYTES, max_bytes);                                               \
        set_option(MTPOOL_OPT_DEBUG, debug);                                                       \
        largest = most;                                                                            \
    }                                                                                              \
    CASE(model, one_thread_##title)                                                                \
    {                                                                                              \
        set_up_##title();                                                                          \
        run_model(1);                                                                              \
    }                                                                                              \
    CASE(model, many_threads_##title)                                                              \
    {                                                                                              \
        set_up_##title();                                                                          \
        run_model(MOST_WORKERS);                                                                   \
    }

/* A 32-bit address space has no room for many of the largest. */
#define TENS_OF_MIB (sizeof(void *) == 8 ? 64 * MIB : 4 * MIB)

MODEL_UP_TO(for_every_size, SIZE_MAX, TENS_OF_MIB, 0)
MODEL_UP_TO(for_every_size_in_debug_mode, SIZE_MAX, MIB, 1)
MODEL_UP_TO(up_to_3000, 3000, MIB, 0)
MODEL_UP_TO(up_to_1m, MIB, 4 * MIB, 0)

#include "lease.h"

constexpr size_t LEASE_NUMBERS = (size_t)1 << 20;
constexpr size_t LEAST_TABLE_LENGTH = 16;

/* Guarded by the lock of its cache. It is *running* while its list has a bucket. */
struct lease {
    struct mtpool_list ends;
    struct list list;
    struct cache *cache;
    struct lease *next; /* of the same pool; steady while it runs */
};

/* ---- Numbers: the lowest that is free, so that tables stay short ---- */

static size_t numbers_taken[LEASE_NUMBERS / (8 * sizeof(size_t))]; /* atomic */

#define NUMBERS_PER_WORD (8 * sizeof *numbers_taken)

static size_t take_number()
{
    for (size_t i = 0; i < COUNT_OF(numbers_taken); i++)
        for (size_t word = PEEK(numbers_taken[i]); word != SIZE_MAX;)
            if (__atomic_compare_exchange_n(&numbers_taken[i], &word, word | (word + 1), true,
                                            __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
                return i * NUMBERS_PER_WORD + lowest_bit(~word);
    return NO_LEASE_NUMBER;
}

static void give_number(size_t number)
{
    __atomic_fetch_and(&numbers_taken[number / NUMBERS_PER_WORD],
                       ~((size_t)1 << number % NUMBERS_PER_WORD), __ATOMIC_RELEASE);
}

/* A cache keeps one number spare, so that a thread that makes a pool for each request writes
 * nothing that is shared. */
static size_t take_spare_number(struct cache *cache)
{
    size_t number = cache->spare_lease_number - 1;
    cache->spare_lease_number = 0;
    return number;
}

struct leases mtp_lease_begin(struct cache *cache)
{
    bool has_spare = cache && cache->spare_lease_number > 0;
    return (struct leases){.number = has_spare ? take_spare_number(cache) : take_number()};
}

/* ---- A cache's table: the offset of each lease from its first list, or 0 ---- */

static uintptr_t *table_of(const struct cache *cache)
{
    return (uintptr_t *)(uintptr_t)cache->front.leases;
}

static struct lease *lease_at(const struct cache *cache, size_t number)
{
    uintptr_t offset = number < cache->front.lease_count ? table_of(cache)[number] : 0;
    return offset ? (struct lease *)((uintptr_t)cache->front.lists + offset) : nullptr;
}

static void set_table(struct cache *cache, const uintptr_t *table, size_t length)
{
    mtp_meta_free(table_of(cache), cache->front.lease_count * sizeof *table);
    cache->front.leases = table;
    cache->front.lease_count = length;
}

static bool extend_table(struct cache *cache, size_t number)
{
    size_t old_length = cache->front.lease_count;
    size_t length = max_size((size_t)1 << log2_up(number + 1), LEAST_TABLE_LENGTH);
    uintptr_t *table = mtp_meta_alloc(cache->client.shard, length * sizeof *table);
    if (!table)
        return false;
    for (size_t i = 0; i < length; i++)
        table[i] = i < old_length ? table_of(cache)[i] : 0;
    set_table(cache, table, length);
    return true;
}

static struct lease *make_lease(struct cache *cache, size_t number)
{
    if (number >= cache->front.lease_count && !extend_table(cache, number))
        return nullptr;
    struct lease *lease = mtp_meta_alloc(cache->client.shard, sizeof *lease);
    if (lease) {
        *lease = (struct lease){CLOSED_ENDS, .list = {.ends = &lease->ends}, .cache = cache};
        table_of(cache)[number] = (uintptr_t)lease - (uintptr_t)cache->front.lists;
    }
    return lease;
}

bool mtp_lease_free_all(struct cache *cache)
{
    cache_lock(cache);
    bool is_known = cache->running_leases > 0;
    for (size_t number = 0; number < cache->front.lease_count; number++) {
        struct lease *lease = lease_at(cache, number);
        if (lease)
            mtp_list_free_array(&lease->list);
        if (!is_known)
            mtp_meta_free(lease, sizeof *lease);
    }
    if (!is_known)
        set_table(cache, nullptr, 0);
    cache_unlock(cache);
    if (cache->spare_lease_number > 0)
        give_number(take_spare_number(cache));
    return !is_known;
}

/* ---- A pool's leases ---- */

static struct lease *first_lease(const struct leases *leases)
{
    return __atomic_load_n(&leases->first, __ATOMIC_ACQUIRE);
}

static void start_lease(struct lease *lease, struct leases *leases, struct bucket *bucket)
{
    struct list *list = &lease->list;
    cache_lock(lease->cache);
    *list = (struct list){
        .ends = list->ends, .bucket = bucket, .slots = list->slots, .room = list->room};
    list->skip = leases->number >= LEAST_TABLE_LENGTH ? (uint8_t)leases->number : 0;
    lease->cache->running_leases++;
    cache_unlock(lease->cache);
    lease->next = PEEK(leases->first);
    while (!__atomic_compare_exchange_n(&leases->first, &lease->next, lease, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        continue;
}

NOINLINE struct list *mtp_lease_list(struct cache *cache, struct leases *leases,
                                     struct bucket *bucket)
{
    if (leases->number == NO_LEASE_NUMBER)
        return nullptr;
    struct lease *lease = lease_at(cache, leases->number);
    if (!lease && !(lease = make_lease(cache, leases->number)))
        return nullptr;
    if (!lease->list.bucket)
        start_lease(lease, leases, bucket);
    return &lease->list;
}

size_t mtp_lease_cached_blocks(const struct leases *leases)
{
    size_t blocks = 0;
    for (struct lease *lease = first_lease(leases); lease; lease = lease->next) {
        cache_lock(lease->cache);
        blocks += list_count(&lease->list);
        cache_unlock(lease->cache);
    }
    return blocks;
}

void mtp_lease_close_all(struct leases *leases, enum leftovers leftovers)
{
    for (struct lease *lease = first_lease(leases); lease; lease = lease->next) {
        cache_lock(lease->cache);
        mtp_cache_close_list(lease->cache, &lease->list, leftovers);
        cache_unlock(lease->cache);
    }
}

void mtp_lease_keep_only_forking(struct leases *leases)
{
    for (struct lease **place = &leases->first; *place;) {
        if (PEEK((*place)->cache->is_forking))
            place = &(*place)->next;
        else
            *place = (*place)->next;
    }
}

void mtp_lease_end(struct cache *cache, struct leases *leases)
{
    for (struct lease *lease = __atomic_exchange_n(&leases->first, nullptr, __ATOMIC_ACQ_REL),
                      *next;
         lease; lease = next) {
        struct cache *user = lease->cache;
        next = lease->next;
        cache_lock(user);
        ASSERT(!list_is_open(&lease->list));
        lease->list.bucket = nullptr;
        user->running_leases--;
        cache_unlock(user);
    }
    if (leases->number == NO_LEASE_NUMBER)
        return;
    if (cache && cache->spare_lease_number == 0)
        cache->spare_lease_number = leases->number + 1;
    else
        give_number(leases->number);
}

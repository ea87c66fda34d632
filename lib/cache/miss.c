#include "miss.h"

#include "../base/gate.h"
#include "reclaim.h"
#include "room.h"

/* How far ahead of a stream of neighbouring blocks a push prefetches. */
constexpr int PREFETCH_BYTES = 512;

COLD static struct list *make_list(struct cache *cache, struct bucket *bucket)
{
    struct list **list = &cache->lists[bucket->number];
    if (PEEK(mtp_caches_have_lists) && (*list = mtp_meta_alloc(cache->client.shard, sizeof **list)))
        **list = (struct list){.ends = &cache->front.lists[bucket->number], .bucket = bucket};
    return *list;
}

/* NULL if there is none to be had. */
static struct list *list_for(struct cache *cache, struct bucket *bucket, struct leases *leases)
{
    if (unlikely(!cache))
        return nullptr;
    if (leases)
        return mtp_lease_list(cache, leases, bucket);
    return likely(cache->lists[bucket->number]) ? cache->lists[bucket->number]
                                                : make_list(cache, bucket);
}

/* False if the list is closed, and cannot be opened. */
static bool count_miss(struct cache *cache, struct list *list, size_t count, enum miss miss)
{
    note_miss(&list->demand, miss);
    return likely(list_is_open(list) && !is_review_due(&list->demand)) ||
           mtp_room_fit_list(cache, list, count);
}

static void leave_after_miss(struct cache *cache)
{
    if (likely(cache) && unlikely(cache->supply != PLENTY))
        mtp_reclaim_for(cache);
    mtp_gate_leave();
}

/* ---- Refill ---- */

/* A thread that wakes to an emptied cache is likely to need what it had, so one refill does it. */
static size_t refill_count(struct list *list)
{
    if (likely(list->lost == 0))
        return list->batch;
    size_t lost = min_size(list->lost, 2 * (size_t)list->batch);
    list->lost = 0;
    return list->is_fixed ? list->batch : lost;
}

/* The first blocks of all spans lie at one offset in their pages, as do the tops of all new lists.
 * With a hundred object pools they would compete for a few sets of the processor's cache. */
COLD static size_t skip_first_blocks(struct cache *cache, struct list *list, size_t count)
{
    size_t skipped = count > 0 ? list->skip % count : 0;
    list->skip = 0;
    if (skipped > 0)
        mtp_pool_give(&cache->client, list->bucket, list->slots + count - skipped, skipped);
    return count - skipped;
}

/* A list that has only been watched still has its blocks. */
static void *refill_and_pop(struct cache *cache, struct list *list)
{
    void *block = nullptr;
    begin_miss(cache, list);
    size_t count = list_count(list);
    if (count == 0 && count_miss(cache, list, 0, RAN_DRY))
        count = mtp_pool_take(&cache->client, list->bucket, list->slots, refill_count(list),
                              WITHIN_LIMIT);
    if (unlikely(list->skip > 0))
        count = skip_first_blocks(cache, list, count);
    if (likely(count > 0))
        block = list->slots[--count];
    if (likely(block) || list_is_open(list))
        set_ends(list, count);
    end_miss(cache);
    return block;
}

NOINLINE void *mtp_miss_take_unlisted(struct cache *cache, struct bucket *bucket,
                                      enum charge charge)
{
    void *block = nullptr;
    mtp_gate_enter();
    mtp_pool_take(client_of(cache), bucket, &block, 1, charge);
    mtp_gate_leave();
    return block;
}

FLATTEN void *mtp_miss_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                            enum charge charge)
{
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    void *block = likely(list) ? refill_and_pop(cache, list) : nullptr;
    if (unlikely(!block))
        block = mtp_miss_take_unlisted(cache, bucket, charge);
    leave_after_miss(cache);
    return block;
}

/* ---- Flush ---- */

/* The way that two blocks of a list run through memory: 1, -1, or 0 if they are no neighbours. */
static int direction_at(const struct list *list, size_t slot)
{
    const void *block = list->slots[slot], *next = list->slots[slot + 1];
    if (!are_neighbours(&list->bucket->cut, block, next))
        return 0;
    return (uintptr_t)next > (uintptr_t)block ? 1 : -1;
}

/* Flushes a full list's oldest blocks, for the newest are the warmest. Returns how many stay. */
static size_t flush_oldest(struct cache *cache, struct list *list, size_t count)
{
    size_t kept = list->batch;
    int direction = direction_at(list, 0);
    if (direction == 0)
        direction = direction_at(list, kept - 1);
    if ((direction == 0 || list->demand.spread == SCATTERED) && !list->is_fixed)
        kept = mtp_batch_to_keep(count, kept);
    list->demand.spread = mtp_pool_give(&cache->client, list->bucket, list->slots, count - kept);
    memmove(list->slots, list->slots + count - kept, kept * sizeof *list->slots);
    /* A long stream is likely to go on the same way, through memory that is not in cache. Otherwise
     * the prefetch is aimed at the block in hand, and does nothing. */
    bool is_orderly = is_streaming(&list->demand) && list->demand.spread == TOGETHER;
    cache->front.ahead = is_orderly ? direction * PREFETCH_BYTES : 0;
    return kept;
}

static bool flush_and_push(struct cache *cache, struct list *list, void *block)
{
    begin_miss(cache, list);
    size_t count = list_count(list);
    bool has_room = list_is_open(list) && count < 2 * (size_t)list->batch;
    bool is_open = has_room || count_miss(cache, list, count, RAN_OVER);
    if (likely(is_open)) {
        if (likely(count >= 2 * (size_t)list->batch))
            count = flush_oldest(cache, list, count);
        list->slots[count++] = block;
        set_ends(list, count);
    }
    end_miss(cache);
    return is_open;
}

NOINLINE void mtp_miss_give_unlisted(struct cache *cache, struct bucket *bucket, void *block)
{
    mtp_gate_enter();
    mtp_pool_give(client_of(cache), bucket, &block, 1);
    mtp_gate_leave();
}

FLATTEN void mtp_miss_give(struct cache *cache, struct bucket *bucket, struct leases *leases,
                           void *block)
{
    set_mark(block);
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    if (unlikely(!list || !flush_and_push(cache, list, block)))
        mtp_miss_give_unlisted(cache, bucket, block);
    leave_after_miss(cache);
}

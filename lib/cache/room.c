#include "room.h"

/* A list with no batch at all sends every call to the pool. So anything larger than this batch
 * leaves an eighth of the cache's share to the lists that have yet to open. */
constexpr size_t MODEST_BATCH = 4;

/* Old lists may hold all the share, as with thousands of object pools. After a list has been denied
 * so often, the cache starts over with every batch halved. */
constexpr size_t MOST_DENIALS = 512;

/* False if the share or the budget does not stretch to this much room. */
static bool pay_for(struct cache *cache, size_t used, bool is_modest)
{
    if (used <= cache->grant.used)
        return true;
    size_t share = mtp_budget_share(&cache->grant);
    if (used > (is_modest ? share : share - share / 8))
        return false;
    enum supply supply = mtp_budget_cover(&cache->grant, used);
    if (supply > cache->supply)
        cache->supply = supply;
    return supply != EXHAUSTED;
}

static size_t wanted_batch(struct cache *cache, struct list *list)
{
    size_t size = list->bucket->size, fixed = mtp_settings_batch(list->bucket->number);
    size_t batch = list->is_fixed || list->batch == 0 ? first_batch_of(list) : list->batch;
    list->is_fixed = fixed != AUTO_BATCH;
    if (list->demand.misses >= MISSES_PER_REVIEW)
        grant_earn(&cache->grant, MISSES_PER_REVIEW, (list_is_open(list) ? list->batch : 1) * size);
    if (is_review_due(&list->demand))
        batch = mtp_batch_review(&list->demand, batch, size);
    return list->is_fixed ? fixed : batch;
}

static void note_denial(struct cache *cache, struct list *denied)
{
    if (++cache->denials % MOST_DENIALS != 0)
        return;
    RING_EACH (struct list, list, &cache->open_lists) {
        mtp_cache_close_list(cache, list, FLUSH_THEM);
        list->batch = (uint16_t)max_size(list->batch / 2, 1);
    }
    cache_take_in_hand(cache, denied);
}

NOINLINE bool mtp_room_fit_list(struct cache *cache, struct list *list, size_t count)
{
    size_t batch = wanted_batch(cache, list), present = list_is_open(list) ? list->batch : 0;
    size_t others = cache->grant.used - price_of(list, present);
    while (batch != present &&
           !(pay_for(cache, others + price_of(list, batch), batch <= MODEST_BATCH) &&
             mtp_list_make_room(list, cache->client.shard, batch, count)))
        batch = max_size(batch / 2, present);
    if (batch == 0)
        note_denial(cache, list);
    if (batch == present)
        return batch > 0;
    cache->grant.used = others + price_of(list, batch);
    list->batch = (uint16_t)batch;
    if (present == 0)
        ring_append(&cache->open_lists, &list->link);
    return true;
}

bool mtp_room_add(struct cache *cache, size_t bytes)
{
    grant_earn(&cache->grant, 1, bytes);
    if (!pay_for(cache, cache->grant.used + bytes, false))
        return false;
    cache->grant.used += bytes;
    return true;
}

/* Each object is a first-level block, with a header before it that lets a reset find it. */
#include "store.h"

#include "os.h"
#include "registry.h"

enum state { FREE, LIVE, CONDEMNED, FINISHED };

struct header {
    struct ring link;
    uint64_t owner; /* free_mark() of the pool, which stale memory is unlikely to hold */
    enum state state;
};

static size_t lead(const mtpool_objpool *pool)
{
    return round_up(sizeof(struct header), max_size(pool->request.alignment, MALLOC_ALIGNMENT));
}

/* The header lies next to the object, after any padding. */
static struct header *header_of(void *object)
{
    return (struct header *)object - 1;
}

static void *allocation_of(const mtpool_objpool *pool, struct header *header)
{
    return (char *)(header + 1) - lead(pool);
}

static struct shard *shard_of(const mtpool_objpool *pool)
{
    return pool->bins->shard;
}

static struct request request_with_header(const mtpool_objpool *pool)
{
    struct request request = pool->request;
    request.size += lead(pool);
    return request;
}

static struct header *header_in(const mtpool_objpool *pool, char *allocation)
{
    return allocation ? header_of(allocation + lead(pool)) : NULL;
}

/* ---- Standby: the `initial` objects while they are free, and so not counted ---- */

/* A checking tool must see every free. */
static size_t standby_wanted(const mtpool_objpool *pool)
{
    return setting(MTPOOL_OPT_FORCE_MALLOC) || setting(MTPOOL_OPT_DEBUG) ? 0 : pool->config.initial;
}

static size_t counted_bytes(const mtpool_objpool *pool, struct header *header)
{
    return beneath()->malloc_usable_size(allocation_of(pool, header));
}

static void offer_standby(mtpool_objpool *pool, struct header *header)
{
    shard_lock(shard_of(pool));
    bool wanted = pool->standby_count < standby_wanted(pool);
    if (wanted) {
        ring_prepend(&pool->standby, &header->link);
        pool->standby_count++;
    }
    mtp_shard_unlock(shard_of(pool));
    if (!wanted)
        mtp_first_level_put(allocation_of(pool, header));
}

static struct header *take_standby(mtpool_objpool *pool)
{
    shard_lock(shard_of(pool));
    struct header *header = ring_take_first(&pool->standby);
    pool->standby_count -= header != NULL;
    mtp_shard_unlock(shard_of(pool));
    return header;
}

static bool reserve(mtpool_objpool *pool)
{
    while (pool->standby_count < standby_wanted(pool)) {
        struct header *header = header_in(pool, mtp_first_level_get(request_with_header(pool)));
        if (!header)
            return false;
        mtp_os_touch(header + 1, pool->request.size);
        offer_standby(pool, header);
    }
    return true;
}

/* ---- Objects ---- */

static struct header *obtain(mtpool_objpool *pool, struct ledger *ledger)
{
    struct header *header = take_standby(pool);
    if (!header)
        return header_in(pool, large_block_take(ledger, request_with_header(pool)));
    if (mtp_first_level_count(ledger, counted_bytes(pool, header), WITHIN_LIMIT))
        return header;
    offer_standby(pool, header);
    return NULL;
}

/* The header is in no ring. */
static void dispose(mtpool_objpool *pool, struct ledger *ledger, struct header *header)
{
    header->state = FREE;
    if (standby_wanted(pool) == 0) {
        large_block_give(ledger, allocation_of(pool, header));
    } else {
        mtp_first_level_uncount(ledger, counted_bytes(pool, header));
        offer_standby(pool, header);
    }
}

static void *take(mtpool_objpool *pool, struct cache *cache)
{
    struct header *header = obtain(pool, ledger_of(cache));
    if (!header)
        return NULL;
    header->owner = free_mark(pool);
    header->state = LIVE;
    shard_lock(shard_of(pool));
    ring_append(&pool->objects, &header->link);
    POKE(pool->object_count, pool->object_count + 1);
    mtp_shard_unlock(shard_of(pool));
    return header + 1;
}

static void check(mtpool_objpool *pool, void *object)
{
    if (span_of(object))
        mtp_report_misuse(WRONG_OBJPOOL, object);
    struct header header;
    memcpy(&header, (char *)object - sizeof header, sizeof header);
    if (header.owner != free_mark(pool))
        mtp_report_misuse(header.state == LIVE ? WRONG_OBJPOOL : INVALID_POINTER, object);
    if (header.state != LIVE)
        mtp_report_misuse(DOUBLE_FREE, object);
}

static void give(mtpool_objpool *pool, struct cache *cache, void *object)
{
    struct header *header = header_of(object);
    shard_lock(shard_of(pool));
    ring_remove(&header->link);
    POKE(pool->object_count, pool->object_count - 1);
    mtp_shard_unlock(shard_of(pool));
    dispose(pool, ledger_of(cache), header);
}

static size_t count(const mtpool_objpool *pool)
{
    return PEEK(pool->object_count);
}

/* ---- Reset ---- */

static bool condemn(mtpool_objpool *pool, bool to_visit)
{
    (void)to_visit;
    bool any = !ring_is_empty(&pool->objects);
    RING_EACH (struct header, header, &pool->objects) {
        header->state = CONDEMNED;
        ring_move(&pool->condemned, &header->link);
    }
    POKE(pool->object_count, 0);
    return any;
}

static void *next(mtpool_objpool *pool)
{
    struct header *header = ring_first(&pool->condemned);
    return header ? header + 1 : NULL;
}

static enum fate claim(mtpool_objpool *pool, void *object)
{
    struct header *header = header_of(object);
    if (header->owner != free_mark(pool) || header->state < CONDEMNED)
        return NOT_CONDEMNED;
    if (header->state == FINISHED)
        return ALREADY_CLAIMED;
    header->state = FINISHED;
    ring_move(&pool->finished, &header->link);
    return CLAIMED;
}

static void bury(mtpool_objpool *pool, bool ending)
{
    struct header *header;
    while ((header = ring_take_first(&pool->condemned)) ||
           (header = ring_take_first(&pool->finished)))
        dispose(pool, ledger_of(my_cache()), header);
    while (ending && (header = take_standby(pool)))
        mtp_first_level_put(allocation_of(pool, header));
}

const struct store mtp_malloc_store = {reserve, take, check, give, count,
                                       condemn, next, claim, bury};

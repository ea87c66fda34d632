/* Each object is a first-level block, with a header before it that lets a reset find it. */
#include "store.h"

#include "os.h"
#include "registry.h"

enum state { FREE, LIVE, CONDEMNED, FINISHED };

struct header {
    struct ring link;
    uintptr_t owner; /* free_mark() of the pool, which stale memory is unlikely to hold */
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

static struct header *allocate(const mtpool_objpool *pool, struct ledger *ledger,
                               enum charge charge)
{
    struct request request = {lead(pool) + pool->request.size, pool->request.alignment, false,
                              charge};
    char *allocation = large_block_take(ledger, &request);
    return allocation ? header_of(allocation + lead(pool)) : NULL;
}

/* A checking tool must see every free. */
static size_t spares_wanted(const mtpool_objpool *pool)
{
    return setting(MTPOOL_OPT_FORCE_MALLOC) || setting(MTPOOL_OPT_DEBUG) ? 0 : pool->config.initial;
}

/* The header is in no ring. Spares are not counted, just as a span's free blocks are not. */
static void dispose(mtpool_objpool *pool, struct ledger *ledger, struct header *header)
{
    void *allocation = allocation_of(pool, header);
    header->state = FREE;
    if (spares_wanted(pool) == 0) {
        large_block_give(ledger, allocation);
        return;
    }
    mtp_first_level_uncount(ledger, allocation);
    shard_lock(shard_of(pool));
    bool wanted = pool->spare_count < spares_wanted(pool);
    if (wanted) {
        ring_prepend(&pool->spares, &header->link);
        pool->spare_count++;
    }
    mtp_shard_unlock(shard_of(pool));
    if (!wanted)
        mtp_first_level_drop(allocation);
}

static bool reserve(mtpool_objpool *pool)
{
    while (pool->spare_count < spares_wanted(pool)) {
        struct header *header = allocate(pool, NULL, PAST_LIMIT);
        if (!header)
            return false;
        mtp_os_touch(header + 1, pool->request.size);
        dispose(pool, NULL, header);
    }
    return true;
}

static void *take(mtpool_objpool *pool, struct cache *cache)
{
    struct ledger *ledger = ledger_of(cache);
    shard_lock(shard_of(pool));
    struct header *header = ring_take_first(&pool->spares);
    pool->spare_count -= header != NULL;
    mtp_shard_unlock(shard_of(pool));

    if (!header) {
        header = allocate(pool, ledger, WITHIN_LIMIT);
    } else if (!mtp_first_level_count(ledger, allocation_of(pool, header), WITHIN_LIMIT)) {
        mtp_first_level_count(ledger, allocation_of(pool, header), PAST_LIMIT);
        dispose(pool, ledger, header);
        return NULL;
    }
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
    while (ending && (header = ring_take_first(&pool->spares)))
        mtp_first_level_drop(allocation_of(pool, header));
}

const struct store mtp_malloc_store = {reserve, take, check, give, count,
                                       condemn, next, claim, bury};

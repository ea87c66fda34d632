/* Each object is a first-level block, with a header before it that lets a reset find it. */
#include "store.h"

#include "../base/os.h"

enum object_state { OBJECT_FREE, OBJECT_LIVE, OBJECT_CONDEMNED, OBJECT_FINISHED };

struct header {
    struct link link;
    uint64_t owner; /* free_mark() of the pool, which stale memory is unlikely to hold */
    enum object_state state;
};

/* From the start of the allocation to the object. The header lies next to the object. */
static size_t lead_bytes(const mtpool_objpool *pool)
{
    return round_up(sizeof(struct header), max_size(pool->request.alignment, MALLOC_ALIGNMENT));
}

static struct header *header_of(void *object)
{
    return (struct header *)object - 1;
}

static struct header *header_in(const mtpool_objpool *pool, char *allocation)
{
    return allocation ? header_of(allocation + lead_bytes(pool)) : nullptr;
}

static void *allocation_of(const mtpool_objpool *pool, struct header *header)
{
    return (char *)(header + 1) - lead_bytes(pool);
}

static struct request request_with_header(const mtpool_objpool *pool)
{
    struct request request = pool->request;
    request.size += lead_bytes(pool);
    return request;
}

/* ---- Standby: the `initial` objects while they are free, and so not counted ---- */

static void offer_standby(mtpool_objpool *pool, struct header *header)
{
    objpool_lock(pool);
    bool wanted = pool->standby_count < pool->standby_wanted;
    if (wanted) {
        ring_prepend(&pool->standby, &header->link);
        pool->standby_count++;
    }
    objpool_unlock(pool);
    if (!wanted)
        mtp_first_level_put(allocation_of(pool, header));
}

static struct header *take_standby(mtpool_objpool *pool)
{
    if (pool->standby_wanted == 0)
        return nullptr;
    objpool_lock(pool);
    struct header *header = ring_take_first(&pool->standby);
    pool->standby_count -= header != nullptr;
    objpool_unlock(pool);
    return header;
}

static struct header *clear_header(struct header *header)
{
    return header ? memset(header, 0, sizeof *header) : nullptr;
}

static bool mallocs_reserve(mtpool_objpool *pool)
{
    struct request request = request_with_header(pool);
    while (pool->standby_count < pool->standby_wanted) {
        struct header *header = clear_header(header_in(pool, mtp_first_level_get(&request)));
        if (!header)
            return false;
        mtp_os_touch(header + 1, pool->request.size);
        offer_standby(pool, header);
    }
    return true;
}

/* ---- Objects ---- */

static struct header *obtain_header(struct cache *cache, mtpool_objpool *pool)
{
    struct request request = request_with_header(pool);
    struct header *header = take_standby(pool);
    if (!header)
        return clear_header(header_in(pool, pool->allocate(client_of(cache), &request)));
    size_t bytes = first_level_size(allocation_of(pool, header));
    if (first_level_count(client_of(cache), bytes, WITHIN_LIMIT))
        return header;
    offer_standby(pool, header);
    return nullptr;
}

/* The header is in no ring. */
static void dispose_of(struct cache *cache, mtpool_objpool *pool, struct header *header)
{
    void *allocation = allocation_of(pool, header);
    header->state = OBJECT_FREE;
    if (pool->standby_wanted == 0) {
        pool->deallocate(client_of(cache), allocation);
    } else {
        first_level_uncount(client_of(cache), first_level_size(allocation));
        offer_standby(pool, header);
    }
}

static struct outcome mallocs_take(struct cache *cache, mtpool_objpool *pool)
{
    struct header *header = obtain_header(cache, pool);
    if (!header)
        return (struct outcome){};
    header->owner = free_mark(pool);
    header->state = OBJECT_LIVE;
    objpool_lock(pool);
    ring_append(&pool->objects, &header->link);
    POKE(pool->object_count, pool->object_count + 1);
    objpool_unlock(pool);
    return (struct outcome){.object = header + 1};
}

static void mallocs_check(mtpool_objpool *pool, void *object)
{
    if (run_of(object) && find_first_level())
        mtp_abort_misuse(WRONG_OBJPOOL, object);
    struct header *header = header_of(object);
    if (header->owner != free_mark(pool))
        mtp_abort_misuse(header->state == OBJECT_LIVE ? WRONG_OBJPOOL : INVALID_POINTER, object);
    if (header->state != OBJECT_LIVE)
        mtp_abort_misuse(DOUBLE_FREE, object);
}

static void mallocs_give(struct cache *cache, mtpool_objpool *pool, void *object)
{
    struct header *header = header_of(object);
    objpool_lock(pool);
    ring_remove(&pool->objects, &header->link);
    POKE(pool->object_count, pool->object_count - 1);
    objpool_unlock(pool);
    dispose_of(cache, pool, header);
}

static size_t mallocs_count(mtpool_objpool *pool)
{
    return PEEK(pool->object_count);
}

/* ---- Reset ---- */

static bool mallocs_condemn(struct cache *, mtpool_objpool *pool)
{
    bool any = pool->object_count > 0;
    RING_EACH (struct header, header, &pool->objects) {
        header->state = OBJECT_CONDEMNED;
        ring_move(&pool->objects, &pool->condemned, &header->link);
    }
    POKE(pool->object_count, 0);
    return any;
}

static void *mallocs_next(mtpool_objpool *pool)
{
    struct header *header = ring_first(&pool->condemned);
    return header ? header + 1 : nullptr;
}

static enum claim mallocs_claim(mtpool_objpool *pool, void *object)
{
    struct header *header = header_of(object);
    if (header->owner != free_mark(pool) || header->state < OBJECT_CONDEMNED)
        return NOT_CONDEMNED;
    if (header->state == OBJECT_FINISHED)
        return ALREADY_CLAIMED;
    header->state = OBJECT_FINISHED;
    ring_move(&pool->condemned, &pool->finished, &header->link);
    return CLAIMED;
}

static void mallocs_free_condemned(struct cache *cache, mtpool_objpool *pool, bool ending)
{
    struct header *header;
    while ((header = ring_take_first(&pool->condemned)) ||
           (header = ring_take_first(&pool->finished)))
        dispose_of(cache, pool, header);
    while (ending && (header = take_standby(pool)))
        mtp_first_level_put(allocation_of(pool, header));
}

const struct store mtp_malloc_store = {
    .reserve = mallocs_reserve,
    .take = mallocs_take,
    .check = mallocs_check,
    .give = mallocs_give,
    .count = mallocs_count,
    .condemn = mallocs_condemn,
    .next = mallocs_next,
    .claim = mallocs_claim,
    .free_condemned = mallocs_free_condemned,
};

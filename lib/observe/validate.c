/* In a build with -DMTP_CHECKED: a walk over the whole heap that asserts what its headers state. */
#include "../base/base.h"

#ifdef MTP_CHECKED

#include "../base/gate.h"
#include "../cache/registry.h"
#include "../pages/arena.h"

static size_t bits_in(const uint64_t *bits, size_t count)
{
    size_t set = 0;
    for (size_t word = 0; word * WORD_BITS < count; word++)
        set += count_bits(bits[word]);
    return set;
}

static size_t ring_length(const struct ring *ring)
{
    size_t length = 0;
    RING_EACH (struct link, link, ring) {
        ASSERT(link->next->previous == link);
        length++;
    }
    return length;
}

static void validate_span(const struct span *span)
{
    const struct bucket *bucket = span->bucket;
    ASSERT(span->run.is_span && span_of(span->run.start + span->run.bytes - 1) == span);
    ASSERT(span->free == bits_in(span->bitmap, bucket->cut.blocks) && span->free <= span->capacity);
    ASSERT(!(span->idle & span->released) &&
           is_linked(&span->idle_link) == (span->idle != 0 || span->is_stale));
    ASSERT(!((span->idle | span->released) &
             ~mtp_span_free_pieces(span, &bucket->cut, bucket->piece_shift)));
}

static size_t idle_bytes_in(const struct ring *spans, bool are_stale)
{
    size_t bytes = 0;
    RING_EACH (struct link, link, spans) {
        const struct span *span = CONTAINER_OF(struct span, idle_link, link);
        validate_span(span);
        ASSERT(span->is_stale == are_stale);
        bytes += count_bits(span->idle) << span->bucket->piece_shift;
    }
    return bytes;
}

static void validate_shard(size_t number)
{
    const struct shard *shard = &mtp_shards[number];
    ASSERT(idle_bytes_in(&shard->with_idle_pages, false) + idle_bytes_in(&shard->stale, true) ==
           shard->free_pages.bytes);

    size_t bytes_out = 0;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        const struct bin *bin = &shard->buckets[bucket].bin;
        bytes_out += shard->buckets[bucket].tally.bytes_out;
        ASSERT(ring_length(&bin->partial) == bin->partial_count);
        RING_EACH (struct link, link, &bin->partial) {
            const struct span *span = span_at_link(link);
            validate_span(span);
            ASSERT(span->bin == bin && span->shard == number &&
                   span->bucket == &mtp_buckets[bucket]);
            ASSERT(span->free > 0 && span->free < span->capacity);
        }
    }
    ASSERT(bytes_out == shard->in_use.bytes);
}

static void validate_region(const struct region *region)
{
    ASSERT(region->free_count == bits_in(region->free, REGION_UNITS));
    ASSERT(region->dirty_count == bits_in(region->dirty, REGION_UNITS));
    ASSERT(is_linked(&region->link) == (region->free_count > 0));
    ASSERT(!(region->mapped & ~region->claimed) && !(region->advised & ~region->mapped));
    for (size_t unit = 0; unit < REGION_UNITS; unit++) {
        const struct run *run = region->runs[unit];
        bool is_free = bits_test(region->free, unit),
             is_mapped = region->mapped >> unit / FRAME_UNITS & 1;
        ASSERT(is_free || !bits_test(region->dirty, unit));
        ASSERT(is_mapped ? is_free == !run : !is_free); /* no unit is in nobody's hands */
        if (is_mapped && run)
            ASSERT((size_t)(region->start + unit * UNIT_BYTES - run->start) < run->bytes);
    }
}

static void validate_arena(const struct arena *arena)
{
    size_t dirty_units = 0, frames = 0;
    for (const struct region *region = arena->newest; region; region = region->older) {
        ASSERT(region->arena == arena);
        validate_region(region);
        dirty_units += region->dirty_count;
        frames += count_bits(region->mapped);
    }
    ASSERT(dirty_units * UNIT_BYTES == arena->dirty.bytes &&
           frames * FRAME_BYTES == arena->mapped_bytes);
}

static void validate_cache(const struct cache *cache)
{
    size_t used = 0;
    RING_EACH (struct list, list, &cache->open_lists) {
        ASSERT(list->batch > 0 && list_count(list) <= 2U * list->batch &&
               2 * list->batch <= list->room);
        used += 2 * (size_t)list->batch * list->bucket->size;
    }
    const struct allowance *allowance = &cache->allowance;
    ASSERT(allowance->used == (cache->state == CACHE_SEIZED ? 0 : used));
    ASSERT(allowance->used <= allowance->granted &&
           is_linked(&allowance->link) == (allowance->granted > 0));
}

/* For the tests, which declare it themselves. */
MTPOOL_API void mtpool_check_heap(void);

void mtpool_check_heap(void)
{
    mtp_gate_enter_alone();
    for (size_t shard = 0; shard < mtp_shard_count(); shard++) {
        validate_shard(shard);
        validate_arena(&mtp_arenas[shard]);
    }
    RING_EACH (struct cache, cache, mtp_registry_caches())
        validate_cache(cache);
    mtp_gate_leave_alone();
}

#endif

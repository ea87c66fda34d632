/* In a build with -DMTP_CHECKED: a walk over the whole heap that asserts what its headers state. */
#include "../base/base.h"

#ifdef MTP_CHECKED

#include "../base/gate.h"
#include "../cache/registry.h"
#include "../pages/zone.h"
#include "../pool/idle.h"

static size_t bits_in(const uint64_t *bits, size_t count)
{
    size_t set = 0;
    for (size_t word = 0; word * WORD_BITS < count; word++)
        set += count_bits(bits[word]);
    return set;
}

static void validate_span(const struct span *span)
{
    const struct bucket *bucket = span->bucket;
    ASSERT(span->run.is_span && span_of(span->run.start + span->run.bytes - 1) == span);
    ASSERT(span->free == bits_in(span->bitmap, bucket->cut.blocks) && span->free <= span->capacity);
    ASSERT(!(span->idle & span->released));
    ASSERT(is_linked(&span->idle_link) || span->idle == 0);
    if (may_be_swept(bucket))
        ASSERT((span->idle | span->released) ==
               mtp_span_free_pieces(span, &bucket->cut, bucket->piece_shift,
                                    (struct block_range){0, span->capacity - 1U}));
}

static size_t idle_bytes_in(const struct ring *spans)
{
    size_t bytes = 0;
    RING_EACH (struct link, link, spans) {
        const struct span *span = CONTAINER_OF(struct span, idle_link, link);
        validate_span(span);
        bytes += count_bits(span->idle) << span->bucket->piece_shift;
    }
    return bytes;
}

static void validate_shard(size_t number)
{
    const struct shard *shard = mtp_shards[number];
    ASSERT(idle_bytes_in(&shard->with_idle_pages) + idle_bytes_in(&shard->spares) ==
           shard->stock.kept.bytes);

    size_t spare_bytes = 0;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        const struct bin *bin = &shard->buckets[bucket].bin;
        RING_EACH (struct link, link, &bin->spares) {
            const struct span *span = span_at_link(link);
            ASSERT(span->is_away && span->free == span->capacity && span->bin == bin);
            spare_bytes += span->run.bytes;
        }
        size_t free_blocks = 0;
        RING_EACH (struct link, link, &bin->partial) {
            const struct span *span = span_at_link(link);
            validate_span(span);
            ASSERT(span->bin == bin && span->shard == number &&
                   span->bucket == &mtp_buckets[bucket]);
            ASSERT(!span->is_away && span->free > 0 && link->next->previous == link);
            free_blocks += span->free;
        }
        ASSERT(free_blocks == bin->free_blocks);
    }
    ASSERT(spare_bytes == shard->spare_bytes);
}

static void validate_set(const struct unit_set *set)
{
    ASSERT(is_linked(&set->link) == (set->longest > 0));
    for (size_t unit = 0, length = 0; unit < REGION_UNITS; unit++) {
        length = bits_test(set->bits, unit) ? length + 1 : 0;
        ASSERT(length <= set->longest);
    }
}

static void validate_region(const struct region *region)
{
    const struct unit_set *sets = region->sets;
    ASSERT(region->kept_units ==
           bits_in(sets[DIRTY].bits, REGION_UNITS) + bits_in(sets[READY].bits, REGION_UNITS));
    ASSERT(is_linked(&region->link) == (region->kept_units > 0));
    ASSERT(!(region->huge & ~region->mapped));
    for (size_t unit = 0; unit < REGION_UNITS; unit++) {
        const struct run *run = region->runs[unit];
        int is_free = bits_test(sets[FREE].bits, unit),
            is_ready = bits_test(sets[READY].bits, unit);
        ASSERT(is_free || !bits_test(sets[DIRTY].bits, unit));
        if (region->mapped >> unit / FRAME_UNITS & 1)
            ASSERT(is_free + is_ready + (run != nullptr) == 1); /* no unit is in nobody's hands */
        else
            ASSERT(!is_free && !is_ready);
        const char *start = region->start + unit * UNIT_BYTES;
        if (run) /* a mapping may begin in the middle of a unit */
            ASSERT(start + UNIT_BYTES > run->start && start < run->start + run->bytes);
    }
}

static void validate_zone(const struct zone *zone)
{
    size_t units[UNIT_KINDS] = {}, frames = 0;
    for (const struct region *region = zone->newest; region; region = region->older) {
        ASSERT(region->zone == zone);
        validate_region(region);
        for (size_t kind = 0; kind < UNIT_KINDS; kind++) {
            validate_set(&region->sets[kind]);
            units[kind] += bits_in(region->sets[kind].bits, REGION_UNITS);
        }
        frames += count_bits(region->mapped);
    }
    ASSERT(memcmp(units, zone->units, sizeof units) == 0);
    ASSERT((units[DIRTY] + units[READY]) * UNIT_BYTES == zone->stock.kept.bytes ||
           ring_first(&zone->mappings));
    ASSERT(frames * FRAME_BYTES == zone->mapped_bytes);
}

static void validate_cache(const struct cache *cache)
{
    size_t used = 0;
    RING_EACH (struct list, list, &cache->open_lists) {
        ASSERT(list->batch > 0 && list_count(list) <= 2U * list->batch &&
               2 * list->batch <= list->room);
        used += 2 * (size_t)list->batch * list->bucket->size;
    }
    for (size_t i = 0; i < SHELF_PLACES; i++)
        used += cache->shelf.lengths[i];
    const struct grant *grant = &cache->grant;
    ASSERT(grant->used == (cache->state == CACHE_SEIZED ? 0 : used));
    ASSERT(grant->used <= grant->granted && is_linked(&grant->link) == (grant->granted > 0));
}

/* For the tests, which declare it themselves. */
MTPOOL_API void mtpool_check_heap();

void mtpool_check_heap()
{
    mtp_gate_enter_alone();
    for (size_t shard = 0; shard < mtp_shard_count(); shard++) {
        validate_shard(shard);
        validate_zone(&mtp_zones[shard]);
    }
    RING_EACH (struct cache, cache, mtp_registry_caches())
        validate_cache(cache);
    mtp_gate_leave_alone();
}

#endif

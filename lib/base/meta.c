#include "meta.h"

#include "cpu.h"
#include "lock.h"
#include "os.h"
#include "ring.h"

constexpr size_t SLAB_BYTES = 64 * KIB;
constexpr size_t SIZE_CLASSES = 9; /* from a cache line to 16 KiB */
/* Mapped together, since each mapping stalls every thread that is paging memory in. */
constexpr size_t SLABS_PER_MAPPING = 8;

/* The head of an aligned stretch that holds records of one size. */
struct slab {
    struct link link; /* in `open` while it has room, or in `unused` */
    struct slabs *owner;
    void *freed;        /* linked through their first words */
    uint32_t live, cut; /* records in use; records ever handed out */
    size_t era;         /* if this differs from its owner's, the slab is abandoned */
    struct slab *older; /* in the last slab of a mapping: that of the mapping before */
};

/* Guarded by its lock. */
static struct slabs {
    alignas(CACHE_LINE) struct lock lock;
    struct ring open[SIZE_CLASSES], unused;
    char *fresh; /* slabs that are mapped, and not yet touched */
    size_t fresh_count, era;
    struct slab *newest; /* the last slab of the last mapping */
} slabs_by_shard[MAX_SHARDS];

static size_t size_class_of(size_t bytes)
{
    return excess(log2_up(bytes), log2_up(CACHE_LINE));
}

static size_t record_bytes(size_t size_class)
{
    return (size_t)CACHE_LINE << size_class;
}

/* The head takes the place of the first record. */
static bool slab_is_full(const struct slab *slab, size_t size_class)
{
    return (slab->live + 1) * record_bytes(size_class) == SLAB_BYTES;
}

static struct slab *fresh_slab(struct slabs *slabs)
{
    return slabs->fresh_count > 0 ? (void *)(slabs->fresh + --slabs->fresh_count * SLAB_BYTES)
                                  : nullptr;
}

/* False if the system has no more. */
static bool map_slabs(struct slabs *slabs)
{
    char *start = mtp_os_map_small(SLABS_PER_MAPPING * SLAB_BYTES, SLAB_BYTES);
    if (!start)
        return false;
    mtp_lock(&slabs->lock, RANK_META);
    bool is_needed = slabs->fresh_count == 0;
    if (is_needed) {
        struct slab *last = (void *)(start + (SLABS_PER_MAPPING - 1) * SLAB_BYTES);
        last->older = slabs->newest;
        IN_THIS_ORDER();
        slabs->newest = last;
        slabs->fresh = start;
        slabs->fresh_count = SLABS_PER_MAPPING;
    }
    mtp_unlock(&slabs->lock, RANK_META);
    if (!is_needed)
        mtp_os_unmap(start, SLABS_PER_MAPPING * SLAB_BYTES);
    return true;
}

static struct slab *open_slab(struct slabs *slabs, size_t size_class)
{
    struct slab *slab = ring_first(&slabs->open[size_class]);
    if (!slab && ((slab = ring_take_first(&slabs->unused)) || (slab = fresh_slab(slabs)))) {
        *slab = (struct slab){.owner = slabs, .era = slabs->era, .older = slab->older};
        ring_append(&slabs->open[size_class], &slab->link);
    }
    return slab;
}

static void *take_record(struct slabs *slabs, size_t size_class)
{
    mtp_lock(&slabs->lock, RANK_META);
    struct slab *slab = open_slab(slabs, size_class);
    void **record = nullptr;
    if (slab) {
        if ((record = slab->freed))
            slab->freed = *record;
        else
            record = (void *)((char *)slab + ++slab->cut * record_bytes(size_class));
        slab->live++;
        if (slab_is_full(slab, size_class))
            ring_remove(&slabs->open[size_class], &slab->link);
    }
    mtp_unlock(&slabs->lock, RANK_META);
    return record;
}

void *mtp_meta_alloc(size_t shard, size_t bytes)
{
    size_t size_class = size_class_of(bytes);
    if (size_class >= SIZE_CLASSES)
        return mtp_os_map_small(record_bytes(size_class), 1);
    struct slabs *mine = &slabs_by_shard[shard];
    void *record;
    while (!(record = take_record(mine, size_class)) && map_slabs(mine))
        continue;
    /* When the system has no more, another shard may still have room. */
    for (size_t other = 0; !record && other < mtp_shard_count(); other++)
        record = take_record(&slabs_by_shard[other], size_class);
    return record;
}

static void retire_slab(struct slab *slab)
{
    size_t page = mtp_os_page_bytes();
    mtp_os_release((char *)slab + page, excess(SLAB_BYTES, page));
    struct slabs *slabs = slab->owner;
    mtp_lock(&slabs->lock, RANK_META);
    ring_append(&slabs->unused, &slab->link);
    mtp_unlock(&slabs->lock, RANK_META);
}

void mtp_meta_free(void *record, size_t bytes)
{
    size_t size_class = size_class_of(bytes);
    if (!record)
        return;
    if (size_class >= SIZE_CLASSES) {
        mtp_os_unmap(record, record_bytes(size_class));
        return;
    }

    struct slab *slab = (void *)((uintptr_t)record & -SLAB_BYTES);
    struct slabs *slabs = slab->owner;
    if (unlikely(slab->era != slabs->era))
        return;
    mtp_lock(&slabs->lock, RANK_META);
    if (slab_is_full(slab, size_class))
        ring_append(&slabs->open[size_class], &slab->link);
    *(void **)record = slab->freed;
    slab->freed = record;
    /* The last open slab stays, so that one record that comes and goes costs no system calls. */
    bool is_unused = --slab->live == 0 && slab->link.next != &slab->link;
    if (is_unused)
        ring_remove(&slabs->open[size_class], &slab->link);
    mtp_unlock(&slabs->lock, RANK_META);
    if (is_unused)
        retire_slab(slab);
}

static void start_era(struct slabs *slabs)
{
    *slabs = (struct slabs){.era = slabs->era + 1, .newest = slabs->newest};
}

void mtp_meta_mend()
{
    for (struct slabs *slabs = slabs_by_shard; slabs < slabs_by_shard + mtp_shard_count(); slabs++)
        if (mtp_lock_recover(&slabs->lock))
            start_era(slabs);
}

void mtp_meta_unmap_all()
{
    for (struct slabs *slabs = slabs_by_shard; slabs < slabs_by_shard + mtp_shard_count();
         slabs++) {
        for (struct slab *last; (last = slabs->newest);) {
            slabs->newest = last->older;
            mtp_os_unmap((char *)last - (SLABS_PER_MAPPING - 1) * SLAB_BYTES,
                         SLABS_PER_MAPPING * SLAB_BYTES);
        }
        start_era(slabs);
    }
}

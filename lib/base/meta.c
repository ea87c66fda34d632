#include "meta.h"

#include "cpu.h"
#include "lock.h"
#include "os.h"
#include "ring.h"

#define SLAB_BYTES (64 * KIB)
#define SLAB_SIZES 9 /* from a cache line to 16 KiB */
/* Mapped together, since each mapping stalls every thread that is paging memory in. */
#define SLABS_PER_MAPPING 8

/* The head of an aligned stretch that holds records of one size. */
struct slab {
    struct link link; /* in `open` while it has room, or in `unused` */
    struct slabs *owner;
    void *freed;      /* linked through their first words */
    size_t live, cut; /* records in use; records ever handed out */
};

/* Guarded by its lock. */
static struct slabs {
    _Alignas(CACHE_LINE) struct lock lock;
    struct ring open[SLAB_SIZES], unused;
    char *fresh; /* slabs that are mapped, and not yet touched */
    size_t fresh_count;
} slabs_by_shard[MAX_SHARDS];

static size_t slab_size_for(size_t bytes)
{
    return excess(log2_up(bytes), log2_up(CACHE_LINE));
}

static size_t record_bytes(size_t size)
{
    return (size_t)CACHE_LINE << size;
}

/* The head takes the place of the first record. */
static bool slab_is_full(const struct slab *slab, size_t size)
{
    return (slab->live + 1) * record_bytes(size) == SLAB_BYTES;
}

static struct slab *fresh_slab(struct slabs *slabs)
{
    if (slabs->fresh_count == 0) {
        void *start = mtp_os_map((SLABS_PER_MAPPING + 1) * SLAB_BYTES, 1, 0);
        if (!start)
            return NULL;
        slabs->fresh = (char *)round_up((uintptr_t)start, SLAB_BYTES);
        slabs->fresh_count = SLABS_PER_MAPPING;
    }
    return (void *)(slabs->fresh + --slabs->fresh_count * SLAB_BYTES);
}

static struct slab *open_slab(struct slabs *slabs, size_t size)
{
    struct slab *slab = ring_first(&slabs->open[size]);
    if (!slab && ((slab = ring_take_first(&slabs->unused)) || (slab = fresh_slab(slabs)))) {
        *slab = (struct slab){.owner = slabs};
        ring_append(&slabs->open[size], &slab->link);
    }
    return slab;
}

void *mtp_meta_alloc(size_t bytes)
{
    size_t size = slab_size_for(bytes);
    if (size >= SLAB_SIZES)
        return mtp_os_map(record_bytes(size), 1, 0);

    struct slabs *slabs = &slabs_by_shard[mtp_my_shard];
    mtp_lock(&slabs->lock, RANK_META);
    struct slab *slab = open_slab(slabs, size);
    void **record = NULL;
    if (slab) {
        if ((record = slab->freed))
            slab->freed = *record;
        else
            record = (void *)((char *)slab + ++slab->cut * record_bytes(size));
        slab->live++;
        if (slab_is_full(slab, size))
            ring_remove(&slabs->open[size], &slab->link);
    }
    mtp_unlock(&slabs->lock, RANK_META);
    return record;
}

void mtp_meta_free(void *record, size_t bytes)
{
    size_t size = slab_size_for(bytes);
    if (!record)
        return;
    if (size >= SLAB_SIZES) {
        mtp_os_unmap(record, record_bytes(size));
        return;
    }

    struct slab *slab = (void *)((uintptr_t)record & -SLAB_BYTES);
    struct slabs *slabs = slab->owner;
    mtp_lock(&slabs->lock, RANK_META);
    if (slab_is_full(slab, size))
        ring_append(&slabs->open[size], &slab->link);
    *(void **)record = slab->freed;
    slab->freed = record;
    /* The last open slab stays, so that one record that comes and goes costs no system calls. */
    if (--slab->live == 0 && slab->link.next != &slab->link) {
        size_t page = mtp_os_page_bytes();
        mtp_os_release((char *)slab + page, excess(SLAB_BYTES, page));
        ring_move(&slabs->open[size], &slabs->unused, &slab->link);
    }
    mtp_unlock(&slabs->lock, RANK_META);
}

#include "meta.h"

#include "lock.h"
#include "os.h"
#include "ring.h"

#define SLAB_BYTES (64 * KIB)
#define LARGEST_IN_SLAB (8 * KIB)
#define MOST_SLABS_AHEAD 16

/* The head of an aligned stretch that holds records of one size. */
struct slab {
    struct ring link; /* in `open` while it has room */
    void *freed;      /* linked through their first words */
    size_t live, cut; /* records in use; records ever handed out */
};

static struct lock lock = LOCK_INIT(RANK_META);
static struct ring open[LARGEST_IN_SLAB / CACHE_LINE + 1];
static uintptr_t next_address; /* slabs that touch are one mapping to the kernel */
static size_t slab_count;
static struct {
    char *start;
    size_t count;
} ahead; /* slabs that are mapped, and not yet touched */

void mtp_meta_start(void)
{
    for (size_t i = 0; i < COUNT_OF(open); i++)
        ring_init(&open[i]);
    next_address = mtp_os_quiet_address(SLAB_BYTES);
}

static size_t first_offset(size_t bytes)
{
    return bytes % META_PAGE == 0 ? META_PAGE : CACHE_LINE;
}

static bool is_full(const struct slab *slab, size_t bytes)
{
    return slab->live == (SLAB_BYTES - first_offset(bytes)) / bytes;
}

/* Several at a time, since each mapping stalls every thread that is paging memory in. */
static void map_ahead(void)
{
    size_t count = min_size(slab_count / 2 + 1, MOST_SLABS_AHEAD);
    ahead.start = mtp_os_map(count * SLAB_BYTES, SLAB_BYTES, next_address);
    if (!ahead.start && count > 1) {
        count = 1;
        ahead.start = mtp_os_map(SLAB_BYTES, SLAB_BYTES, next_address);
    }
    ahead.count = ahead.start ? count : 0;
    next_address += next_address ? ahead.count * SLAB_BYTES : 0;
}

static struct slab *add_slab(struct ring *slabs)
{
    if (ahead.count == 0)
        map_ahead();
    if (ahead.count == 0)
        return NULL;
    struct slab *slab = (void *)ahead.start;
    ahead.start += SLAB_BYTES;
    ahead.count--;
    slab_count++;
    ring_append(slabs, &slab->link);
    return slab;
}

static void *take(struct slab *slab, size_t bytes)
{
    void **record = slab->freed;
    if (record)
        slab->freed = *record;
    else
        record = (void *)((char *)slab + first_offset(bytes) + slab->cut++ * bytes);
    slab->live++;
    if (is_full(slab, bytes))
        ring_remove(&slab->link);
    return record;
}

void *mtp_meta_alloc(size_t bytes)
{
    bytes = round_up(bytes, CACHE_LINE);
    if (bytes > LARGEST_IN_SLAB)
        return mtp_os_map(bytes, 1, 0);

    struct ring *slabs = &open[bytes / CACHE_LINE];
    mtp_lock(&lock);
    struct slab *slab = ring_is_empty(slabs) ? add_slab(slabs) : ring_first(slabs);
    void *record = slab ? take(slab, bytes) : NULL;
    mtp_unlock(&lock);
    return record;
}

void mtp_meta_free(void *record, size_t bytes)
{
    bytes = round_up(bytes, CACHE_LINE);
    if (!record)
        return;
    if (bytes > LARGEST_IN_SLAB) {
        mtp_os_unmap(record, bytes);
        return;
    }

    struct ring *slabs = &open[bytes / CACHE_LINE];
    struct slab *slab = (void *)((char *)record - (uintptr_t)record % SLAB_BYTES);
    mtp_lock(&lock);
    if (is_full(slab, bytes))
        ring_append(slabs, &slab->link);
    *(void **)record = slab->freed;
    slab->freed = record;
    /* The last open slab stays, so that one record that comes and goes costs no system calls. */
    bool unused = --slab->live == 0 && ring_first(slabs) != ring_last(slabs);
    if (unused) {
        ring_remove(&slab->link);
        slab_count--;
    }
    mtp_unlock(&lock);
    if (unused)
        mtp_os_unmap(slab, SLAB_BYTES);
}

void mtp_meta_unmap_unused(void)
{
    mtp_lock(&lock);
    mtp_os_unmap(ahead.start, ahead.count * SLAB_BYTES);
    next_address -= next_address ? ahead.count * SLAB_BYTES : 0;
    ahead.count = 0;
    mtp_unlock(&lock);
}

void mtp_meta_lock_for_fork(bool take)
{
    mtp_lock_for_fork(&lock, take);
}

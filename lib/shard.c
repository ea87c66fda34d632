#include "shard.h"

#include "chunk.h"
#include "os.h"
#include "pagemap.h"
#include "settings.h"

#define LEAST_RESERVE_BYTES (4 * MIB) /* of all shards together */
#define SLACK FRAME_SPANS             /* beyond the reserve, so that a release can be a huge page */
#define MOST_TO_STEAL (FRAME_SPANS / 2)
#define DECAY_PERIOD_MS 1000
#define REGRET_MS 1000 /* a span needed again this soon should have been kept */

struct shard mtp_shards[MAX_SHARDS];

static size_t shard_count, least_reserve;
static uint8_t shard_of_cpu[MAX_CPUS];

/* Atomic. Races among them cost a little accuracy in a heuristic. */
size_t mtp_grown_reserves;
static uint64_t decayed_at;
static _Alignas(CACHE_LINE) struct {
    uint64_t at;
    size_t spans;
} lately_shed;

void mtp_shard_start(void)
{
    size_t count = setting(MTPOOL_OPT_FORCE_MALLOC) ? 1 : setting(MTPOOL_OPT_SHARDS);
    least_reserve = min_size(max_size(LEAST_RESERVE_BYTES / SPAN_BYTES / count, 4), SLACK);
    decayed_at = mtp_os_milliseconds();
    for (size_t i = 0; i < count; i++) {
        mtp_shards[i] = (struct shard){.lock = LOCK_INIT(RANK_SHARD),
                                       .reserve = least_reserve,
                                       .supply = LOCK_INIT(RANK_SUPPLY)};
        ring_init(&mtp_shards[i].empty);
    }

    /* Usable CPUs get shards in turn, however sparse their numbers. */
    uint16_t usable[MAX_CPUS];
    size_t usable_count = mtp_os_usable_cpus(usable);
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        shard_of_cpu[cpu] = (uint8_t)(cpu % count);
    for (size_t i = 0; i < usable_count; i++)
        shard_of_cpu[usable[i]] = (uint8_t)(i % count);
    __atomic_store_n(&shard_count, count, __ATOMIC_RELEASE);
}

size_t mtp_shard_count(void)
{
    return __atomic_load_n(&shard_count, __ATOMIC_ACQUIRE);
}

size_t mtp_shard_here(void)
{
    return shard_of_cpu[mtp_os_cpu() % MAX_CPUS];
}

/* ---- Empty spans, under the lock ---- */

static void set_empty_count(struct shard *shard, size_t count)
{
    POKE(shard->empty_count, count);
    shard->fewest = min_size(shard->fewest, count);
    shard->most = max_size(shard->most, count);
}

static void set_reserve(struct shard *shard, size_t reserve)
{
    reserve = max_size(reserve, least_reserve);
    size_t change = (size_t)(reserve > least_reserve) - (shard->reserve > least_reserve);
    if (change != 0)
        __atomic_fetch_add(&mtp_grown_reserves, change, __ATOMIC_RELAXED);
    shard->reserve = reserve;
}

void mtp_shard_keep(struct shard *shard, struct span *span)
{
    ring_prepend(&shard->empty, &span->link);
    set_empty_count(shard, shard->empty_count + 1);
}

static void take_coldest(struct shard *shard, struct ring *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ring_move(spans, shard->empty.previous);
    set_empty_count(shard, shard->empty_count - count);
}

/* Adds spans behind the shard's own, in the order that `warmest` picks them. */
static void add_cold(struct shard *shard, struct ring *spans, void *(*warmest)(const struct ring *))
{
    size_t count = shard->empty_count;
    for (; !ring_is_empty(spans); count++)
        ring_move(&shard->empty, warmest(spans));
    set_empty_count(shard, count);
}

/* ---- Release ---- */

/* Unlocks the shard, and leaves it at most `keep` empty spans. Returns the bytes released. */
static size_t unlock_and_release(struct shard *shard, size_t keep)
{
    size_t surplus = excess(shard->empty_count, keep);
    struct ring spans = {&spans, &spans};
    /* More are offered than must go, so that there are whole huge pages to choose. */
    if (surplus > 0)
        take_coldest(shard, &spans, min_size(surplus + SLACK, shard->empty_count));
    mtp_unlock(&shard->lock);
    if (surplus == 0)
        return 0;

    size_t bytes = mtp_chunk_release(&spans, surplus);
    shard_lock(shard);
    add_cold(shard, &spans, ring_last);
    mtp_unlock(&shard->lock);
    return bytes;
}

/* The spans shed with no long pause since; and now there has been none. */
static size_t touch_lately_shed(void)
{
    uint64_t now = mtp_os_milliseconds();
    bool recent = now < PEEK(lately_shed.at) + REGRET_MS;
    POKE(lately_shed.at, now);
    return recent ? PEEK(lately_shed.spans) : 0;
}

void mtp_shard_unlock(struct shard *shard)
{
    if (likely(shard->empty_count <= shard->reserve + SLACK)) {
        mtp_unlock(&shard->lock);
        return;
    }
    size_t shed = unlock_and_release(shard, shard->reserve) / SPAN_BYTES;
    POKE(lately_shed.spans, touch_lately_shed() + shed);
}

/* A reserve keeps what came and went in the last period. The part that lay untouched goes at once,
 * and the part that was never filled by halves. */
static void decay(struct shard *shard, bool long_overdue)
{
    shard_lock(shard);
    size_t swing = shard->most - shard->fewest;
    size_t wanted = max_size(swing, excess(shard->reserve, shard->fewest) / 2);
    set_reserve(shard, long_overdue ? 0 : min_size(shard->reserve, wanted));
    shard->fewest = shard->most = shard->empty_count;
    unlock_and_release(shard, shard->reserve + (swing > 0 ? SLACK : 0));
}

bool mtp_shard_tick(uint64_t now)
{
    uint64_t last = PEEK(decayed_at);
    if (likely(now < last + DECAY_PERIOD_MS) ||
        !__atomic_compare_exchange_n(&decayed_at, &last, now, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return false;
    for (size_t i = 0; i < shard_count; i++)
        decay(&mtp_shards[i], (now - last) / DECAY_PERIOD_MS > 2);
    return true;
}

void mtp_shard_release_all(void)
{
    for (size_t i = 0; i < mtp_shard_count(); i++) {
        shard_lock(&mtp_shards[i]);
        set_reserve(&mtp_shards[i], 0);
        unlock_and_release(&mtp_shards[i], 0);
    }
    POKE(lately_shed.spans, 0);
}

/* ---- Supply ---- */

/* Returns the first span, and keeps the rest. */
static struct span *stock(struct shard *shard, struct ring *spans, size_t more_reserve)
{
    struct span *span = ring_take_first(spans);
    shard_lock(shard);
    add_cold(shard, spans, ring_first);
    set_reserve(shard, shard->reserve + more_reserve);
    if (more_reserve > 0)
        shard->most = max_size(shard->most, shard->reserve); /* not to decay before it is used */
    mtp_unlock(&shard->lock);
    return span;
}

/* A grown reserve goes with its spans, so that it follows a thread to another CPU. */
static struct span *steal(struct shard *shard, struct shard *other)
{
    struct ring spans = {&spans, &spans};
    shard_lock(other);
    size_t count = min_size((other->empty_count + 1) / 2, MOST_TO_STEAL);
    size_t reserve = min_size(count, other->reserve - least_reserve);
    take_coldest(other, &spans, count);
    set_reserve(other, other->reserve - reserve);
    mtp_unlock(&other->lock);
    return stock(shard, &spans, reserve);
}

struct span *mtp_shard_reuse(struct shard *shard)
{
    shard_lock(shard);
    struct span *span = ring_take_first(&shard->empty);
    if (span)
        set_empty_count(shard, shard->empty_count - 1);
    mtp_unlock(&shard->lock);

    for (size_t i = 1; !span && i < shard_count; i++) {
        struct shard *other = &mtp_shards[((size_t)(shard - mtp_shards) + i) % shard_count];
        if (PEEK(other->empty_count) > 0)
            span = steal(shard, other);
    }
    return span;
}

static struct span *commit(struct shard *shard, bool dense)
{
    struct ring spans = {&spans, &spans};
    size_t count = mtp_chunk_commit(&spans, dense);
    size_t shed = touch_lately_shed(), regretted = min_size(count, shed);
    POKE(lately_shed.spans, shed - regretted);
    return stock(shard, &spans, regretted);
}

/* One thread at a time. If one is held up in the kernel, the others on its CPU would otherwise each
 * page in a frame of their own, most of which would be surplus. */
struct span *mtp_shard_commit(struct shard *shard, bool dense)
{
    struct span *span = mtp_lock(&shard->supply) ? mtp_shard_reuse(shard) : NULL;
    if (!span)
        span = commit(shard, dense);
    mtp_unlock(&shard->supply);
    return span;
}

void mtp_shard_lock_for_fork(bool take)
{
    for (size_t i = 0; i < shard_count; i++)
        mtp_lock_for_fork(&mtp_shards[i].supply, take);
    for (size_t i = 0; i < shard_count; i++)
        mtp_lock_for_fork(&mtp_shards[i].lock, take);
}

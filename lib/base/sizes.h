/* Which bucket serves a size.
 *
 * Buckets 1 to 16 are SGI's, 8 bytes apart. Above them, for MTPOOL_MAX_BYTES, each doubling has
 * four more. In either range, a multiple of a power of two rounds up to another multiple of it.
 *
 * From a page up, each bucket is a cache line larger than that. So some pages and a small header
 * fit in it, and its blocks are staggered: they do not all start at one offset in a page, and
 * compete for one set of the processor's cache. Each such bucket has an aligned twin without that
 * line, for requests that need more than MTPOOL_LIST_ALIGNMENT. Number 0 is no bucket. */
#ifndef MTP_SIZES_H
#define MTP_SIZES_H

#include "base.h"

constexpr size_t STAGGER_BYTES = CACHE_LINE;
constexpr size_t LARGEST_BUCKET_BYTES = 256 * KIB + STAGGER_BYTES;
constexpr size_t SMALL_BUCKETS = 16;
constexpr size_t FIRST_STAGGERED_BUCKET = 36; /* 4 KiB */
constexpr size_t LAST_PLAIN_BUCKET = 60;
constexpr size_t TWIN_DISTANCE = LAST_PLAIN_BUCKET + 1 - FIRST_STAGGERED_BUCKET;
constexpr size_t BUCKETS = LAST_PLAIN_BUCKET + TWIN_DISTANCE + 1;
static_assert(BUCKETS == MTPOOL_LISTS, "a list for each bucket");

/* Up to this size, a block always lies in the bucket of its size. A larger one may be in a twin, or
 * have room to spare from a realloc, so only its address tells its bucket. */
constexpr size_t LARGEST_EXACT_BYTES = 3584;

/* What mtpool_front.by_size points to. */
constexpr size_t LIST_SCALE = sizeof(struct mtpool_list) / 8;
EXTERN const unsigned char mtp_list_by_size[LARGEST_BUCKET_BYTES / 8 + 1];

static inline size_t bucket_number(size_t size)
{
    return mtp_list_by_size[(size + 7) / 8] / LIST_SCALE;
}

/* The bucket itself, or the one whose twin it is. */
static inline size_t plain_bucket(size_t number)
{
    return number > LAST_PLAIN_BUCKET ? number - TWIN_DISTANCE : number;
}

static inline bool is_staggered(size_t number)
{
    return number >= FIRST_STAGGERED_BUCKET && number <= LAST_PLAIN_BUCKET;
}

static inline size_t bucket_bytes(size_t number)
{
    if (number <= SMALL_BUCKETS)
        return number * 8;
    size_t step = plain_bucket(number) - SMALL_BUCKETS - 1;
    return ((step % 4 + 5) << (step / 4 + 5)) + (is_staggered(number) ? STAGGER_BYTES : 0);
}

#endif

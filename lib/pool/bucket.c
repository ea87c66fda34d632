/* The pool's tables, and the shape of each bucket's spans. */
#include "../base/os.h"
#include "mark.h"
#include "shard.h"

#define LEAST_BLOCKS 4
#define LONGEST_STAGGERED_SPAN (17 * UNIT_BYTES)
/* At most one part in this many is left over at the end of a span. */
#define WASTE_PARTS 32

struct bucket mtp_buckets[BUCKETS];
struct shard mtp_shards[MAX_SHARDS];
uint64_t mtp_key;
bool mtp_marks_go_stale;

/* The shortest span that suits this stride; or one that is longer than `most`. */
static size_t span_bytes_for(size_t stride, size_t most)
{
    size_t bytes = round_up(LEAST_BLOCKS * stride, UNIT_BYTES);
    while (bytes <= most && bytes % stride > bytes / WASTE_PARTS)
        bytes += UNIT_BYTES;
    return bytes;
}

static struct bucket shape_bucket(size_t size, bool staggered)
{
    /* In debug mode, doubling leaves room for a guard, and keeps every alignment. */
    size_t stride = is_debugging() ? 2 * size : size;
    if (staggered &&
        span_bytes_for(stride + CACHE_LINE, LONGEST_STAGGERED_SPAN) <= LONGEST_STAGGERED_SPAN)
        stride += CACHE_LINE;
    size_t span_bytes = span_bytes_for(stride, SIZE_MAX);
    size_t piece_shift = log2_up(max_size(mtp_os_page_bytes(), span_bytes / WORD_BITS));
    size_t in_last_piece = (span_bytes / stride * stride - 1) % ((size_t)1 << piece_shift) + 1;
    return (struct bucket){
        .cut = mtp_span_cut(stride, span_bytes),
        .size = (uint32_t)size,
        .span_bytes = (uint32_t)span_bytes,
        .piece_shift = (uint16_t)piece_shift,
        .fewest_in_piece = (uint16_t)(span_bytes > UNIT_BYTES ? 1 : in_last_piece / stride),
    };
}

struct bucket mtp_bucket_for(size_t size)
{
    return shape_bucket(size, false);
}

void mtp_bucket_start(void)
{
    /* The top bits keep a mark from being any pointer, or a small number. */
    mtp_key = (mtp_os_random() >> 2) | (uint64_t)1 << 63;
    for (size_t number = 1; number < BUCKETS; number++) {
        bool staggered = number >= FIRST_STAGGERED_BUCKET && number <= LAST_PLAIN_BUCKET;
        mtp_buckets[number] = shape_bucket(bucket_bytes(number), staggered);
        mtp_buckets[number].number = (uint32_t)number;
    }
}

/* The pool's tables, and the shape of each bucket's spans. */
#include "../base/os.h"
#include "mark.h"
#include "shard.h"
#include "vector.h"

constexpr size_t LEAST_BLOCKS = 4;
/* A span has the shortest length that wastes at most one part in WASTE_PARTS. Failing that, it has
 * the least wasteful length up to LONGEST_SPAN_BYTES. */
constexpr size_t WASTE_PARTS = 64;
constexpr size_t LONGEST_SPAN_BYTES = 17 * UNIT_BYTES;
/* More are mapped only where they are needed, since mlockall counts every mapped page. */
constexpr size_t USUAL_SHARDS = 64;

static struct shard usual_shards[USUAL_SHARDS];

struct bucket mtp_buckets[BUCKETS];
struct shard *mtp_shards[MAX_SHARDS] = {usual_shards};
uint64_t mtp_key;
bool mtp_marks_go_stale;

static size_t span_bytes_for(size_t stride)
{
    size_t best = round_up(LEAST_BLOCKS * stride, UNIT_BYTES);
    for (size_t bytes = best; bytes <= LONGEST_SPAN_BYTES && best % stride > best / WASTE_PARTS;
         bytes += UNIT_BYTES)
        if ((uint64_t)(bytes % stride) * best < (uint64_t)(best % stride) * bytes)
            best = bytes;
    return best;
}

struct bucket mtp_bucket_for(size_t size, struct span_style style)
{
    size_t stride = size * style.stride_factor, span_bytes = span_bytes_for(stride);
    size_t piece_shift = log2_up(max_size(mtp_os_page_bytes(), span_bytes / WORD_BITS));
    size_t in_last_piece = (span_bytes / stride * stride - 1) % ((size_t)1 << piece_shift) + 1;
    return (struct bucket){
        .cut = mtp_span_cut(stride, span_bytes),
        .size = (uint32_t)size,
        .fill = style.fill,
        .span_bytes = (uint32_t)span_bytes,
        .piece_shift = (uint16_t)piece_shift,
        .fewest_in_piece =
            (uint16_t)(span_bytes > UNIT_BYTES || size >= 4 * KIB ? 1 : in_last_piece / stride),
    };
}

static void start_shards()
{
    size_t count = max_size(mtp_shard_forecast(), USUAL_SHARDS);
    struct shard *more =
        count > USUAL_SHARDS ? mtp_os_map_small((count - USUAL_SHARDS) * sizeof *more, 1) : nullptr;
    count = more ? count : USUAL_SHARDS;
    for (size_t i = 1; i < count; i++)
        mtp_shards[i] = i < USUAL_SHARDS ? &usual_shards[i] : &more[i - USUAL_SHARDS];
    mtp_shard_set_limit(count);
}

void mtp_bucket_start(struct span_style style)
{
    start_shards();
    mtp_vector_start();
    /* The top bits keep a mark from being any pointer, or a small number. */
    mtp_key = (mtp_os_random() >> 2) | (uint64_t)1 << 63;
    for (size_t number = 1; number < BUCKETS; number++) {
        mtp_buckets[number] = mtp_bucket_for(bucket_bytes(number), style);
        mtp_buckets[number].number = (uint32_t)number;
    }
}

#include "span.h"

#include "meta.h"
#include "report.h"

#define WORD_BITS 64
#define ALL_BITS UINT64_MAX

struct cut mtp_span_cut(size_t stride)
{
    return (struct cut){
        .stride = (uint32_t)stride,
        .reciprocal = (uint32_t)(UINT32_MAX / stride + 1),
        .blocks = (uint32_t)(SPAN_BYTES / stride),
    };
}

/* One product gives both the quotient, in its high half, and whether the division was exact, in
 * its low half. */
ALWAYS_INLINE size_t divide(const struct cut *cut, size_t offset, const void *block)
{
    uint64_t product = (uint64_t)offset * cut->reciprocal;
    if (unlikely((uint32_t)product >= cut->reciprocal))
        mtp_report_misuse(INTERIOR_POINTER, block);
    return (size_t)(product >> 32);
}

ALWAYS_INLINE size_t index_of(const struct cut *cut, const void *block)
{
    size_t index = divide(cut, (uintptr_t)block % SPAN_BYTES, block);
    if (unlikely(index >= cut->blocks))
        mtp_report_misuse(INTERIOR_POINTER, block);
    return index;
}

void mtp_span_drop_bitmap(struct span *span)
{
    mtp_meta_free(span->bitmap, span->bitmap_bytes);
    span->bitmap = NULL;
    span->bitmap_bytes = 0;
}

bool mtp_span_format(struct span *span, const struct cut *cut)
{
    if (span->bitmap_bytes * 8 < cut->blocks) {
        uint32_t bytes = CACHE_LINE;
        while (bytes * 8 < cut->blocks)
            bytes *= 2;
        uint64_t *bitmap = mtp_meta_alloc(bytes);
        if (!bitmap)
            return false;
        mtp_span_drop_bitmap(span);
        span->bitmap = bitmap;
        span->bitmap_bytes = bytes;
    }
    size_t last = (cut->blocks - 1) / WORD_BITS;
    memset(span->bitmap, 0xff, last * sizeof *span->bitmap);
    span->bitmap[last] = ALL_BITS >> (-cut->blocks % WORD_BITS);
    span->free = cut->blocks;
    return true;
}

/* Stores `count` neighbouring blocks downwards from `end`. */
static void store_run(void **end, uintptr_t first, size_t stride, size_t count)
{
    typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));
    pair low = {first + stride, first}, high = low + 2 * stride;
    for (; count >= 4; count -= 4, end -= 4, low += 4 * stride, high += 4 * stride) {
        memcpy(end - 2, &low, sizeof low);
        memcpy(end - 4, &high, sizeof high);
    }
    for (first = low[1]; count > 0; count--, first += stride)
        *--end = (void *)first;
}

size_t mtp_span_take(struct span *span, const struct cut *cut, void **end, size_t count)
{
    size_t stride = cut->stride;
    count = min_size(count, span->free);
    span->free -= (uint32_t)count;

    void **stop = end - count;
    char *base = span->start;
    for (uint64_t *word = span->bitmap; end > stop; word++, base += WORD_BITS * stride) {
        uint64_t bits = *word;
        if (bits == 0)
            continue;
        if ((bits | (bits - 1)) == ALL_BITS) { /* one run, up to the end of the word */
            size_t first = (size_t)__builtin_ctzll(bits);
            size_t run = min_size(WORD_BITS - first, (size_t)(end - stop));
            store_run(end, (uintptr_t)(base + first * stride), stride, run);
            end -= run;
            bits = bits << (run - 1) << 1;
        } else {
            for (; bits != 0 && end > stop; bits &= bits - 1)
                *--end = base + (size_t)__builtin_ctzll(bits) * stride;
        }
        *word = bits;
    }
    return count;
}

size_t mtp_span_give(struct span *span, const struct cut *cut, void *const *blocks, size_t count)
{
    const struct cut held = *cut;
    void *const *next = blocks, *const *end = blocks + count;
    /* Neighbours are often freed together, so a word stays in a register while they last. */
    while (next < end && (uintptr_t)*next - (uintptr_t)span->start < SPAN_BYTES) {
        size_t index = index_of(&held, *next), first = index - index % WORD_BITS;
        uintptr_t base = (uintptr_t)span->start + first * held.stride;
        size_t reach = min_size(WORD_BITS, held.blocks - first) * held.stride;
        uint64_t bits = span->bitmap[index / WORD_BITS];
        size_t offset = (uintptr_t)*next - base;
        do {
            size_t place = divide(&held, offset, *next);
            if (unlikely(bits >> place & 1))
                mtp_report_misuse(DOUBLE_FREE, *next);
            bits |= (uint64_t)1 << place;
        } while (++next < end && (offset = (uintptr_t)*next - base) < reach);
        span->bitmap[index / WORD_BITS] = bits;
    }
    span->free += (uint32_t)(next - blocks);
    return (size_t)(next - blocks);
}

void mtp_span_check_start(const struct cut *cut, const void *block)
{
    index_of(cut, block);
}

bool mtp_span_is_free(const struct span *span, const struct cut *cut, const void *block)
{
    size_t index = index_of(cut, block);
    return span->bitmap[index / WORD_BITS] >> index % WORD_BITS & 1;
}

void *mtp_span_first_out(const struct span *span, const struct cut *cut)
{
    if (span->free == cut->blocks)
        return NULL;
    size_t word = 0;
    while (span->bitmap[word] == ALL_BITS)
        word++;
    return span->start +
           (word * WORD_BITS + (size_t)__builtin_ctzll(~span->bitmap[word])) * cut->stride;
}

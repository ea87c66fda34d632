#include "span.h"

#include "meta.h"

#define ALL_BITS UINT64_MAX
#define RUN_GROUP 8

/* Two addresses: a vector that every target has, or that the compiler fakes well. */
typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));

struct cut mtp_span_cut(size_t stride)
{
    return (struct cut){
        .stride = (uint32_t)stride,
        .reciprocal = (uint32_t)(UINT32_MAX / stride + 1),
        .blocks = (uint32_t)(SPAN_BYTES / stride),
    };
}

/* The block of the lowest of some bits of a word of the bitmap. */
static void *block_at(const struct span *span, const struct cut *cut, const uint64_t *word,
                      uint64_t bits)
{
    size_t index = (size_t)(word - span->bitmap) * WORD_BITS + (size_t)__builtin_ctzll(bits);
    return span->start + index * cut->stride;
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

/* ---- Taking ---- */

/* Stores `count` neighbouring blocks downwards from `end`. */
static void store_run(void **end, uintptr_t first, size_t stride, size_t count)
{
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

/* ---- Giving ---- */

/* How many of the blocks, in whole groups, are each `step` past the one before. */
static size_t run_length(void *const *blocks, size_t count, uintptr_t step)
{
    pair expected = {(uintptr_t)blocks[0], (uintptr_t)blocks[0] + step};
    size_t run = 0;
    for (; run + RUN_GROUP <= count; run += RUN_GROUP) {
        pair differences = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < RUN_GROUP; i += 2, expected += 2 * step) {
            pair actual;
            memcpy(&actual, blocks + run + i, sizeof actual);
            differences |= actual ^ expected;
        }
        if (differences[0] | differences[1])
            break;
    }
    return run;
}

/* Blocks that are freed in the order of their allocation, or its reverse, go a word at a time. */
static size_t give_run(struct span *span, const struct cut *cut, void *const *blocks, size_t count)
{
    if (count < RUN_GROUP)
        return 0;
    size_t stride = cut->stride, distance = (uintptr_t)blocks[RUN_GROUP - 1] - (uintptr_t)blocks[0];
    bool rising = distance == (RUN_GROUP - 1) * stride;
    if (!rising && -distance != (RUN_GROUP - 1) * stride)
        return 0;
    size_t index = index_of(cut, blocks[0]);
    size_t run = rising ? run_length(blocks, min_size(count, cut->blocks - index), stride)
                        : run_length(blocks, min_size(count, index + 1), -stride);

    for (size_t at = rising ? index : index + 1 - run, end = at + run; at < end;) {
        size_t length = min_size(end - at, WORD_BITS - at % WORD_BITS);
        uint64_t bits = ALL_BITS >> (WORD_BITS - length) << at % WORD_BITS;
        uint64_t *word = &span->bitmap[at / WORD_BITS];
        if (unlikely(*word & bits))
            mtp_report_misuse(DOUBLE_FREE, block_at(span, cut, word, *word & bits));
        *word |= bits;
        at += length;
    }
    return run;
}

/* Others go one by one, with their word in a register for as long as they share it. */
static size_t give_within_word(struct span *span, struct cut cut, void *const *blocks, size_t count)
{
    size_t word = index_of(&cut, blocks[0]) / WORD_BITS;
    uintptr_t base = (uintptr_t)span->start + word * WORD_BITS * cut.stride;
    size_t reach = min_size(WORD_BITS, cut.blocks - word * WORD_BITS) * cut.stride;
    size_t given = 0, offset = (uintptr_t)blocks[0] - base;
    uint64_t bits = span->bitmap[word];
    do {
        size_t place = divide(&cut, base, offset);
        if (unlikely(bits >> place & 1))
            mtp_report_misuse(DOUBLE_FREE, (void *)(base + place * cut.stride));
        bits |= (uint64_t)1 << place;
    } while (++given < count && (offset = (uintptr_t)blocks[given] - base) < reach);
    span->bitmap[word] = bits;
    return given;
}

size_t mtp_span_give(struct span *span, const struct cut *cut, void *const *blocks, size_t count)
{
    size_t given = 0;
    while (given < count && (uintptr_t)blocks[given] - (uintptr_t)span->start < SPAN_BYTES) {
        size_t run = give_run(span, cut, blocks + given, count - given);
        given += run > 0 ? run : give_within_word(span, *cut, blocks + given, count - given);
    }
    span->free += (uint32_t)given;
    return given;
}

/* ---- Looking ---- */

bool mtp_span_is_free(const struct span *span, const struct cut *cut, const void *block)
{
    size_t index = index_of(cut, block);
    return span->bitmap[index / WORD_BITS] >> index % WORD_BITS & 1;
}

void *mtp_span_first_out(const struct span *span, const struct cut *cut)
{
    if (span->free == cut->blocks)
        return NULL;
    const uint64_t *word = span->bitmap;
    while (*word == ALL_BITS)
        word++;
    return block_at(span, cut, word, ~*word);
}

#include "span.h"

#include "vector.h"

/* Two addresses: a vector that every target has, or that the compiler fakes well. */
typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));

struct cut mtp_span_cut(size_t stride, size_t span_bytes)
{
    ASSERT((uint64_t)stride * span_bytes <= (uint64_t)1 << RECIPROCAL_BITS);
    return (struct cut){
        .reciprocal = bit_range(0, RECIPROCAL_BITS) / stride + 1,
        .stride = (uint32_t)stride,
        .blocks = (uint32_t)(span_bytes / stride),
    };
}

/* The block of the lowest of some bits of a word of the bitmap. */
static void *block_at(const struct span *span, const struct cut *cut, const uint64_t *word,
                      uint64_t bits)
{
    size_t index = (size_t)(word - span->bitmap) * WORD_BITS + lowest_bit(bits);
    return first_block_of(&span->run) + index * cut->stride;
}

void mtp_span_free_all(struct span *span, const struct cut *cut)
{
    memset(span->bitmap, 0, bitmap_bytes(cut));
    memset(span->bitmap, 0xff, span->capacity / WORD_BITS * sizeof *span->bitmap);
    if (span->capacity % WORD_BITS != 0)
        span->bitmap[span->capacity / WORD_BITS] = bit_range(0, span->capacity % WORD_BITS);
    span->free = span->capacity;
}

/* ---- Taking ---- */

/* Stores `count` neighbouring blocks downwards from `end`. */
static void store_row(void **end, uintptr_t first, size_t stride, size_t count)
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
    span->free = (uint16_t)(span->free - count);

    void **stop = end - count;
    char *base = first_block_of(&span->run);
    for (uint64_t *word = span->bitmap; end > stop; word++, base += WORD_BITS * stride) {
        uint64_t bits = *word;
        if (bits == 0)
            continue;
        if ((bits | (bits - 1)) == ALL_BITS) { /* one row, up to the end of the word */
            size_t first = lowest_bit(bits);
            size_t row = min_size(WORD_BITS - first, (size_t)(end - stop));
            store_row(end, (uintptr_t)(base + first * stride), stride, row);
            end -= row;
            bits = row < WORD_BITS ? bits << row : 0;
        } else {
            for (; bits != 0 && end > stop; bits &= bits - 1)
                *--end = base + lowest_bit(bits) * stride;
        }
        *word = bits;
    }
    return count;
}

/* ---- Giving ---- */

/* How many of the blocks, in whole groups, are each `step` past the one before. */
static size_t row_length(void *const *blocks, size_t count, uintptr_t step)
{
    pair expected = {(uintptr_t)blocks[0], (uintptr_t)blocks[0] + step};
    size_t row = 0;
    for (; row + ROW_GROUP <= count; row += ROW_GROUP) {
        pair differences = {};
#pragma GCC unroll 4
        for (size_t i = 0; i < ROW_GROUP; i += 2, expected += 2 * step) {
            pair actual;
            memcpy(&actual, blocks + row + i, sizeof actual);
            differences |= actual ^ expected;
        }
        if (differences[0] | differences[1])
            break;
    }
    return row;
}

/* Blocks that are freed in the order of their allocation, or its reverse, go a word at a time. */
static size_t give_row(struct span *span, const struct cut *cut, void *const *blocks, size_t count,
                       struct block_range *range)
{
    uintptr_t step = count < ROW_GROUP ? 0 : row_step(cut, blocks);
    if (step == 0)
        return 0;
    bool rising = step == cut->stride;
    size_t index = index_of(span, cut, blocks[0]);
    size_t row =
        row_length(blocks, min_size(count, rising ? span->capacity - index : index + 1), step);

    for (size_t at = rising ? index : index + 1 - row, end = at + row; at < end;
         at = next_word(at)) {
        uint64_t bits = range_in_word(at, end);
        uint64_t *word = &span->bitmap[at / WORD_BITS];
        if (unlikely(*word & bits))
            mtp_abort_misuse(DOUBLE_FREE, block_at(span, cut, word, *word & bits));
        *word |= bits;
        widen(range, at, end - 1);
    }
    return row;
}

/* Others go one by one, with their word in a register for as long as they share it. */
static size_t give_within_word(struct span *span, struct cut cut, void *const *blocks, size_t count,
                               struct block_range *range)
{
    size_t word = index_of(span, &cut, blocks[0]) / WORD_BITS;
    uintptr_t base = (uintptr_t)first_block_of(&span->run) + word * WORD_BITS * cut.stride;
    size_t reach = min_size(WORD_BITS, span->capacity - word * WORD_BITS) * cut.stride;
    size_t given = 0, offset = (uintptr_t)blocks[0] - base;
    uint64_t bits = span->bitmap[word];
    do {
        size_t place = divide(&cut, base, offset);
        if (unlikely(bits >> place & 1))
            mtp_abort_misuse(DOUBLE_FREE, (void *)(base + place * cut.stride));
        bits |= (uint64_t)1 << place;
    } while (++given < count && (offset = (uintptr_t)blocks[given] - base) < reach);
    uint64_t changed = span->bitmap[word] ^ bits;
    widen(range, word * WORD_BITS + lowest_bit(changed), word * WORD_BITS + highest_bit(changed));
    span->bitmap[word] = bits;
    return given;
}

size_t mtp_span_give(struct span *span, const struct cut *cut, void *const *blocks, size_t count,
                     struct block_range *range)
{
    size_t given = 0;
    *range = (struct block_range){SIZE_MAX, 0};
    while (given < count && span_has(span, blocks[given])) {
        size_t row = give_row(span, cut, blocks + given, count - given, range);
        if (row == 0 && mtp_has_vectors && count - given >= VECTOR_BLOCKS &&
            cut->blocks > WORD_BITS)
            row = mtp_vector_give(span, cut, blocks + given, count - given, range);
        given += row > 0 ? row : give_within_word(span, *cut, blocks + given, count - given, range);
    }
    span->free = (uint16_t)(span->free + given);
    return given;
}

/* ---- Looking ---- */

void *mtp_span_first_out(const struct span *span, const struct cut *cut)
{
    size_t index = bits_find(span->bitmap, 0, span->capacity, false);
    return index < span->capacity ? first_block_of(&span->run) + index * cut->stride : nullptr;
}

/* Offsets here are from the start of the span. */
static size_t block_at_offset(const struct span *span, const struct cut *cut, size_t offset)
{
    return (size_t)(excess(offset, span->run.colour) * cut->reciprocal >> RECIPROCAL_BITS);
}

uint64_t mtp_span_free_pieces(const struct span *span, const struct cut *cut, size_t shift,
                              struct block_range range)
{
    size_t colour = span->run.colour, stride = cut->stride;
    size_t first = (colour + range.first * stride) >> shift;
    size_t end = ((colour + (range.last + 1) * stride - 1) >> shift) + 1;
    uint64_t pieces = bit_range(first, end);
    size_t stop = min_size(block_at_offset(span, cut, (end << shift) - 1) + 1, span->capacity);
    while (first < end) {
        size_t out =
            bits_find(span->bitmap, block_at_offset(span, cut, first << shift), stop, false);
        if (out == stop)
            break;
        size_t offset = colour + out * stride;
        first = ((offset + stride - 1) >> shift) + 1;
        pieces &= ~bit_range(offset >> shift, first);
    }
    return pieces;
}

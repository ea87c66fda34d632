/* Spans of every shape, against an array that says which blocks are out. Most lie at an address
 * where nothing is mapped, since no call may touch a block. */
#include "parts.h"

#include "../../lib/api/process.h"
#include "../../lib/base/gate.h"
#include "../../lib/pool/bin.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_BLOCKS (UNIT_BYTES / 8)
#define NOWHERE ((char *)UNIT_BYTES)

static uint64_t seed = 1, bitmap[MOST_BLOCKS / WORD_BITS];
static struct bucket shape;
static struct span subject;
static bool is_out[MOST_BLOCKS];
static void *batch[MOST_BLOCKS + 1];

static char *block_number(size_t index)
{
    return (char *)((uintptr_t)NOWHERE + subject.run.colour + index * shape.cut.stride);
}

static void make_subject(struct bucket bucket, size_t bytes)
{
    shape = bucket;
    CHECK_LE(shape.cut.blocks, MOST_BLOCKS);
    subject = (struct span){.run = {.start = NOWHERE, .bytes = bytes}, .bitmap = bitmap};
    subject.capacity = (uint16_t)(bytes / shape.cut.stride);
    if (is_staggered(shape.number))
        subject.run.colour =
            (uint16_t)(random_below(&seed, min_size(bytes % shape.cut.stride + 1, UNIT_BYTES)) /
                       64 * 64);
    memset(bitmap, 0x5a, sizeof bitmap);
    memset(is_out, 0, sizeof is_out);
    mtp_span_free_all(&subject, &shape.cut);
}

/* Each bucket at full length and at every shorter one, and object pools of odd sizes. */
static void for_every_shape(void (*check)())
{
    CHECK(enter_library());
    for (size_t number = 1; number < BUCKETS; number++) {
        struct bucket bucket = mtp_buckets[number];
        for (size_t bytes = bucket.span_bytes; bytes >= bucket.size; bytes -= UNIT_BYTES) {
            make_subject(bucket, bytes);
            check();
        }
    }
    for (size_t size = 136; size <= 16 * KIB; size = round_up(size + size / 3, 8)) {
        struct bucket bucket = mtp_bucket_for(size, (struct span_style){.stride_factor = 1});
        make_subject(bucket, bucket.span_bytes);
        check();
    }
}

static void check_against_model()
{
    size_t free_count = 0;
    const char *first_out = nullptr;
    for (size_t i = 0; i < 8 * bitmap_bytes(&shape.cut); i++) {
        bool is_free = i < subject.capacity && !is_out[i];
        CHECK(bits_test(bitmap, i) == is_free);
        free_count += is_free;
        if (i < subject.capacity && is_out[i] && !first_out)
            first_out = block_number(i);
    }
    CHECK_EQ(subject.free, free_count);
    /* Only object pools ask, and their spans are never short. */
    if (subject.capacity == shape.cut.blocks)
        CHECK(mtp_span_first_out(&subject, &shape.cut) == first_out);
}

static void take_blocks(size_t count)
{
    size_t expected = min_size(count, subject.free);
    void **end = batch + COUNT(batch);
    *(end - expected - 1) = nullptr;
    CHECK_EQ(mtp_span_take(&subject, &shape.cut, end, count), expected);
    for (size_t i = 0; expected > 0; i++) {
        if (!is_out[i]) {
            CHECK(*--end == block_number(i));
            is_out[i] = true;
            expected--;
        }
    }
    CHECK(!end[-1]);
}

static void swap_blocks(size_t a, size_t b)
{
    void *block = batch[a];
    batch[a] = batch[b];
    batch[b] = block;
}

/* Those that are out in some range: rising or falling, with gaps or none, in order or not. */
static size_t choose_blocks()
{
    size_t from = one_in(&seed, 4) ? 0 : random_below(&seed, subject.capacity), count = 0;
    size_t to = one_in(&seed, 4) ? subject.capacity : random_between(&seed, from, subject.capacity);
    bool has_gaps = one_in(&seed, 3), falls = one_in(&seed, 2);
    for (size_t i = from; i < to; i++) {
        size_t index = falls ? to - 1 - (i - from) : i;
        if (is_out[index] && !(has_gaps && one_in(&seed, 10))) {
            batch[count++] = block_number(index);
            is_out[index] = false;
        }
    }
    size_t swaps = one_in(&seed, 2) ? 0 : one_in(&seed, 2) + (one_in(&seed, 2) ? count : 1);
    while (count > 0 && swaps-- > 0) {
        size_t place = random_below(&seed, count);
        swap_blocks(place, random_below(&seed, count));
    }
    return count;
}

static void give_blocks()
{
    size_t count = choose_blocks();
    if (one_in(&seed, 5)) {
        for (size_t i = 0; i < count; i++)
            span_give_one(&subject, &shape.cut, batch[i]);
        return;
    }
    /* It must stop at a block of the next span, or of the last. */
    batch[count] = (void *)((uintptr_t)NOWHERE + (one_in(&seed, 2) ? subject.run.bytes : -KIB));
    struct block_range range;
    CHECK_EQ(mtp_span_give(&subject, &shape.cut, batch, count + one_in(&seed, 2), &range), count);
    for (size_t i = 0; i < count; i++)
        CHECK(block_number(range.first) <= (char *)batch[i] &&
              (char *)batch[i] <= block_number(range.last));
}

static void take_or_give()
{
    if (one_in(&seed, 2))
        take_blocks(random_between(&seed, 0, one_in(&seed, 3) ? 9 : subject.capacity + 1U));
    else
        give_blocks();
}

static void check_takes_and_gives()
{
    for (size_t round = 0; round < scaled(100); round++) {
        check_against_model();
        take_or_give();
    }
    take_blocks(SIZE_MAX);
    check_against_model();
}

CASE(span, hands_out_its_lowest_blocks_and_takes_them_back_in_any_order)
{
    for_every_shape(check_takes_and_gives);
}

static void check_indexes()
{
    take_blocks(subject.capacity / 2U);
    for (size_t i = 0; i < subject.capacity; i++) {
        CHECK_EQ(index_of(&subject, &shape.cut, block_number(i)), i);
        CHECK(span_has_free(&subject, &shape.cut, block_number(i)) == !is_out[i]);
    }
}

CASE(span, knows_each_block_by_its_address)
{
    for_every_shape(check_indexes);
}

static void check_pieces()
{
    size_t shift = shape.piece_shift, stride = shape.cut.stride;
    for (size_t round = 0; round < scaled(50); round++) {
        uint64_t expected = 0;
        struct block_range range = {0, subject.capacity - 1U};
        if (one_in(&seed, 2)) {
            range.first = random_below(&seed, subject.capacity);
            range.last =
                one_in(&seed, 2) ? range.first : random_between(&seed, range.first, range.last);
        }
        for (size_t piece = 0; piece < WORD_BITS; piece++) {
            size_t from = excess(piece << shift, subject.run.colour),
                   to = excess((piece + 1) << shift, subject.run.colour);
            bool is_free = range.first * stride < to && from < (range.last + 1) * stride;
            for (size_t i = from / stride; i < subject.capacity && i * stride < to; i++)
                is_free &= !is_out[i];
            expected |= (uint64_t)is_free << piece;
        }
        CHECK(mtp_span_free_pieces(&subject, &shape.cut, shift, range) == expected);
        take_or_give();
    }
}

CASE(span, a_piece_is_free_exactly_when_no_block_that_is_out_reaches_into_it)
{
    for_every_shape(check_pieces);
}

CASE(span, the_first_of_a_bin_are_short_and_hold_all_the_blocks_that_fit)
{
    CHECK(enter_library());
    mtp_gate_enter();
    for (size_t number = 1; number < BUCKETS; number++) {
        struct bucket *bucket = &mtp_buckets[number];
        size_t bytes = 0;
        for (size_t earlier = 0; earlier < 16; earlier++) {
            struct span *made = mtp_bin_make_span(bucket, 0, earlier, NEW_PAGES);
            CHECK(made && made->capacity > 0 && made->free == made->capacity);
            CHECK_LE(bytes, made->run.bytes);
            bytes = made->run.bytes;
            CHECK(earlier > 0 || bytes < bucket->size + UNIT_BYTES);
            CHECK(span_of(made->run.start) == made && span_of(made->run.start + bytes - 1) == made);
            make_subject(*bucket, bytes);
            CHECK_EQ(made->capacity, subject.capacity);
            mtp_bin_drop_span(made, YOUNG);
        }
        CHECK_EQ(bytes, bucket->span_bytes);
    }
    mtp_gate_leave();
}

/* ---- Misuse ---- */

static void check_giving_aborts(size_t count, const char *fault)
{
    int ends[2], status;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        mtp_span_give(&subject, &shape.cut, batch, count, &(struct block_range){});
        _exit(0);
    }
    close(ends[1]);
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    char said[256] = "";
    CHECK(read(ends[0], said, sizeof said - 1) > 0 && strstr(said, fault));
    close(ends[0]);
}

static void make_full_subject(size_t size, size_t bytes)
{
    CHECK(enter_library());
    make_subject(mtp_buckets[bucket_number(size)], bytes);
    take_blocks(SIZE_MAX);
}

CASE(span, aborts_on_a_block_that_is_free_already)
{
    make_full_subject(48, UNIT_BYTES);
    span_give_one(&subject, &shape.cut, block_number(70));
    for (size_t step = 1; step <= 2; step++) {
        for (size_t i = 0; i < 96; i++)
            batch[i] = block_number(i * step);
        check_giving_aborts(96, "double free");
        for (size_t i = 0; i < 48; i++)
            swap_blocks(i, 95 - i);
        check_giving_aborts(96, "double free");
    }
    batch[0] = batch[1] = block_number(3);
    check_giving_aborts(2, "double free");
}

CASE(span, aborts_on_an_address_where_no_block_starts)
{
    const size_t sizes[] = {48, 5 * KIB, 80 * KIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        make_full_subject(sizes[i], round_up(sizes[i] + 64, UNIT_BYTES));
        char *const strays[] = {block_number(0) + 1, block_number(subject.capacity) - 1,
                                block_number(subject.capacity)};
        for (size_t j = 0; j < COUNT(strays); j++) {
            batch[0] = strays[j];
            check_giving_aborts(1, "middle of a block");
        }
    }
}

/* Such a group goes by vectors, where there are any. */
CASE(span, aborts_on_a_bad_block_among_shuffled_neighbours)
{
    make_full_subject(48, UNIT_BYTES);
    size_t first = subject.capacity - 64U;
    span_give_one(&subject, &shape.cut, block_number(5));
    char *const bad[] = {block_number(first), block_number(5), block_number(first + 60) + 8,
                         block_number(subject.capacity)};
    for (size_t fault = 0; fault < COUNT(bad); fault++) {
        for (size_t i = 0; i < 32; i++)
            batch[i] = block_number(first + i * 5 % 32);
        batch[11] = bad[fault];
        check_giving_aborts(32, fault < 2 ? "double free" : "middle of a block");
    }
}

CASE(span, aborts_on_a_row_that_runs_past_its_last_block)
{
    make_full_subject(48, UNIT_BYTES);
    for (size_t i = 0; i < 16; i++)
        batch[i] = block_number(subject.capacity - 15U + i);
    check_giving_aborts(16, "middle of a block");
}

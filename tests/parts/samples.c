/* The table of samples. It never touches a block, so any address will do. */
#include "parts.h"

#include "../../lib/observe/samples.h"

enum { BLOCKS = 8 * SAMPLE_WAYS };

static uint64_t seed = 1;
static const void *blocks[BLOCKS];

/* Spread evenly over the first `sets` sets. */
static void choose_blocks(size_t sets)
{
    uintptr_t address = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        do
            blocks[i] = (const void *)(address += 16);
        while (sample_set_of(blocks[i]) != i % sets);
    }
}

/* Its size and its stack tell which block it is. */
static void add(size_t number, const void *owner, size_t weight)
{
    struct sample sample = {.weight = weight, .size = number, .depth = 1 + number % DEEPEST_STACK};
    for (size_t i = 0; i < sample.depth; i++)
        sample.frames[i] = blocks[(number + i) % BLOCKS];
    mtp_samples_add(blocks[number], owner, &sample, random_next(&seed));
}

/* Reads the table into a weight for each block, and returns their sum. */
static size_t read_weights(size_t weights[BLOCKS])
{
    size_t total = 0;
    struct sample sample;
    memset(weights, 0, BLOCKS * sizeof *weights);
    for (size_t place = 0; mtp_samples_next(&place, &sample); total += sample.weight) {
        CHECK(sample.size < BLOCKS && weights[sample.size] == 0);
        weights[sample.size] = sample.weight;
        CHECK_EQ(sample.depth, 1 + sample.size % DEEPEST_STACK);
        for (size_t i = 0; i < sample.depth; i++)
            CHECK(sample.frames[i] == blocks[(sample.size + i) % BLOCKS]);
    }
    for (size_t i = 0; i < BLOCKS; i++) {
        CHECK(mtp_samples_have(blocks[i]) == (weights[i] > 0));
        CHECK(weights[i] == 0 || may_be_sampled(blocks[i]));
    }
    return total;
}

CASE(samples, are_kept_exactly_while_their_sets_have_room)
{
    size_t model[BLOCKS] = {}, weights[BLOCKS];
    choose_blocks(BLOCKS / SAMPLE_WAYS);
    for (size_t round = 0; round < scaled(500); round++) {
        size_t i = random_below(&seed, BLOCKS);
        mtp_samples_remove(blocks[i]);
        model[i] = one_in(&seed, 5) ? 0 : random_between(&seed, 1, MIB);
        if (model[i] > 0)
            add(i, nullptr, model[i]);
        read_weights(weights);
        CHECK(memcmp(weights, model, sizeof model) == 0);
    }
}

CASE(samples, weight_is_conserved_when_a_set_overflows)
{
    size_t weights[BLOCKS] = {}, total = 0;
    choose_blocks(1);
    for (size_t round = 0; round < scaled(500); round++) {
        size_t i = random_below(&seed, BLOCKS), weight = random_between(&seed, 1, MIB);
        if (weights[i] > 0) {
            mtp_samples_remove(blocks[i]);
            total -= weights[i];
        } else {
            add(i, nullptr, weight);
            total += weight;
        }
        CHECK_EQ(read_weights(weights), total);
    }
}

CASE(samples, a_newcomer_to_a_full_set_stays_in_proportion_to_its_weight)
{
    enum { TRIALS = 4000 };
    size_t stays = 0;
    choose_blocks(1);
    for (size_t trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i <= SAMPLE_WAYS; i++)
            add(i, nullptr, i < SAMPLE_WAYS ? 1000 : 3000);
        stays += mtp_samples_have(blocks[SAMPLE_WAYS]);
        for (size_t i = 0; i <= SAMPLE_WAYS; i++)
            mtp_samples_remove(blocks[i]);
        CHECK(!may_be_sampled(blocks[0]));
    }
    CHECK(stays > TRIALS * 70 / 100 && stays < TRIALS * 80 / 100);
}

CASE(samples, are_cleared_by_owner_or_all_at_once)
{
    static char pools[2];
    const void *const owners[] = {nullptr, &pools[0], &pools[1]};
    size_t weights[BLOCKS];
    choose_blocks(BLOCKS / SAMPLE_WAYS);
    for (size_t i = 0; i < BLOCKS; i++)
        add(i, owners[i % 3], 1);
    mtp_samples_remove_owned(owners[1]);
    read_weights(weights);
    for (size_t i = 0; i < BLOCKS; i++)
        CHECK_EQ(weights[i], i % 3 != 1);
    mtp_samples_remove_all();
    CHECK_EQ(read_weights(weights), 0);
}

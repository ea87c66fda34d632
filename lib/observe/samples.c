#include "samples.h"

#include "../base/bits.h"
#include "../base/os.h"

/* A way belongs to whoever set its bit, until that thread stores its block; and then to whoever
 * exchanges that block for NULL. All is atomic, since a profile may be written meanwhile. */
struct sample_table {
    struct sample_key {
        const void *block, *owner;
    } keys[SAMPLE_SETS][SAMPLE_WAYS];
    /* By way first, so that a few samples touch few pages. */
    struct sample samples[SAMPLE_WAYS][SAMPLE_SETS];
};

unsigned char mtp_sample_ways[SAMPLE_SETS];
static void *sample_memory; /* mapped for the first sample, and never freed */

static struct sample_table *sample_table()
{
    return __atomic_load_n(&sample_memory, __ATOMIC_ACQUIRE);
}

static void copy_sample(struct sample *to, const struct sample *from)
{
    size_t depth = PEEK(from->depth);
    POKE(to->weight, PEEK(from->weight));
    POKE(to->size, PEEK(from->size));
    POKE(to->depth, depth);
    for (size_t i = 0; i < depth; i++)
        POKE(to->frames[i], PEEK(from->frames[i]));
}

static unsigned ways_in_use(size_t set)
{
    return __atomic_load_n(&mtp_sample_ways[set], __ATOMIC_ACQUIRE);
}

static bool empty_way(size_t set, size_t way, const void *block)
{
    return block && __atomic_compare_exchange_n(&sample_table()->keys[set][way].block, &block,
                                                nullptr, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static void remove_way(size_t set, size_t way, const void *block)
{
    if (empty_way(set, way, block))
        __atomic_fetch_and(&mtp_sample_ways[set], (unsigned char)~(1U << way), __ATOMIC_RELEASE);
}

/* SAMPLE_WAYS if the block is in none. */
static size_t way_of(size_t set, const void *block)
{
    for (unsigned ways = ways_in_use(set); ways != 0; ways &= ways - 1)
        if (PEEK(sample_table()->keys[set][lowest_bit(ways)].block) == block)
            return lowest_bit(ways);
    return SAMPLE_WAYS;
}

/* SAMPLE_WAYS if the set is full. */
static size_t take_free_way(size_t set)
{
    for (size_t way; (way = lowest_bit(~(uint64_t)ways_in_use(set))) < SAMPLE_WAYS;) {
        unsigned char bit = (unsigned char)(1U << way);
        if (!(__atomic_fetch_or(&mtp_sample_ways[set], bit, __ATOMIC_ACQ_REL) & bit))
            return way;
    }
    return SAMPLE_WAYS;
}

void mtp_samples_add(const void *block, const void *owner, const struct sample *sample,
                     uint64_t random_bits)
{
    struct sample_table *table = mtp_os_map_once(&sample_memory, sizeof *table);
    if (!table)
        return;
    size_t set = sample_set_of(block), way = take_free_way(set), weight = sample->weight;
    if (way == SAMPLE_WAYS) {
        way = random_bits % SAMPLE_WAYS;
        weight = __atomic_add_fetch(&table->samples[way][set].weight, weight, __ATOMIC_RELAXED);
        if (random_bits / SAMPLE_WAYS % max_size(weight, 1) >= sample->weight ||
            !empty_way(set, way, PEEK(table->keys[set][way].block)))
            return;
    }
    copy_sample(&table->samples[way][set], sample);
    POKE(table->samples[way][set].weight, weight);
    POKE(table->keys[set][way].owner, owner);
    __atomic_store_n(&table->keys[set][way].block, block, __ATOMIC_RELEASE);
}

bool mtp_samples_have(const void *block)
{
    return way_of(sample_set_of(block), block) < SAMPLE_WAYS;
}

void mtp_samples_remove(const void *block)
{
    size_t set = sample_set_of(block), way = way_of(set, block);
    if (way < SAMPLE_WAYS)
        remove_way(set, way, block);
}

static void remove_samples(bool of_any_owner, const void *owner)
{
    for (size_t set = 0; set < SAMPLE_SETS; set++) {
        for (unsigned ways = ways_in_use(set); ways != 0; ways &= ways - 1) {
            struct sample_key *key = &sample_table()->keys[set][lowest_bit(ways)];
            const void *block = __atomic_load_n(&key->block, __ATOMIC_ACQUIRE);
            if (of_any_owner || PEEK(key->owner) == owner)
                remove_way(set, lowest_bit(ways), block);
        }
    }
}

void mtp_samples_remove_owned(const void *owner)
{
    remove_samples(false, owner);
}

void mtp_samples_remove_all()
{
    remove_samples(true, nullptr);
}

bool mtp_samples_next(size_t *place, struct sample *sample)
{
    while (*place < SAMPLE_SETS * SAMPLE_WAYS) {
        size_t set = *place / SAMPLE_WAYS, way = (*place)++ % SAMPLE_WAYS;
        if (!(ways_in_use(set) >> way & 1))
            continue;
        const void **key = &sample_table()->keys[set][way].block;
        const void *block = __atomic_load_n(key, __ATOMIC_ACQUIRE);
        copy_sample(sample, &sample_table()->samples[way][set]);
        if (block && __atomic_load_n(key, __ATOMIC_SEQ_CST) == block)
            return true;
    }
    return false;
}

#include "store.h"

#include "memory.h"

#include <pthread.h>
#include <string.h>

constexpr int STRIPES = 64;
constexpr int FIRST_CHAINS = 8;

static struct stripe {
    alignas(64) pthread_mutex_t mutex;
    struct entry **chains;
    size_t chain_count, entry_count;
} stripes[STRIPES];

void store_init()
{
    for (size_t i = 0; i < STRIPES; i++)
        pthread_mutex_init(&stripes[i].mutex, nullptr);
}

/* FNV-1a, folded. A server that faces strangers needs a keyed hash instead. */
static size_t hash(struct text key)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < key.size; i++)
        sum = (sum ^ (unsigned char)key.bytes[i]) * 0x100000001b3;
    return (size_t)(sum ^ sum >> 32);
}

static struct entry **chain_of(const struct stripe *stripe, size_t key_hash)
{
    return &stripe->chains[key_hash / STRIPES & (stripe->chain_count - 1)];
}

/* Without memory the table stays as it is, and its chains get longer. */
static void grow(struct stripe *stripe)
{
    struct entry **old = stripe->chains;
    size_t old_count = stripe->chain_count;
    size_t count = old ? 2 * old_count : FIRST_CHAINS;
    void *chains = memory_alloc(count * sizeof(void *));
    if (!chains)
        return;
    stripe->chains = memset(chains, 0, count * sizeof(void *));
    stripe->chain_count = count;
    for (size_t i = 0; old && i < old_count; i++)
        while (old[i]) {
            struct entry *entry = old[i];
            struct entry **chain =
                chain_of(stripe, hash((struct text){entry->key, entry->key_size}));
            old[i] = entry->next;
            entry->next = *chain;
            *chain = entry;
        }
    memory_free(old, old_count * sizeof(void *));
}

struct place store_lock(struct text key)
{
    size_t key_hash = hash(key);
    struct place place = {.stripe = &stripes[key_hash % STRIPES], .key = key};
    pthread_mutex_lock(&place.stripe->mutex);
    if (!place.stripe->chains)
        grow(place.stripe);
    if (place.stripe->chains) {
        place.link = chain_of(place.stripe, key_hash);
        while ((place.entry = *place.link) && (place.entry->key_size != key.size ||
                                               memcmp(place.entry->key, key.bytes, key.size) != 0))
            place.link = &place.entry->next;
    }
    return place;
}

void store_unlock(struct place *place)
{
    if (place->stripe->entry_count > place->stripe->chain_count)
        grow(place->stripe);
    pthread_mutex_unlock(&place->stripe->mutex);
}

static bool add_entry(struct place *place)
{
    struct entry *entry = place->link ? memory_alloc(sizeof *entry + place->key.size) : nullptr;
    if (!entry)
        return false;
    *entry = (struct entry){.next = *place->link, .key_size = place->key.size & INT32_MAX};
    memcpy(entry->key, place->key.bytes, place->key.size);
    place->entry = *place->link = entry;
    place->stripe->entry_count++;
    return true;
}

bool store_push(struct place *place, struct text bytes)
{
    struct value *value = memory_alloc(sizeof *value + bytes.size);
    if (!value || (!place->entry && !add_entry(place))) {
        memory_free(value, sizeof *value + bytes.size);
        return false;
    }
    *value = (struct value){.size = (uint32_t)bytes.size};
    memcpy(value->bytes, bytes.bytes, bytes.size);
    struct entry *entry = place->entry;
    *(entry->length++ ? &entry->newest->newer : &entry->oldest) = value;
    entry->newest = value;
    return true;
}

void store_pop(struct place *place)
{
    struct entry *entry = place->entry;
    struct value *value = entry->oldest;
    entry->oldest = value->newer;
    memory_free(value, sizeof *value + value->size);
    if (--entry->length > 0)
        return;
    *place->link = entry->next;
    place->entry = nullptr;
    place->stripe->entry_count--;
    memory_free(entry, sizeof *entry + entry->key_size);
}

size_t store_count()
{
    size_t count = 0;
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
        pthread_mutex_lock(&stripe->mutex);
        count += stripe->entry_count;
        pthread_mutex_unlock(&stripe->mutex);
    }
    return count;
}

void store_clear()
{
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
        pthread_mutex_lock(&stripe->mutex);
        for (size_t i = 0; i < stripe->chain_count; i++)
            while (stripe->chains[i])
                store_pop(&(struct place){stripe, .link = &stripe->chains[i], stripe->chains[i]});
        memory_free(stripe->chains, stripe->chain_count * sizeof(void *));
        stripe->chains = nullptr;
        stripe->chain_count = 0;
        pthread_mutex_unlock(&stripe->mutex);
    }
}

/* Any block may move, so each pointer to it is set again: `newest` is the only second one. */
static void compact_chain(struct entry **link)
{
    for (; *link; link = &(*link)->next) {
        struct entry *entry = *link = memory_compact(*link);
        for (struct value **value = &entry->oldest; *value; value = &(*value)->newer)
            entry->newest = *value = memory_compact(*value);
    }
}

void store_compact()
{
    /* Free blocks in threads' caches would make sparse spans look fuller than they are. */
    memory_trim();
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
        pthread_mutex_lock(&stripe->mutex);
        stripe->chains = memory_compact(stripe->chains);
        for (size_t i = 0; i < stripe->chain_count; i++)
            compact_chain(&stripe->chains[i]);
        pthread_mutex_unlock(&stripe->mutex);
    }
    memory_trim();
}

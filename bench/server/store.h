/* The data: a hash table in stripes, each under its own mutex. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include "request.h"

#include <stdint.h>

struct value {
    struct value *newer;
    uint32_t size;
    char bytes[];
};

/* A string is an entry with one value; a list is a queue of them. */
struct entry {
    struct entry *next;
    struct value *oldest, *newest;
    uint32_t length, key_size : 31, is_list : 1;
    char key[];
};

/* Where a key is, or would be, while its stripe is locked. */
struct place {
    struct stripe *stripe;
    struct text key;
    struct entry **link; /* NULL if the stripe has no table yet */
    struct entry *entry; /* NULL if the key is absent */
};

void store_init();
struct place store_lock(struct text key);
void store_unlock(struct place *place);

/* Appends a value, making the entry if need be. False, with nothing changed, without memory. */
bool store_push(struct place *place, struct text bytes);
/* Drops the oldest value, and with the last one the entry. */
void store_pop(struct place *place);

size_t store_count();
void store_clear();
/* One defragmenting pass over all the data. Other threads wait for one stripe at most. */
void store_compact();

#endif

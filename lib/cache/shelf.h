/* A thread's shelf: the last few runs that it has freed, for its next large blocks.
 *
 * Each place is one word, which the owner and other threads change only by an exchange. So the
 * owner needs neither the gate nor a lock, and writes nothing that other threads read. */
#ifndef MTP_SHELF_H
#define MTP_SHELF_H

#include "../pool/large.h"

constexpr size_t SHELF_PLACES = 4;
/* A longer run may have huge pages that the program asked for, which the page heap must see. */
constexpr size_t LONGEST_ON_SHELF = FRAME_BYTES - UNIT_BYTES;

/* A place has a run, or one of these. */
enum { PLACE_CLOSED, PLACE_EMPTY };

struct shelf {
    uintptr_t places[SHELF_PLACES]; /* atomic */
    /* The length of run that each place is for, and that the cache pays for. Written under the
     * cache's lock, and peeked at by the owner. */
    uint32_t lengths[SHELF_PLACES];
    size_t next_to_change;
};

/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see the exchange */
static inline bool exchange_place(uintptr_t *place, uintptr_t from, uintptr_t to)
{
    return __atomic_compare_exchange_n(place, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

/* Both are for the owner. A take returns NULL if there is no run of that length, and a put false if
 * there is no empty place for one. */

static inline struct run *shelf_take(struct shelf *shelf, size_t bytes)
{
    for (size_t i = 0; i < SHELF_PLACES; i++) {
        uintptr_t run = PEEK(shelf->places[i]);
        if (PEEK(shelf->lengths[i]) == bytes && run > PLACE_EMPTY &&
            exchange_place(&shelf->places[i], run, PLACE_EMPTY))
            return (struct run *)run;
    }
    return nullptr;
}

static inline bool shelf_put(struct shelf *shelf, struct run *run)
{
    for (size_t i = 0; i < SHELF_PLACES; i++)
        if (PEEK(shelf->lengths[i]) == run->bytes && !run->is_mapping &&
            PEEK(shelf->places[i]) == PLACE_EMPTY &&
            exchange_place(&shelf->places[i], PLACE_EMPTY, (uintptr_t)run))
            return true;
    return false;
}

/* Under the cache's lock. Gives the place's run to the page heap, and returns the place's cost. */
static inline size_t shelf_close_place(struct shelf *shelf, size_t i)
{
    size_t price = shelf->lengths[i];
    if (price == 0)
        return 0;
    uintptr_t run = __atomic_exchange_n(&shelf->places[i], PLACE_CLOSED, __ATOMIC_ACQ_REL);
    POKE(shelf->lengths[i], 0);
    if (run > PLACE_EMPTY)
        mtp_large_give_run((struct run *)run, 0);
    return price;
}

static inline size_t shelf_bytes(const struct shelf *shelf)
{
    size_t bytes = 0;
    for (size_t i = 0; i < SHELF_PLACES; i++)
        bytes += PEEK(shelf->places[i]) > PLACE_EMPTY ? PEEK(shelf->lengths[i]) : 0;
    return bytes;
}

#endif

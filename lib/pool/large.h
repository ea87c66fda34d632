/* A large block of the pool: a run by itself. */
#ifndef MTP_LARGE_H
#define MTP_LARGE_H

#include "colour.h"
#include "request.h"

/* A block's size is a multiple of this, and leaves at least this much of its run for a colour. */
constexpr size_t LARGE_STEP_BYTES = 4 * KIB;

struct large {
    struct run run;
    size_t usable;
    size_t asked; /* in debug mode: the size asked for, where the guard starts */
};

static inline struct large *large_in_run(const struct run *run)
{
    return CONTAINER_OF(struct large, run, run);
}

static inline size_t large_usable_bytes(size_t size)
{
    return round_up(max_size(size, 1), LARGE_STEP_BYTES);
}

static inline size_t large_run_bytes(size_t usable, size_t alignment)
{
    return round_up(usable + (alignment <= CACHE_LINE ? LARGE_STEP_BYTES : 0), UNIT_BYTES);
}

static inline void *large_hand_out(struct run *run, size_t usable, size_t alignment)
{
    run->is_kept = false;
    run->colour = alignment <= CACHE_LINE ? colour_for(run, run->bytes - usable) : 0;
    large_in_run(run)->usable = usable;
    return first_block_of(run);
}

/* Aborts unless this is the run's block, and is live. */
static inline size_t large_checked_size(const struct run *run, const void *block)
{
    if (unlikely(run->is_kept || block != first_block_of(run)))
        mtp_abort_misuse(run->is_kept ? DOUBLE_FREE : INTERIOR_POINTER, block);
    return large_in_run(run)->usable;
}

/* Counts a block as live, unless the limit forbids it. `usable` may be a negative number. */
static inline bool large_count(struct client *client, size_t usable, enum charge charge)
{
    if (unlikely(!limit_charge(client, usable, 1, charge)))
        return false;
    LEDGER_ADD(client, large_bytes, usable);
    return true;
}

/* From inside the gate. The first returns NULL at the resident limit, or when the system has no
 * more. */
struct run *mtp_large_take_run(struct client *client, size_t bytes, const struct request *request);
void mtp_large_give_run(struct run *run, size_t shard);
/* The block at its new size, if that takes no copying; otherwise NULL. */
void *mtp_large_resize(struct client *client, struct run *run, size_t size);

#endif

/* MTPOOL_DEBUG: a guard after every block, and poison in every free one. No list opens in this
 * mode, so every call comes this way. Each check aborts when it fails. */
#ifndef MTP_DEBUG_H
#define MTP_DEBUG_H

#include "first_level.h"
#include "poison.h"
#include "pool.h"

/* ---- Blocks in spans ---- */

/* For a block on its way out: checks its poison, and guards what lies past `size`. */
void mtp_debug_hand_out(const struct bucket *bucket, void *block, size_t size);
/* Checks that the block is live and its guard whole. */
void mtp_debug_check(const struct bucket *bucket, const void *block);
/* Moves the guard, for a program that has been told that it may use the whole block. */
void mtp_debug_widen(const struct bucket *bucket, void *block);
void mtp_debug_poison(const struct bucket *bucket, void *block);

/* ---- Large blocks of the pool ---- */

#define GUARD_BYTES 16

/* For a run on its way out, which has room for the guard too: checks its poison, and guards it. */
void mtp_debug_guard_run(struct run *run, size_t size);
void mtp_debug_poison_run(const struct run *run);
/* Checks the guard, and returns the size that was asked for. */
size_t mtp_debug_run_size(struct run *run);

/* ---- Blocks of the first level ---- */

void *mtp_debug_malloc(struct ledger *ledger, const struct request *asked);
/* Both check the block. */
size_t mtp_debug_malloc_size(void *block);
void mtp_debug_free(struct ledger *ledger, void *block);
/* Checks the poison of those that were freed last. */
void mtp_debug_finish(void);

#endif

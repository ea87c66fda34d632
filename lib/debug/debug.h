/* MTPOOL_DEBUG: a guard after every block, and poison in every free one. These calls wrap those of
 * the layers below, which know nothing of them. No list opens in this mode. Each check aborts when
 * it fails. */
#ifndef MTP_DEBUG_H
#define MTP_DEBUG_H

#include "../objpool/store.h"

/* ---- Blocks of spans ---- */

/* What every bucket is made with. */
EXTERN const struct span_style mtp_debug_spans;
/* For object pools, in place of mtp_span_store. */
EXTERN const struct store mtp_debug_store;

void *mtp_debug_take(struct cache *cache, struct bucket *bucket, const struct request *request);
/* Checks that the block is live and its guard whole. */
void mtp_debug_check(const struct bucket *bucket, const void *block);
/* The block must have passed that check. */
void mtp_debug_give(struct cache *cache, struct bucket *bucket, void *block);
/* Moves the guard, for a program that has been told that it may use the whole block. */
void mtp_debug_widen(const struct bucket *bucket, void *block);

/* ---- Large blocks of the pool ---- */

void *mtp_debug_take_run(struct cache *cache, const struct request *request);
/* Checks the guard, and returns the size that was asked for. */
size_t mtp_debug_run_size(struct run *run, const void *block);
void mtp_debug_give_run(struct cache *cache, struct run *run);

/* For the exit, from outside the gate: checks the poison of all that is free in the pool. */
void mtp_debug_check_free_memory();

/* ---- Blocks of the first level ---- */

void *mtp_debug_malloc(struct client *client, const struct request *asked);
/* Both check the block. */
size_t mtp_debug_malloc_size(void *block);
void mtp_debug_free(struct client *client, void *block);
/* Checks the poison of those that were freed last. */
void mtp_debug_finish();

#endif

/* Chunks: the mappings that spans are committed from and released to. */
#ifndef MTP_CHUNK_H
#define MTP_CHUNK_H

#include "span.h"

/* In debug mode, every free byte of a committed span. */
#define POISON 0xdf

/* Appends spans to the ring, and returns how many: 0 if the system has no more. `dense` says that
 * the caller has filled spans before and is likely to fill these, so that a large heap can take a
 * huge page at a time. */
size_t mtp_chunk_commit(struct ring *spans, bool dense);

/* Takes at least `count` spans off the ring and gives their pages back: every whole huge page among
 * them, then those that come first. Returns the bytes that are gone. */
size_t mtp_chunk_release(struct ring *spans, size_t count);

/* All that this thread has released. */
size_t mtp_chunk_released_bytes(void);

/* Unmaps the chunks that have no span committed, for the sake of their address space. */
void mtp_chunk_unmap_vacant(void);

void mtp_chunk_add_stats(mtpool_stats *stats);
void mtp_chunk_lock_for_fork(bool take);

#endif

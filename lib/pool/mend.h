/* Rebuilding the shards and the page heap, with no other thread in the library.
 *
 * Each span's bitmap is the truth, since a block's bit changes in one store. The rings and the
 * counts are made afresh from those. Blocks that a lost thread had in hand stay out for good,
 * unless their bucket has `marks_all`: then every marked block comes back, and all its lists must
 * be forgotten. */
#ifndef MTP_POOL_MEND_H
#define MTP_POOL_MEND_H

/* The bins of every object pool must have been cleared. */
void mtp_pool_mend();

#endif

/* Which frames are transparent huge pages. Every call needs the lock of the extent's arena. */
#ifndef MTP_HUGE_H
#define MTP_HUGE_H

#include "arena.h"
#include "heap.h"

/* For free units that are about to be taken. Where they lie in a split frame that is wholly free
 * again, its small pages are dropped, so that it can be a huge page once more. */
void mtp_huge_mend(struct extent extent);
/* For free units that are about to be taken, some of them clean. Returns all that will be paged in:
 * the extent, widened to whole frames where they are to be huge pages. */
struct extent mtp_huge_choose_pages(struct extent extent, const struct run_request *request);
/* For frames that are about to lose some of their pages, but not all. */
void mtp_huge_prepare_hole(struct extent extent);
/* For units that have been released. */
void mtp_huge_note_release(struct extent extent);

#endif

/* Transparent huge pages.
 *
 * A huge page comes in many times faster than its small ones, and spares the TLB, but it is
 * resident as a whole. So only dense spans get them: their blocks are so small that using a block
 * touches its page. The one exception is memory that replaces large blocks which were just released
 * full, since that costs no more than to have kept them. Every call is made with no lock. */
#ifndef MTP_HUGE_H
#define MTP_HUGE_H

#include "zone.h"

/* Adds a huge page of READY units, if policy allows. Returns the zone that it joined, or NULL. */
struct zone *mtp_huge_grow(struct zone *home);
/* For a zone whose dense spans are taking new pages: may ask the background thread for more. */
void mtp_huge_note_use(struct zone *zone);
/* For the background thread: pages in one frame for a zone that has asked. False if none has. */
bool mtp_huge_page_in_ahead();

/* For large blocks as they are released: so many of their bytes had been written all over. That
 * earns credit, which soon expires. */
void mtp_huge_note_full(size_t bytes);
/* Spends that credit on so many new bytes, which may then be huge pages. False if it is short. */
bool mtp_huge_replaces_full(size_t bytes);
void mtp_huge_forget_full();

/* Releases pages that nobody can take meanwhile, and says whether they are gone. */
bool mtp_huge_make_hole(char *start, size_t bytes);
/* A huge page is not split while a child shares it. So after a fork, a trim tries again. */
void mtp_huge_note_fork();
void mtp_huge_split_again(size_t shard);
/* For a freed block that is long enough for the program to have asked for huge pages itself. */
void mtp_huge_withdraw_advice(struct extent extent);

#endif

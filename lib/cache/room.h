/* Room in a cache: what a list or the shelf wants, as far as the budget pays for it. For the owner,
 * with the cache's lock held. */
#ifndef MTP_ROOM_H
#define MTP_ROOM_H

#include "cache.h"

/* Gives a list of `count` blocks the largest batch that it wants and can have. False if the list is
 * still closed. */
bool mtp_room_fit_list(struct cache *cache, struct list *list, size_t count);
/* Adds so many bytes to what the cache uses, if it can have them. */
bool mtp_room_add(struct cache *cache, size_t bytes);

#endif

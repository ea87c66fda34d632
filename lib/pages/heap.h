/* The page heap: hands out runs of any length, and takes them back. */
#ifndef MTP_HEAP_H
#define MTP_HEAP_H

#include "pagemap.h"
#include "retain.h"

/* A longer run is a mapping of its own. */
#define LONGEST_IN_ZONE (32 * MIB)

struct run_request {
    size_t bytes;     /* a multiple of the unit */
    size_t alignment; /* a power of two */
    bool is_dense;    /* the program will touch every page, so they may all come in at once */
    bool zeroed;
};

/* From pages that this shard has used before and has kept; or NULL. */
struct run *mtp_pages_reuse(const struct run_request *request);
/* From any others. NULL if the system has no more. */
struct run *mtp_pages_take_new(const struct run_request *request);
void mtp_pages_give(struct run *run);
/* The run at its new length, or NULL if it would have to be copied. Only a mapping moves. */
struct run *mtp_pages_resize(struct run *run, size_t bytes);
/* Brings the total of kept pages up to date with a zone's stock, and returns that stock's bytes.
 */
size_t mtp_pages_publish(size_t shard);

#endif

/* The page heap: hands out runs of any length, and takes them back. */
#ifndef MTP_HEAP_H
#define MTP_HEAP_H

#include "pagemap.h"
#include "retain.h"

/* A longer run is a mapping of its own. */
constexpr size_t LONGEST_IN_ZONE = 32 * MIB;

struct run_request {
    size_t bytes;     /* a multiple of the unit */
    size_t alignment; /* a power of two */
    bool is_dense;    /* the program will touch every page, so they may all come in at once */
    bool zeroed;
    size_t shard;
    bool has_waited; /* set if another thread was in that shard's zone */
};

/* From pages that the shard has used before and has kept; or NULL. */
struct run *mtp_pages_reuse(struct run_request *request);
/* From any others. NULL if the system has no more. */
struct run *mtp_pages_take_new(struct run_request *request);
/* A mapping is kept in this shard. Any other run goes back to where it came from. */
void mtp_pages_give(struct run *run, size_t shard, enum age age);
/* The run at its new length, or NULL if it would have to be copied. Only a mapping moves. */
struct run *mtp_pages_resize(struct run *run, size_t bytes);
/* Adds a zone's stock to the total of kept pages, and returns the stock's bytes. */
size_t mtp_pages_publish(size_t shard);

#endif

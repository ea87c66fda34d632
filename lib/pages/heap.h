/* The page heap: hands out runs of any length, takes them back, and releases what is not kept. */
#ifndef MTP_HEAP_H
#define MTP_HEAP_H

#include "pagemap.h"
#include "retain.h"

/* A longer run is a mapping of its own. */
#define LONGEST_IN_ARENA (32 * MIB)

/* How much of a run the program is expected to touch, which decides how it is paged in. */
enum touch { TOUCH_LITTLE, TOUCH_ALL, TOUCH_UNKNOWN };

struct run_request {
    size_t bytes;     /* a multiple of the unit */
    size_t alignment; /* a power of two */
    enum touch touch;
    size_t first_block_bytes; /* with TOUCH_UNKNOWN: the part that is handed out at once */
    bool zeroed;
};

/* ---- heap.c ---- */

/* NULL if the system has no more. Outside the gate, the run is always a mapping. */
struct run *mtp_pages_take(const struct run_request *request);
/* The caller then releases any surplus. */
void mtp_pages_give(struct run *run);
/* The run at its new length, or NULL if it would have to be copied. Only a mapping moves. */
struct run *mtp_pages_resize(struct run *run, size_t bytes);
/* The exact figure, which mtp_totals.free_runs lags behind. */
size_t mtp_pages_free_run_bytes(void);

/* ---- release.c ---- */

/* Releases free runs until they are within their allowance. */
void mtp_pages_release_surplus(void);
/* Releases about this many bytes of them, or all that there are. */
void mtp_pages_release(size_t bytes);
/* Releases them all, and offers those again that the system has refused. */
void mtp_pages_release_all(void);
/* Releases as much as has lain unused since the last call. */
void mtp_pages_release_unused(void);
/* Releases pages inside a run that is in use, and says whether they are gone. */
bool mtp_pages_release_inside(const struct run *run, char *start, size_t bytes);

#endif

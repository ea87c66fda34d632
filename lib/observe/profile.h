/* The heap profile.
 *
 * While it is on, inline code sees only closed lists (mtp_lists_are_hidden), so every allocation
 * and free comes through the library. There each thread counts bytes down to its next sample. The
 * distances are exponentially distributed, which gives every byte the same chance. */
#ifndef MTP_PROFILE_H
#define MTP_PROFILE_H

#include "../base/settings.h"
#include "output.h"
#include "samples.h"

struct countdown {
    size_t bytes;
    size_t mean; /* that it was drawn for */
};

EXTERN THREAD_LOCAL struct countdown mtp_countdown;

/* Where a block came from. */
struct origin {
    const void *caller;
    bool *has_samples; /* of its object pool, or NULL */
};

void mtp_profile_sample(const void *block, size_t size, struct origin origin);

ALWAYS_INLINE bool is_due_a_sample(size_t size)
{
    return unlikely(size >= mtp_countdown.bytes ||
                    mtp_countdown.mean != setting(MTPOOL_OPT_PROFILE));
}

/* Every allocation in the library ends with this, with no lock held. Returns the block. */
ALWAYS_INLINE void *profile_alloc(void *block, size_t size, struct origin origin)
{
    if (!is_profiling() || !block)
        return block;
    if (!is_due_a_sample(size))
        mtp_countdown.bytes -= size;
    else
        mtp_profile_sample(block, size, origin);
    return block;
}

/* And every free begins with this. */
ALWAYS_INLINE void profile_free(const void *block)
{
    if (is_profiling() && unlikely(may_be_sampled(block)))
        mtp_samples_remove(block);
}

/* In the text format of gperftools, with the weights worked into the figures. */
void mtp_profile_put(struct output *out);

#endif

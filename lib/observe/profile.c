#include "profile.h"

#include "../base/bits.h"
#include "../base/os.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

THREAD_LOCAL struct countdown mtp_countdown;

/* ---- Random numbers. The library does not link libm. ---- */

/* Knuth's MMIX generator, whose high bits are folded into the weak low ones. */
static uint64_t next_random()
{
    static THREAD_LOCAL uint64_t state;
    if (state == 0)
        state = mtp_os_random() ^ (uintptr_t)&state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return state ^ state >> 32;
}

/* -ln(u) for a uniform u, by the series for artanh, to four digits. */
static double next_exponential()
{
    uint64_t bits = next_random() | 1;
    size_t bit = highest_bit(bits);
    double mantissa = (double)bits / (double)((uint64_t)1 << bit);
    double z = (mantissa - 1) / (mantissa + 1), z2 = z * z;
    return (double)(64 - bit) * 0.6931471805599453 - 2 * z * (1 + z2 * (1.0 / 3 + z2 / 5));
}

/* 1 - e^-x. If p is that for x, then p * (2 - p) is that for 2x; and for a tiny x it is x. */
static double chance_of_a_sample(double x)
{
    double p = x < 64 ? x / 65536 : 1;
    for (int doublings = 0; doublings < 16; doublings++)
        p *= 2 - p;
    return p;
}

static void restart_countdown(size_t mean)
{
    double bytes = next_exponential() * (double)mean + 1;
    mtp_countdown =
        (struct countdown){bytes < (double)(SIZE_MAX / 2) ? (size_t)bytes : SIZE_MAX / 2, mean};
}

void mtp_profile_sample(const void *block, size_t size, struct origin origin)
{
    size_t mean = max_size(setting(MTPOOL_OPT_PROFILE), 1);
    if (mtp_countdown.mean != mean)
        restart_countdown(mean);
    if (size < mtp_countdown.bytes) {
        mtp_countdown.bytes -= size;
        return;
    }
    restart_countdown(mean);

    struct sample sample;
    sample.size = size;
    sample.weight = (size_t)((double)size / chance_of_a_sample((double)size / (double)mean) + 0.5);
    sample.depth = mtp_stack_capture(sample.frames, origin.caller);
    mtp_samples_remove(block); /* one whose free was missed, as the profile was switched on */
    if (origin.has_samples)
        POKE(*origin.has_samples, true);
    mtp_samples_add(block, origin.has_samples, &sample, next_random());
}

/* ---- Writing ---- */

static size_t blocks_of(const struct sample *sample)
{
    return sample->weight / max_size(sample->size, 1);
}

/* The format also has a pair for all that was ever allocated, which is not kept. */
static void put_figures(struct output *out, size_t blocks, size_t bytes)
{
    mtp_put(out, "%zu: %zu [%zu: %zu] @", blocks, bytes, blocks, bytes);
}

static void put_mappings(struct output *out)
{
    mtp_put(out, "\nMAPPED_LIBRARIES:\n");
    mtp_output_flush(out);
    /* The process's own are empty once its first thread has exited. */
    int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return;
    for (ssize_t length; (length = read(maps, out->buffer, out->size)) > 0; mtp_output_flush(out))
        out->length = (size_t)length;
    close(maps);
}

void mtp_profile_put(struct output *out)
{
    struct sample sample;
    size_t blocks = 0, bytes = 0;
    for (size_t place = 0; mtp_samples_next(&place, &sample); bytes += sample.weight)
        blocks += blocks_of(&sample);
    mtp_put(out, "heap profile: ");
    put_figures(out, blocks, bytes);
    mtp_put(out, " heap_v2/1\n");

    for (size_t place = 0; mtp_samples_next(&place, &sample);) {
        put_figures(out, blocks_of(&sample), sample.weight);
        for (size_t i = 0; i < sample.depth; i++)
            mtp_put(out, " 0x%" PRIxPTR, (uintptr_t)sample.frames[i]);
        mtp_put(out, "\n");
    }
    put_mappings(out);
}

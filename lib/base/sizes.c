#include "sizes.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): these are designated initialisers */
#define SMALL(number) [number] = (number) * LIST_SCALE

/* A bucket's size divided by 8, from that size without its stagger. */
#define WORDS(round) ((round) + ((round) >= 4096 / 8 ? STAGGER_BYTES / 8 : 0))
/* The four buckets of the doubling that starts at 128 << n bytes. */
#define QUARTER(n, i)                                                                              \
    [WORDS((4 + (i)) << ((n) + 2)) + 1 ... WORDS((5 + (i)) << ((n) + 2))] =                        \
        (SMALL_BUCKETS + 4 * (n) + (i) + 1) * LIST_SCALE
#define DOUBLING(n) QUARTER(n, 0), QUARTER(n, 1), QUARTER(n, 2), QUARTER(n, 3)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Constant, so that every process shares its pages and none has to fill them in. */
__extension__ const unsigned char mtp_list_by_size[] = {
    [0] = LIST_SCALE, SMALL(1),    SMALL(2),    SMALL(3),    SMALL(4),    SMALL(5),    SMALL(6),
    SMALL(7),         SMALL(8),    SMALL(9),    SMALL(10),   SMALL(11),   SMALL(12),   SMALL(13),
    SMALL(14),        SMALL(15),   SMALL(16),   DOUBLING(0), DOUBLING(1), DOUBLING(2), DOUBLING(3),
    DOUBLING(4),      DOUBLING(5), DOUBLING(6), DOUBLING(7), DOUBLING(8), DOUBLING(9), DOUBLING(10),
};

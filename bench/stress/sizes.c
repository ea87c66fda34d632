#include "sizes.h"

#include "parse.h"

#include <stdio.h>
#include <string.h>

constexpr int MOST_RANGES = 128;
constexpr int HEAVIEST = 1000000000;

struct range {
    size_t first, last, weight;
};

static bool parse_range(char *text, struct range *range)
{
    char *last = strsep(&text, ":");
    const char *first = strsep(&last, "-");
    range->weight = 1;
    return mtp_parse_bytes(first, &range->first) &&
           mtp_parse_bytes(last ? last : first, &range->last) &&
           (!text || mtp_parse_count(text, &range->weight)) && range->first >= 1 &&
           range->first <= range->last && range->last <= LARGEST_SIZE && range->weight >= 1 &&
           range->weight <= HEAVIEST;
}

/* Spreads the range evenly over the deck from `start` up to `end`, both its ends included. */
static void spread(const struct range *range, uint64_t start, uint64_t end, struct sizes *sizes)
{
    uint64_t width = range->last - range->first + 1;
    for (uint64_t i = start; i < end; i++) {
        uint64_t step = i + 1 == end ? width - 1 : (i - start) * width / (end - start);
        sizes->deck[i] = (uint32_t)(range->first + step);
        sizes->mean += (double)sizes->deck[i] / DECK_SIZES;
    }
    if (range->last > sizes->largest)
        sizes->largest = (uint32_t)range->last;
}

bool sizes_parse(const char *text, struct sizes *sizes)
{
    char copy[MOST_RANGES * 32];
    if ((size_t)snprintf(copy, sizeof copy, "%s", text) >= sizeof copy)
        return false;

    struct range ranges[MOST_RANGES];
    size_t count = 0;
    uint64_t total_weight = 0;
    for (char *rest = copy; rest; count++) {
        if (count == MOST_RANGES || !parse_range(strsep(&rest, ","), &ranges[count]))
            return false;
        total_weight += ranges[count].weight;
    }

    *sizes = (struct sizes){};
    uint64_t weight = 0;
    uint64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        weight += ranges[i].weight;
        uint64_t end = weight * DECK_SIZES / total_weight;
        if (end == start)
            return false;
        spread(&ranges[i], start, end, sizes);
        start = end;
    }
    return true;
}

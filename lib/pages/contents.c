#include "contents.h"

#include "../base/os.h"
#include "huge.h"

constexpr size_t SAMPLES_PER_FRAME = 8;
/* A look at an untouched page is a fault, so the search ends after so many frames in a row. */
constexpr size_t MOST_MISSES = 4;

void mtp_contents_clear_warm(char *start, size_t bytes)
{
    char *end = start + bytes, *unclear = start;
    for (char *at = start, *next; at < end; at = next) {
        next = (char *)min_size(round_up((uintptr_t)at + 1, 4 * KIB), (uintptr_t)end);
        if (is_filled_with(at, (size_t)(next - at), 0)) {
            memset(unclear, 0, (size_t)(at - unclear));
            unclear = next;
        }
    }
    memset(unclear, 0, (size_t)(end - unclear));
}

/* Pages that are not in memory may have been swapped out, so they cannot just be left. */
static void clear_whole_pages(char *start, size_t bytes)
{
    if (mtp_os_resident_bytes(start, bytes) > bytes / 2 || !mtp_huge_make_hole(start, bytes))
        mtp_contents_clear_warm(start, bytes);
}

void mtp_contents_clear(char *start, size_t bytes)
{
    size_t page = mtp_os_page_bytes();
    size_t head = min_size(round_up((uintptr_t)start, page) - (uintptr_t)start, bytes);
    size_t whole = (bytes - head) / page * page;
    mtp_contents_clear_warm(start, head);
    for (size_t done = 0; done < whole; done += MOST_RESIDENCE_BYTES)
        clear_whole_pages(start + head + done, min_size(whole - done, MOST_RESIDENCE_BYTES));
    mtp_contents_clear_warm(start + head + whole, bytes - head - whole);
}

/* By sampling, since to the system a page that was only read is resident, and so is every part of a
 * huge page. */
static bool looks_full(const char *frame)
{
    for (size_t i = 1; i <= SAMPLES_PER_FRAME; i++) {
        uint64_t hash = ((uintptr_t)frame / UNIT_BYTES + i) * HASH_MULTIPLIER;
        size_t offset = (size_t)((hash >> 32) * FRAME_BYTES >> 32);
        if (is_filled_with(frame + (offset & -(4 * KIB)), 4 * KIB, 0))
            return false;
    }
    return true;
}

size_t mtp_contents_full_bytes(const char *start, size_t bytes)
{
    size_t full = 0;
    for (size_t at = 0, misses = 0; at + FRAME_BYTES <= bytes && misses < MOST_MISSES;
         at += FRAME_BYTES) {
        bool is_full = looks_full(start + at);
        full += is_full ? FRAME_BYTES : 0;
        misses = is_full ? 0 : misses + 1;
    }
    return full;
}

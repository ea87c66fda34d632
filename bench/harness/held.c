/* What the kernel holds for this process.
 *
 * When part of a huge page is released, that part leaves the resident size at once, but the kernel
 * keeps the whole page until it is split. So this finds the huge pages that are mapped in part, and
 * adds the rest of each. Unlike /proc/meminfo, that is not disturbed by other processes. Nothing
 * here may call the allocator that is being watched. */
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

constexpr int HUGE_PAGE = 2 * MIB;
constexpr int SMAPS_BYTES = 256 * MIB;
constexpr int FRAMES = 1 << 26;
constexpr int ENTRIES_PER_READ = 1024;

/* The fields of an entry of /proc/self/pagemap. */
#define PRESENT (UINT64_C(1) << 63)
#define FILE_BACKED (UINT64_C(1) << 61)
#define PAGE_NUMBER ((UINT64_C(1) << 55) - 1)

/* A frame is an aligned stretch of physical memory, as long as a huge page. */
enum frame_kind { UNSEEN, SMALL_PAGES, ONE_HUGE_PAGE };

struct survey {
    int pagemap, page_flags;
    size_t page_bytes;
    uint8_t *frame_kinds;
    size_t unmapped_bytes;
};

/* The middle page of a frame is the tail of a larger page only if that fills the frame. */
static enum frame_kind kind_of(const struct survey *survey, size_t frame)
{
    const uint64_t wanted = 1U << KPF_THP | 1U << KPF_COMPOUND_TAIL | 1U << KPF_ANON;
    size_t middle = (frame * HUGE_PAGE + HUGE_PAGE / 2) / survey->page_bytes;
    uint64_t flags;
    if (pread(survey->page_flags, &flags, sizeof flags, (off_t)(middle * sizeof flags)) <= 0)
        return SMALL_PAGES; /* the frame ends in a hole */
    return (flags & wanted) == wanted ? ONE_HUGE_PAGE : SMALL_PAGES;
}

static void count_page(struct survey *survey, uint64_t page_number)
{
    size_t frame = (size_t)(page_number * survey->page_bytes / HUGE_PAGE);
    if (frame >= FRAMES)
        fail("a physical address is out of range");
    uint8_t *kind = &survey->frame_kinds[frame];
    if (*kind == UNSEEN) {
        *kind = (uint8_t)kind_of(survey, frame);
        survey->unmapped_bytes += *kind == ONE_HUGE_PAGE ? HUGE_PAGE : 0;
    }
    /* Another thread may move a page meanwhile, so that it is seen twice. */
    if (*kind == ONE_HUGE_PAGE && survey->unmapped_bytes > 0)
        survey->unmapped_bytes -= survey->page_bytes;
}

static void survey_range(struct survey *survey, uintptr_t start, uintptr_t end)
{
    uint64_t entries[ENTRIES_PER_READ];
    size_t last = end / survey->page_bytes;
    for (size_t page = start / survey->page_bytes; page < last; page += ENTRIES_PER_READ) {
        size_t count = last - page < ENTRIES_PER_READ ? last - page : ENTRIES_PER_READ;
        size_t bytes = count * sizeof *entries;
        if (pread(survey->pagemap, entries, bytes, (off_t)(page * sizeof *entries)) !=
            (ssize_t)bytes)
            fail("cannot read /proc/self/pagemap");
        for (size_t i = 0; i < count; i++)
            if ((entries[i] & (PRESENT | FILE_BACKED)) == PRESENT)
                count_page(survey, entries[i] & PAGE_NUMBER);
    }
}

static char *read_smaps()
{
    char *text = map_zeroed(SMAPS_BYTES);
    int file = open("/proc/self/smaps", O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    for (ssize_t got; (got = read(file, text + length, SMAPS_BYTES - 1 - length)) > 0;)
        length += (size_t)got;
    if (length == 0)
        fail("cannot read /proc/self/smaps");
    close(file);
    return text;
}

/* Returns the number after `name`, and moves `text` past it. */
static unsigned long next_field(char **text, const char *name)
{
    char *found = strstr(*text, name);
    if (!found)
        fail("a field is missing from /proc/self/smaps");
    return strtoul(found + strlen(name), text, 10);
}

/* Skips the mappings that have only whole huge pages, or nothing: reserved ones may be vast. */
static void survey_mappings(struct survey *survey)
{
    char *smaps = read_smaps();
    for (char *text = smaps; *text; text = strchr(text, '\n') + 1) {
        uintptr_t start = strtoul(text, &text, 16);
        uintptr_t end = strtoul(text + 1, &text, 16);
        unsigned long anonymous = next_field(&text, "\nAnonymous:");
        if (anonymous > next_field(&text, "\nAnonHugePages:"))
            survey_range(survey, start, end);
        next_field(&text, "\nVmFlags:");
    }
    munmap(smaps, SMAPS_BYTES);
}

double held_mib()
{
    double resident = resident_mib();
    struct survey survey = {.page_flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC),
                            .page_bytes = (size_t)sysconf(_SC_PAGESIZE)};
    if (survey.page_flags < 0)
        return resident;
    survey.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    survey.frame_kinds = map_zeroed(FRAMES);
    survey_mappings(&survey);
    munmap(survey.frame_kinds, FRAMES);
    close(survey.pagemap);
    close(survey.page_flags);
    return resident + (double)survey.unmapped_bytes / MIB;
}

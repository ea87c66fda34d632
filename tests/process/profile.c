/* The heap profiler in awkward places. unit/pprof.c checks what its profiles say. */
#include "work.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char text[4 * MIB];

static size_t live_samples()
{
    char path[] = "/tmp/mtpool-profile-XXXXXX";
    int file = mkstemp(path);
    CHECK(file >= 0 && unlink(path) == 0);
    CHECK(mtpool_write_profile(file) == 0);
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    CHECK(length > 0);
    text[length] = 0;
    close(file);
    CHECK(strstr(text, "heap profile:") == text);
    size_t samples = 0;
    for (const char *at = text; (at = strstr(at, "] @ 0x")); at++)
        samples++;
    return samples;
}

/* Under the drop-in, the C library's own blocks are sampled too. */
static void check_no_sample_is_left()
{
    CHECK_LE(live_samples(), DOOR_SLACK ? 50 : 0);
}

CASE(profile, has_samples_and_the_mappings)
{
    set_option(MTPOOL_OPT_PROFILE, 4 * KIB);
    struct link *chain = chain_new(MIB, 64);
    CHECK_LE(128, live_samples());
    CHECK(strstr(text, "@ heap_v2/1\n") && strstr(text, "\nMAPPED_LIBRARIES:\n"));
    CHECK(strstr(text, " r-xp ") || is_emulated());
    chain_free(chain);
    check_no_sample_is_left();
    check_nothing_stranded();
}

static pthread_t first_thread;

static void look_once_the_first_thread_has_gone(size_t)
{
    CHECK(pthread_join(first_thread, nullptr) == 0);
    while (number_in_file("/proc/self/statm", "") != 0)
        let_others_run();
    CHECK(chain_new(MIB, 64) && live_samples() > 0 && strstr(text, " r-xp "));
    _exit(0);
}

CASE(profile, has_the_mappings_after_the_first_thread_has_exited)
{
    skip_if(SANITIZED || is_emulated(), "a tool needs that thread");
    set_option(MTPOOL_OPT_PROFILE, 4 * KIB);
    first_thread = pthread_self();
    crowd_start(1, look_once_the_first_thread_has_gone);
    pthread_exit(nullptr);
}

CASE(profile, a_failed_write_is_returned)
{
    set_option(MTPOOL_OPT_PROFILE, 4 * KIB);
    churn();
    CHECK(mtpool_write_profile(-1) == EBADF);
    int full = open("/dev/full", O_WRONLY);
    skip_if(full < 0, "no /dev/full");
    CHECK(mtpool_write_profile(full) == ENOSPC);
    close(full);
}

CASE(profile, sampled_blocks_are_like_any_others)
{
    set_option(MTPOOL_OPT_PROFILE, 256);
    for (size_t size = 1; size < 64 * MIB; size += 1 + size / 2) {
        void *zeros = door_calloc(1, size), *aligned = door_aligned_alloc(64, size);
        CHECK(is_aligned(zeros, promised_alignment(size)) && is_zero_where_stamped(zeros, size));
        CHECK(is_aligned(aligned, 64));
        size_t usable = door_usable_size(zeros), kept = size < MIB ? size : MIB;
        CHECK_LE(size, usable);
        stamp(zeros, kept, 1);
        zeros = mtpool_compact(door_realloc(zeros, size + 100));
        CHECK(zeros && has_stamp(zeros, kept, 1));
        door_free_sized(zeros, size + 100);
        door_free(aligned);
    }
    check_no_sample_is_left();
    check_nothing_stranded();
}

/* A block so far above the mean is always sampled, and stands for itself alone. */
static bool has_sample_of_a_million_bytes()
{
    return live_samples() > 0 && strstr(text, "\n1: 1000000 [");
}

static void check_a_failed_realloc_keeps_the_sample()
{
    set_option(MTPOOL_OPT_PROFILE, KIB);
    set_option(MTPOOL_OPT_LIMIT, 4 * MIB);
    void *block = door_alloc(1000000);
    CHECK(block && has_sample_of_a_million_bytes());
    CHECK(!door_realloc((void *)unknown((uintptr_t)block), 8 * MIB));
    CHECK(has_sample_of_a_million_bytes());
    door_free(block);
    CHECK(!has_sample_of_a_million_bytes());
}

CASE(profile, keeps_a_block_whose_realloc_fails)
{
    check_a_failed_realloc_keeps_the_sample();
}

CASE(profile, keeps_a_run_whose_realloc_fails)
{
    serve_every_size();
    check_a_failed_realloc_keeps_the_sample();
}

CASE(profile, forgets_objects_that_a_reset_frees)
{
    set_option(MTPOOL_OPT_PROFILE, KIB);
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64});
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 10000; i++)
            CHECK(mtpool_objpool_alloc(pool));
        CHECK_LE(300, live_samples());
        (round ? mtpool_objpool_destroy : mtpool_objpool_reset)(pool);
        check_no_sample_is_left();
    }
    check_nothing_stranded();
}

CASE(profile, forgets_blocks_that_are_freed_while_it_is_off)
{
    set_option(MTPOOL_OPT_PROFILE, KIB);
    struct link *chain = chain_new(MIB, 64);
    set_option(MTPOOL_OPT_PROFILE, 0);
    chain_free(chain);
    set_option(MTPOOL_OPT_PROFILE, KIB);
    check_no_sample_is_left();
    check_nothing_stranded();
}

static struct link *others_chain;

static void allocate_a_mib()
{
    others_chain = chain_new(MIB, 64);
}

CASE(profile, reaches_a_thread_whose_lists_were_warm)
{
    struct crowd other = crowd_park(1, warm_every_bucket, allocate_a_mib);
    set_option(MTPOOL_OPT_PROFILE, KIB);
    crowd_wake_and_join(other);
    CHECK_LE(500, live_samples());
    chain_free(others_chain);
    check_no_sample_is_left();
}

static void churn_on_thread(size_t)
{
    churn();
}

static void sample_and_write()
{
    allocate_a_mib();
    CHECK_LE(1, live_samples());
}

CASE(profile, is_switched_written_and_forked_among_busy_threads)
{
    end_if_stuck();
    serve_every_size();
    struct crowd crowd = crowd_repeat(3, churn_on_thread);
    for (size_t i = 0; i < scaled(20); i++) {
        set_option(MTPOOL_OPT_PROFILE, 2 * KIB);
        let_others_run();
        (void)live_samples();
        in_child(sample_and_write);
        set_option(MTPOOL_OPT_PROFILE, 0);
    }
    crowd_stop(crowd);
    check_nothing_stranded();
}

static int run_in_callback(struct dl_phdr_info *, size_t, void *body)
{
    (*(void (**)())body)();
    return 1;
}

static void under_the_loaders_lock(void (*body)())
{
    end_if_stuck();
    dl_iterate_phdr(run_in_callback, (void *)&body);
}

CASE(profile, takes_its_first_sample_under_the_loaders_lock)
{
    set_option(MTPOOL_OPT_PROFILE, KIB);
    under_the_loaders_lock(sample_and_write);
}

static struct crowd sampler;

static void wait_for_the_sampler()
{
    crowd_wake_and_join(sampler);
}

/* Otherwise the unwinder takes that lock, and so a sample waits for it. It depends on the glibc
 * that libgcc was built for, and not only on the one in use. */
static bool unwinds_without_the_loader()
{
#if !defined(__GLIBC__)
    return true;
#elif __GLIBC_MINOR__ < 35 || defined(__i386__)
    return false;
#else
    static const char search[] = "_dl_find_object";
    void *unwinder = dlopen("libgcc_s.so.1", RTLD_NOW);
    struct link_map *file;
    CHECK(unwinder && dlinfo(unwinder, RTLD_DI_LINKMAP, &file) == 0);
    ssize_t length = read(open(file->l_name, O_RDONLY), text, sizeof text);
    CHECK(length > 0);
    return memmem(text, (size_t)length, search, sizeof search);
#endif
}

CASE(profile, samples_while_another_thread_holds_the_loaders_lock)
{
    skip_if(!unwinds_without_the_loader(), "the unwinder needs the loader's lock here");
    set_option(MTPOOL_OPT_PROFILE, KIB);
    sampler = crowd_park(1, let_others_run, allocate_a_mib);
    under_the_loaders_lock(wait_for_the_sampler);
    CHECK_LE(500, live_samples());
}

static void fork_and_sample()
{
    in_child(allocate_a_mib);
}

CASE(profile, samples_in_a_child_whose_parent_held_the_loaders_lock)
{
    skip_if(SANITIZED, "a sanitizer takes that lock");
    set_option(MTPOOL_OPT_PROFILE, KIB);
    sampler = crowd_park(1, allocate_a_mib, fork_and_sample);
    under_the_loaders_lock(wait_for_the_sampler);
}

/* The bits of `path` choose between two calls at each depth, so each path has its own stack. */
static volatile size_t lefts, rights;

static __attribute__((noinline)) void allocate_along(size_t path)
{
    if (path <= 1) {
        chain_free(chain_new(128, 128));
    } else if (path % 2) {
        allocate_along(path / 2);
        lefts++;
    } else {
        allocate_along(unknown(path / 2));
        rights++;
    }
}

CASE(profile, its_memory_does_not_grow_with_stacks_whose_blocks_are_freed)
{
    set_option(MTPOOL_OPT_PROFILE, 64);
    start_measuring();
    for (size_t path = 1 << 16; path < 2 << 16; path++)
        allocate_along(path);
    CHECK_LE(growth(), 8 * MIB);
}

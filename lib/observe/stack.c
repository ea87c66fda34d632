#include "stack.h"

#include "../base/os.h"
#include "../base/settings.h"

#include <link.h>
#include <sys/auxv.h>

#ifdef __GLIBC__
#include <execinfo.h>
#else
#define backtrace(frames, count) ((void)(frames), (void)(count), 0)
#endif

/* On older targets, such as 32-bit x86, glibc overrides libgcc's search with one that locks. */
#if defined(__x86_64__) || defined(__aarch64__)
#define USES_OWN_SEARCH true
#else
#define USES_OWN_SEARCH false
#endif

/* More than the library itself ever has on the stack. */
constexpr size_t OWN_FRAMES = 12;

/* All atomic. */
static struct {
    bool is_ready;
    bool has_tables;   /* a static program registers them late, and withdraws them early */
    bool is_lock_free; /* otherwise it takes a lock of the loader's, which fork does not reset */
    bool may_be_locked_at_fork;
    size_t users;
    uintptr_t start, bytes; /* of its code, which may allocate with its own lock held */
} unwinder;

static THREAD_LOCAL bool is_unwinding;

/* From gcc 12 and glibc 2.35, it finds code with this call. Its name is in the first segment. */
static bool imports_lock_free_search(const struct dl_phdr_info *object, const ElfW(Phdr) * segment)
{
    static const char name[] = "_dl_find_object";
    return segment->p_type == PT_LOAD && segment->p_offset == 0 &&
           memmem((void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, name,
                  sizeof name);
}

static int find_unwinder(struct dl_phdr_info *object, size_t, void *)
{
    if (!strstr(object->dlpi_name, "libgcc_s."))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (USES_OWN_SEARCH && imports_lock_free_search(object, &object->dlpi_phdr[i]))
            POKE(unwinder.is_lock_free, true);
        if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X) {
            POKE(unwinder.start, object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
            POKE(unwinder.bytes, object->dlpi_phdr[i].p_memsz);
        }
    }
    return 0;
}

static bool is_linked_dynamically()
{
    return KEEPING_ERRNO(getauxval(AT_BASE)) != 0;
}

void mtp_stack_prepare()
{
    static bool has_begun;
    if (!(is_linked_dynamically() || PEEK(unwinder.has_tables)) ||
        __atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED))
        return;
    void *frames[OWN_FRAMES];
    (void)KEEPING_ERRNO(backtrace(frames, OWN_FRAMES));
    dl_iterate_phdr(find_unwinder, nullptr);
    __atomic_store_n(&unwinder.is_ready, true, __ATOMIC_RELEASE);
}

/* With no priority, these two run within the lifetime of a static program's tables. */
__attribute__((constructor)) static void note_tables()
{
    POKE(unwinder.has_tables, true);
    if (is_profiling())
        mtp_stack_prepare();
}

__attribute__((destructor)) static void forget_tables()
{
    POKE(unwinder.has_tables, false);
    if (!is_linked_dynamically())
        POKE(unwinder.is_ready, false);
}

static bool may_unwind_from(const void *caller)
{
    return __atomic_load_n(&unwinder.is_ready, __ATOMIC_ACQUIRE) && !is_unwinding &&
           (uintptr_t)caller - PEEK(unwinder.start) >= PEEK(unwinder.bytes);
}

size_t mtp_stack_capture(const void *frames[DEEPEST_STACK], const void *caller)
{
    void *all[OWN_FRAMES + DEEPEST_STACK];
    size_t count = 0, first = 0;
    if (may_unwind_from(caller)) {
        is_unwinding = true;
        __atomic_fetch_add(&unwinder.users, 1, __ATOMIC_SEQ_CST);
        count = (size_t)KEEPING_ERRNO(backtrace(all, (int)COUNT_OF(all)));
        __atomic_fetch_sub(&unwinder.users, 1, __ATOMIC_SEQ_CST);
        is_unwinding = false;
    }
    while (first < count && all[first] != caller)
        first++;
    size_t depth = max_size(min_size(count - first, DEEPEST_STACK), 1);
    frames[0] = caller;
    for (size_t i = 1; i < depth; i++)
        frames[i] = all[first + i];
    return depth;
}

void mtp_stack_before_fork(size_t own_threads)
{
    if (PEEK(unwinder.is_ready) && !PEEK(unwinder.is_lock_free))
        POKE(unwinder.may_be_locked_at_fork, mtp_os_thread_count() != 1 + own_threads);
}

/* Any other thread may have held the loader's lock; and one that was unwinding, libgcc's own. */
void mtp_stack_forget_other_threads()
{
    if (PEEK(unwinder.may_be_locked_at_fork) || PEEK(unwinder.users) > 0)
        POKE(unwinder.is_ready, false);
}

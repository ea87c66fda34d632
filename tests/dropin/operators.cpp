// Every form of new and delete, in a program that runs on the drop-in.
#include "../cxx/helpers.hpp"

#include <cstdlib>
#include <link.h>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

namespace
{

using std::nothrow;
using std::size_t;

constexpr std::align_val_t wide{64};

struct form {
    size_t alignment;
    bool throws;
    void *(*allocate)(size_t size);
    void (*release)(void *block, size_t size);
};

// Between them, these call all 8 forms of new and all 12 of delete.
#define FORMS(NEW, DELETE)                                                                         \
    {16, true, [](size_t n) { return NEW(n); }, [](void *p, size_t) { DELETE(p); }},               \
        {16, true, [](size_t n) { return NEW(n); }, [](void *p, size_t n) { DELETE(p, n); }},      \
        {16, false, [](size_t n) { return NEW(n, nothrow); },                                      \
         [](void *p, size_t) { DELETE(p, nothrow); }},                                             \
        {64, true, [](size_t n) { return NEW(n, wide); },                                          \
         [](void *p, size_t) { DELETE(p, wide); }},                                                \
        {64, true, [](size_t n) { return NEW(n, wide); },                                          \
         [](void *p, size_t n) { DELETE(p, n, wide); }},                                           \
        {64, false, [](size_t n) { return NEW(n, wide, nothrow); },                                \
         [](void *p, size_t) { DELETE(p, wide, nothrow); }},

const form forms[] = {FORMS(operator new, operator delete)
                          FORMS(operator new[], operator delete[])};

int calls;

bool fails(const form &each, size_t size)
{
    if (each.throws)
        return throws<std::bad_alloc>([&] { opaque(each.allocate(size)); });
    return !opaque(each.allocate(size));
}

// The case without a name runs all the others in turn. That is how they run inside a plugin.
void run_all();
test_case all = {"", run_all, nullptr};

void run_all()
{
    CHECK(all.next);
    for (const test_case *each = all.next; each; each = each->next)
        each->run();
}

__attribute__((constructor(101))) void add_before_the_others()
{
    add_case(&all);
}

} // namespace

#ifndef REPLACE_OPERATORS

// A runtime that was loaded late gets its thread-local data from malloc, at the first throw.
const bool has_thrown = throws<int>([] { throw 0; });

LEAKLESS_CASE(operators, every_form_is_served_by_the_pool)
{
    for (const form &each : forms)
        for (size_t size = 0; size < 20000; size += 1 + size / 64) {
            void *blocks[] = {each.allocate(size), each.allocate(size)};
            CHECK(opaque(blocks[0]) != blocks[1]);
            for (void *block : blocks) {
                CHECK(is_aligned(block, each.alignment) && malloc_usable_size(block) >= size);
                CHECK(size > 128 || mtpool_owns(block));
                each.release(block, size);
            }
            each.release(nullptr, size);
        }
}

// A C++ runtime may round such a size up to its alignment, and so wrap it around to 0.
LEAKLESS_CASE(operators, every_form_refuses_a_size_near_the_largest)
{
    for (const form &each : forms)
        for (size_t below = 0; below <= 2 * each.alignment; below++)
            CHECK(fails(each, opaque(SIZE_MAX - below)));
}

LEAKLESS_CASE(operators, new_handler_is_called_until_it_resigns)
{
    for (const form &each : forms) {
        calls = 0;
        std::set_new_handler([] {
            if (++calls == 3)
                std::set_new_handler(nullptr);
        });
        CHECK(fails(each, SIZE_MAX / 2 + 1) && calls == 3);
    }
}

LEAKLESS_CASE(operators, new_handler_may_throw)
{
    std::set_new_handler([] { throw std::bad_alloc(); });
    for (const form &each : forms)
        CHECK(fails(each, SIZE_MAX / 2 + 1));
    std::set_new_handler(nullptr);
}

// At the limit nothing can be allocated, not even the exception.
LEAKLESS_CASE(operators, new_handler_may_make_room_under_the_limit)
{
    static void *ballast;
    CHECK(has_thrown);
    for (const form &each : forms) {
        mtpool_trim();
        ballast = std::malloc(1 << 20);
        mtpool_set_option(MTPOOL_OPT_LIMIT, live_bytes());
        CHECK(fails(each, 40));
        std::set_new_handler([] { std::free(ballast); });
        void *block = each.allocate(40);
        CHECK(mtpool_owns(block));
        each.release(block, 40);
        std::set_new_handler(nullptr);
        mtpool_set_option(MTPOOL_OPT_LIMIT, 0);
    }
}

#else

// The four forms by which the standard defines the others. Their blocks start past a header, so
// that no other allocator can free them.
namespace
{

constexpr size_t header = 64;

void *allocate_with_header(size_t size)
{
    void *block = nullptr;
    calls++;
    if (posix_memalign(&block, header, header + size) != 0)
        throw std::bad_alloc();
    return static_cast<char *>(block) + header;
}

void free_with_header(void *block)
{
    calls++;
    std::free(static_cast<char *>(block) - header);
}

} // namespace

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsized-deallocation"
#endif

void *operator new(size_t size)
{
    return allocate_with_header(size);
}

void *operator new(size_t size, std::align_val_t)
{
    return allocate_with_header(size);
}

void operator delete(void *block) noexcept
{
    free_with_header(block);
}

void operator delete(void *block, std::align_val_t) noexcept
{
    free_with_header(block);
}

LEAKLESS_CASE(operators, every_form_calls_the_replaced_ones)
{
    for (const form &each : forms) {
        calls = 0;
        each.release(opaque(each.allocate(40)), 40);
        CHECK(opaque(&calls)[0] == 2);
        CHECK(fails(each, SIZE_MAX / 2 + 1));
    }
}

static void *use_every_form_in_a_child(void *)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        for (const form &each : forms)
            each.release(opaque(each.allocate(40)), 40);
        _exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return nullptr;
}

CASE(operators, no_form_needs_the_loaders_lock)
{
    dl_iterate_phdr(
        [](dl_phdr_info *, size_t, void *) {
            pthread_t thread;
            CHECK(pthread_create(&thread, nullptr, use_every_form_in_a_child, nullptr) == 0);
            CHECK(pthread_join(thread, nullptr) == 0);
            return 1;
        },
        nullptr);
}

#endif

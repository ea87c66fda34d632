// Running out: mtpool's handler, then std::new_handler, then std::bad_alloc, from every door.
#include "helpers.hpp"

#include <mtpool.hpp>

#include <string>

namespace
{

constexpr std::size_t limit = 1 << 20;

// A letter for each call of a handler, which must fit the string's own buffer.
std::string calls;
void *ballast;

// Leaves no room under the limit for as long as it lives, or until the ballast is dropped.
struct exhausted {
    exhausted(mtpool_oom_handler handler, std::new_handler new_handler)
    {
        calls.clear();
        mtpool_trim();
        ballast = mtpool_alloc(limit);
        mtpool_set_option(MTPOOL_OPT_LIMIT, limit);
        mtpool_set_oom_handler(handler);
        std::set_new_handler(new_handler);
    }

    ~exhausted()
    {
        mtpool_set_option(MTPOOL_OPT_LIMIT, 0);
        mtpool_set_oom_handler(nullptr);
        std::set_new_handler(nullptr);
        drop_ballast();
    }

    static void drop_ballast()
    {
        mtpool_free(ballast);
        ballast = nullptr;
    }
};

struct surrender {
};

bool decline(std::size_t)
{
    calls += 'm';
    return false;
}

bool throw_surrender(std::size_t)
{
    calls += 't';
    throw surrender();
}

void make_room()
{
    calls += 'n';
    exhausted::drop_ballast();
}

void resign()
{
    calls += 'r';
    std::set_new_handler(nullptr);
}

template <std::size_t Size>
struct object : mtpool::small_object {
    char bytes[Size];
};

template <class Door>
void check_order(Door door)
{
    {
        exhausted scope(decline, make_room);
        door();
        CHECK(calls == "mn");
    }
    {
        exhausted scope(decline, resign);
        CHECK(throws<std::bad_alloc>(door));
        CHECK(calls == "mrm");
    }
    exhausted scope(throw_surrender, make_room);
    CHECK(throws<surrender>(door) && throws<surrender>(door));
    CHECK(calls == "tt");
}

} // namespace

LEAKLESS_CASE(failure, in_the_allocator)
{
    mtpool::allocator<char> allocator;
    check_order([&] { allocator.deallocate(allocator.allocate(24), 24); });
    check_order([&] { allocator.deallocate(allocator.allocate(20000), 20000); });
}

LEAKLESS_CASE(failure, in_an_object_pool)
{
    mtpool::object_pool<int> pool;
    check_order([&] { pool.make(); });
}

LEAKLESS_CASE(failure, in_small_object)
{
    check_order([] { delete opaque(new object<24>); });
    check_order([] { delete[] opaque(new object<24>[1000]); });
}

LEAKLESS_CASE(failure, in_nothrow_new_is_null)
{
    {
        exhausted scope(decline, [] { throw std::bad_alloc(); });
        CHECK(!opaque(new (std::nothrow) object<24>));
        CHECK(!opaque(new (std::nothrow) object<24>[2]));
    }
    {
        exhausted scope(throw_surrender, nullptr);
        CHECK(!opaque(new (std::nothrow) object<24>));
    }
    exhausted scope(decline, make_room);
    CHECK(std::unique_ptr<object<24>>(opaque(new (std::nothrow) object<24>)) && calls == "mn");
}

#if MTPOOL_HAS_MEMORY_RESOURCE
LEAKLESS_CASE(failure, in_the_resource)
{
    std::pmr::memory_resource *resource = mtpool::memory_resource();
    check_order([&] { resource->deallocate(resource->allocate(24), 24); });
}
#endif

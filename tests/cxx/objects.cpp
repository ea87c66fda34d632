// object_pool and small_object.
#include "helpers.hpp"

#include <mtpool.hpp>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#ifdef __cpp_impl_coroutine
#include <coroutine>
#endif

namespace
{

std::atomic<int> alive;

struct refusal {
};

template <std::size_t Alignment = 8>
struct alignas(Alignment) counted : mtpool::small_object {
    explicit counted(bool refuse = false)
    {
        if (refuse)
            throw refusal();
        alive++;
    }
    ~counted() { alive--; }
};

// Its own pool is a member of a type that is still incomplete.
struct nested {
    mtpool::object_pool<nested> children;
};

struct owner : counted<> {
    mtpool::object_pool<owner>::unique_ptr next;
};

template <std::size_t Alignment>
void check_pool_alignment()
{
    mtpool::object_pool<counted<Alignment>> pool;
    for (int i = 0; i < 100; i++)
        CHECK(is_aligned(pool.construct(), Alignment));
}

template <class T>
void check_every_new()
{
    std::size_t before = live_bytes();
    T *objects[] = {new T, new (std::nothrow) T};
    T *arrays[] = {new T[3], new (std::nothrow) T[300]};
    CHECK(alive == 305 && live_bytes() >= before + 305 * sizeof(T));
    for (T *object : objects) {
        CHECK(is_aligned(object, alignof(T)));
        delete object;
    }
    for (T *array : arrays) {
        CHECK(is_aligned(array, alignof(T)));
        delete[] array;
    }
    CHECK(alive == 0);
}

// The case checks that no block is left.
template <class T>
void check_every_new_that_throws()
{
    CHECK(throws<refusal>([] { opaque(new T(true)); }));
    CHECK(throws<refusal>([] { opaque(new (std::nothrow) T(true)); }));
    struct always : T {
        always() : T(true) {}
    };
    CHECK(throws<refusal>([] { opaque(new always[2]); }));
    CHECK(throws<refusal>([] { opaque(new (std::nothrow) always[2]); }));
}

} // namespace

LEAKLESS_CASE(pool, forwards_arguments)
{
    using pair = std::pair<std::unique_ptr<int>, int &>;
    mtpool::object_pool<const pair> pool;
    int referred = 0;
    const pair *made = pool.construct(std::unique_ptr<int>(new int(5)), referred);
    CHECK(*made->first == 5 && &made->second == &referred && pool.count() == 1);
    pool.destroy(made);
    pool.destroy(nullptr);
    CHECK(pool.count() == 0);
}

LEAKLESS_CASE(pool, destroys_what_still_lives)
{
    {
        mtpool::object_pool<counted<>> pool(10);
        for (int i = 0; i < 1000; i++)
            pool.construct();
        pool.destroy(pool.construct());
        CHECK(pool.make() && alive == 1001);
        CHECK(alive == 1000 && pool.count() == 1000);
        pool.reset();
        CHECK(alive == 0 && pool.count() == 0);
        pool.construct();
    }
    CHECK(alive == 0);
}

LEAKLESS_CASE(pool, destroys_once_objects_that_own_each_other)
{
    {
        mtpool::object_pool<owner> pool;
        owner *first = pool.construct();
        owner *last = first;
        for (int i = 0; i < 50; i++) {
            last->next = pool.make();
            last = last->next.get();
        }
        pool.construct()->next = {first, mtpool::object_pool<owner>::deleter(pool)};
        CHECK(alive == 52);
    }
    CHECK(alive == 0);
}

LEAKLESS_CASE(pool, takes_back_the_place_of_a_constructor_that_throws)
{
    mtpool::object_pool<counted<>> pool(0, 1);
    CHECK(throws<refusal>([&] { pool.construct(true); }));
    CHECK(throws<refusal>([&] { pool.try_construct(true); }));
    CHECK(throws<refusal>([&] { pool.make(true); }));
    CHECK(alive == 0 && pool.count() == 0 && pool.make());
}

LEAKLESS_CASE(pool, stops_at_max_without_a_handler)
{
    std::set_new_handler([] { CHECK(false); });
    mtpool::object_pool<int> pool(2, 2);
    int *first = pool.construct(1);
    CHECK(*pool.try_construct(2) == 2);
    CHECK(throws<std::bad_alloc>([&] { pool.construct(3); }));
    CHECK(!pool.try_construct(3) && errno == EAGAIN);
    pool.destroy(first);
    CHECK(*pool.construct(4) == 4);
    std::set_new_handler(nullptr);
}

LEAKLESS_CASE(pool, refuses_initial_above_max)
{
    CHECK(throws<std::invalid_argument>([] { mtpool::object_pool<int> pool(3, 2); }));
}

LEAKLESS_CASE(pool, takes_over_aligned_and_incomplete_types)
{
    check_pool_alignment<64>();
    check_pool_alignment<4096>();
    nested root;
    root.children.construct()->children.construct();
    CHECK(root.children.count() == 1);
}

LEAKLESS_CASE(pool, moves_with_its_objects)
{
    mtpool::object_pool<counted<>> first;
    mtpool::object_pool<counted<>> third;
    third.construct();
    auto object = first.make();
    mtpool::object_pool<counted<>> second(std::move(first));
    third = std::move(second);
    CHECK(alive == 1 && third.count() == 1);
    object.reset();
    CHECK(alive == 0 && third.count() == 0);
}

LEAKLESS_CASE(pool, is_shared_by_threads)
{
    mtpool::object_pool<std::size_t> pool;
    std::array<std::atomic<std::size_t *>, 64> table{};
    std::array<std::thread, 8> threads;
    for (std::thread &thread : threads)
        thread = std::thread([&] {
            for (std::size_t i = 0; i < 20000; i++) {
                std::size_t slot = i % table.size();
                std::size_t *old = table[slot].exchange(pool.construct(slot));
                CHECK(!old || *old == slot);
                pool.destroy(old);
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    CHECK(pool.count() == table.size());
}

LEAKLESS_CASE(small_object, has_every_form_of_new)
{
    static_assert(sizeof(counted<8>) == 8, "the base takes no room");
    check_every_new<counted<8>>();
    check_every_new<counted<16>>();
#ifdef __cpp_aligned_new
    check_every_new<counted<64>>();
    check_every_new<counted<512>>();
#endif
}

// Two blocks of each form, since one may be aligned by chance.
LEAKLESS_CASE(small_object, aligns_every_size_to_16)
{
    using base = mtpool::small_object;
    for (std::size_t size = 0; size < 300; size++) {
        void *objects[] = {base::operator new(size), base::operator new(size),
                           base::operator new(size, std::nothrow),
                           base::operator new(size, std::nothrow)};
        void *arrays[] = {base::operator new[](size), base::operator new[](size),
                          base::operator new[](size, std::nothrow),
                          base::operator new[](size, std::nothrow)};
        for (void *object : objects) {
            CHECK(is_aligned(object, 16));
            base::operator delete(object, size);
        }
        for (void *array : arrays) {
            CHECK(is_aligned(array, 16));
            base::operator delete[](array);
        }
    }
}

#ifdef __cpp_impl_coroutine

namespace
{

struct job {
    struct promise_type : mtpool::small_object {
        job get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_always initial_suspend() { return {}; }
        static std::suspend_always final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() {}
    };

    std::coroutine_handle<> frame;
};

// The array lives in the frame, and so sets its size.
template <std::size_t Words>
job keep_words() // NOLINT(readability-static-accessed-through-instance): the compiler's call
{
    std::size_t words[Words] = {};
    opaque(&words);
    co_await std::suspend_always();
    CHECK(is_zero(words, sizeof words));
}

} // namespace

LEAKLESS_CASE(small_object, holds_the_frames_of_coroutines)
{
    job jobs[] = {keep_words<4>(), keep_words<4>(), keep_words<5>(), keep_words<5>()};
    for (job each : jobs) {
        CHECK(is_aligned(each.frame.address(), 16));
        while (!each.frame.done())
            each.frame.resume();
        each.frame.destroy();
    }
}

#endif

LEAKLESS_CASE(small_object, frees_the_block_of_a_constructor_that_throws)
{
    check_every_new_that_throws<counted<8>>();
#ifdef __cpp_aligned_new
    check_every_new_that_throws<counted<64>>();
#endif
}

LEAKLESS_CASE(small_object, is_deleted_at_its_own_size_through_a_base)
{
    struct base : mtpool::small_object {
        virtual ~base() = default;
    };
    struct medium : base {
        char bytes[100];
    };
    struct large : base {
        char bytes[10000];
    };
    std::size_t before = live_bytes();
    std::unique_ptr<base> objects[] = {std::unique_ptr<base>(opaque(new medium)),
                                       std::unique_ptr<base>(opaque(new large))};
    CHECK(live_bytes() >= before + sizeof(medium) + sizeof(large));
}

LEAKLESS_CASE(small_object, is_placed)
{
    struct plain : mtpool::small_object {
        int value = 3;
    };
    alignas(plain) unsigned char place[2 * sizeof(plain)];
    CHECK(static_cast<void *>(new (place) plain) == place);
    CHECK((new (place) plain[2])[1].value == 3);
}

namespace
{

// To gcc, a constructor makes every earlier store to its object dead, even where it writes nothing.
struct late_starter : mtpool::small_object {
    char untouched[24];
    int written = 1;
    late_starter() {} // NOLINT(modernize-use-equals-default): that would clear it
};

} // namespace

LEAKLESS_CASE(constructor, that_skips_the_first_word_leaves_no_free_mark)
{
    mtpool::object_pool<late_starter> pool;
    for (int round = 0; round < 3; round++) {
        void *place = mtpool_alloc(sizeof(late_starter));
        CHECK(place);
        late_starter *volatile placed = ::new (place) late_starter;
        late_starter *volatile made = new late_starter;
        late_starter *volatile pooled = pool.construct();
        CHECK(placed->written + made->written + pooled->written == 3);
        mtpool_free(placed);
        delete made;
        pool.destroy(pooled);
    }
}

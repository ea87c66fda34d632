// mtpool for C++11 and later: an allocator, a memory resource, arenas, object pools, a base class.
//
// When memory runs out, the handler of mtpool_set_oom_handler runs, then std::new_handler, and
// then std::bad_alloc is thrown. Without exceptions, the program aborts in place of the throw.
//
// SPDX-License-Identifier: MIT
#ifndef MTPOOL_HPP
#define MTPOOL_HPP

#include "mtpool.h"

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

// libc++ has <memory_resource> only from version 16.
#if __cplusplus >= 201703L && __has_include(<memory_resource>)
#define MTPOOL_HAS_MEMORY_RESOURCE 1
#include <atomic>
#include <dlfcn.h>
#include <memory_resource>
#else
#define MTPOOL_HAS_MEMORY_RESOURCE 0
#endif

namespace mtpool
{
namespace detail
{

template <class Error, class... Args>
[[noreturn, gnu::cold]] void fail(Args... args)
{
#ifdef __cpp_exceptions
    throw Error(args...);
#else
    static_cast<void>(Error(args...));
    std::abort();
#endif
}

// What follows a failed attempt. Only a want of memory is std::new_handler's business: it cannot
// make room in a pool that is at its `max`.
template <class Attempt>
[[gnu::noinline, gnu::cold]] auto retry(Attempt attempt) -> decltype(attempt())
{
    while (errno == ENOMEM) {
        std::new_handler handler = std::get_new_handler();
        if (!handler)
            break;
        handler();
        if (auto *result = attempt())
            return result;
    }
    return nullptr;
}

template <class T>
T *or_throw(T *result)
{
    if (MTPOOL_UNLIKELY(!result))
        fail<std::bad_alloc>();
    return result;
}

inline void *allocate_or_null(std::size_t size, std::size_t alignment)
{
    auto attempt = [=] { return (mtpool_aligned_alloc)(alignment, size); };
    void *block = attempt();
    return MTPOOL_LIKELY(block) ? block : retry(attempt);
}

[[gnu::noinline, gnu::returns_nonnull]] inline void *allocate_slowly(std::size_t size,
                                                                     std::size_t alignment)
{
    return or_throw(allocate_or_null(size, alignment));
}

// A pop and one call. Any more, and compilers stop inlining the containers' own functions.
[[gnu::always_inline]] inline void *allocate(std::size_t size, std::size_t alignment)
{
#if MTPOOL_HAS_INLINE
    void *block;
    std::size_t bytes = mtpool_inline_plain_bytes(alignment, size);
    if (mtpool_inline_pop_size(mtpool_inline_front(), bytes, &block))
        return block;
#endif
    return allocate_slowly(size, alignment);
}

// Either handler may throw.
inline void *allocate_nothrow(std::size_t size, std::size_t alignment) noexcept
{
#ifdef __cpp_exceptions
    try {
        return allocate_or_null(size, alignment);
    } catch (...) {
        return nullptr;
    }
#else
    return allocate_or_null(size, alignment);
#endif
}

// What compilers expect of an operator new that is told no alignment, whatever the size. The frame
// of a coroutine relies on it.
constexpr std::size_t new_alignment = 16;

} // namespace detail

// ---- For containers ----

// T may be incomplete until the first call of a member.
template <class T>
class allocator
{
public:
    using value_type = T;
    using size_type = std::size_t;
    using difference_type = std::ptrdiff_t;
    using is_always_equal = std::true_type;
    using propagate_on_container_move_assignment = std::true_type;

    allocator() = default;
    template <class U>
    constexpr allocator(const allocator<U> &) noexcept
    {
    }

    [[gnu::warn_unused_result]] T *allocate(std::size_t count)
    {
        if (MTPOOL_UNLIKELY(count > max_size()))
            detail::fail<std::bad_array_new_length>();
        return static_cast<T *>(detail::allocate(bytes(count), alignof(T)));
    }

    void deallocate(T *block, std::size_t count) noexcept
    {
        mtpool_free_aligned_sized(block, alignof(T), bytes(count));
    }

    constexpr std::size_t max_size() const noexcept { return PTRDIFF_MAX / bytes(1); }

private:
    static constexpr std::size_t bytes(std::size_t count) noexcept
    {
        return count * sizeof(T); // NOLINT(bugprone-sizeof-expression): T may be a pointer
    }
};

template <class T, class U>
constexpr bool operator==(const allocator<T> &, const allocator<U> &) noexcept
{
    return true;
}

template <class T, class U>
constexpr bool operator!=(const allocator<T> &, const allocator<U> &) noexcept
{
    return false;
}

#if MTPOOL_HAS_MEMORY_RESOURCE

namespace detail
{

class resource final : public std::pmr::memory_resource
{
    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        return detail::allocate(size, alignment);
    }

    void do_deallocate(void *block, std::size_t size, std::size_t alignment) override
    {
        mtpool_free_aligned_sized(block, alignment, size);
    }

    bool do_is_equal(const memory_resource &other) const noexcept override
    {
        return this == &other;
    }
};

// A resource that is never destroyed, so that it serves static destructors. The constructor is
// constexpr so that the vtable is that of the shared object which holds the resource, and not that
// of the first caller, which may be unloaded.
union lasting_resource {
    constexpr lasting_resource() : value() {}
    ~lasting_resource() {} // NOLINT(modernize-use-equals-default): that would delete it

    resource value;
};

#if defined(__PIC__) && !defined(__PIE__)

// Weak, so that nothing has to link libdl. A process without it has no plugin to unload.
[[gnu::weakref("dladdr")]] static int weak_dladdr(const void *, Dl_info *);
[[gnu::weakref("dlopen")]] static void *weak_dlopen(const char *, int);

// Opens the shared object that holds `address` once more, and never closes it. A flag and not a
// static's guard, under which waiting for the loader's lock could deadlock.
inline void keep_loaded(const void *address) noexcept
{
    static std::atomic<const void *> kept{nullptr};
    if (MTPOOL_LIKELY(kept.load(std::memory_order_acquire) == address))
        return;
    Dl_info holder;
    if (weak_dladdr && weak_dlopen && weak_dladdr(address, &holder))
        weak_dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    kept.store(address, std::memory_order_release);
}

#else

// This code can only be part of an executable, which is never unloaded.
inline void keep_loaded(const void *) noexcept {}

#endif

} // namespace detail

// Visible, so that shared objects have the same one wherever the loader lets them. It lasts as long
// as the process, because a plugin's containers may outlive the plugin.
MTPOOL_API inline std::pmr::memory_resource *memory_resource() noexcept
{
    static detail::lasting_resource instance;
    detail::keep_loaded(&instance);
    // Or gcc tries the code of other resources on it, and warns that it is too small for them.
    std::pmr::memory_resource *resource = &instance.value;
    MTPOOL_KEEP(resource);
    return resource;
}

#endif

// ---- Arenas ----

// Frees all that it has handed out when it is destroyed. One thread uses it at a time.
class arena final
#if MTPOOL_HAS_MEMORY_RESOURCE
    : public std::pmr::memory_resource
#endif
{
public:
    using mark = mtpool_arena_mark;

    arena() : arena(0) {}
    // Past `limit` bytes it throws std::bad_alloc. With a limit, it never calls std::new_handler.
    explicit arena(std::size_t limit) : arena_(mtpool_arena_create(limit)), limit_(limit)
    {
        if (MTPOOL_UNLIKELY(!arena_))
            arena_ = detail::or_throw(detail::retry([=] { return mtpool_arena_create(limit); }));
    }
    arena(const arena &) = delete;
    arena &operator=(const arena &) = delete;
    ~arena() // NOLINT(modernize-use-override): before C++17 it overrides nothing
    {
        mtpool_arena_destroy(arena_);
    }

    // As the resource's own, but with no virtual call.
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
    [[gnu::warn_unused_result]] void *allocate(std::size_t size,
                                               std::size_t alignment = detail::new_alignment)
    {
        void *block;
        return mtpool_inline_bump_aligned(arena_, alignment, size, &block)
                   ? block
                   : allocate_slowly(size, alignment);
    }

    // The object is destroyed by a reset, by a rewind past it, or with the arena: the newest first.
    template <class T, class... Args>
    T *make(Args &&...args)
    {
        void *block = allocate(sizeof(T), alignof(T));
        T *object = ::new (block) T(std::forward<Args>(args)...);
        if (!std::is_trivially_destructible<T>::value) {
            // The handler may throw.
            std::unique_ptr<void, void (*)(void *)> unless_deferred(block, destroy<T>);
            mtpool_arena *in = arena_;
            insist(
                [=] { return mtpool_arena_defer(in, destroy<T>, block) == 0 ? block : nullptr; });
            static_cast<void>(unless_deferred.release()); // NOLINT(bugprone-unused-return-value)
        }
        return object;
    }

    mark save() const noexcept { return mtpool_arena_save(arena_); }
    void rewind(const mark &to) noexcept { mtpool_arena_rewind(arena_, to); }
    void reset() noexcept { mtpool_arena_reset(arena_); }
    std::size_t bytes() const noexcept { return mtpool_arena_bytes(arena_); }
    mtpool_arena *native_handle() const noexcept { return arena_; }

private:
    template <class T>
    static void destroy(void *object) noexcept
    {
        static_cast<T *>(object)->~T();
    }

    // std::new_handler can make no room under the arena's own limit.
    template <class Attempt>
    void *insist(Attempt attempt) const
    {
        void *block = attempt();
        return detail::or_throw(block || limit_ != 0 ? block : detail::retry(attempt));
    }

    [[gnu::noinline, gnu::returns_nonnull]] void *allocate_slowly(std::size_t size,
                                                                  std::size_t alignment)
    {
        mtpool_arena *from = arena_;
        return insist([=] { return (mtpool_arena_aligned_alloc)(from, alignment, size); });
    }

#if MTPOOL_HAS_MEMORY_RESOURCE
    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        return allocate(size, alignment);
    }

    void do_deallocate(void *, std::size_t, std::size_t) override {}

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
        return this == &other;
    }
#endif

    mtpool_arena *arena_;
    std::size_t limit_;
};

// ---- Object pools ----

// Any thread may construct and destroy objects. Nothing else may overlap with reset, a move or the
// destructor, which destroy the objects that still live.
template <class T>
class object_pool
{
public:
    class deleter
    {
    public:
        deleter() = default;
        explicit deleter(const object_pool &owner) noexcept : pool_(owner.pool_) {}

        void operator()(T *object) const noexcept
        {
            mtpool_objpool_free(pool_, const_cast<void *>(static_cast<const void *>(object)));
        }

    private:
        mtpool_objpool *pool_ = nullptr;
    };

    // Must let go of its object before the pool is reset or destroyed, or in the course of that.
    using unique_ptr = std::unique_ptr<T, deleter>;

    object_pool() : object_pool(0) {}
    // Pages in `initial` objects at once, and allows `max` live ones; 0 is unbounded.
    explicit object_pool(std::size_t initial, std::size_t max = 0) : pool_(create(initial, max)) {}

    object_pool(const object_pool &) = delete;
    object_pool &operator=(const object_pool &) = delete;

    // The objects stay where they are. `other` can then only be assigned to or destroyed.
    object_pool(object_pool &&other) noexcept : pool_(other.pool_) { other.pool_ = nullptr; }
    object_pool &operator=(object_pool &&other) noexcept
    {
        object_pool taken(std::move(other));
        mtpool_objpool_destroy(pool_);
        pool_ = taken.pool_;
        taken.pool_ = nullptr;
        return *this;
    }

    ~object_pool() { mtpool_objpool_destroy(pool_); }

    // Throws std::bad_alloc at `max` too.
    template <class... Args>
    T *construct(Args &&...args)
    {
        mtpool_objpool *pool = pool_;
        void *place = mtpool_objpool_alloc(pool);
        if (MTPOOL_UNLIKELY(!place))
            place = detail::or_throw(detail::retry([=] { return (mtpool_objpool_alloc)(pool); }));
        return construct_at(place, std::forward<Args>(args)...);
    }

    // Null at `max` or without memory, with errno saying which; std::new_handler is not called.
    template <class... Args>
    T *try_construct(Args &&...args)
    {
        void *place = mtpool_objpool_alloc(pool_);
        return place ? construct_at(place, std::forward<Args>(args)...) : nullptr;
    }

    template <class... Args>
    unique_ptr make(Args &&...args)
    {
        return unique_ptr(construct(std::forward<Args>(args)...), deleter(*this));
    }

    void destroy(T *object) noexcept { deleter{*this}(object); }
    void reset() noexcept { mtpool_objpool_reset(pool_); }
    std::size_t count() const noexcept { return mtpool_objpool_count(pool_); }

private:
    // Gives the place back if the constructor throws.
    struct unfinished {
        mtpool_objpool *pool;
        void *place;

        ~unfinished()
        {
            if (place)
                mtpool_objpool_discard(pool, place);
        }
    };

    template <class... Args>
    T *construct_at(void *place, Args &&...args)
    {
        unfinished guard{pool_, place};
        T *object = ::new (place) T(std::forward<Args>(args)...);
        guard.place = nullptr;
        return object;
    }

    static void destruct(void *object, void *) noexcept { static_cast<T *>(object)->~T(); }

    static mtpool_objpool *create(std::size_t initial, std::size_t max)
    {
        mtpool_objpool_config config{};
        config.size = sizeof(T);
        config.alignment = alignof(T);
        config.initial = initial;
        config.max = max;
        if (!std::is_trivially_destructible<T>::value)
            config.destruct = destruct;
        if (mtpool_objpool *pool = mtpool_objpool_create(&config))
            return pool;
        if (errno == EINVAL)
            detail::fail<std::invalid_argument>(
                "mtpool::object_pool: initial is above max, or too large");
        return detail::or_throw(detail::retry([&] { return mtpool_objpool_create(&config); }));
    }

    mtpool_objpool *pool_;
};

// ---- A base class ----

// Derived classes get `new` and `delete` from the pool. As ever, one that is deleted through a
// pointer to a base needs a virtual destructor there: that is how the size is known.
//
// None is forced inline, which gcc refuses in a function that is compiled for another processor.
// None calls another, or gcc would warn of a mismatch when it inlines only one of a pair.
struct small_object {
    // NOLINTNEXTLINE(misc-new-delete-overloads, cert-dcl54-cpp): an unsized delete would win
    static void *operator new(std::size_t size)
    {
        return detail::allocate(size, detail::new_alignment);
    }
    static void operator delete(void *block, std::size_t size) noexcept
    {
        mtpool_free_aligned_sized(block, detail::new_alignment, size);
    }

    // Unsized, or the compiler would put a count in front of every array, placed ones too.
    static void *operator new[](std::size_t size)
    {
        return detail::allocate(size, detail::new_alignment);
    }
    static void operator delete[](void *block) noexcept { mtpool_free(block); }

    static void *operator new(std::size_t size, const std::nothrow_t &) noexcept
    {
        return detail::allocate_nothrow(size, detail::new_alignment);
    }
    static void *operator new[](std::size_t size, const std::nothrow_t &) noexcept
    {
        return detail::allocate_nothrow(size, detail::new_alignment);
    }
    static void operator delete(void *block, const std::nothrow_t &) noexcept
    {
        mtpool_free(block);
    }
    static void operator delete[](void *block, const std::nothrow_t &) noexcept
    {
        mtpool_free(block);
    }

    static void *operator new(std::size_t, void *place) noexcept { return place; }
    static void *operator new[](std::size_t, void *place) noexcept { return place; }
    static void operator delete(void *, void *) noexcept {}
    static void operator delete[](void *, void *) noexcept {}

#ifdef __cpp_aligned_new
    static void *operator new(std::size_t size, std::align_val_t alignment)
    {
        return detail::allocate(size, static_cast<std::size_t>(alignment));
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment)
    {
        return detail::allocate(size, static_cast<std::size_t>(alignment));
    }
    // Unsized, because compilers look for no other when the constructor throws.
    static void operator delete(void *block, std::align_val_t) noexcept { mtpool_free(block); }
    static void operator delete[](void *block, std::align_val_t) noexcept { mtpool_free(block); }

    static void *operator new(std::size_t size, std::align_val_t alignment,
                              const std::nothrow_t &) noexcept
    {
        return detail::allocate_nothrow(size, static_cast<std::size_t>(alignment));
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment,
                                const std::nothrow_t &) noexcept
    {
        return detail::allocate_nothrow(size, static_cast<std::size_t>(alignment));
    }
    static void operator delete(void *block, std::align_val_t, const std::nothrow_t &) noexcept
    {
        mtpool_free(block);
    }
    static void operator delete[](void *block, std::align_val_t, const std::nothrow_t &) noexcept
    {
        mtpool_free(block);
    }
#endif
};

} // namespace mtpool

#endif

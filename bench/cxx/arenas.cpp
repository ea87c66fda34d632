// A new arena for each request, which takes blocks of mixed sizes and writes to each.
#include "cxx.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mtpool.hpp>
#include <obstack.h>

#define obstack_chunk_alloc std::malloc
#define obstack_chunk_free std::free

// The runner preloads these, so the build needs neither library.
extern "C" {
[[gnu::weak]] int apr_initialize();
[[gnu::weak]] int apr_allocator_create(void **allocator);
[[gnu::weak]] int apr_pool_create_unmanaged_ex(void **pool, void *on_failure, void *allocator);
[[gnu::weak]] void *apr_palloc(void *pool, size_t size);
[[gnu::weak]] void apr_pool_destroy(void *pool);
[[gnu::weak]] void *mi_heap_new();
[[gnu::weak]] void *mi_heap_malloc(void *heap, size_t size);
[[gnu::weak]] void mi_heap_destroy(void *heap);
}

namespace
{

constexpr size_t operations = 40'000'000; // of all threads together
constexpr size_t word = alignof(uint64_t);

// Drawn beforehand, since a draw takes as long as a block does.
std::array<uint16_t, 4096> block_sizes;

// From 8 bytes to 1 KiB. Above 32, each doubling is half as likely as the last.
void draw_sizes()
{
    uint64_t random = 1 + options.variant;
    for (uint16_t &size : block_sizes) {
        uint32_t doubling = static_cast<uint32_t>(__builtin_ctz(random_below(&random, 32) | 32));
        uint32_t least = doubling == 0 ? 8 : 16U << doubling;
        size = static_cast<uint16_t>(least + random_below(&random, (32U << doubling) - least));
    }
}

// Each of these lasts for one request.

struct on_arena {
    mtpool_arena *arena = mtpool_arena_create(0);
    ~on_arena() { mtpool_arena_destroy(arena); }
    void *take(size_t size) const { return mtpool_arena_alloc(arena, size); }
};

// With an allocator for each thread, which takes no lock.
struct on_apr {
    static inline thread_local void *allocator;
    void *pool = nullptr;
    on_apr()
    {
        if (!allocator)
            apr_allocator_create(&allocator);
        apr_pool_create_unmanaged_ex(&pool, nullptr, allocator);
    }
    ~on_apr() { apr_pool_destroy(pool); }
    void *take(size_t size) const { return apr_palloc(pool, size); }
};

struct on_obstack {
    obstack stack;
    on_obstack() { obstack_init(&stack); }
    ~on_obstack() { obstack_free(&stack, nullptr); }
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): in the macro
    void *take(size_t size) { return obstack_alloc(&stack, static_cast<int>(size)); }
};

struct on_mimalloc_heap {
    void *heap = mi_heap_new();
    ~on_mimalloc_heap() { mi_heap_destroy(heap); }
    void *take(size_t size) const { return mi_heap_malloc(heap, size); }
};

// The compiler knows the resource's type, and inlines it.
struct on_monotonic {
    std::pmr::monotonic_buffer_resource resource;
    void *take(size_t size) { return resource.allocate(size, word); }
};

// As a container sees it: by a virtual call.
template <class Resource>
struct through_pmr {
    Resource resource;
    std::pmr::memory_resource *base = &resource;
    through_pmr() { __asm__("" : "+r"(base)); }
    void *take(size_t size) const { return base->allocate(size, word); }
};

template <class Request>
void serve_requests(worker *self)
{
    size_t mine = work_count(operations) / self->threads + 1;
    size_t blocks = std::min(varied(*static_cast<size_t *>(self->shared)), mine);
    size_t requests = mine / blocks, turn = self->index;
    start_clock(self);
    for (size_t i = 0; i < requests; i++) {
        Request request;
        for (size_t last = turn + blocks; turn != last; turn++) {
            auto *block =
                static_cast<uint64_t *>(request.take(block_sizes[turn % block_sizes.size()]));
            if (!block)
                fail("out of memory");
            *block = turn;
            __asm__ volatile("" : : "r"(block), "m"(*block));
        }
    }
    stop_clock(self, requests * blocks, 0);
}

} // namespace

void run_arenas(std::string_view contender, size_t blocks)
{
    const std::pair<std::string_view, void (*)(worker *)> bodies[] = {
        {"arena", serve_requests<on_arena>},
        {"arena_pmr", serve_requests<through_pmr<mtpool::arena>>},
        {"apr", serve_requests<on_apr>},
        {"obstack", serve_requests<on_obstack>},
        {"mi_heap", serve_requests<on_mimalloc_heap>},
        {"monotonic", serve_requests<on_monotonic>},
        {"monotonic_pmr", serve_requests<through_pmr<std::pmr::monotonic_buffer_resource>>},
    };
    if ((contender == "apr" && (!apr_initialize || apr_initialize() != 0)) ||
        (contender == "mi_heap" && !mi_heap_new))
        fail("its library is not loaded");
    draw_sizes();
    for (auto [name, body] : bodies)
        if (name == contender) {
            time_workers(options.threads, body, &blocks);
            return;
        }
    fail("no such contender");
}

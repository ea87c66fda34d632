// The memory resource outlives the plugin that first asked for it.
#include "helpers.hpp"

#include <mtpool.hpp>

#include <dlfcn.h>

#if MTPOOL_HAS_MEMORY_RESOURCE && defined(PLUGINS)

namespace
{

std::pmr::memory_resource *ask_and_unload(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    auto ask = reinterpret_cast<std::pmr::memory_resource *(*)()>(dlsym(plugin, "plugin_resource"));
    CHECK(ask);
    std::pmr::memory_resource *resource = ask();
    CHECK(dlclose(plugin) == 0);
    return resource;
}

void use(std::pmr::memory_resource *resource)
{
    void *block = opaque(resource)->allocate(40);
    CHECK_LE(40, mtpool_usable_size(block));
    resource->deallocate(block, 40);
}

} // namespace

LEAKLESS_CASE(unloading, a_plugin_that_shares_the_resource_leaves_it_whole)
{
    const char *path = PLUGINS "/sharing.so";
    CHECK(ask_and_unload(path) == mtpool::memory_resource());
    CHECK(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    use(mtpool::memory_resource());
}

LEAKLESS_CASE(unloading, a_resource_that_a_plugin_hands_out_stays_usable)
{
    std::pmr::memory_resource *resource = ask_and_unload(PLUGINS "/isolated.so");
    CHECK(resource != mtpool::memory_resource());
    use(resource);
}

#endif

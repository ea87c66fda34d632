// A plugin that uses the memory resource, for unloading.cpp.
#include <mtpool.hpp>

#if MTPOOL_HAS_MEMORY_RESOURCE
extern "C" MTPOOL_API std::pmr::memory_resource *plugin_resource()
{
    return mtpool::memory_resource();
}
#endif

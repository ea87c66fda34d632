// Runs one workload once, and prints its results as lines of "name value".
#include "cxx.hpp"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <utility>

static const std::pair<std::string_view, void (*)(std::string_view)> workloads[] = {
    {"request", run_request},
    {"churn", run_churn},
    {"pool_per_request", run_pool_per_request},
    {"small_pools", run_small_pools},
    {"map", run_map},
    {"list", run_list},
    {"unordered_map", run_unordered_map},
};

int main(int argc, char **argv)
{
    if (argc != 6)
        fail("usage: WORKLOAD CONTENDER THREADS VARIANT WORK_SCALE\n"
             "a number as the workload is an arena for each request of so many blocks");
    options.threads = static_cast<unsigned>(std::strtoul(argv[3], nullptr, 10));
    options.variant = static_cast<unsigned>(std::strtoul(argv[4], nullptr, 10));
    options.work = std::strtod(argv[5], nullptr);

    Dl_info found;
    if (dladdr(reinterpret_cast<void *>(std::malloc), &found))
        std::printf("library %s\n", found.dli_fname);

    if (size_t blocks = std::strtoul(argv[1], nullptr, 10)) {
        run_arenas(argv[2], blocks);
        return EXIT_SUCCESS;
    }
    for (auto [name, run] : workloads) {
        if (name == argv[1]) {
            run(argv[2]);
            return EXIT_SUCCESS;
        }
    }
    fail("no such workload");
}

cmake_minimum_required(VERSION 3.10)
project(consumer C)

find_package(mtpool 99 QUIET)
if(mtpool_FOUND)
    message(FATAL_ERROR "find_package accepted a version that is too old")
endif()
find_package(mtpool 0.1 REQUIRED)

add_executable(cmake-shared consumer.c)
target_link_libraries(cmake-shared PRIVATE mtpool::mtpool)
add_executable(cmake-static consumer.c)
target_link_libraries(cmake-static PRIVATE mtpool::static)

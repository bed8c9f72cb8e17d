# Two releases that have the same names, each private to one shared library of a program.
cmake_minimum_required(VERSION 3.21)
project(private C CXX)

set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra -Werror)
set(users first second)
set(releases llama.cpp-b9222 llama.rn-0.13.0-rc.8)
find_package(rggml REQUIRED COMPONENTS ${releases})

add_executable(both ../both.cpp)
foreach(user release IN ZIP_LISTS users releases)
    add_library(${user} SHARED ../user.cpp)
    target_compile_definitions(${user} PRIVATE USER=${user} ABI="${release}")
    target_include_directories(${user} PRIVATE ../../support)
    target_link_libraries(${user} PRIVATE rggml::${release}::private)
    target_link_libraries(both PRIVATE ${user})
endforeach()

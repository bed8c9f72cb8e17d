# The C ggml in GGML as its own CMake builds it: three shared libraries, in lib/. It is made to compile quickly.
cmake_minimum_required(VERSION 3.21)
project(own_ggml C CXX)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_INSTALL_PREFIX}/lib")
set(CMAKE_BUILD_TYPE None)
set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(GGML_CCACHE OFF CACHE BOOL "")
add_subdirectory("${GGML}" ggml)
target_compile_options(ggml-cpu PRIVATE -O1 -w)

# The C ggml in GGML as its own CMake builds it: three shared libraries, in lib/. It is made to compile quickly.
cmake_minimum_required(VERSION 3.21)
project(own_ggml C CXX)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_INSTALL_PREFIX}/lib")
set(CMAKE_BUILD_TYPE None)
set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(GGML_CCACHE OFF CACHE BOOL "")
add_subdirectory("${GGML}" ggml)
target_compile_options(ggml-cpu PRIVATE -O1 -w)
if(MAX_NAME)
    target_compile_definitions(ggml-base PUBLIC GGML_MAX_NAME=${MAX_NAME})
    # A program that has our headers calls this as it starts, to be sure of that value. Any harmless function will do.
    target_link_options(ggml-base PRIVATE LINKER:--defsym,rggml_built_with_GGML_MAX_NAME_${MAX_NAME}=ggml_time_init)
endif()

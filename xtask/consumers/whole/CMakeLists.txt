# Everything in a package's cpp/ that compiles on Linux, but for its ggml: libwhole.so, which is linked and never run.
# The JSI layer needs React Native, and the Metal and Hexagon backends their vendors' SDKs.
#
#   PACKAGE  a copy of the package's cpp/ folder, with our headers
#   LIBRARY  lm_ggml or wsp_ggml
cmake_minimum_required(VERSION 3.19)
project(whole C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/lib)
string(TOUPPER ${LIBRARY} GGML)
include_directories(${PACKAGE})
add_compile_definitions(_GNU_SOURCE ${GGML}_USE_CPU ${GGML}_USE_CPU_REPACK)
add_compile_options(-O0 -pthread -w)
add_link_options(-pthread)

if(EXISTS ${PACKAGE}/whisper.cpp)
    add_library(whole SHARED ${PACKAGE}/whisper.cpp ${PACKAGE}/parakeet.cpp ${PACKAGE}/rn-whisper.cpp)
    # The NDK's library includes it by the way, and GCC's does not.
    target_compile_options(whole PRIVATE -include cstring)
    return()
endif()

include_directories(${PACKAGE}/common ${PACKAGE}/common/jinja ${PACKAGE}/tools/mtmd)

# Most of the time goes to headers, so files are compiled together wherever their static names allow it.
function(add_batches name size)
    list(TRANSFORM ARGN PREPEND ${PACKAGE}/)
    file(GLOB sources ${ARGN})
    add_library(${name} OBJECT ${sources})
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${size})
    target_link_libraries(whole PRIVATE ${name})
endfunction()

file(GLOB apart ${PACKAGE}/common/*.cpp ${PACKAGE}/rn-*.cpp ${PACKAGE}/tools/mtmd/*.cpp)
add_library(whole SHARED ${apart} ${PACKAGE}/anyascii.c)
target_precompile_headers(whole PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:<bits/stdc++.h$<ANGLE-R>>" "$<$<COMPILE_LANGUAGE:CXX>:${PACKAGE}/nlohmann/json.hpp>")

add_batches(core 10 llama*.cpp unicode*.cpp)
add_batches(models 0 models/*.cpp)
set_source_files_properties(${PACKAGE}/models/gemma3n.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_batches(projectors 0 tools/mtmd/models/*.cpp)
add_batches(jinja 0 common/jinja/*.cpp)
set_source_files_properties(${PACKAGE}/common/jinja/value.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_batches(backends 1 ggml-blas/*.cpp ggml-opencl/*.cpp)
target_compile_definitions(backends PRIVATE ${GGML}_OPENCL_TARGET_VERSION=300 ${GGML}_OPENCL_SOA_Q)
target_link_libraries(whole PRIVATE openblas OpenCL)

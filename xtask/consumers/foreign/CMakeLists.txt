# llama.cpp over backends that are not ours: the package's BLAS, and upstream's RPC from copies beside this file.
#
#   PACKAGE  the package's cpp/ folder
#   ENGINE   the folder that holds libllama.so
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(foreign CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
include_directories(SYSTEM ${PACKAGE} ${CMAKE_SOURCE_DIR})

# Under this name, beside the driver, the library finds it by itself.
add_library(ggml-blas MODULE ${PACKAGE}/ggml-blas/ggml-blas.cpp)
target_compile_definitions(ggml-blas PRIVATE GGML_BACKEND_DL)
target_link_libraries(ggml-blas PRIVATE openblas ${LIBRARY})

# Upstream's RPC backend sets one capability that an older package lacks.
file(STRINGS ${PACKAGE}/ggml-backend.h has_mmap_support REGEX mmap_support)
if(NOT has_mmap_support)
    file(READ ggml-rpc.cpp source)
    string(REGEX REPLACE "[^\n]*\\.mmap_support[^\n]*" "" source "${source}")
    file(WRITE ggml-rpc.cpp "${source}")
endif()

add_executable(driver foreign.cpp ggml-rpc.cpp transport.cpp)
set_source_files_properties(foreign.cpp PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Werror")
target_link_libraries(driver PRIVATE ${ENGINE}/libllama.so ${LIBRARY} -pthread)
target_link_options(driver PRIVATE LINKER:-rpath,${ENGINE})

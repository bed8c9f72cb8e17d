# The llama.cpp driver on upstream's own llama.cpp and ggml, with ggml's default options.
#
#   PACKAGE  upstream's llama.cpp folder
cmake_minimum_required(VERSION 3.19)
project(peer C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
# llama.cpp turns it on.
set(GGML_LLAMAFILE ON CACHE BOOL "")
add_compile_options(-w)
add_subdirectory(${PACKAGE}/ggml ggml)

# Nearly all of a run is spent in ggml, so what counts here is the time to compile.
file(GLOB core ${PACKAGE}/src/*.cpp)
file(GLOB models ${PACKAGE}/src/models/*.cpp)
add_executable(driver llama.cpp ${core} ${models})
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
set_source_files_properties(${models} PROPERTIES COMPILE_OPTIONS -O0)
target_compile_options(driver PRIVATE -O1)
configure_file(${PACKAGE}/src/llama-version.h.in llama-version.h)
target_include_directories(driver PRIVATE ${PACKAGE}/include ${PACKAGE}/src ${PROJECT_BINARY_DIR})
target_precompile_headers(driver PRIVATE ${PACKAGE}/src/models/models.h)
target_link_libraries(driver PRIVATE ggml)

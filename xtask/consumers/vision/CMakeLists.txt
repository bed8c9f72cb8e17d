# A driver over the package's unchanged mtmd, which gives llama.cpp its eyes. LD_LIBRARY_PATH picks its ggml.
#
#   PACKAGE  the package's cpp/ folder
#   ENGINE   the folder that holds libllama.so
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(vision CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)
set(mtmd ${PACKAGE}/tools/mtmd)
include_directories(SYSTEM ${PACKAGE} ${mtmd})
add_compile_definitions(NDEBUG)

# Nearly all of a run is spent in ggml, so what counts here is the time to compile.
file(GLOB sources ${mtmd}/*.cpp ${mtmd}/models/*.cpp)
add_library(mtmd OBJECT ${sources})
set_target_properties(mtmd PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${mtmd}/mtmd-helper.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(mtmd PRIVATE -O0 -pthread -w)

add_executable(driver vision.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_compile_options(driver PRIVATE -O0 -Wall -Wextra -Werror)
target_link_libraries(driver PRIVATE mtmd ${ENGINE}/libllama.so ${LIBRARY} -pthread ${CMAKE_DL_LIBS})
target_link_options(driver PRIVATE LINKER:--no-as-needed LINKER:-rpath,${ENGINE})

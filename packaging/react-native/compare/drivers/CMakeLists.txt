# Small programs over llama.cpp or whisper.cpp, for the demo, the tests and the benchmark.
# They record no path to ggml: LD_LIBRARY_PATH picks ours or the C one.
#
#   PACKAGE  the package's cpp/ folder
#   ENGINE   the folder that holds libllama.so or libwhisper.so
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(drivers CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

if(EXISTS ${PACKAGE}/whisper.h)
    set(engine whisper)
else()
    set(engine llama)
endif()

add_executable(driver ${engine}.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_include_directories(driver SYSTEM PRIVATE ${PACKAGE})
target_compile_options(driver PRIVATE -O1 -Wall -Wextra -Werror)
target_link_libraries(driver PRIVATE ${ENGINE}/lib${engine}.so ${LIBRARY})
target_link_options(driver PRIVATE LINKER:--no-as-needed LINKER:-rpath,${ENGINE})

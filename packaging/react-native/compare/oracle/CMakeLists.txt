# The C ggml that a package vendors: what we compare results and speed with.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  such as lm_ggml
#   FLAGS    a list of compiler options
cmake_minimum_required(VERSION 3.19)
project(oracle C CXX)

set(CMAKE_CXX_STANDARD 17)
string(TOUPPER ${LIBRARY} GGML)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm")
    set(arch arm)
else()
    set(arch x86)
endif()

file(GLOB sources
    ${PACKAGE}/ggml*.c ${PACKAGE}/ggml*.cpp ${PACKAGE}/gguf.cpp
    ${PACKAGE}/ggml-cpu/*.c ${PACKAGE}/ggml-cpu/*.cpp ${PACKAGE}/ggml-cpu/amx/*.cpp
    ${PACKAGE}/ggml-cpu/arch/${arch}/quants.c ${PACKAGE}/ggml-cpu/arch/${arch}/repack.cpp
    ${PACKAGE}/ggml-cpu/tiled/*.cpp
    # One release has these outside ggml-cpu/.
    ${PACKAGE}/*ary-ops.cpp ${PACKAGE}/ops.cpp ${PACKAGE}/vec.cpp)

add_library(${LIBRARY} SHARED ${sources})
set_target_properties(${LIBRARY} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/lib)
if(LIBRARY STREQUAL ggml)
    set_target_properties(ggml PROPERTIES SOVERSION 0)
endif()
target_include_directories(${LIBRARY} PRIVATE ${PACKAGE} ${PACKAGE}/ggml-cpu)
target_compile_definitions(${LIBRARY} PRIVATE _GNU_SOURCE NDEBUG ${GGML}_USE_CPU ${GGML}_USE_CPU_REPACK)
target_compile_options(${LIBRARY} PRIVATE ${FLAGS} -pthread -w)
# -Bsymbolic keeps its calls inside it when a test also has our library, with the same names, in the process.
target_link_options(${LIBRARY} PRIVATE -pthread -Wl,-Bsymbolic -Wl,--no-undefined)
target_link_libraries(${LIBRARY} PRIVATE m ${CMAKE_DL_LIBS})

# llama.rn declares llama_model_quantize and leaves out its source, so xtask adds upstream's llama-quant.cpp here.
#
#   PACKAGE  the package's cpp/ folder
#   ENGINE   the folder that holds libllama.so
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(quantize CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

add_executable(driver quantize.cpp llama-quant.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
set_source_files_properties(quantize.cpp PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Werror")
target_include_directories(driver SYSTEM PRIVATE ${PACKAGE})
target_link_libraries(driver PRIVATE ${ENGINE}/libllama.so ${LIBRARY} -pthread)
target_link_options(driver PRIVATE LINKER:-rpath,${ENGINE})

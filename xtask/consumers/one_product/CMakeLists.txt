# Runs one matrix product for xtask/consumers/counter. LD_LIBRARY_PATH picks our ggml or the C one.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(one_product CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

add_executable(driver one_product.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_include_directories(driver SYSTEM PRIVATE ${PACKAGE})
target_compile_options(driver PRIVATE -O1 -Wall -Wextra -Werror)
target_link_libraries(driver PRIVATE ${LIBRARY})

# Times ops on NaN, infinity and subnormal values.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  the path of either ggml, to link with
cmake_minimum_required(VERSION 3.19)
project(special_values CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

add_executable(driver special_values.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_include_directories(driver SYSTEM PRIVATE ${PACKAGE})
target_compile_options(driver PRIVATE -O1 -Wall -Wextra -Werror)
target_link_libraries(driver PRIVATE ${LIBRARY})

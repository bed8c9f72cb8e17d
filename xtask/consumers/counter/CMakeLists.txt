# A plugin for QEMU that counts and samples the instructions of a benchmark.
#
#   INTERFACE  the version of QEMU's plugin interface
#   IS_32_BIT  1 for qemu-arm, or else 0
#   WINDOW     how many instructions a sample has
cmake_minimum_required(VERSION 3.19)
project(counter C)

add_library(counter MODULE counter.c)
set_target_properties(counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_compile_definitions(counter PRIVATE INTERFACE=${INTERFACE} IS_32_BIT=${IS_32_BIT} WINDOW=${WINDOW})
target_compile_options(counter PRIVATE -O2 -Wall -Wextra -Werror)

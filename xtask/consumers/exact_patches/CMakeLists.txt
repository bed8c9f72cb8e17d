# A library to preload under whisper.rn's C ggml.
cmake_minimum_required(VERSION 3.19)
project(exact_patches C)

add_library(exact_patches MODULE exact_patches.c)
set_target_properties(exact_patches PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_compile_options(exact_patches PRIVATE -O2 -Wall -Wextra -Werror)

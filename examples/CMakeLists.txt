# cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=P, after installing into P.

cmake_minimum_required(VERSION 3.21)
project(rggml_examples C)

find_package(rggml REQUIRED COMPONENTS llama.rn-0.12.9)

add_executable(multiply multiply.c)
target_link_libraries(multiply PRIVATE rggml::static)

add_executable(list_gguf list_gguf.c)
target_link_libraries(list_gguf PRIVATE rggml::shared)

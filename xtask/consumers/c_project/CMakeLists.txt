# A user's C project, which runs a model on llama.rn's llama.cpp.
#
#   PACKAGE     the package's cpp/ folder
#   ENGINE      the folder that holds libllama.so
#   URL         a git repository of rggml; without it, an installed one is found
#   COMPONENTS  the releases to ask that for
cmake_minimum_required(VERSION 3.21)
project(c_project C)

if(URL)
    include(FetchContent)
    FetchContent_Declare(rggml GIT_REPOSITORY "${URL}" GIT_TAG main)
    set(RGGML_ABI llama.rn-0.12.9)
    FetchContent_MakeAvailable(rggml)
else()
    find_package(rggml 0.1 REQUIRED ${COMPONENTS})
endif()

configure_file("${PACKAGE}/llama.h" include/llama.h COPYONLY)
foreach(kind IN ITEMS static shared)
    add_executable(answer-${kind} main.c answer.c)
    target_include_directories(answer-${kind} PRIVATE "${PROJECT_BINARY_DIR}/include")
    target_compile_options(answer-${kind} PRIVATE -Wall -Wextra -Werror)
    target_link_libraries(answer-${kind} PRIVATE "${ENGINE}/libllama.so" rggml::${kind})
endforeach()

# A package's unchanged llama.cpp or whisper.cpp, without its ggml: libllama.so or libwhisper.so.
# The ggml symbols stay undefined, so the program that loads it decides which ggml it runs on.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  such as lm_ggml
#   LEVEL    the optimisation of llama.cpp's core
cmake_minimum_required(VERSION 3.19)
project(engine CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/lib)
string(TOUPPER ${LIBRARY} GGML)
include_directories(${PACKAGE})
add_compile_definitions(_GNU_SOURCE NDEBUG ${GGML}_USE_CPU ${GGML}_USE_CPU_REPACK)
add_compile_options(-pthread -w -fvisibility-inlines-hidden)
add_link_options(-pthread)

if(EXISTS ${PACKAGE}/whisper.cpp)
    file(GLOB sources ${PACKAGE}/whisper.cpp ${PACKAGE}/parakeet.cpp)
    add_library(whisper SHARED ${sources})
    target_compile_options(whisper PRIVATE -O1)
    return()
endif()

# Nearly all of a run is spent in ggml, so what counts here is the time to compile 170 files.
file(GLOB core ${PACKAGE}/llama*.cpp ${PACKAGE}/unicode*.cpp)
file(GLOB models ${PACKAGE}/models/*.cpp)

add_library(llama SHARED ${core})
set_target_properties(llama PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
target_compile_options(llama PRIVATE ${LEVEL})

if(models)
    add_library(models OBJECT ${models})
    set_target_properties(models PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)
    # A file that reuses another's static name is compiled alone.
    foreach(model IN LISTS models)
        file(STRINGS ${model} names REGEX "^static ")
        list(TRANSFORM names REPLACE "^[^(=]*[ *&]([A-Za-z0-9_]+) *[(=].*" "\\1")
        list(REMOVE_DUPLICATES names)
        foreach(name IN LISTS names)
            if(name IN_LIST taken)
                set_source_files_properties(${model} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
            endif()
        endforeach()
        list(APPEND taken ${names})
    endforeach()
    target_link_libraries(llama PRIVATE models)
endif()

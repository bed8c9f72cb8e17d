# A project that knows only upstream's package: a program for each of its targets.
cmake_minimum_required(VERSION 3.21)
project(as_ggml C)

add_compile_options(-Wall -Wextra -Werror)
find_package(ggml ${WANTED} REQUIRED)
# llama.cpp's own package asks again.
find_package(ggml REQUIRED)
add_library(ggml ALIAS ggml::ggml)

foreach(name IN ITEMS ggml ggml-base ggml-cpu all)
    add_executable(with-${name} user.c)
    target_link_libraries(with-${name} PRIVATE ggml::${name})
endforeach()

# As the crate llama-cpp-sys-2 does: three libraries, whose paths are in the cache.
add_executable(with-names user.c)
target_include_directories(with-names PRIVATE "${GGML_INCLUDE_DIR}")
target_link_libraries(with-names PRIVATE "$CACHE{GGML_LIBRARY}" "$CACHE{GGML_BASE_LIBRARY}" "$CACHE{GGML_CPU_LIBRARY}"
    "$<TARGET_PROPERTY:ggml,INTERFACE_LINK_LIBRARIES>")
set_target_properties(with-names PROPERTIES BUILD_RPATH "${GGML_LIB_DIR}")

if(GGML_BACKEND_DL OR NOT GGML_CPU OR NOT GGML_AVAILABLE_BACKENDS STREQUAL ggml-cpu OR NOT IS_DIRECTORY "${GGML_LIB_DIR}"
   OR NOT "${GGML_VERSION_MAJOR}.${GGML_VERSION_MINOR}.${GGML_VERSION_PATCH}" STREQUAL ggml_VERSION)
    message(FATAL_ERROR "the package's variables are wrong")
endif()

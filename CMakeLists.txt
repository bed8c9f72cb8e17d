# Builds the library for one release with cargo, and installs it with its headers. See docs/building.md and docs/c.md.

cmake_minimum_required(VERSION 3.21)
file(STRINGS Cargo.toml rggml_version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" rggml_version "${rggml_version}")
project(rggml VERSION ${rggml_version} LANGUAGES C)

include(cmake/Release.cmake)
include(cmake/RustTarget.cmake)

set(RGGML_HEADERS "$ENV{RGGML_HEADERS}" CACHE PATH "A consumer's ggml, to build for in place of RGGML_ABI")
set(default_abi "$ENV{RGGML_ABI}")
if(NOT default_abi AND NOT RGGML_HEADERS)
    set(default_abi llama.rn-0.12.9)
endif()
set(RGGML_ABI "${default_abi}" CACHE STRING "The release whose ABI the library has")
set(RGGML_CARGO_PROFILE release CACHE STRING "Cargo's profile")
set(default_target_dir "$ENV{RGGML_CARGO_TARGET_DIR}")
if(NOT default_target_dir)
    set(default_target_dir "${PROJECT_BINARY_DIR}/cargo")
endif()
set(RGGML_CARGO_TARGET_DIR "${default_target_dir}" CACHE PATH "Cargo's target directory")
set(RGGML_RUST_TARGET "" CACHE STRING "Rust's name for the target, if it does not follow from CMake's")
option(RGGML_SHARED "Build the shared library as well as the static one" ON)
option(RGGML_WRITE_HEADERS "Write our headers for a release that has none in include/" ON)
option(RGGML_BUILD_TESTS "Build the C tests, which need the consumer's package and its C library" OFF)

find_program(RGGML_CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" "$ENV{USERPROFILE}/.cargo" PATH_SUFFIXES bin)
if(NOT RGGML_CARGO)
    message(FATAL_ERROR "cargo was not found: install Rust 1.93 or later, or set RGGML_CARGO")
endif()

if(MSVC)
    message(FATAL_ERROR "rggml cannot be built with MSVC: on Windows, use MinGW-w64")
endif()

include(cmake/ChooseRelease.cmake)
rggml_release_fact("${abi_file}" library library)

set(rust_target "${RGGML_RUST_TARGET}")
if(NOT rust_target)
    rggml_guess_rust_target(rust_target)
endif()
set(environment "RGGML_ABI=${abi_file}" RGGML_HEADERS=)
set(arguments --package rggml --profile ${RGGML_CARGO_PROFILE} --target-dir "${RGGML_CARGO_TARGET_DIR}")
if(rust_target)
    rggml_cross_environment(${rust_target} tools)
    list(APPEND environment ${tools})
    list(APPEND arguments --target ${rust_target})
endif()

string(REGEX REPLACE "^dev$" debug profile_dir "${RGGML_CARGO_PROFILE}")
set(cargo_output "${RGGML_CARGO_TARGET_DIR}/${rust_target}/${profile_dir}")
set(static "${PROJECT_BINARY_DIR}/lib/lib${library}.a")
set(unsealed "${PROJECT_BINARY_DIR}/unsealed.a")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

set(shared "")
set(imports "")
set(copy_shared "")
if(RGGML_SHARED)
    list(PREPEND arguments build)
    set(copy COMMAND "${CMAKE_COMMAND}" -E copy_if_different)
    if(WIN32)
        set(shared "${PROJECT_BINARY_DIR}/lib/${library}.dll")
        set(imports "${PROJECT_BINARY_DIR}/lib/lib${library}.dll.a")
        set(copy_shared ${copy} "${cargo_output}/rggml.dll" "${shared}" ${copy} "${cargo_output}/librggml.dll.a" "${imports}")
    else()
        set(shared "${PROJECT_BINARY_DIR}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX}")
        set(copy_shared ${copy} "${cargo_output}/librggml${CMAKE_SHARED_LIBRARY_SUFFIX}" "${shared}")
    endif()
else()
    list(PREPEND arguments rustc --crate-type staticlib)
    # Where the archive cannot be sealed, each release needs its own names for the code that differs.
    list(APPEND arguments -- -Cmetadata=${RGGML_ABI})
endif()

# Always run: only cargo knows what is out of date.
add_custom_target(rggml_cargo
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${RGGML_CARGO}" ${arguments}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/librggml.a" "${unsealed}"
    ${copy_shared}
    ${write_headers}
    BYPRODUCTS ${shared} ${imports} "${unsealed}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)

include(cmake/Seal.cmake)
rggml_seal("${rust_target}" "${unsealed}" "${static}")
add_custom_target(rggml ALL DEPENDS "${static}")
add_dependencies(rggml rggml_cargo)

include(cmake/Targets.cmake)
rggml_add_targets(${RGGML_ABI} "${headers}" "${static}" "${shared}" GLOBAL)
rggml_add_short_names(${RGGML_ABI})
add_dependencies(rggml::${RGGML_ABI}::static rggml)
if(RGGML_SHARED)
    add_dependencies(rggml::${RGGML_ABI}::shared rggml_cargo)
endif()

include(cmake/Install.cmake)
if(library STREQUAL ggml)
    include(cmake/InstallAsGgml.cmake)
endif()

if(RGGML_BUILD_TESTS)
    enable_language(CXX)
    enable_testing()
    add_subdirectory(c_tests)
endif()

# Swaps rggml into the Android build of llama.rn or whisper.rn: -DCMAKE_PROJECT_INCLUDE=<this file>.
# CMake reads it after each project(), before the package has made its targets.

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.21)
    message(FATAL_ERROR "rggml: CMake ${CMAKE_VERSION} is too old. Install 3.21 or later, such as the SDK's 3.22.1.")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

option(RGGML_FALLBACK "Keep the C ggml, with a warning, for a release or a target that rggml lacks" OFF)
include("${CMAKE_CURRENT_LIST_DIR}/lib/targets.cmake")

# Makes the target rggml::static, and has it linked when the package's targets are there.
function(rggml_prepare_swap)
    set(home "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
    set(sources "${home}/source")
    if(NOT EXISTS "${sources}")
        get_filename_component(sources "${home}/../.." ABSOLUTE)
    endif()
    string(REGEX REPLACE "/android/src/main(/[^/]+)?$" "" package "${CMAKE_SOURCE_DIR}")
    if(NOT EXISTS "${package}/package.json")
        message(FATAL_ERROR "rggml: ${CMAKE_SOURCE_DIR} is not the android/src/main of llama.rn or whisper.rn.")
    endif()
    file(GLOB header "${package}/cpp/ggml.h" "${package}/vendor/*/ggml/include/ggml.h")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${package}/package.json" ${header} "${home}/package.json")

    include("${sources}/cmake/RustTarget.cmake")
    set(target "${RGGML_RUST_TARGET}")
    if(NOT target)
        rggml_guess_rust_target(target)
    endif()
    if(NOT target)
        set(target ${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu)
    endif()

    # Version managers such as fnm give each shell a path of its own, which a cache would outlive.
    find_program(RGGML_NODE node NO_CACHE NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(folder "${CMAKE_BINARY_DIR}/rggml")
    execute_process(COMMAND "${RGGML_NODE}" "${home}/lib/plan.js" "${package}" "${folder}" ${target}
        OUTPUT_VARIABLE plan COMMAND_ERROR_IS_FATAL ANY)
    string(JSON problem GET "${plan}" problem)
    if(problem AND (RGGML_FALLBACK OR "$ENV{RGGML_FALLBACK}" STREQUAL 1))
        message(WARNING "rggml: ${problem}\nThis build keeps the C ggml.")
        return()
    elseif(problem)
        message(FATAL_ERROR "rggml: ${problem}\n"
            "Or keep the C ggml with rggmlFallback=true in gradle.properties, which is -DRGGML_FALLBACK=ON.")
    endif()

    string(JSON abi GET "${plan}" abi)
    string(JSON is_imported GET "${plan}" isImported)
    string(JSON prebuilt GET "${plan}" prebuilt)
    if(prebuilt)
        include("${sources}/cmake/Targets.cmake")
        file(TO_CMAKE_PATH "${prebuilt}" prebuilt)
        rggml_add_targets(${abi} "" "${prebuilt}" "" GLOBAL)
        rggml_add_short_names(${abi})
    else()
        if(is_imported)
            set(RGGML_ABI "")
            set(RGGML_HEADERS "${package}")
        else()
            set(RGGML_ABI ${abi})
            set(RGGML_HEADERS "")
        endif()
        set(RGGML_SHARED OFF)
        # The package compiles against its own headers.
        set(RGGML_WRITE_HEADERS OFF)
        add_subdirectory("${sources}" "${folder}/library" EXCLUDE_FROM_ALL)
    endif()
    message(STATUS "rggml: linking ${abi} for ${target}")

    string(JSON registration GET "${plan}" registration)
    file(CONFIGURE OUTPUT "${folder}/backends.cpp" CONTENT "${registration}" @ONLY)
    file(CONFIGURE OUTPUT "${folder}/empty.c" CONTENT "typedef int nothing;\n")
    set_property(GLOBAL PROPERTY RGGML_PLAN "${plan}")
    set_property(GLOBAL PROPERTY RGGML_PACKAGE "${package}")
    cmake_language(DEFER CALL rggml_swap_targets)

    # The cache keeps the user's own setting, for when the hook is gone.
    option(RNLLAMA_BUILD_FROM_SOURCE "Build llama.rn from source" OFF)
    set(RNLLAMA_BUILD_FROM_SOURCE ON PARENT_SCOPE)
endfunction()

rggml_prepare_swap()
cmake_policy(POP)

# The C tests, found by their folder. docs/building.md says what each folder runs on.

rggml_release_fact("${abi_file}" generation generation)
if(generation STREQUAL early)
    add_subdirectory(early)
    return()
endif()

set(RGGML_PACKAGE_DIR "" CACHE PATH "The folder of the consumer's package that holds ggml.h")
set(RGGML_ORACLE "" CACHE FILEPATH "The consumer's C ggml as a shared library, under the same file name as ours")
set(RGGML_PEER_BUILD_DIR "" CACHE PATH "The build directory of a release with other names, to link beside this one")

if(NOT EXISTS "${RGGML_PACKAGE_DIR}/ggml.h" OR NOT RGGML_SHARED)
    message(FATAL_ERROR "the tests need RGGML_SHARED and RGGML_PACKAGE_DIR; `cargo xtask test` provides them")
endif()
get_filename_component(oracle_dir "${RGGML_ORACLE}" DIRECTORY)
get_filename_component(our_dir "${shared}" DIRECTORY)

find_package(Threads REQUIRED)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# LD_LIBRARY_PATH picks the library that a program runs on.
set(CMAKE_SKIP_BUILD_RPATH ON)
add_compile_options(-O1 -Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE)

# The tests are written in upstream's names.
set(renamed "${CMAKE_CURRENT_BINARY_DIR}/renamed")
file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.c *.cpp *.h)
foreach(source IN LISTS sources)
    add_custom_command(OUTPUT "${renamed}/${source}"
        COMMAND "${CMAKE_COMMAND}" "-DABI_FILE=${abi_file}" "-DFROM=${CMAKE_CURRENT_SOURCE_DIR}/${source}"
            "-DTO=${renamed}/${source}" -P "${PROJECT_SOURCE_DIR}/cmake/Rename.cmake"
        DEPENDS "${source}" "${abi_file}"
        COMMENT "" VERBATIM)
endforeach()
list(TRANSFORM sources PREPEND "${renamed}/" OUTPUT_VARIABLE renamed_sources)
add_custom_target(rggml_renamed_tests DEPENDS ${renamed_sources})

# A private header includes the ggml.h that lies beside it, so it reaches ours only from a folder without one.
set(private "${CMAKE_CURRENT_BINARY_DIR}/private")
foreach(header IN ITEMS ggml-backend-impl.h ggml-common.h ggml-impl.h ggml-quants.h ggml-threading.h)
    if(EXISTS "${RGGML_PACKAGE_DIR}/${header}")
        configure_file("${RGGML_PACKAGE_DIR}/${header}" "${private}/${header}" COPYONLY)
    endif()
endforeach()

execute_process(COMMAND ${abi_tool} test-header "${abi_file}" "${renamed}/support/facts.h" COMMAND_ERROR_IS_FATAL ANY)
add_compile_options(-include "${renamed}/support/facts.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${abi_file}")

set(linked "${shared}")
set(search_path LD_LIBRARY_PATH)
if(WIN32)
    set(linked "${imports}")
    set(search_path WINEPATH)
    include_directories("${renamed}/support/windows")
    add_compile_options("SHELL:-include \"${renamed}/support/windows/posix.h\"")
    add_compile_definitions(LIBRARY_FILE="${library}.dll" __USE_MINGW_ANSI_STDIO)
    # Otherwise each program needs the compiler's own DLLs.
    add_link_options(-static)
    set(CMAKE_SHARED_MODULE_PREFIX "")
endif()

# What an emulator has time for.
add_custom_target(conformance)
add_custom_target(compare.kernels)

# These compile for every release of their generation. The others are for the current ones.
set(any_release "^(classic|compare\\.(builders|graphs|lowering|queries|training)|conformance\\.releases)($|\\.)")
add_custom_target(any_release)

# Builds `source` against `whose` headers: ours or theirs.
function(add_program name source whose)
    add_executable(${name} "${renamed}/${source}")
    string(REGEX MATCH "^(conformance|compare.kernels)" group ${name})
    if(group)
        add_dependencies(${group} ${name})
    endif()
    if(name MATCHES "${any_release}")
        add_dependencies(any_release ${name})
    endif()
    add_dependencies(${name} rggml_renamed_tests rggml_cargo)
    target_include_directories(${name} PRIVATE "${renamed}/support")
    if(whose STREQUAL ours)
        target_include_directories(${name} PRIVATE "${headers}")
        target_include_directories(${name} SYSTEM PRIVATE "${private}")
    else()
        target_include_directories(${name} SYSTEM PRIVATE "${RGGML_PACKAGE_DIR}")
    endif()
    target_link_libraries(${name} PRIVATE "${linked}" Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

# Variants of one backend in a shared library: each has a score, and is some API versions old.
set(plugins "${CMAKE_CURRENT_BINARY_DIR}/plugins")
function(add_plugin variant score age)
    set(name ggml-cuda-${variant})
    add_library(${name} MODULE "${renamed}/support/plugin.c")
    add_dependencies(${name} rggml_renamed_tests)
    add_dependencies(conformance ${name})
    target_compile_definitions(${name} PRIVATE SCORE=${score} AGE=${age})
    target_include_directories(${name} SYSTEM PRIVATE "${RGGML_PACKAGE_DIR}")
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${plugins}")
endfunction()
if(EXISTS "${RGGML_PACKAGE_DIR}/ggml-cpu.h")
    set(kinds "conformance|compare|rggml")
    if(WIN32)
        set(kinds "conformance|windows")
    endif()
    add_plugin(unfit 0 0)
    add_plugin(old 1 1)
    add_plugin(slow 2 0)
    add_plugin(fast 3 0)
else()
    set(kinds classic)
endif()

# Runs `program` on the library in `library_dir`, with any further arguments as its environment.
function(add_run name program library_dir)
    add_test(NAME ${name} COMMAND ${program})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "${search_path}=${library_dir};RGGML_ORACLE=${RGGML_ORACLE};RGGML_PLUGINS=${plugins};${ARGN}"
        SKIP_RETURN_CODE 77)
    if(name MATCHES "${any_release}")
        set_tests_properties(${name} PROPERTIES LABELS any_release)
    endif()
endfunction()

set(isas portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND isas neon dotprod fhm i8mm bf16 sme sme2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^armv7")
    list(APPEND isas neon)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND isas avx2 avxvnni avx512)
endif()

foreach(source IN LISTS sources)
    if(NOT source MATCHES "^(${kinds})/([^/]+)\\.(c|cpp)$")
        continue()
    endif()
    set(kind ${CMAKE_MATCH_1})
    set(topic ${CMAKE_MATCH_2})
    set(name ${kind}.${topic})
    if(kind STREQUAL conformance)
        foreach(whose IN ITEMS ours theirs)
            add_program(${name}.${whose} ${source} ${whose})
            add_run(${name}.headers-${whose}.library-ours ${name}.${whose} "${our_dir}")
            if(RGGML_ORACLE)
                add_run(${name}.headers-${whose}.library-theirs ${name}.${whose} "${oracle_dir}")
            endif()
        endforeach()
    elseif(kind MATCHES "compare|classic" AND topic MATCHES "^kernels")
        add_program(${name} ${source} ours)
        foreach(isa IN LISTS isas)
            add_run(${name}.${isa} ${name} "${our_dir}" RGGML_ISA=${isa})
        endforeach()
    else()
        add_program(${name} ${source} ours)
        add_run(${name} ${name} "${our_dir}")
    endif()
endforeach()

if(WIN32)
    return()
endif()
foreach(script IN ITEMS install two_libraries)
    add_test(NAME linking.${script} COMMAND "${CMAKE_COMMAND}"
        "-DBUILD_DIR=${PROJECT_BINARY_DIR}" "-DPEER_BUILD_DIR=${RGGML_PEER_BUILD_DIR}"
        "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${script}" "-DCC=${CMAKE_C_COMPILER}" "-DCXX=${CMAKE_CXX_COMPILER}"
        "-DNM=${CMAKE_NM}" "-DREADELF=${CMAKE_READELF}" -P "${CMAKE_CURRENT_SOURCE_DIR}/linking/${script}.cmake")
    set_tests_properties(linking.${script} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endforeach()

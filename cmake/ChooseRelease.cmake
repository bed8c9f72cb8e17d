# Settles which release is built. Sets RGGML_ABI to its name, `abi_file` to its facts, `headers` to the folder of our
# headers for it, and `write_headers` to any command that must make those. `ggml_version` is ggml's own version, if the
# release says it, and `ggml_major` the number in upstream's sonames. `rggml_definitions` lists the constants that are set.

set(RGGML_ABI_TOOL "$ENV{RGGML_ABI_TOOL}" CACHE STRING "The command of crates/abi, if it is built already")
mark_as_advanced(RGGML_ABI_TOOL)
set(abi_tool ${RGGML_ABI_TOOL})
if(NOT abi_tool)
    set(abi_tool "${RGGML_CARGO}" run --quiet --package rggml-abi --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml"
        --target-dir "${RGGML_CARGO_TARGET_DIR}" --)
endif()

file(GLOB known RELATIVE "${RGGML_ABI_DIR}" "${RGGML_ABI_DIR}/*.toml")
list(TRANSFORM known REPLACE "\\.toml$" "")
set_property(CACHE RGGML_ABI PROPERTY STRINGS ${known})

if(RGGML_HEADERS AND RGGML_ABI)
    message(FATAL_ERROR "set RGGML_ABI or RGGML_HEADERS, not both: add -DRGGML_ABI= to build from the headers")
elseif(RGGML_HEADERS)
    message(STATUS "rggml: importing the ggml in ${RGGML_HEADERS}")
    execute_process(COMMAND ${abi_tool} import "${RGGML_HEADERS}" --out "${PROJECT_BINARY_DIR}/abi"
        OUTPUT_VARIABLE abi_file ENCODING UTF-8 OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    get_filename_component(RGGML_ABI "${abi_file}" NAME_WLE)
    # The facts must not outlive the headers that they came from.
    file(GLOB_RECURSE their_headers "${RGGML_HEADERS}/gg*.h")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${their_headers})
elseif(RGGML_ABI IN_LIST known)
    set(abi_file "${RGGML_ABI_DIR}/${RGGML_ABI}.toml")
else()
    list(JOIN known "\n  " known)
    message(FATAL_ERROR "unknown RGGML_ABI \"${RGGML_ABI}\". For another release set RGGML_HEADERS; the known ones are\n  ${known}")
endif()

# What ggml lets a build define otherwise goes into a copy of the file, so that the library and its headers agree.
set(rggml_definitions "")
foreach(name IN ITEMS GGML_MAX_NAME GGML_SCHED_MAX_COPIES GGML_SCHED_MAX_SPLIT_INPUTS)
    # An enclosing project's plain variable counts too.
    if(NOT DEFINED ${name})
        set(${name} "$ENV{${name}}" CACHE STRING "As in a build of ggml; empty for the usual value")
    endif()
    if(${name} MATCHES "^[1-9][0-9]*$")
        list(APPEND rggml_definitions ${name}=${${name}})
    elseif(NOT "${${name}}" STREQUAL "")
        message(FATAL_ERROR "${name} must be a positive number, not \"${${name}}\"")
    endif()
endforeach()
if(rggml_definitions)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${abi_file}")
    file(READ "${abi_file}" facts)
    list(JOIN rggml_definitions "\n" settings)
    set(abi_file "${PROJECT_BINARY_DIR}/settings/${RGGML_ABI}.toml")
    file(CONFIGURE OUTPUT "${abi_file}" CONTENT "@facts@\n[settings]\n@settings@\n" @ONLY)
endif()
set(RGGML_ABI_FILE "${abi_file}" CACHE INTERNAL "")

rggml_release_fact("${abi_file}" ggml_version ggml_version)
string(REGEX MATCH "[0-9]+" ggml_major "${ggml_version}.0")

set(headers "${PROJECT_SOURCE_DIR}/include/${RGGML_ABI}")
set(write_headers "")
if(RGGML_HEADERS OR rggml_definitions OR NOT EXISTS "${headers}")
    set(headers "${PROJECT_BINARY_DIR}/include/${RGGML_ABI}")
    file(MAKE_DIRECTORY "${headers}")
    if(RGGML_WRITE_HEADERS)
        set(write_headers COMMAND ${abi_tool} headers "${abi_file}" "${headers}")
    endif()
endif()

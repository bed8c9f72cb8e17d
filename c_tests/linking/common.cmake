# What the linking tests share.

cmake_minimum_required(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/Release.cmake")
file(REMOVE_RECURSE "${SCRATCH}")

# Runs a command, which must succeed, and sets `output`.
function(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
    set(output "${output}" PARENT_SCOPE)
endfunction()

# Installs a build, and sets `abi`, `abi_file`, `prefix`, `library` and `own_prefix`.
macro(install_build build_dir)
    load_cache("${build_dir}" READ_WITH_PREFIX built_ RGGML_ABI_FILE)
    set(abi_file "${built_RGGML_ABI_FILE}")
    get_filename_component(abi "${abi_file}" NAME_WLE)
    set(prefix "${SCRATCH}/${abi}")
    rggml_release_fact("${abi_file}" library library)
    rggml_release_fact("${abi_file}" own_prefix own_prefix)
    run("${CMAKE_COMMAND}" --install "${build_dir}" --prefix "${prefix}")
endmacro()

# Upstream's tests, from copies beside this file that already have the release's names.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  the path of either ggml, to link with
#   ENGINE   the folder that holds the package's libllama.so, if it has one
cmake_minimum_required(VERSION 3.19)
project(upstream CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
include_directories(${PACKAGE})
add_compile_options(-pthread -w)
link_libraries(-pthread)

# Replaces what matches in a test. A patch that no longer applies is an error.
function(patch test pattern replacement)
    set(path ${CMAKE_SOURCE_DIR}/${test}.cpp)
    file(READ ${path} before)
    string(REGEX REPLACE "${pattern}" "${replacement}" after "${before}")
    if(after STREQUAL before)
        message(FATAL_ERROR "${test} has no ${pattern}")
    endif()
    file(WRITE ${path} "${after}")
endfunction()

# A package has all its headers in one folder.
patch(test-gguf "\\.\\./ggml/src/" "")
patch(test-alloc "\\.\\./ggml/src/" "")

foreach(test alloc barrier gguf opt quantize-fns rope)
    add_executable(test-${test} test-${test}.cpp)
    target_link_libraries(test-${test} PRIVATE ${LIBRARY})
endforeach()
target_sources(test-gguf PRIVATE type_size.cpp)

if(ENGINE)
    patch(test-llama-archs "\\.\\./src/" "")
    # archs.cpp stands in for these, and chooses the number of threads.
    patch(test-llama-archs "#include \"(common|log).h\"" "")
    patch(test-llama-archs "(n_threads[a-z_]*) = 4" "\\1 = thread_count")
    # The package's llama.cpp is older than these architectures and their keys.
    set(newer "LLM_ARCH_(GRANITE_SWITCH|KIMI_K3|MINIMAX_01|MUSE_GLIMMER|QWEN3TTS)")
    patch(test-llama-archs "arch == ${newer}" "false")
    patch(test-llama-archs "case ${newer}:" "")
    set(newer "LLM_KV_(ACTIVATION_SITU_|ATTN_RES_BLOCK_SIZE|EXPERT_LATENT_LENGTH|KDA_GATE_LOWER_BOUND)")
    patch(test-llama-archs "ms\\.add_kv\\(${newer}[^\n]*" "")
    # The package saves another length over this one.
    patch(test-llama-archs "ms\\.add_kv_from_model\\(\\)"
        "\\0, ms.add_kv(LLM_KV_EXPERT_SHARED_FEED_FORWARD_LENGTH, model_and_ctx_dev.first->hparams.n_ff_shexp)")

    add_executable(archs archs.cpp)
    # Most of a run goes on making random weights.
    target_compile_options(archs PRIVATE -O1)
    target_link_libraries(archs PRIVATE ${ENGINE}/libllama.so ${LIBRARY})
    target_link_options(archs PRIVATE LINKER:-rpath,${ENGINE})
endif()

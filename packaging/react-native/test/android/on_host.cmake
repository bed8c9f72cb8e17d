# Fits the packages' targets to GCC on this computer, makes them quick to compile, and gives them a way in.

function(compile_together group pattern)
    list(FILTER sources INCLUDE REGEX "${pattern}")
    # These define static functions under the same names as their neighbours do.
    list(FILTER sources EXCLUDE REGEX "gemma3n|jinja/value")
    set(index 0)
    foreach(source IN LISTS sources)
        math(EXPR batch "${index} / ${ARGV2}")
        math(EXPR index "${index} + 1")
        set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group}${batch})
    endforeach()
endfunction()

function(fit_to_host)
    foreach(target IN LISTS FITTED)
        get_target_property(options ${target} COMPILE_OPTIONS)
        list(FILTER options EXCLUDE REGEX "^-(O3|flto|march|fvectorize|ffp-model)")
        set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options};-w" LIBRARY_OUTPUT_DIRECTORY "${OUTPUT}")
        target_link_options(${target} PRIVATE LINKER:--no-undefined)
        # The NDK's headers include more of each other than GCC's do.
        target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<bits/stdc++.h$<ANGLE-R>>")
    endforeach()

    list(GET FITTED 0 target)
    if(target STREQUAL rnwhisper)
        target_sources(${target} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/transcribe.c")
        return()
    endif()
    set(cpp "${CMAKE_SOURCE_DIR}/../../../cpp")
    target_sources(${target} PRIVATE "${ANSWER}" "${cpp}/ggml-blas/ggml-blas.cpp")
    target_compile_definitions(${target} PRIVATE LM_GGML_USE_BLAS)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES openblas)

    get_target_property(sources ${target} SOURCES)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    compile_together(core "/cpp/(llama|unicode)[^/]*\\.cpp$" 10)
    compile_together(models "/cpp/models/" 1000)
    compile_together(projectors "/mtmd/models/" 1000)
    compile_together(jinja "/jinja/" 1000)
endfunction()

cmake_language(DEFER CALL fit_to_host)

# The tests of the generation of June 2023. They need no package, and only `compare` needs the C library.

set(RGGML_ORACLE "" CACHE FILEPATH "The consumer's C ggml as a shared library")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_custom_target(early)

foreach(topic IN ITEMS compare graphs ops)
    add_executable(early.${topic} ${topic}.c)
    add_dependencies(early early.${topic})
    target_compile_options(early.${topic} PRIVATE -Wall -Wextra -Werror)
    target_compile_definitions(early.${topic} PRIVATE _GNU_SOURCE)
    target_include_directories(early.${topic} PRIVATE ../support)
    target_link_libraries(early.${topic} PRIVATE rggml::shared ${CMAKE_DL_LIBS} m)
    add_test(NAME early.${topic} COMMAND early.${topic})
    set_tests_properties(early.${topic} PROPERTIES ENVIRONMENT "RGGML_ORACLE=${RGGML_ORACLE}" SKIP_RETURN_CODE 77)
endforeach()

foreach(option IN ITEMS GGML_QKK_64 GGML_USE_CUBLAS GGML_USE_CLBLAST)
    add_test(NAME early.refuses.${option} COMMAND "${CMAKE_C_COMPILER}" -D${option} -fsyntax-only -x c "${headers}/ggml.h")
    set_tests_properties(early.refuses.${option} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*not support[^\n]*${option}")
endforeach()

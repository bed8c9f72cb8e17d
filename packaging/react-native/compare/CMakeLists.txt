# The two programs of `npx rggml compare`: one driver and one engine, on the package's C ggml and on rggml.
# Each is a single file, so a phone needs no libraries beside it, and a missing function stops the build.
#
#   PACKAGE   the package's cpp/ folder
#   LIBRARY   such as lm_ggml
#   FLAGS     a list of compiler options for the C ggml
#   SOURCES   rggml's own sources
#   ABI_FILE  the release's facts
#   PREBUILT  rggml's static library. If it is empty, that is built for RGGML_ABI or RGGML_HEADERS.
cmake_minimum_required(VERSION 3.21)
project(compare C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# The NDK asks for debug information, which would only slow the build and the copy to the phone.
add_compile_options(-g0)

# The recipes make shared libraries for Linux. This compiles the same sources in the same way, to be linked anywhere.
function(add_objects_like name library)
    add_library(${name} OBJECT)
    foreach(property IN ITEMS SOURCES INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS UNITY_BUILD UNITY_BUILD_BATCH_SIZE)
        get_property(value TARGET ${library} PROPERTY ${property})
        set_property(TARGET ${name} PROPERTY ${property} ${value})
    endforeach()
    get_property(recipe TARGET ${library} PROPERTY SOURCE_DIR)
    get_property(definitions DIRECTORY "${recipe}" PROPERTY COMPILE_DEFINITIONS)
    target_compile_definitions(${name} PRIVATE ${definitions})
endfunction()

add_subdirectory(oracle EXCLUDE_FROM_ALL)
add_objects_like(c_ggml ${LIBRARY})

set(LEVEL -O1)
add_subdirectory(engine EXCLUDE_FROM_ALL)
if(TARGET whisper)
    set(engine whisper)
else()
    set(engine llama)
endif()
add_objects_like(engine ${engine})

# The drivers are written with upstream's names.
include("${SOURCES}/cmake/Release.cmake")
foreach(name IN ITEMS driver.h llama_session.h ${engine}.cpp)
    rggml_rename_file("${ABI_FILE}" "${PROJECT_SOURCE_DIR}/drivers/${name}" "${PROJECT_BINARY_DIR}/renamed/${name}")
    configure_file("${PROJECT_BINARY_DIR}/renamed/${name}" drivers/${name} COPYONLY)
endforeach()
add_library(driver OBJECT "${PROJECT_BINARY_DIR}/drivers/${engine}.cpp")
target_include_directories(driver SYSTEM PRIVATE "${PACKAGE}")
target_compile_options(driver PRIVATE -O1 -Wall -Wextra)

foreach(program IN ITEMS on-c on-rggml)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE driver engine $<TARGET_NAME_IF_EXISTS:models>)
    target_link_options(${program} PRIVATE -pthread)
    if(ANDROID)
        # A phone with 16 KB pages loads nothing else, and NDKs before r28 do not do it unasked.
        target_link_options(${program} PRIVATE LINKER:-z,max-page-size=16384)
    endif()
endforeach()

target_link_libraries(on-c PRIVATE c_ggml ${CMAKE_DL_LIBS})
target_link_options(on-c PRIVATE "$<FILTER:${FLAGS},INCLUDE,^-flto>")

if(PREBUILT)
    target_link_libraries(on-rggml PRIVATE "${PREBUILT}" ${CMAKE_DL_LIBS} $<$<BOOL:${ANDROID}>:log>)
else()
    set(RGGML_SHARED OFF)
    set(RGGML_WRITE_HEADERS OFF)
    add_subdirectory("${SOURCES}" rggml EXCLUDE_FROM_ALL)
    target_link_libraries(on-rggml PRIVATE rggml::static)
endif()

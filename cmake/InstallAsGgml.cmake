# For a release with upstream's names: upstream's libraries, CMake package and pkg-config file.

if(NOT ggml_version)
    # As ggml numbered itself before it had releases.
    set(ggml_version 0.0.0)
endif()
string(REGEX MATCH "^[0-9]+\\.([0-9]+)\\.([0-9]+)" ggml_version "${ggml_version}")
set(ggml_minor ${CMAKE_MATCH_1})
set(ggml_patch ${CMAKE_MATCH_2})

# Installs `file` under further names in lib/, and in the package's folder if one follows.
# Upstream's three libraries are all this one.
function(rggml_install_names file names)
    cmake_path(GET file FILENAME own_name)
    list(REMOVE_ITEM names ${own_name})
    foreach(name IN LISTS names)
        # Windows lets few users make links.
        if(NOT WIN32 AND NOT CMAKE_HOST_WIN32)
            set(file "${PROJECT_BINARY_DIR}/lib/${name}")
            file(CREATE_LINK ${own_name} "${file}" SYMBOLIC)
        endif()
        install(FILES "${file}" RENAME ${name} DESTINATION lib COMPONENT plain)
        if(ARGN)
            install(FILES "${file}" RENAME ${name} DESTINATION ${ARGN} COMPONENT package)
        endif()
    endforeach()
endfunction()

rggml_install_names("${static}" "libggml-base.a;libggml-cpu.a")
set(shared_suffix ${CMAKE_SHARED_LIBRARY_SUFFIX})
if(RGGML_SHARED AND WIN32)
    set(shared_suffix .dll.a)
    rggml_install_names("${imports}" "libggml-base.dll.a;libggml-cpu.dll.a")
elseif(RGGML_SHARED)
    set(names "")
    foreach(stem IN ITEMS libggml libggml-base libggml-cpu)
        list(APPEND names ${stem}${shared_suffix})
        if(APPLE)
            list(APPEND names ${stem}.${ggml_major}.dylib)
        elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
            list(APPEND names ${stem}.so.${ggml_major})
        endif()
    endforeach()
    rggml_install_names("${shared}" "${names}" ${home}/lib)
endif()

# A program may include the ggml.h that it vendors, which must then have the library's constants.
list(TRANSFORM rggml_definitions PREPEND " -D" OUTPUT_VARIABLE definition_flags)
list(JOIN definition_flags "" definition_flags)
configure_file("${templates}/ggml-config.cmake.in" ggml-config.cmake @ONLY)
configure_file("${templates}/ggml.pc.in" ggml.pc @ONLY)
write_basic_package_version_file(ggml-config-version.cmake VERSION ${ggml_version} COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/ggml-config.cmake" "${PROJECT_BINARY_DIR}/ggml-config-version.cmake" cmake/Targets.cmake
    DESTINATION lib/cmake/ggml COMPONENT plain)
install(FILES "${PROJECT_BINARY_DIR}/ggml.pc" DESTINATION lib/pkgconfig COMPONENT plain)

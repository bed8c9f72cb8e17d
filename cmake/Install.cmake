# What `cmake --install` writes. Releases have headers of the same names, so each gets a folder of its own.

function(rggml_install_library include_dir lib_dir)
    install(DIRECTORY "${headers}/" DESTINATION ${include_dir})
    install(FILES "${static}" DESTINATION ${lib_dir})
    if(RGGML_SHARED)
        install(PROGRAMS "${shared}" DESTINATION ${lib_dir})
        install(FILES ${other_names} DESTINATION ${lib_dir})
    endif()
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME plain)
rggml_install_library(include lib)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME package)
set(home lib/rggml/${RGGML_ABI})
rggml_install_library(${home}/include ${home}/lib)

set(installed_shared "")
if(RGGML_SHARED)
    set(installed_shared "\${CMAKE_CURRENT_LIST_DIR}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX}")
endif()
set(templates "${PROJECT_SOURCE_DIR}/packaging/c")
configure_file("${templates}/release.cmake.in" release.cmake @ONLY)
configure_file("${templates}/rggml.pc.in" rggml-${RGGML_ABI}.pc @ONLY)
include(CMakePackageConfigHelpers)
# No release breaks a program that was written for an earlier one.
write_basic_package_version_file(rggml-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(FILES "${PROJECT_BINARY_DIR}/release.cmake" DESTINATION ${home})
install(FILES "${PROJECT_BINARY_DIR}/rggml-${RGGML_ABI}.pc" DESTINATION lib/pkgconfig)
install(FILES "${templates}/rggml-config.cmake" "${PROJECT_BINARY_DIR}/rggml-config-version.cmake" cmake/Targets.cmake
    DESTINATION lib/cmake/rggml)

# What `cmake --install` writes. Releases have headers of the same names, so each gets a folder of its own.

# Windows looks for a DLL beside programs, so that goes into bin/.
set(shared_dir lib)
if(WIN32)
    set(shared_dir bin)
endif()

function(rggml_install_library root)
    install(DIRECTORY "${headers}/" DESTINATION ${root}include)
    install(FILES "${static}" ${imports} DESTINATION ${root}lib)
    install(PROGRAMS ${shared} DESTINATION ${root}${shared_dir})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME plain)
rggml_install_library("")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME package)
set(home lib/rggml/${RGGML_ABI})
rggml_install_library(${home}/)

set(installed_shared "")
if(RGGML_SHARED)
    cmake_path(GET shared FILENAME shared_name)
    set(installed_shared "\${CMAKE_CURRENT_LIST_DIR}/${shared_dir}/${shared_name}")
endif()
set(system_flags "-pthread -ldl -lm")
if(WIN32)
    list(TRANSFORM RGGML_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE system_flags)
    list(JOIN system_flags " " system_flags)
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

# The targets that users link to, from a checkout or from an installed package.

# What the static library needs.
set(RGGML_SYSTEM_LIBRARIES "")
if(WIN32)
    set(RGGML_SYSTEM_LIBRARIES ntdll userenv ws2_32 dbghelp)
elseif(UNIX)
    find_package(Threads REQUIRED)
    set(RGGML_SYSTEM_LIBRARIES ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} m)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Android)
    list(APPEND RGGML_SYSTEM_LIBRARIES log)
endif()

# Adds rggml::ABI::static and rggml::ABI::private, and rggml::ABI::shared unless `shared` is empty. Further arguments go to add_library.
function(rggml_add_targets abi headers static shared)
    foreach(kind IN ITEMS static shared)
        if(${kind})
            string(TOUPPER ${kind} type)
            add_library(rggml::${abi}::${kind} ${type} IMPORTED ${ARGN})
            set_target_properties(rggml::${abi}::${kind} PROPERTIES
                IMPORTED_LOCATION "${${kind}}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
        endif()
    endforeach()
    target_link_libraries(rggml::${abi}::static INTERFACE ${RGGML_SYSTEM_LIBRARIES})
    if(WIN32 AND shared)
        string(REGEX REPLACE "a$" dll.a imports "${static}")
        set_target_properties(rggml::${abi}::shared PROPERTIES IMPORTED_IMPLIB "${imports}")
    elseif(APPLE AND shared)
        # Without this, a cross build gives programs no RPATH.
        get_filename_component(name "${shared}" NAME)
        set_target_properties(rggml::${abi}::shared PROPERTIES IMPORTED_SONAME "@rpath/${name}")
    endif()

    # The static library, hidden in the shared one that links it. Another release with the same names can then be loaded.
    add_library(rggml::${abi}::private INTERFACE IMPORTED ${ARGN})
    target_link_libraries(rggml::${abi}::private INTERFACE rggml::${abi}::static)
    get_filename_component(archive "${static}" NAME)
    if(APPLE)
        target_link_options(rggml::${abi}::private INTERFACE "LINKER:-load_hidden,${static}")
    else()
        target_link_options(rggml::${abi}::private INTERFACE "LINKER:--exclude-libs,${archive}")
    endif()
endfunction()

# Makes rggml::static, rggml::private and rggml::shared mean this release.
function(rggml_add_short_names abi)
    foreach(kind IN ITEMS static private shared)
        if(TARGET rggml::${abi}::${kind} AND NOT TARGET rggml::${kind})
            add_library(rggml::${kind} ALIAS rggml::${abi}::${kind})
        endif()
    endforeach()
endfunction()

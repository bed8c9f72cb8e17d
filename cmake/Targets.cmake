# The targets that users link to, from a checkout or from an installed package.

if(UNIX)
    find_package(Threads REQUIRED)
endif()

# Adds rggml::ABI::static, and rggml::ABI::shared unless `shared` is empty. Further arguments go to add_library.
function(rggml_add_targets abi headers static shared)
    foreach(kind IN ITEMS static shared)
        if(${kind})
            string(TOUPPER ${kind} type)
            add_library(rggml::${abi}::${kind} ${type} IMPORTED ${ARGN})
            set_target_properties(rggml::${abi}::${kind} PROPERTIES
                IMPORTED_LOCATION "${${kind}}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
        endif()
    endforeach()
    if(UNIX)
        target_link_libraries(rggml::${abi}::static INTERFACE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} m)
    endif()
    if(CMAKE_SYSTEM_NAME STREQUAL Android)
        target_link_libraries(rggml::${abi}::static INTERFACE log)
    endif()
endfunction()

# Makes rggml::static and rggml::shared mean this release.
function(rggml_add_short_names abi)
    foreach(kind IN ITEMS static shared)
        if(TARGET rggml::${abi}::${kind} AND NOT TARGET rggml::${kind})
            add_library(rggml::${kind} ALIAS rggml::${abi}::${kind})
        endif()
    endforeach()
endfunction()

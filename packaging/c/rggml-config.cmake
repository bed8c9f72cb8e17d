# find_package(rggml [COMPONENTS RELEASE...]) gives rggml::RELEASE::static, ::private and ::shared.
# Where just one release is named, or installed, rggml::static and the like mean that one.

include("${CMAKE_CURRENT_LIST_DIR}/Targets.cmake")

get_filename_component(_rggml_homes "${CMAKE_CURRENT_LIST_DIR}/../../rggml" ABSOLUTE)
file(GLOB rggml_ABIS RELATIVE "${_rggml_homes}" "${_rggml_homes}/*")
foreach(_rggml_abi IN LISTS rggml_ABIS)
    set(rggml_${_rggml_abi}_FOUND TRUE)
    if(NOT TARGET rggml::${_rggml_abi}::static)
        include("${_rggml_homes}/${_rggml_abi}/release.cmake")
    endif()
endforeach()

foreach(_rggml_abi IN LISTS rggml_FIND_COMPONENTS)
    if(rggml_FIND_REQUIRED_${_rggml_abi} AND NOT rggml_${_rggml_abi}_FOUND)
        list(JOIN rggml_ABIS ", " _rggml_installed)
        set(rggml_FOUND FALSE)
        set(rggml_NOT_FOUND_MESSAGE "${_rggml_abi} is not installed in ${_rggml_homes}, which has ${_rggml_installed}")
    endif()
endforeach()

set(_rggml_chosen ${rggml_FIND_COMPONENTS})
if(NOT _rggml_chosen)
    set(_rggml_chosen ${rggml_ABIS})
endif()
list(LENGTH _rggml_chosen _rggml_count)
if(_rggml_count EQUAL 1)
    rggml_add_short_names(${_rggml_chosen})
endif()

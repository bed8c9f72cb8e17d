# Chooses how cargo's static library becomes ours, in which only the exports are global.
#
# Cargo's archive holds Rust's standard library and our crates under global names. Linked beside another release, or any
# other Rust library, they would clash, or one would silently run the other's code.

# Sets `result` to the settings of SealMachO.cmake for a Rust target, or for CMake's if that is empty.
# Systems other than macOS and iOS have none.
function(rggml_macho_settings target result)
    string(REGEX MATCH "^[^-]+" arch "${target}")
    if(NOT target)
        set(arch ${CMAKE_SYSTEM_PROCESSOR})
    endif()
    string(REPLACE aarch64 arm64 arch ${arch})
    if(target STREQUAL aarch64-apple-ios-sim)
        set(system -DPLATFORM=ios-simulator -DOLDEST=14.0)
    elseif(target STREQUAL x86_64-apple-ios)
        set(system -DPLATFORM=ios-simulator -DOLDEST=13.0)
    elseif(target STREQUAL aarch64-apple-ios)
        set(system -DPLATFORM=ios -DOLDEST=13.0)
    elseif(NOT target OR target MATCHES "-darwin$")
        set(system -DPLATFORM=macos -DOLDEST=11.0)
    else()
        set(${result} "" PARENT_SCOPE)
        return()
    endif()
    set(${result} -DARCH=${arch} ${system} PARENT_SCOPE)
endfunction()

function(rggml_seal target input output)
    set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
    set(script "${CMAKE_COMMAND}" "-DAR=${CMAKE_AR}" "-DINPUT=${input}" "-DOUTPUT=${output}")
    set(command "${CMAKE_COMMAND}" -E copy "${input}" "${output}")
    if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
        set(command ${script} "-DREADELF=${CMAKE_READELF}" "-DLINKER=${CMAKE_LINKER}" "-DOBJCOPY=${CMAKE_OBJCOPY}"
            -P "${here}/SealElf.cmake")
    elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL MACHO)
        set(linker "")
        if(CMAKE_HOST_APPLE)
            set(linker ld)
        endif()
        set(RGGML_APPLE_LINKER "${linker}" CACHE STRING "Apple's ld, which seals the static library")
        rggml_macho_settings("${target}" settings)
        if(RGGML_APPLE_LINKER AND settings)
            cmake_path(REPLACE_FILENAME RGGML_CARGO rustc OUTPUT_VARIABLE rustc)
            set(command ${script} "-DRUSTC=${rustc}" "-DNM=${CMAKE_NM}" "-DLINKER=${RGGML_APPLE_LINKER}" ${settings}
                -P "${here}/SealMachO.cmake")
        else()
            message(WARNING "Rust's own names stay global in this archive, and clash with those of any other Rust library. "
                "They are hidden only for macOS and iOS, and with a build of Apple's ld64 in RGGML_APPLE_LINKER.")
        endif()
    endif()
    add_custom_command(OUTPUT "${output}"
        COMMAND ${command}
        DEPENDS "${input}" "${here}/SealElf.cmake" "${here}/SealMachO.cmake"
        VERBATIM)
endfunction()

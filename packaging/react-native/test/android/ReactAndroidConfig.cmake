# Stands in for React Native's and Android's libraries. JSI is the real one, from REACT_NATIVE.

set(here "${CMAKE_CURRENT_LIST_DIR}")
add_library(android STATIC "${here}/android.c" "${REACT_NATIVE}/ReactCommon/jsi/jsi/jsi.cpp")
set_target_properties(android PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_source_files_properties("${here}/android.c" PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Werror")
target_include_directories(android PUBLIC "${here}/include" "${JDK}/include" "${JDK}/include/linux"
    "${REACT_NATIVE}/ReactCommon/jsi" "${REACT_NATIVE}/ReactCommon/callinvoker")
foreach(name IN ITEMS ReactAndroid::jsi ReactAndroid::reactnative)
    add_library(${name} ALIAS android)
endforeach()
set(LOG_LIB android CACHE STRING "")
add_compile_definitions(__ANDROID__)

include("${here}/on_host.cmake")

# Our one C file includes no header of the system's, so an SDK is needed only to link.

set(CMAKE_SYSTEM_NAME Generic)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${RGGML_RUST_TARGET}")
set(CMAKE_C_COMPILER clang CACHE STRING "")
set(CMAKE_C_FLAGS_INIT -ffreestanding)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(RGGML_SHARED OFF CACHE BOOL "")

# The static library for 32-bit Android emulators, with Clang and no SDK.

set(CMAKE_C_COMPILER_TARGET i686-linux-android21)
set(RGGML_RUST_TARGET i686-linux-android CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

# The static library for 64-bit Android, with Clang, LLD and no NDK. With an NDK, use its own toolchain file.

set(CMAKE_C_COMPILER_TARGET aarch64-linux-android21)
set(RGGML_RUST_TARGET aarch64-linux-android CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

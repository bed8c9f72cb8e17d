# The static library for 32-bit Android, with Clang and no SDK.

set(CMAKE_C_COMPILER_TARGET armv7a-linux-androideabi21)
set(RGGML_RUST_TARGET armv7-linux-androideabi CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

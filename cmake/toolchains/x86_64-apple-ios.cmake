# The static library for the iOS simulator on Intel, with Clang and no SDK.

set(CMAKE_C_COMPILER_TARGET x86_64-apple-ios13.0-simulator)
set(RGGML_RUST_TARGET x86_64-apple-ios CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

# The static library for the iOS simulator on Apple silicon, with Clang and no SDK.

set(CMAKE_C_COMPILER_TARGET arm64-apple-ios14.0-simulator)
set(RGGML_RUST_TARGET aarch64-apple-ios-sim CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

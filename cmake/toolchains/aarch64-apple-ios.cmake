# The static library for iPhones, with Clang and no Xcode. With Xcode, -DCMAKE_SYSTEM_NAME=iOS is enough.

set(CMAKE_C_COMPILER_TARGET arm64-apple-ios13.0)
set(RGGML_RUST_TARGET aarch64-apple-ios CACHE STRING "")
include("${CMAKE_CURRENT_LIST_DIR}/WithoutSdk.cmake")

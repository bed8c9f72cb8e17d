# CMake learns whether macOS has RPATHs from the host's sw_vers, and it does so after it has read the toolchain file.

set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG "-Wl,-rpath,")

# Stands in for the NDK's file: Clang and LLD with the NDK's options, but for ARM Linux, so that QEMU runs the result.
# The command takes an NDK never to change, so delete compare/ in the cache after editing this.

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANDROID_ABI ANDROID_PLATFORM)
if(NOT ANDROID_ABI STREQUAL arm64-v8a OR NOT ANDROID_PLATFORM MATCHES "^android-[0-9]+$")
    message(FATAL_ERROR "Invalid Android ABI or platform: ${ANDROID_ABI}, ${ANDROID_PLATFORM}.")
endif()

set(ANDROID TRUE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER clang)
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_POSITION_INDEPENDENT_CODE TRUE)
foreach(language IN ITEMS C CXX)
    set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
    set(CMAKE_${language}_FLAGS_INIT "-g -DANDROID -D__ANDROID__ -U__gnu_linux__ -fdata-sections -ffunction-sections -funwind-tables \
        -fstack-protector-strong -D_FORTIFY_SOURCE=2 -Wformat -Werror=format-security")
endforeach()

# Bionic exports none of these. `--wrap` turns a call of one into an undefined symbol.
set(missing malloc_trim mallinfo2 pthread_cancel pthread_setaffinity_np backtrace)
list(TRANSFORM missing PREPEND -Wl,--wrap=)
list(JOIN missing " " missing)
# sdk.js puts an empty liblog beside this file.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -static-libstdc++ -Wl,--fatal-warnings -Wl,--no-undefined -Qunused-arguments \
    ${missing} \"-L${CMAKE_CURRENT_LIST_DIR}\"")

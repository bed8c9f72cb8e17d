# 32-bit ARM Linux, with Debian's cross compiler.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc CACHE STRING "")
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++ CACHE STRING "")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/arm-linux-gnueabihf)

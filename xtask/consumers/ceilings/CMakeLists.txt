# Measures what this machine can do at best.
#
#   MARCH  the compiler's option for the instruction set
cmake_minimum_required(VERSION 3.19)
project(ceilings CXX)

set(CMAKE_CXX_STANDARD 17)
add_executable(ceilings ceilings.cpp)
set_target_properties(ceilings PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_compile_options(ceilings PRIVATE -O3 ${MARCH} -ffp-contract=fast -pthread -Wall -Wextra -Werror)
target_link_options(ceilings PRIVATE -pthread)

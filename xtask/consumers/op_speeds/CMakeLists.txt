# The speed cases of upstream's test-backend-ops, with a main function of ours.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  the path of a ggml library to link to
cmake_minimum_required(VERSION 3.19)
project(op_speeds CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

# op_speeds.cpp stands in for this function.
file(READ test-backend-ops.cpp cases)
string(REPLACE "static void init_tensor_uniform(" "static void upstream_init_tensor_uniform(" cases "${cases}")
file(WRITE test-backend-ops.cpp "${cases}")

add_executable(driver op_speeds.cpp)
set_target_properties(driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_include_directories(driver PRIVATE ${PACKAGE})
target_compile_options(driver PRIVATE -O1 -pthread -w)
target_link_libraries(driver PRIVATE ${LIBRARY} -pthread ${CMAKE_DL_LIBS})

# Upstream's test-backend-ops, with a main function of ours.
#
#   PACKAGE  the package's cpp/ folder
#   LIBRARY  the path of a ggml library to link to
cmake_minimum_required(VERSION 3.19)
project(backend_ops CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_RPATH ON)

add_executable(backend-ops runner.cpp)
set_target_properties(backend-ops PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX})
target_include_directories(backend-ops PRIVATE ${PACKAGE})
# Filling and comparing tensors takes most of a run, and more than -O1 takes minutes to compile.
target_compile_options(backend-ops PRIVATE -O1 -pthread -w)
target_link_libraries(backend-ops PRIVATE ${LIBRARY} -pthread ${CMAKE_DL_LIBS})

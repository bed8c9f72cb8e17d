# Two releases in one program, as in an app with both consumers: shared, and then static.

include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")
if(NOT PEER_BUILD_DIR)
    message("skipped: RGGML_PEER_BUILD_DIR does not name another release's build")
    return()
endif()

set(build_dirs "${BUILD_DIR}" "${PEER_BUILD_DIR}")
set(users first second)
foreach(build_dir user IN ZIP_LISTS build_dirs users)
    install_build("${build_dir}")
    rggml_rename_file("${abi_file}" "${CMAKE_CURRENT_LIST_DIR}/user.cpp" "${prefix}/user.cpp")
    run("${CXX}" -c -std=c++17 -Wall -Wextra -Werror -DUSER=${user} "-DABI=\"${abi}\"" "-I${prefix}/include"
        "-I${CMAKE_CURRENT_LIST_DIR}/../support" "${prefix}/user.cpp" -o "${prefix}/user.o")
    list(APPEND objects "${prefix}/user.o")
    list(APPEND shared "${prefix}/lib/lib${library}.so" "-Wl,-rpath,${prefix}/lib")
    list(APPEND static "${prefix}/lib/lib${library}.a")
endforeach()

foreach(kind IN ITEMS shared static)
    run("${CXX}" "${CMAKE_CURRENT_LIST_DIR}/both.cpp" ${objects} ${${kind}} -pthread -ldl -o "${SCRATCH}/${kind}")
    run("${SCRATCH}/${kind}")
endforeach()

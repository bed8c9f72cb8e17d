# Run with -P. Copies FROM to TO in the names of the release ABI.

include("${CMAKE_CURRENT_LIST_DIR}/Release.cmake")
rggml_rename_file("${ABI}" "${FROM}" "${TO}")

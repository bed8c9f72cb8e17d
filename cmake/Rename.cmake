# Run with -P. Copies FROM to TO in the names of the release that ABI_FILE describes.

include("${CMAKE_CURRENT_LIST_DIR}/Release.cmake")
rggml_rename_file("${ABI_FILE}" "${FROM}" "${TO}")

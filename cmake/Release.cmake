# Reads a release's facts from its file.

get_filename_component(RGGML_ABI_DIR "${CMAKE_CURRENT_LIST_DIR}/../abi" ABSOLUTE)

# Sets `result` to the strings of a top-level key.
function(rggml_release_fact abi_file key result)
    file(STRINGS "${abi_file}" line REGEX "^${key} = ")
    string(REGEX MATCHALL "\"[^\"]*\"" values "${line}")
    string(REPLACE "\"" "" values "${values}")
    set(${result} "${values}" PARENT_SCOPE)
endfunction()

# Copies a source file, respelling upstream's names as `rggml_codegen::rename` does.
function(rggml_rename_file abi_file from to)
    rggml_release_fact("${abi_file}" renames renames)
    rggml_release_fact("${abi_file}" own_prefix own_prefix)
    file(READ "${from}" text)
    foreach(pair IN ITEMS "rggml_=<own>" "RGGML_=<OWN>" ${renames} "<own>=${own_prefix}rggml_" "<OWN>=RGGML_")
        string(REPLACE "=" ";" pair "${pair}")
        string(REPLACE ${pair} text "${text}")
    endforeach()
    # Failures name the file that one edits.
    file(WRITE "${to}" "#line 1 \"${from}\"\n${text}")
endfunction()

# Run with -P. Turns cargo's static library into one object in which only the shared library's exports are global.
#
# Cargo's archive holds Rust's standard library and our crates under global names that are the same for every release.
# Linked beside another release, they would clash, or one release would silently run the other's code.

execute_process(
    COMMAND "${NM}" --dynamic --defined-only --format=posix "${SHARED}"
    OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE " [^\n]*" "" exports "${exports}")
file(WRITE "${OUTPUT}.exports" "${exports}")
string(REGEX REPLACE "([^\n]+)" "--undefined=\\1" roots "${exports}")
file(WRITE "${OUTPUT}.roots" "${roots}")

execute_process(
    COMMAND "${LINKER}" -r --gc-sections --force-group-allocation "@${OUTPUT}.roots" "${INPUT}" -o "${OUTPUT}.o"
    COMMAND_ERROR_IS_FATAL ANY)
execute_process(
    COMMAND "${OBJCOPY}" "--keep-global-symbols=${OUTPUT}.exports" --strip-debug
        --remove-section=.llvmbc --remove-section=.llvmcmd "${OUTPUT}.o"
    COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}")
execute_process(COMMAND "${AR}" rcs "${OUTPUT}" "${OUTPUT}.o" COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}.o" "${OUTPUT}.exports" "${OUTPUT}.roots")

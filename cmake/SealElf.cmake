# Run with -P. Turns cargo's static library into one object in which only the exports are global.

execute_process(
    COMMAND "${READELF}" --syms --wide "${INPUT}"
    OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
# Rust's own names start with an underscore, or hold none of these words.
string(REGEX MATCHALL "GLOBAL +DEFAULT +[0-9]+ [a-z][a-zA-Z0-9_]*\n" exports "${symbols}")
list(FILTER exports INCLUDE REGEX "(ggml|gguf|quantize|iq[23]xs)_")
list(TRANSFORM exports REPLACE "^.* " "")
list(JOIN exports "" exports)
file(WRITE "${OUTPUT}.exports" "${exports}")
string(REGEX REPLACE "([^\n]+)" "--undefined=\\1" roots "${exports}")
file(WRITE "${OUTPUT}.roots" "${roots}")

# LLD learns the machine from an object, and not from an archive.
execute_process(COMMAND "${AR}" t "${INPUT}" OUTPUT_VARIABLE members COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "[^\n]*variadic\\.o" member "${members}")
execute_process(COMMAND "${AR}" p "${INPUT}" "${member}" OUTPUT_FILE "${OUTPUT}.first.o" COMMAND_ERROR_IS_FATAL ANY)
# With -r, LLD takes .eh_frame for garbage, and no exception could pass through our frames. What is unused then stays
# until the user's own link drops it.
execute_process(COMMAND "${LINKER}" --version OUTPUT_VARIABLE linker COMMAND_ERROR_IS_FATAL ANY)
set(drop_unused "")
if(linker MATCHES "^GNU ld")
    set(drop_unused --gc-sections)
endif()
execute_process(
    COMMAND "${LINKER}" -r ${drop_unused} "@${OUTPUT}.roots" "${OUTPUT}.first.o" "${INPUT}" -o "${OUTPUT}.o"
    COMMAND_ERROR_IS_FATAL ANY)
# What only discarded code called is still listed. A shared library would pass it on, for its users to fail on.
execute_process(COMMAND "${READELF}" --syms --wide "${OUTPUT}.o" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " UND [^ \n]+\n" imports "${symbols}")
string(REGEX REPLACE ";? UND " "" imports "${imports}")
file(WRITE "${OUTPUT}.imports" "${imports}")
# A linker keeps one section group of each name, and would drop the second release's.
execute_process(
    COMMAND "${OBJCOPY}" "--keep-global-symbols=${OUTPUT}.exports" "--strip-unneeded-symbols=${OUTPUT}.imports" --strip-debug
        --remove-section=.group --remove-section=.llvmbc --remove-section=.llvmcmd "${OUTPUT}.o"
    COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}")
execute_process(COMMAND "${AR}" rcs "${OUTPUT}" "${OUTPUT}.o" COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}.o" "${OUTPUT}.first.o" "${OUTPUT}.exports" "${OUTPUT}.imports" "${OUTPUT}.roots")

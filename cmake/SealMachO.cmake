# Run with -P. Does for Apple's systems what SealElf.cmake does. LINKER is Apple's ld, since LLD cannot write a Mach-O object.

# ld64 finds the personality routine of an unwind table only by a global name. So that gets a name which no other
# archive has, and which makes it one of the exports below.
file(MD5 "${INPUT}" digest)
set(personality _rust_eh_personality=_rggml_personality_${digest})

# The standard library carries bitcode, which is most of the archive, and which Xcode's older LLVM cannot read.
execute_process(COMMAND "${RUSTC}" --print target-libdir
    OUTPUT_VARIABLE host_libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(
    COMMAND "${host_libraries}/../bin/rust-objcopy" --strip-debug --remove-section=__LLVM,__bitcode --remove-section=__LLVM,__cmdline
        --redefine-sym ${personality} "${INPUT}" "${OUTPUT}.stripped.a"
    COMMAND_ERROR_IS_FATAL ANY)

execute_process(COMMAND "${NM}" --extern-only --defined-only "${OUTPUT}.stripped.a"
    OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
# Each name has one underscore more than in C. Rust's own then start with two, or hold none of these words.
string(REGEX MATCHALL " _[a-z][a-zA-Z0-9_]*\n" exports "${symbols}")
list(FILTER exports INCLUDE REGEX "(ggml|gguf|quantize|iq[23]xs)_")
# variadic.c hides these.
list(FILTER exports EXCLUDE REGEX "_variadic\n")
string(REGEX REPLACE ";? " "" exports "${exports}")
file(WRITE "${OUTPUT}.exports" "${exports}")

# The list also picks the members. Loading all would bring in assembly that keeps the user's link from dropping what is unused.
execute_process(
    COMMAND "${LINKER}" -r -Z -arch ${ARCH} -platform_version ${PLATFORM} ${OLDEST} ${OLDEST}
        -exported_symbols_list "${OUTPUT}.exports" "${OUTPUT}.stripped.a" -o "${OUTPUT}.o"
    COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}")
execute_process(COMMAND "${AR}" rcs "${OUTPUT}" "${OUTPUT}.o" COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}.o" "${OUTPUT}.exports" "${OUTPUT}.stripped.a")

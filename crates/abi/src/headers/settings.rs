//! The C that holds a program to the constants that the library was built with.

use rggml_codegen::Release;

/// It defines each, and stops the compiler at another value. A file may hold it twice.
pub fn settings(release: &Release) -> String {
    let names = release.headers.values().flat_map(|header| header.constants.keys());
    let check = |name: &String| {
        let (spelt, value) = (release.rename(name), release.constant(name).unwrap_or_default());
        let error = format!("this build of rggml has {spelt}={value}: build it again with -D{name}=YOUR_VALUE");
        format!("#ifndef {spelt}\n#define {spelt} {value}\n#elif {spelt} != {value}\n#error \"{error}\"\n#endif")
    };
    let checks = names.filter(|name| release.can_set(name)).map(check);
    // With the usual values a program refers to nothing of ours, so that it runs on the C library too.
    let witnesses = release.witnesses().map(|name| {
        format!(
            "// Only a library with that value has this function, so the linker or the loader refuses any other.\n\
             #ifndef {name}_called\n#define {name}_called\n\
             #ifdef __cplusplus\nextern \"C\"\n#endif\nvoid {name}(void);\n\
             __attribute__((constructor)) static void {name}_call(void) {{ {name}(); }}\n#endif"
        )
    });
    Vec::from_iter(checks.chain(witnesses)).join("\n\n")
}

//! Imports of releases that are newer than we are. Our own headers, with changes, stand in for theirs.

use super::*;

/// `changes` replace text in `ggml.h`.
fn import_with(changes: &[(&str, &str)]) -> Result<Release> {
    let (release, folder) = (crate::release("ggml-1.0.0")?, tempfile::tempdir()?);
    let mut files = headers::public(&release)?;
    for (from, to) in changes {
        assert!(files[0].1.contains(from), "{from}");
        files[0].1 = files[0].1.replacen(from, to, 1);
    }
    let private = format!("#pragma once\n#include \"ggml-backend.h\"\n{}", headers::private(&release)?);
    files.extend([("ggml-impl.h", private), ("ggml-backend-impl.h", String::new()), ("ggml-quants.h", String::new())]);
    headers::write(&files, folder.path())?;
    import(folder.path(), Some("next"))
}

const END: &str = "static const size_t GGML_TENSOR_SIZE";

#[test]
fn what_is_only_new_is_listed_and_declared() {
    let news = "#define GGML_NOVEL_LIMIT 3\n#define GGML_NOVEL_TEXT \"text\"\n\
        struct ggml_novel_state;\n\
        enum ggml_novel_kind { GGML_NOVEL_KIND_ONE };\n\
        struct ggml_novel_params { int size; enum ggml_novel_kind kind; };\n\
        typedef void (*ggml_novel_callback)(struct ggml_novel_state *state);\n\
        static inline int ggml_novel_inline(void) { return 1; }\n\
        GGML_API struct ggml_tensor *ggml_novel(\n  struct ggml_novel_params params, ggml_novel_callback callback);\n";
    let release =
        import_with(&[(END, &format!("{news}{END}")), ("GGML_OP_COUNT = 101", "GGML_OP_NOVEL, GGML_OP_COUNT")]);
    let release = release.unwrap();
    let expected = "GGML_NOVEL_KIND_ONE GGML_NOVEL_LIMIT GGML_NOVEL_TEXT GGML_OP_NOVEL ggml_novel ggml_novel_callback \
        ggml_novel_params";
    assert_eq!(release.unknown.0.join(" "), expected);
    assert!(!release.symbols().contains_key("ggml_novel"));

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("next.toml");
    fs::write(&file, toml(&release)).unwrap();
    let header = headers::public(&crate::release(file.to_str().unwrap()).unwrap()).unwrap().swap_remove(0).1;
    assert!(header.contains("struct ggml_novel_state;") && header.contains("*ggml_novel("), "{header}");
    assert!(!header.contains("ggml_novel_inline"));
}

#[test]
fn what_changes_the_abi_is_refused() {
    let additions = format!("struct ggml_context {{ int size; }};\n{END}");
    let changes = [
        ("char padding[8];", "char padding[8]; char novel[16];"),
        ("ggml_nelements(const struct ggml_tensor *tensor", "ggml_nelements(const struct ggml_tensor *tensor, int"),
        ("GGML_TENSOR_FLAG_INPUT", "GGML_TENSOR_FLAG_NOVEL = 64, GGML_TENSOR_FLAG_INPUT"),
        ("#define GGML_MAX_SRC 10", "#ifndef GGML_MAX_SRC\n#define GGML_MAX_SRC 10\n#endif"),
        (END, &additions),
    ];
    let error = import_with(&changes).unwrap_err().to_string();
    for cause in ["ggml_tensor.novel", "function ggml_nelements", "FLAG_NOVEL", "GGML_MAX_SRC", "struct ggml_context"] {
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

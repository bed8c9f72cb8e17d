//! Finds a consumer's ggml.

use crate::headers;
use anyhow::{Context, Result, ensure};
use regex::Regex;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Where packages and checkouts keep it.
const HOMES: [&str; 5] = ["", "cpp", "ggml", "vendor/llama.cpp/ggml", "vendor/whisper.cpp/ggml"];

/// Each header's text, by its name.
pub type Headers = BTreeMap<&'static str, String>;

/// A ggml whose files lie in one folder, or in its `include/` and `src/`.
pub struct Tree {
    pub home: PathBuf,
}

impl Tree {
    pub fn find(folder: &Path) -> Result<Tree> {
        let folder = folder.canonicalize().with_context(|| folder.display().to_string())?;
        let above_include = folder.parent().filter(|_| folder.ends_with("include")).map(Path::to_owned);
        let mut trees = above_include.into_iter().chain(HOMES.map(|home| folder.join(home))).map(|home| Tree { home });
        let tree = trees.find(|tree| tree.path("ggml.h").is_some());
        tree.with_context(|| format!("there is no ggml.h in {}", folder.display()))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        ["", "include", "src"].map(|part| self.home.join(part).join(name)).into_iter().find(|path| path.is_file())
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)?).ok()
    }

    /// Those that make up the ABI.
    pub fn headers(&self) -> Result<Headers> {
        // The other private headers came later, and took its place.
        let has_k_quants = self.path(headers::K_QUANTS).is_some();
        for needed in headers::PRIVATE.into_iter().filter(|&name| name != headers::K_QUANTS && !has_k_quants) {
            let reason = "Backends and callers depend on the layouts in it: give the folder of ggml's sources";
            ensure!(self.path(needed).is_some(), "{} has no {needed}. {reason}", self.home.display());
        }
        let names = headers::readable().chain(["ggml-common.h", "ggml-cpp.h"]);
        let found = names.filter_map(|name| Some((name, self.path(name)?)));
        found
            .map(|(name, path)| Ok((name, fs::read_to_string(&path).with_context(|| path.display().to_string())?)))
            .collect()
    }

    /// ggml's own version: three numbers, from the header that its build writes or else from that build's script.
    pub fn version(&self) -> Option<String> {
        let find =
            |file: &str, pattern: &str| Some(Regex::new(pattern).ok()?.captures(&self.read(file)?)?[1].to_owned());
        let part = |name| find("CMakeLists.txt", &format!(r"set\(GGML_VERSION_{name} (\d+)\)"));
        find("ggml-version.h", r#"define GGML_VERSION +"(\d+\.\d+\.\d+)"#)
            .or_else(|| Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?].join(".")))
    }

    /// The name and version of the npm package around it, or else ggml's own version, or else its `fingerprint`.
    pub fn name(&self, fingerprint: &str) -> String {
        let of_package = |folder: &Path| {
            let manifest: serde_json::Value =
                serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
            let name = format!("{}-{}", manifest["name"].as_str()?.rsplit('/').next()?, manifest["version"].as_str()?);
            // It goes into the names of files and of CMake's targets.
            name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)).then_some(name)
        };
        let home = |home: &&str| self.home.ends_with(home) && !home.is_empty();
        let depth = HOMES.into_iter().rfind(home).map_or(0, |home| Path::new(home).components().count());
        let number = u32::from_str_radix(&fingerprint[..6], 16).unwrap_or_default();
        let of_ggml = || {
            // Headers change from commit to commit, and the version only now and then.
            let name = format!("ggml-{}", self.version()?);
            let is_taken = crate::release(&name).is_ok_and(|named| named.headers_sha256 != fingerprint);
            Some(if is_taken { format!("{name}-{number}") } else { name })
        };
        self.home.ancestors().nth(depth).and_then(of_package).or_else(of_ggml).unwrap_or(format!("imported-{number}"))
    }
}

/// The React Native hook computes the same.
pub fn fingerprint(headers: &Headers) -> String {
    const COVERED: &str =
        "ggml.h ggml-alloc.h ggml-backend.h ggml-backend-impl.h ggml-common.h ggml-cpu.h ggml-impl.h ggml-opt.h gguf.h";
    let texts = COVERED.split(' ').filter_map(|name| headers.get(name));
    format!("{:x}", texts.fold(Sha256::new(), Sha256::chain_update).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(header: &str) -> tempfile::TempDir {
        let package = tempfile::tempdir().unwrap();
        crate::write_if_changed(&package.path().join(header), "\n").unwrap();
        fs::write(package.path().join("package.json"), r#"{"name": "@fork/llama.rn", "version": "1.2.3"}"#).unwrap();
        package
    }

    #[test]
    fn a_package_names_its_ggml_from_any_folder_on_the_way() {
        for (header, folders) in [
            ("cpp/ggml.h", &["", "cpp"][..]),
            ("vendor/llama.cpp/ggml/include/ggml.h", &["", "vendor/llama.cpp", "vendor/llama.cpp/ggml/include"]),
        ] {
            let package = package(header);
            for folder in folders {
                assert_eq!(Tree::find(&package.path().join(folder)).unwrap().name("000000"), "llama.rn-1.2.3");
            }
        }
    }

    #[test]
    fn a_source_tree_is_named_for_its_ggml() {
        let name = |[major, minor]: [u8; 2], fingerprint: &str| {
            let checkout = tempfile::tempdir().unwrap();
            let script =
                format!("set(GGML_VERSION_MAJOR {major})\nset(GGML_VERSION_MINOR {minor})\nset(GGML_VERSION_PATCH 0)");
            crate::write_if_changed(&checkout.path().join("ggml/CMakeLists.txt"), &script).unwrap();
            crate::write_if_changed(&checkout.path().join("ggml/include/ggml.h"), "\n").unwrap();
            Tree::find(checkout.path()).unwrap().name(fingerprint)
        };
        assert_eq!(name([7, 12], "000000"), "ggml-7.12.0");
        assert_eq!(name([1, 0], &crate::release("ggml-1.0.0").unwrap().headers_sha256), "ggml-1.0.0");
        assert_eq!(name([1, 0], "0000ff"), "ggml-1.0.0-255");
    }

    #[test]
    fn public_headers_alone_are_refused() {
        let package = package("include/ggml.h");
        let error = Tree::find(package.path()).unwrap().headers().unwrap_err();
        assert!(error.to_string().contains("-impl.h"), "{error}");
    }
}

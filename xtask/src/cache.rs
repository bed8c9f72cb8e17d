//! Downloads and builds that are kept outside the checkout, so that every clone shares them.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::{env, io};

/// `RGGML_CACHE`, or `~/.cache/rggml`.
pub fn dir() -> Result<PathBuf> {
    match env::var_os("RGGML_CACHE").filter(|dir| !dir.is_empty()) {
        Some(dir) => Ok(path::absolute(dir)?),
        None => Ok(env::home_dir().context("there is no home folder: set RGGML_CACHE")?.join(".cache/rggml")),
    }
}

/// The cache's folder `name`, which `fill` fills unless it has already done so for the same `key`.
pub fn entry(name: &str, key: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = dir()?.join(name);
    ensure(&folder, key, fill)?;
    Ok(folder)
}

/// Like [`entry`], for a folder anywhere.
///
/// The key is written last, so an interrupted fill starts again. Other processes wait for the one that fills.
pub fn ensure(folder: &Path, key: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let stamp = folder.join(".key");
    let is_filled = || fs::read_to_string(&stamp).is_ok_and(|stamped| stamped == key);
    if is_filled() {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if is_filled() {
        return Ok(());
    }
    make_empty(folder)?;
    fill(folder)?;
    Ok(fs::write(stamp, key)?)
}

/// Keeps other runs of xtask away from `path` until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let parent = path.parent().context("nothing to lock")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let lock = File::create(path.with_added_extension("lock"))?;
    if lock.try_lock().is_err() {
        eprintln!("Waiting for another run to finish with {}", path.display());
        lock.lock()?;
    }
    Ok(lock)
}

/// Creates `folder`, or empties it.
pub fn make_empty(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(folder),
    }
    .with_context(|| format!("cannot empty {}", folder.display()))
}

/// A short name for whatever a cached result depends on.
pub fn key(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Every file under `folder`, in order, as its path from there and its content.
pub fn contents(folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push((entry.path().strip_prefix(folder)?.to_owned(), fs::read(entry.path())?));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;

    #[test]
    fn a_folder_is_filled_again_after_a_failure_or_for_a_new_key() {
        let parent = env::temp_dir().join(format!("rggml-cache-{}", std::process::id()));
        let folder = parent.join("entry");
        let write = |name: &'static str| move |folder: &Path| Ok(fs::write(folder.join(name), "")?);

        ensure(&folder, "1", |folder| write("partial")(folder).and_then(|()| bail!("interrupted"))).unwrap_err();
        ensure(&folder, "1", write("first")).unwrap();
        ensure(&folder, "1", write("needless")).unwrap();
        assert_eq!(["partial", "first", "needless"].map(|name| folder.join(name).exists()), [false, true, false]);

        ensure(&folder, "2", write("second")).unwrap();
        assert_eq!(["first", "second"].map(|name| folder.join(name).exists()), [false, true]);
        fs::remove_dir_all(parent).unwrap();
    }
}

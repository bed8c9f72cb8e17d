//! Replaces a file only once its successor is complete.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::process;

/// Writes what `contents` produces to `path`. If that fails, a file that was there is left as it was.
///
/// A symbolic link is followed and kept. A device, a pipe or an open descriptor (`/dev/fd/3`) is written in place.
pub fn write_file<E: From<io::Error>>(
    path: impl AsRef<Path>,
    contents: impl FnOnce(&mut BufWriter<File>) -> Result<(), E>,
) -> Result<(), E> {
    let write = |file| -> Result<File, E> {
        let mut output = BufWriter::new(file);
        contents(&mut output)?;
        Ok(output.into_inner().map_err(|error| error.into_error())?)
    };
    let Some(target) = replaceable(path.as_ref())? else {
        return write(File::create(path)?).map(drop);
    };
    // A rename would go through even if the file is write-protected.
    let permissions = match OpenOptions::new().write(true).open(&target) {
        Ok(old) => Some(old.metadata()?.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    let (file, draft) = Draft::create(&target)?;
    if let Some(permissions) = permissions {
        // Some file systems, such as a phone's shared storage, have no permissions to set.
        file.set_permissions(permissions).ok();
    }
    // A full disk may show only now.
    write(file)?.sync_data()?;
    Ok(draft.rename(&target)?)
}

/// Follows links to the name of a regular or missing file. `None` for anything else.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    // The call above has failed if the links form a loop.
    let mut path = std::path::absolute(path)?;
    loop {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(Some(path)),
        }
    }
}

/// A new file beside the target, which is removed unless it takes the target's place.
struct Draft(Option<PathBuf>);

impl Draft {
    fn create(target: &Path) -> io::Result<(File, Self)> {
        let mut attempt = 0u32;
        loop {
            let path = target.with_file_name(format!(".gguf-{}-{attempt}.tmp", process::id()));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                file => return Ok((file?, Self(Some(path)))),
            }
        }
    }

    fn rename(mut self, target: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|path| fs::rename(path, target))?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            fs::remove_file(path).ok();
        }
    }
}

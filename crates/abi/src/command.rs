//! The command line.

use crate::{headers, import, release, root, write_if_changed};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Parser)]
pub enum Command {
    /// Describes a release from its headers in a file, and prints the file's path
    Import {
        /// A package, or the folder of its ggml
        folder: PathBuf,
        /// The release's name [default: from the package.json around it]
        #[arg(long)]
        name: Option<String>,
        /// Where the file goes [default: abi/]
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Writes our C headers for a release
    Headers {
        /// A name in abi/, or the path of an imported file
        release: String,
        folder: PathBuf,
    },
    /// Writes the header that tells the C tests what a release lacks
    #[command(hide = true)]
    TestHeader { release: String, file: PathBuf },
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            Command::Import { folder, name, out } => {
                let release = import::import(folder, name.as_deref())?;
                import::warning(&release).inspect(|text| eprintln!("warning: {text}"));
                let path = out.clone().unwrap_or(root().join("abi")).join(format!("{}.toml", release.name));
                write_if_changed(&path, &import::toml(&release))?;
                println!("{}", path.display());
                Ok(())
            }
            Command::Headers { release: name, folder } => headers::write(&headers::public(&release(name)?)?, folder),
            Command::TestHeader { release: name, file } => {
                write_if_changed(file, &headers::for_tests(&release(name)?)?)
            }
        }
    }
}

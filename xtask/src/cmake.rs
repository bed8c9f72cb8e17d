//! The checkout's own CMake project, built in its target folder.

use crate::command::{Run, as_a_user};
use crate::system::{self, CLANG, CMAKE, LLVM, NINJA};
use crate::{cache, library, machine, macos_sdk};
use anyhow::{Context, Result};
use rggml_codegen::Release;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A release, for the host or for a target that has a file in `cmake/toolchains/`.
pub struct Build<'a> {
    pub release: &'a Release,
    pub target: Option<&'a str>,
}

impl Build<'_> {
    pub fn dir(&self) -> PathBuf {
        library::target_dir().join("cmake").join(self.target.unwrap_or("host")).join(&self.release.name)
    }

    /// Configures with these further settings, and builds `goals`. Settings from an earlier call stay.
    pub fn make(&self, settings: &[String], goals: &[&str]) -> Result<()> {
        system::require(&[CMAKE, NINJA])?;
        let _lock = cache::lock(&library::target_dir().join(if self.target.is_some() { "cross" } else { "rggml" }))?;
        let mut configure = Command::new("cmake");
        configure.args(["-G", "Ninja", "-S"]).arg(crate::root()).arg("-B").arg(self.dir());
        configure.arg("-DRGGML_CARGO_PROFILE=release").args(settings);
        match self.release.sources.as_ref().filter(|_| !library::abi_file(self.release).exists()) {
            Some(folder) => configure.arg("-DRGGML_ABI=").arg(setting("RGGML_HEADERS", folder)),
            None => configure.arg("-DRGGML_HEADERS=").arg(format!("-DRGGML_ABI={}", self.release.name)),
        };
        configure.arg(format!("-DRGGML_ABI_TOOL={}", abi_tool()?));
        let mut build = match self.target {
            None => {
                configure.arg(setting("RGGML_CARGO_TARGET_DIR", &library::target_dir()));
                as_a_user("cmake")
            }
            Some(target) => {
                // Another compiler would rebuild the host's build scripts and macros.
                configure.arg(setting("RGGML_CARGO_TARGET_DIR", &machine::cross_dir(target)));
                configure.arg(setting("RGGML_CARGO", &machine::cross_cargo(target)?));
                configure.args(cross_settings(target)?);
                machine::building_for(target, "cmake")?
            }
        };
        if self.target == Some(machine::MACOS) {
            configure.envs(macos_sdk::environment()?);
        }
        configure.read()?;
        build.arg("--build").arg(self.dir()).arg("--target").args(goals).run()
    }

    /// Builds the static library, and returns its path.
    pub fn archive(&self) -> Result<PathBuf> {
        let compiler = Command::new(self.rustc()?).arg("--version").read()?;
        let scripts = ["CMakeLists.txt", "cmake", "packaging/c"].map(|path| cache::contents(&crate::root().join(path)));
        let key = cache::key((library::build_key()?, compiler, scripts.into_iter().collect::<Result<Vec<_>>>()?));
        cache::ensure(&self.dir().join("built"), &key, |_| self.make(&[], &["rggml"]))?;
        Ok(self.dir().join(format!("lib/lib{}.a", self.release.library)))
    }

    /// The compiler that builds it.
    pub fn rustc(&self) -> Result<PathBuf> {
        self.target.map_or(Ok("rustc".into()), |target| Ok(machine::cross_cargo(target)?.with_file_name("rustc")))
    }

    /// Installs all that has been built.
    pub fn install(&self, prefix: &Path) -> Result<()> {
        Command::new("cmake").arg("--install").arg(self.dir()).arg("--prefix").arg(prefix).read().map(drop)
    }

    /// Installs what has been built, but for the plain layout, in which only one release fits.
    pub fn install_package(&self, prefix: &Path) -> Result<()> {
        let mut install = Command::new("cmake");
        install.arg("--install").arg(self.dir()).args(["--component", "package", "--prefix"]).arg(prefix);
        install.read().map(drop)
    }
}

/// Gets the C compiler and the linker for `target`, and returns the settings that name them.
pub fn cross_settings(target: &str) -> Result<Vec<String>> {
    let is_mac = cfg!(target_os = "macos");
    if is_mac && target.contains("android") {
        return ndk_settings(target);
    }
    if !is_mac && !target.contains("-unknown-linux-") && target != machine::WINDOWS {
        system::require(&[CLANG, LLVM])?;
    }
    let mut settings = vec![setting("CMAKE_TOOLCHAIN_FILE", &machine::toolchain_file(target))];
    if target.contains("apple") {
        settings.push(setting("RGGML_APPLE_LINKER", &machine::apple_linker()?));
    }
    Ok(settings)
}

/// Xcode has no tools for ELF.
fn ndk_settings(target: &str) -> Result<Vec<String>> {
    let ndk = std::env::var_os("ANDROID_NDK_HOME").context("on macOS, ANDROID_NDK_HOME must name the NDK")?;
    let abi = match target.split('-').next() {
        Some("aarch64") => "arm64-v8a",
        Some("armv7") => "armeabi-v7a",
        Some("i686") => "x86",
        _ => "x86_64",
    };
    let toolchain = setting("CMAKE_TOOLCHAIN_FILE", &Path::new(&ndk).join("build/cmake/android.toolchain.cmake"));
    Ok(vec![toolchain, format!("-DANDROID_ABI={abi}"), "-DANDROID_PLATFORM=21".into(), "-DRGGML_SHARED=OFF".into()])
}

pub fn setting(name: &str, path: &Path) -> String {
    format!("-D{name}={}", path.display())
}

/// This program has the importer's commands, which spares building that.
pub fn abi_tool() -> Result<String> {
    Ok(format!("{};abi", std::env::current_exe()?.display()))
}

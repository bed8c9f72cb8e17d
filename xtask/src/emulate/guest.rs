//! The emulated computer's CD and disks.

use crate::cache;
use crate::command::{Run, announce};
use crate::debian::{self, Archive};
use crate::system::{self, Tool};
use anyhow::{Context, Result, bail};
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const CD: &str = "boot.iso";
pub const INPUT_DISK: &str = "input.img";
pub const OUTPUT_DISK: &str = "output.img";
/// Bochs wants disks of whole cylinders, each with 16 heads of 63 sectors.
const CYLINDER_BYTES: u64 = 16 * 63 * 512;

const BOOT_LOADER: [&str; 2] = ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"];
const BUSYBOX: &str = "/bin/busybox";

const TOOLS: &[Tool] = &[
    Tool { probe: &["ls", BOOT_LOADER[0], BOOT_LOADER[1]], packages: &["isolinux", "syslinux-common"] },
    Tool { probe: &[BUSYBOX, "true"], packages: &["busybox-static"] },
    Tool { probe: &["/sbin/depmod", "--version"], packages: &["kmod"] },
    Tool { probe: &["xorriso", "-version"], packages: &["xorriso"] },
    Tool { probe: &["xz", "--version"], packages: &["xz-utils"] },
];

const KERNEL_OPTIONS: &[&str] = &[
    "initrd=initrd console=ttyS0,115200 loglevel=1",
    // A panic ends in a triple fault, which ends Bochs.
    "panic=-1 reboot=triple",
    // Features that we don't need, and that Linux may trip over in Bochs.
    "noxsaves clearcpuid=xsaves,xsavec,fsrm,pku",
    // Work that only slows the boot.
    "nokaslr mitigations=off lpj=400000 tsc=reliable cryptomgr.notests init_on_alloc=0 audit=0",
];

const EXIT_MARK: &str = "emulated exit code ";

/// Where the commands' standard output goes.
#[derive(Clone, Copy)]
pub enum Output {
    Shown,
    Kept,
}

/// Writes a CD and disks into `folder`, on which `commands` run until one fails.
pub fn write_media(folder: &Path, commands: &[Command], output: Output) -> Result<()> {
    system::require(TOOLS)?;
    let files = folder.join("files");
    let lines = commands.iter().map(|command| add_command(&files, command)).collect::<Result<Vec<_>>>()?;
    Command::new("tar").args(["--dereference", "-C", "files", "-cf", INPUT_DISK, "."]).current_dir(folder).read()?;
    let input = File::options().write(true).open(folder.join(INPUT_DISK))?;
    input.set_len(input.metadata()?.len().next_multiple_of(CYLINDER_BYTES))?;
    File::create(folder.join(OUTPUT_DISK))?.set_len(2000 * CYLINDER_BYTES)?;

    let redirection = match output {
        Output::Shown => "",
        Output::Kept => "> /output",
    };
    // BusyBox's shell runs its other programs without their being installed.
    let init = format!(
        "#!{BUSYBOX} sh
        {BUSYBOX} mkdir -p /dev /proc /sys /tmp; {BUSYBOX} mount -t proc proc /proc
        mount -t devtmpfs dev /dev; mount -t sysfs sys /sys
        stty -onlcr
        for module in /modules/*.ko; do insmod $module; done
        disk() {{ ls /sys/bus/scsi/devices/0:0:$1:0/block 2> /dev/null; }}
        for attempt in $(seq 100); do [ -b /dev/$(disk 0) -a -b /dev/$(disk 1) ] || sleep 0.1; done
        touch /output
        tar -xf /dev/$(disk 0) && ({}) {redirection} && tar -cf /dev/$(disk 1) output && sync
        echo {EXIT_MARK}$?
        # stty waits until the serial port has sent everything.
        stty onlcr
        echo 0 > /proc/sys/kernel/printk
        reboot -f\n",
        lines.join(" && ")
    );
    write_cd(folder, &init)
}

/// The exit code in the serial port's output.
pub fn exit_code(output: &str) -> Option<u8> {
    output.rsplit_once(EXIT_MARK)?.1.lines().next()?.trim().parse().ok()
}

pub fn kept_output(folder: &Path) -> Result<Vec<u8>> {
    Command::new("tar").args(["--to-stdout", "-xf", OUTPUT_DISK]).current_dir(folder).read_bytes()
}

fn write_cd(folder: &Path, init: &str) -> Result<()> {
    let (root, disc, kernel) = (folder.join("root"), folder.join("disc"), kernel()?);
    fs::create_dir_all(root.join("bin"))?;
    fs::create_dir(&disc)?;
    fs::write(root.join("init"), init)?;
    fs::copy(BUSYBOX, root.join("bin/busybox"))?;
    Command::new("cp").arg("-r").arg(kernel.join("modules")).arg(&root).read()?;
    let pack = format!("chmod +x init && find . | {BUSYBOX} cpio -o -H newc > ../disc/initrd");
    Command::new("sh").args(["-c", &pack]).current_dir(&root).read()?;

    let linux = env::var_os("RGGML_KERNEL").map_or(kernel.join("linux"), PathBuf::from);
    fs::copy(&linux, disc.join("linux")).with_context(|| format!("cannot copy {}", linux.display()))?;
    Command::new("cp").args(BOOT_LOADER).arg(&disc).read()?;
    fs::write(disc.join("isolinux.cfg"), format!("default linux {}\n", KERNEL_OPTIONS.join(" ")))?;
    let master = "-as mkisofs -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc -o";
    Command::new("xorriso").args(master.split(' ')).arg(CD).current_dir(folder).read().map(drop)
}

/// A folder with Debian's kernel for virtual machines, which has few drivers and unpacks fast, as `linux`. Beside it,
/// `modules/` has the disks' drivers in the order in which they load.
fn kernel() -> Result<PathBuf> {
    const PACKAGE: &str = "linux-image-cloud-amd64";
    cache::entry("linux", &cache::key((debian::SUITE, PACKAGE)), |folder| {
        announce(format!("Downloading {PACKAGE}"));
        let (archive, files) = (Archive::open()?, tempfile::tempdir()?);
        let package = archive.dependency(PACKAGE)?;
        let (version, root) = (package.trim_start_matches("linux-image-"), files.path().join("usr"));
        archive.unpack(&package, files.path())?;
        fs::copy(files.path().join(format!("boot/vmlinuz-{version}")), folder.join("linux"))?;

        Command::new("/sbin/depmod").arg("--basedir").arg(&root).arg(version).read()?;
        let mut modprobe = Command::new("/sbin/modprobe");
        modprobe.args(["--show-depends", "--set-version", version, "--dirname"]).arg(&root);
        let mut modules: Vec<&str> = Vec::new();
        let listing = modprobe.args(["--all", "ata_piix", "sd_mod"]).read()?;
        fs::create_dir(folder.join("modules"))?;
        for module in listing.lines().filter_map(|line| line.strip_prefix("insmod ")).map(str::trim) {
            if !modules.contains(&module) {
                let unpacked = Command::new("xz").args(["--decompress", "--stdout", module]).read_bytes()?;
                fs::write(folder.join(format!("modules/{:02}.ko", modules.len())), unpacked)?;
                modules.push(module);
            }
        }
        Ok(())
    })
}

/// Links a command's files into `root`, and returns its line for the guest's shell.
///
/// They are the program, the libraries that it loads here, the library that `RGGML_ORACLE` names, and any file that an
/// argument names by its absolute path.
fn add_command(root: &Path, command: &Command) -> Result<String> {
    let mut variables: Vec<_> =
        command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
    let (program, mut library_dirs) = add_program(root, Path::new(command.get_program()), &variables)?;
    if let Some((_, oracle)) = variables.iter_mut().find(|(name, _)| name == "RGGML_ORACLE") {
        let (path, dirs) = add_program(root, Path::new(oracle), &[])?;
        *oracle = path.into();
        library_dirs.extend(dirs);
    }
    variables.push(("LD_LIBRARY_PATH".into(), env::join_paths(library_dirs)?));
    for file in command.get_args().map(Path::new).filter(|path| path.is_absolute() && path.is_file()) {
        add_file(root, file)?;
    }

    let words: Vec<_> = (variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())))
        .chain([program.display().to_string()])
        .chain(command.get_args().map(|word| word.display().to_string()))
        .collect();
    Ok(format!("env {}", shlex::try_join(words.iter().map(String::as_str))?))
}

/// Adds a program and its libraries. Returns its absolute path, and the folders of the libraries.
fn add_program(root: &Path, program: &Path, variables: &[(OsString, OsString)]) -> Result<(PathBuf, Vec<PathBuf>)> {
    let path = add_file(root, program)?;
    // This fails for a static program, which needs nothing.
    let listing = Command::new("ldd").arg(&path).envs(variables.iter().cloned()).read().unwrap_or_default();
    let mut dirs = Vec::new();
    for line in listing.lines() {
        let target = line.split_once(" => ").map_or(line, |(_, target)| target).trim();
        match target.rsplit_once(" (") {
            Some((library, _)) if library.contains('/') => {
                dirs.extend(add_file(root, library.as_ref())?.parent().map(Path::to_owned))
            }
            None if target == "not found" => bail!("{}: {}", program.display(), line.trim()),
            _ => {}
        }
    }
    dirs.dedup();
    Ok((path, dirs))
}

/// Gives a file the same absolute path under `root` that it has here, and returns that path.
fn add_file(root: &Path, file: &Path) -> Result<PathBuf> {
    let target = file.canonicalize().with_context(|| format!("cannot find {}", file.display()))?;
    let absolute = std::path::absolute(file)?;
    let link = root.join(absolute.strip_prefix("/")?);
    fs::create_dir_all(link.parent().context("a file lies in a folder")?)?;
    if !link.exists() {
        std::os::unix::fs::symlink(target, link)?;
    }
    Ok(absolute)
}

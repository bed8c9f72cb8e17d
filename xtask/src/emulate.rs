//! Runs programs on an emulated Tiger Lake, for the AVX-512 kernels on machines that lack AVX-512.
//!
//! QEMU and Valgrind stop at AVX2, so Bochs boots Debian's kernel from a CD image. The guest has no network and no
//! disk: its files are in the initramfs, and it answers on the serial port.

use crate::cache;
use crate::command::{Run, announce};
use crate::system::{self, Tool};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

const BOOT_LOADER: [&str; 2] = ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"];
const BUSYBOX: &str = "/bin/busybox";

const TOOLS: &[Tool] = &[
    Tool {
        probe: &["sh", "-c", "ls /usr/lib/*/bochs/plugins/libbx_term_gui.so /usr/share/bochs/VGABIOS-lgpl-latest"],
        packages: &["bochs", "bochs-term", "bochsbios", "vgabios"],
    },
    Tool { probe: &["ls", BOOT_LOADER[0], BOOT_LOADER[1]], packages: &["isolinux", "syslinux-common"] },
    Tool { probe: &[BUSYBOX, "true"], packages: &["busybox-static"] },
    Tool { probe: &["xorriso", "-version"], packages: &["xorriso"] },
];

const MACHINE: &str = "\
cpu: model=tigerlake, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
display_library: term
clock: sync=none
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
";

const KERNEL_OPTIONS: &[&str] = &[
    "initrd=initrd console=ttyS0,115200 loglevel=1",
    // A panic ends in a triple fault, which ends Bochs.
    "panic=-1 reboot=triple",
    // Features that we don't need, and that Linux may trip over in Bochs 2.7.
    "noxsaves clearcpuid=xsaves,xsavec,fsrm,pku",
    // Work that only slows the boot.
    "nokaslr mitigations=off lpj=400000 tsc=reliable cryptomgr.notests init_on_alloc=0 audit=0",
];

const EXIT_MARK: &str = "emulated exit code ";
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// `cargo xtask emulate`: runs one command line with our `RGGML_*` variables, and returns its exit code.
pub fn command_line(words: &[OsString]) -> Result<u8> {
    let (program, arguments) = words.split_first().context("name a program to run")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RGGML_")));
    run(&[command])
}

/// Runs `commands` in one boot until one fails, shows their output, and returns the last exit code.
///
/// The guest gets each program, the libraries that it loads here, and the library that `RGGML_ORACLE` names.
pub fn run(commands: &[Command]) -> Result<u8> {
    system::require(TOOLS)?;
    let scratch = tempfile::tempdir()?;
    let [root, disc] = ["root", "disc"].map(|name| scratch.path().join(name));
    fill_root(&root, commands)?;

    copy(&kernel()?, &disc.join("linux"))?;
    Command::new("cp").args(BOOT_LOADER).arg(&disc).read()?;
    fs::write(disc.join("isolinux.cfg"), format!("default linux {}\n", KERNEL_OPTIONS.join(" ")))?;
    let pack = format!("chmod +x init && find . | {BUSYBOX} cpio -o -H newc > ../disc/initrd");
    Command::new("sh").args(["-c", &pack]).current_dir(&root).read()?;
    let master = "-as mkisofs -o boot.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc";
    Command::new("xorriso").args(master.split(' ')).current_dir(&scratch).read()?;

    announce("Booting an emulated CPU with AVX-512");
    let output = boot(scratch.path())?;
    match output.rsplit_once(EXIT_MARK).and_then(|(_, rest)| rest.lines().next()?.trim().parse().ok()) {
        Some(code) => Ok(code),
        None => bail!("the emulator stopped before the program did; its logs are in {}", scratch.keep().display()),
    }
}

/// Debian's kernel for virtual machines, which has few drivers and unpacks fast. It is not installed.
fn kernel() -> Result<PathBuf> {
    const PACKAGE: &str = "linux-image-cloud-amd64";
    if let Some(path) = env::var_os("RGGML_KERNEL") {
        return Ok(path.into());
    }
    let folder = cache::entry("kernel", PACKAGE, |folder| {
        announce(format!("Downloading {PACKAGE}"));
        let fetch = format!(
            "apt-get download $(apt-cache depends {PACKAGE} | sed -n 's/.*Depends: //p') &&
             dpkg-deb --fsys-tarfile linux-image*.deb | tar -xO --wildcards './boot/vmlinuz*' > linux && rm *.deb"
        );
        let fetched = Command::new("sh").args(["-c", &fetch]).current_dir(folder).read();
        fetched.map(drop).context("no kernel from Debian: run `apt-get update`, or set RGGML_KERNEL to a vmlinuz")
    })?;
    Ok(folder.join("linux"))
}

/// Puts the commands' files under `root`, at the paths that they have here, with an `init` that runs them.
fn fill_root(root: &Path, commands: &[Command]) -> Result<()> {
    let mut lines = Vec::new();
    add_program(root, Path::new(BUSYBOX), &[])?;
    for command in commands {
        let mut variables: Vec<_> =
            command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
        let (program, mut library_dirs) = add_program(root, Path::new(command.get_program()), &variables)?;
        if let Some((_, oracle)) = variables.iter_mut().find(|(name, _)| name == "RGGML_ORACLE") {
            let (path, dirs) = add_program(root, Path::new(oracle), &[])?;
            *oracle = path.into();
            library_dirs.extend(dirs);
        }
        variables.push(("LD_LIBRARY_PATH".into(), env::join_paths(library_dirs)?));

        let words: Vec<_> = (variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())))
            .chain([program.display().to_string()])
            .chain(command.get_args().map(|word| word.display().to_string()))
            .collect();
        lines.push(format!("{BUSYBOX} env {}", shlex::try_join(words.iter().map(String::as_str))?));
    }
    let init = format!(
        "#!{BUSYBOX} sh
        {BUSYBOX} mkdir -p /dev /proc /sys /tmp
        {BUSYBOX} mount -t devtmpfs dev /dev; {BUSYBOX} mount -t proc proc /proc; {BUSYBOX} mount -t sysfs sys /sys
        {BUSYBOX} stty -onlcr
        {}
        echo {EXIT_MARK}$?
        # stty waits until the serial port has sent everything.
        {BUSYBOX} stty onlcr
        echo 0 > /proc/sys/kernel/printk
        {BUSYBOX} reboot -f\n",
        lines.join(" && ")
    );
    Ok(fs::write(root.join("init"), init)?)
}

/// Copies a program and its libraries. Returns its absolute path, and the folders of the libraries.
fn add_program(root: &Path, program: &Path, variables: &[(OsString, OsString)]) -> Result<(PathBuf, Vec<PathBuf>)> {
    let add = |path: &Path| -> Result<PathBuf> {
        let absolute = std::path::absolute(path)?;
        copy(path, &root.join(absolute.strip_prefix("/")?))?;
        Ok(absolute)
    };
    let path = add(program)?;
    // This fails for a static program, which needs nothing.
    let listing = Command::new("ldd").arg(&path).envs(variables.iter().cloned()).read().unwrap_or_default();
    let mut dirs = Vec::new();
    for line in listing.lines() {
        let target = line.split_once(" => ").map_or(line, |(_, target)| target).trim();
        match target.rsplit_once(" (") {
            Some((library, _)) if library.contains('/') => {
                dirs.extend(add(library.as_ref())?.parent().map(Path::to_owned))
            }
            None if target == "not found" => bail!("{}: {}", program.display(), line.trim()),
            _ => {}
        }
    }
    dirs.dedup();
    Ok((path, dirs))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file lies in a folder")?)?;
    fs::copy(from, to).map(drop).with_context(|| format!("cannot copy {}", from.display()))
}

/// Runs Bochs in `folder` until the guest ends, and returns the guest's output, which it also shows as it comes.
fn boot(folder: &Path) -> Result<String> {
    fs::write(folder.join("bochsrc"), MACHINE)?;
    // Debian's Bochs starts in its debugger.
    fs::write(folder.join("debugger"), "continue\n")?;
    let mut serial = File::create_new(folder.join("serial"))?;
    let console = File::create(folder.join("console.log"))?;
    let mut bochs = Command::new("bochs-bin")
        .args(["-q", "-f", "bochsrc", "-rc", "debugger"])
        .env("TERM", "vt100")
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(console.try_clone()?)
        .stderr(console)
        .spawn()?;

    let start = Instant::now();
    let mut output = Vec::new();
    loop {
        let ended = bochs.try_wait()?.is_some();
        let shown = output.len();
        serial.read_to_end(&mut output)?;
        io::stdout().write_all(&output[shown..])?;
        if ended {
            return Ok(String::from_utf8_lossy(&output).into_owned());
        }
        if start.elapsed() > TIME_LIMIT {
            bochs.kill()?;
        }
        thread::sleep(Duration::from_millis(200));
    }
}

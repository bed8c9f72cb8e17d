//! Builds and runs Bochs.

use super::guest::{CD, INPUT_DISK, OUTPUT_DISK};
use crate::cache;
use crate::command::{Run, announce};
use crate::debian::{self, Archive};
use crate::system::{self, CXX, MAKE};
use anyhow::Result;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const CONFIGURATION: &str = "--with-nogui --disable-docbook --disable-readline --disable-plugins \
    --enable-x86-64 --enable-avx --enable-evex --enable-pci --enable-cdrom --enable-all-optimizations CXXFLAGS=-O2";

/// In a gather, the top bit of the field `vvv` belongs to the index register. Bochs leaves it there, and then takes a
/// gather through zmm16 to zmm31 for an illegal instruction. This `sed` script clears it.
const GATHER_FIX: [&str; 2] = ["/setSibIndex(.*vvv & 0x10/a vvv &= 0xf;", "cpu/decoder/fetchdecode32.cc"];

const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// The folder with the program `bochs` and its firmware.
///
/// Version 3.0 has AVX-VNNI, and rounds to F16 correctly. Debian's build of it needs the newest system libraries, and
/// its debugger slows every instruction, so we build the sources.
pub fn get() -> Result<PathBuf> {
    cache::entry("bochs", &cache::key((debian::SUITE, CONFIGURATION, GATHER_FIX)), |folder| {
        system::require(&[CXX, MAKE])?;
        announce("Building Bochs");
        let (archive, sources) = (Archive::open()?, tempfile::tempdir()?);
        archive.unpack("bochsbios", folder)?;
        archive.unpack("vgabios", folder)?;
        archive.unpack_sources("bochs", sources.path())?;
        Command::new("sed").arg("--in-place").args(GATHER_FIX).current_dir(&sources).read()?;
        Command::new("sh").arg("configure").args(CONFIGURATION.split(' ')).current_dir(&sources).read()?;
        let jobs = format!("--jobs={}", thread::available_parallelism()?);
        Command::new("make").args([&jobs, "bochs"]).current_dir(&sources).read()?;
        Ok(fs::copy(sources.path().join("bochs"), folder.join("bochs")).map(drop)?)
    })
}

/// Boots the media in `folder` on the CPU `model`, and returns the serial port's output, which it shows as it comes.
pub fn run(emulator: &Path, model: &str, folder: &Path) -> Result<String> {
    let machine = format!(
        "cpu: model={model}, ips=200000000, reset_on_triple_fault=0
        memory: guest=2048, host=2048
        romimage: file=$BXSHARE/bochs/BIOS-bochs-latest, options=fastboot
        vgaromimage: file=$BXSHARE/vgabios/vgabios.bin
        clock: sync=none
        ata0-master: type=disk, path={INPUT_DISK}
        ata0-slave: type=disk, path={OUTPUT_DISK}
        ata1-master: type=cdrom, path={CD}, status=inserted
        boot: cdrom
        com1: enabled=1, mode=file, dev=serial
        speaker: enabled=0
        log: bochs.log
        panic: action=fatal\n"
    );
    fs::write(folder.join("bochsrc"), machine)?;
    let mut serial = File::create_new(folder.join("serial"))?;
    let console = File::create(folder.join("console.log"))?;
    let mut bochs = Command::new(emulator.join("bochs"))
        .args(["-q", "-f", "bochsrc"])
        .env("BXSHARE", emulator.join("usr/share"))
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

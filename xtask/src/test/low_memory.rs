//! However little memory a consumer has, it ends at once: with its result, or with the cause in its log.

use super::{Options, Tally, memory};
use crate::command::command_line;
use anyhow::{Result, bail, ensure};
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Limits on the address space, in MiB. The system needs the first to load the program.
const LEAST: u64 = 20;
const MOST: u64 = 1000;
/// Many times what a whole run takes.
const PATIENCE: Duration = Duration::from_secs(60);

/// The words in which we, the consumers and the system say that memory is short.
const CAUSES: [&str; 4] = ["memory", "bad_alloc", "failed to allocate", "Resource temporarily unavailable"];

/// After it has logged this, whisper.cpp frees a batch that it never initialised, which may crash on any ggml.
const BEFORE_WHISPERS_OWN_CRASH: &str = "whisper_kv_cache_init() failed";

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let step = if options.all_cases { 1 } else { 10 };
    for (model, run) in memory::short_runs(options)? {
        tally.measure(&format!("{model} in ever more address space"), || sweep(&run, step));
    }
    Ok(())
}

fn sweep(program: &Command, step: usize) -> Result<String> {
    for (failures, mebibytes) in (LEAST..MOST).step_by(step).enumerate() {
        let (status, log) = run_within(program, mebibytes)?;
        if status.success() {
            ensure!(failures > 0, "it needs under {LEAST} MiB, so nothing was tested");
            return Ok(format!("{failures} runs gave their cause, and {mebibytes} MiB is enough"));
        }
        let has_crashed =
            status.signal().is_some_and(|signal| signal != libc::SIGABRT) && !log.contains(BEFORE_WHISPERS_OWN_CRASH);
        let has_cause = CAUSES.iter().any(|cause| log.contains(cause));
        ensure!(
            has_cause && !has_crashed,
            "in {mebibytes} MiB `{}` ended with {status}:\n{log}",
            command_line(program)
        );
    }
    bail!("it fails even in {MOST} MiB")
}

/// How the program ended, and its log.
fn run_within(program: &Command, mebibytes: u64) -> Result<(ExitStatus, String)> {
    let (mut limited, mut log) = (Command::new(program.get_program()), tempfile::tempfile()?);
    limited.args(program.get_args()).envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.env_remove("LM_GGML_NO_BACKTRACE").env_remove("WSP_GGML_NO_BACKTRACE");
    limited.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    let set_limits = move || {
        [(libc::RLIMIT_AS, mebibytes << 20), (libc::RLIMIT_CORE, 0)].into_iter().try_for_each(|(resource, limit)| {
            // SAFETY: the call only reads the struct.
            let result = unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
            if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    };
    // SAFETY: the closure takes no lock and allocates nothing.
    let mut child = unsafe { limited.pre_exec(set_limits) }.spawn()?;
    let start = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(5)),
            None => {
                child.kill()?;
                child.wait()?;
                bail!("in {mebibytes} MiB `{}` hangs", command_line(program));
            }
        }
    };
    let mut text = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut text)?;
    Ok((status, String::from_utf8_lossy(&text).into_owned()))
}

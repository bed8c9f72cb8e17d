//! `RGGML_PROFILE`: where the time goes, by op and shape, and as a trace that Perfetto opens.

use crate::core::abi::Op;
use crate::core::graph::Tensor;
use crate::core::report::{lock, log};
use crate::core::system;
use rggml_cpu::{Graph, Timing};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, mem, process};

struct Profile {
    began: Instant,
    totals: BTreeMap<(String, &'static str), Totals>,
    trace: Option<BufWriter<File>>,
}

#[derive(Default)]
struct Totals {
    calls: u64,
    time: Duration,
    operations: u64,
    bytes: u64,
}

static PROFILE: LazyLock<Option<Mutex<Profile>>> = LazyLock::new(|| {
    let setting = env::var_os("RGGML_PROFILE").filter(|value| !value.is_empty() && value != "0")?;
    let path = Some(Path::new(&setting)).filter(|_| setting != "1");
    let trace = path.and_then(|path| {
        start_trace(path)
            .inspect_err(|error| log!(Error, "RGGML_PROFILE: cannot write {}: {error}", path.display()))
            .ok()
    });
    extern "C" fn at_exit() {
        report();
    }
    // SAFETY: the handler takes no argument and does not unwind.
    unsafe { libc::atexit(at_exit) };
    Some(Mutex::new(Profile { began: Instant::now(), totals: BTreeMap::new(), trace }))
});

pub fn is_on() -> bool {
    PROFILE.is_some()
}

/// Adds the steps of one graph, whose nodes came from `origins`. It was lowered, and then planned, between the `times`.
pub fn record(graph: &Graph, origins: &[Tensor], times: [Instant; 3], timings: &[Timing]) {
    let Some(mut profile) = PROFILE.as_ref().map(lock) else { return };
    let Profile { began, totals, trace } = &mut *profile;
    let mut traced = Ok(());
    let mut add = |step: String, result: Option<Tensor>, timing: &Timing| {
        if let (Some(trace), Ok(())) = (trace.as_mut(), &traced) {
            traced = write_event(trace, &step, result, timing, *began);
        }
        let totals = totals.entry((step, timing.kernel)).or_default();
        totals.calls += 1;
        totals.time += timing.duration;
        totals.operations += timing.operations(graph);
        totals.bytes += timing.bytes(graph);
    };
    for (stage, start, end) in [("LOWER", times[0], times[1]), ("PLAN", times[1], times[2])] {
        add(stage.to_owned(), None, &Timing { nodes: Default::default(), kernel: "-", start, duration: end - start });
    }
    for timing in timings {
        let nodes = &Vec::from_iter(timing.nodes.iter().map(|&index| origins[index]));
        add(describe(nodes), nodes.last().copied(), timing);
    }
    // An app may be killed and never exit, so the trace is complete after every graph.
    if let Err(error) = traced.and_then(|()| trace.as_mut().map_or(Ok(()), Write::flush)) {
        *trace = None;
        drop(profile);
        log!(Error, "RGGML_PROFILE: the trace is cut short: {error}");
    }
}

/// Prints what has been recorded since the last report, the slowest first.
pub fn report() {
    let Some(profile) = PROFILE.as_ref() else { return };
    let mut rows: Vec<_> = mem::take(&mut lock(profile).totals).into_iter().collect();
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.time));
    let all = rows.iter().map(|(_, totals)| totals.time).sum::<Duration>().as_secs_f64();
    let mut table = format!("rggml profile: {:.1} ms on {}\n", all * 1e3, super::features::isa().name());
    table += "       ms  share    calls    GOP/s    GB/s  kernel                step\n";
    for ((step, kernel), Totals { calls, time, operations, bytes }) in rows {
        let time = time.as_secs_f64();
        let rate =
            |amount: u64| if amount == 0 { "-".to_owned() } else { format!("{:.1}", amount as f64 / time / 1e9) };
        let (milliseconds, share, operations, bytes) = (time * 1e3, 100.0 * time / all, rate(operations), rate(bytes));
        table +=
            &format!("{milliseconds:9.2} {share:5.1}% {calls:8} {operations:>8} {bytes:>7}  {kernel:20}  {step}\n");
    }
    // The application's log callback may be gone by the time that the process exits.
    let _ = io::stderr().write_all(table.as_bytes());
}

/// The ops, and the operands of the product or else the first op: `MUL_MAT q4_0 2048x512, f32 2048x32`.
fn describe(nodes: &[Tensor]) -> String {
    let ops: Vec<_> = nodes.iter().map(|node| node.op_description().to_string_lossy()).collect();
    let operand = |tensor: Tensor| {
        let shape = tensor.shape();
        let rank = shape.iter().rposition(|&len| len != 1).unwrap_or(0) + 1;
        format!("{} {}", tensor.ty(), shape[..rank].iter().map(i64::to_string).collect::<Vec<_>>().join("x"))
    };
    let main = nodes.iter().find(|node| matches!(node.op(), Op::MulMat | Op::MulMatId)).unwrap_or(&nodes[0]);
    format!("{} {}", ops.join("+"), main.sources().take(2).map(operand).collect::<Vec<_>>().join(", "))
}

/// The trace is a JSON array of events, whose closing bracket the format lets us leave out.
fn start_trace(path: &Path) -> io::Result<BufWriter<File>> {
    let mut trace = BufWriter::new(File::create(path)?);
    write!(trace, r#"[{{"ph":"M","pid":{},"name":"process_name","args":{{"name":"rggml"}}}}"#, process::id())?;
    Ok(trace)
}

fn write_event(
    trace: &mut impl Write,
    step: &str,
    result: Option<Tensor>,
    timing: &Timing,
    began: Instant,
) -> io::Result<()> {
    let microseconds = |duration: Duration| duration.as_secs_f64() * 1e6;
    let (start, duration) = (microseconds(timing.start - began), microseconds(timing.duration));
    let (process, thread) = (process::id(), system::thread_number());
    write!(trace, ",\n{{\"ph\":\"X\",\"pid\":{process},\"tid\":{thread},\"ts\":{start:.3},\"dur\":{duration:.3},")?;
    write!(trace, "\"name\":\"{step}\",\"args\":{{\"kernel\":\"{}\",\"tensor\":\"", timing.kernel)?;
    // The name comes from the application or from a model file.
    for unit in result.map_or(String::new(), |result| result.name().to_string()).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'"' && byte != b'\\' => trace.write_all(&[byte])?,
            _ => write!(trace, "\\u{unit:04x}")?,
        }
    }
    trace.write_all(b"\"}}")
}

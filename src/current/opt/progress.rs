//! The progress bar.

use super::{Phase, Results, Training};
use crate::core::system::now;
use std::fmt;
use std::io::{self, Write};

/// Microseconds, shown as hours, minutes and seconds.
pub(super) struct Clock(pub i64);

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0 / 1_000_000;
        write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}

/// Writes to stderr in one piece. `eprint!` would panic if that is closed.
pub(super) fn print(text: fmt::Arguments) {
    io::stderr().write_all(text.to_string().as_bytes()).ok();
}

/// Redraws one line of stderr, and ends it after the last batch.
pub fn show_progress(trainer: &Training, phase: Phase, result: Option<&Results>) {
    const CELLS: i64 = 8;
    const EIGHTHS: [char; 9] = [' ', '▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];
    let Phase { is_training, done, batches, start } = phase;
    let filled = 8 * CELLS * done / batches.max(1);
    let bar: String = (0..CELLS).map(|cell| EIGHTHS[(filled - 8 * cell).clamp(0, 8) as usize]).collect();
    let batch_len = trainer.model().map_or(0, |model| model.inputs.dim(1));
    let measures = result.map_or(String::new(), |result| {
        let (loss, accuracy) = (result.loss(), result.accuracy());
        let [percent, error] = [accuracy.value, accuracy.error].map(|share| 100.0 * share);
        format!(" loss={:.5}±{:.5} acc={percent:.2}±{error:.2}%", loss.value, loss.error)
    });
    let elapsed = now() - start;
    print(format_args!(
        "{:6} [{bar}] data={:07}/{:07}{measures} t={} ETA={} \r{}",
        if is_training { "train:" } else { "val:" },
        done * batch_len,
        batches * batch_len,
        Clock(elapsed),
        Clock((elapsed / done.max(1)).saturating_mul(batches - done)),
        if done == batches { "\n" } else { "" },
    ));
}

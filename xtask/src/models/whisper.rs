//! Whisper models in whisper.cpp's own format: a header, mel filters, a vocabulary, and tensors.

use super::checkpoint::{Checkpoint, rename};
use anyhow::{Context, Result, bail};
use rggml_quant::Type;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub const MAGIC: [u8; 4] = *b"lmgg";

const NAMES: &[(&str, &str)] = &[
    ("model.", ""),
    (".layers.", ".blocks."),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
];

const HEADER: [&str; 10] = [
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
];

/// The frequencies of a 400-point transform at 16 kHz.
const BINS: usize = 201;
const TOP_HERTZ: f64 = 8000.0;

pub fn write(checkpoint: &Checkpoint, ty: Type, path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    file.write_all(&MAGIC)?;
    for key in HEADER {
        write_counts(&mut file, &[checkpoint.count(key)? as usize])?;
    }
    write_counts(&mut file, &[file_type(ty)?])?;

    let mels = checkpoint.count("num_mel_bins")? as usize;
    write_counts(&mut file, &[mels, BINS])?;
    file.write_all(bytemuck::cast_slice(&mel_filters(mels)))?;

    // whisper.cpp makes up the special tokens, which start with the end of text.
    let mut tokens = checkpoint.tokens()?;
    tokens.truncate(checkpoint.count("eos_token_id")? as usize);
    write_counts(&mut file, &[tokens.len()])?;
    for token in tokens {
        let bytes: Vec<u8> = token.chars().map(byte_of).collect::<Option<_>>().context("a token is not byte-level")?;
        write_counts(&mut file, &[bytes.len()])?;
        file.write_all(&bytes)?;
    }

    let tensors = checkpoint.convert(|mut tensor| {
        if tensor.name == "proj_out.weight" {
            return None;
        }
        tensor.name = rename(&tensor.name, NAMES);
        let ty = match tensor.dims.len() {
            3 => Type::F16,
            2 if !tensor.name.contains("positional") => ty,
            _ => Type::F32,
        };
        if tensor.name.contains(".conv") && tensor.name.ends_with("bias") {
            tensor.dims.insert(0, 1);
        }
        Some(tensor.into_type(ty))
    })?;
    for tensor in tensors {
        write_counts(&mut file, &[tensor.dims.len(), tensor.name.len(), tensor.ty.id() as usize])?;
        write_counts(&mut file, &tensor.dims)?;
        file.write_all(tensor.name.as_bytes())?;
        file.write_all(&tensor.data)?;
    }
    Ok(file.flush()?)
}

fn write_counts(file: &mut impl Write, counts: &[usize]) -> io::Result<()> {
    counts.iter().try_for_each(|&count| file.write_all(&(count as u32).to_le_bytes()))
}

/// The `ggml_ftype`, plus 1000 times the version of the block formats.
fn file_type(ty: Type) -> Result<usize> {
    Ok(match ty {
        Type::F16 => 1,
        Type::Q8_0 => 2007,
        Type::Q5_1 => 2009,
        _ => bail!("whisper models are written in F16, Q8_0 or Q5_1"),
    })
}

/// Undoes GPT-2's spelling of bytes: printable ones stand for themselves, and the rest count up from U+0100.
fn byte_of(letter: char) -> Option<u8> {
    let unprintable = || (0..=u8::MAX).filter(|byte| !matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..));
    u8::try_from(letter).ok().or_else(|| unprintable().nth(letter as usize - 0x100))
}

/// Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz and logarithmic above.
fn mel_filters(count: usize) -> Vec<f32> {
    let log_step = 6.4f64.ln() / 27.0;
    let top_mel = 15.0 + (TOP_HERTZ / 1000.0).ln() / log_step;
    let edge = |index: usize| match top_mel * index as f64 / (count + 1) as f64 {
        mel if mel < 15.0 => mel * 200.0 / 3.0,
        mel => 1000.0 * ((mel - 15.0) * log_step).exp(),
    };
    let filter = |index: usize| {
        let [low, peak, high] = [index, index + 1, index + 2].map(edge);
        (0..BINS).map(move |bin| {
            let hertz = TOP_HERTZ * bin as f64 / (BINS - 1) as f64;
            let height = f64::min((hertz - low) / (peak - low), (high - hertz) / (high - peak)).max(0.0);
            (height * 2.0 / (high - low)) as f32
        })
    };
    (0..count).flat_map(filter).collect()
}

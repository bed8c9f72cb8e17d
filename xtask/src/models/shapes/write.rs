//! Writes a blueprint's file, at about the speed of the disk.

use super::blueprint::{Blueprint, Values, Weights};
use crate::cache;
use crate::models::random;
use crate::models::tensor::encode;
use anyhow::Result;
use rggml_gguf::{Header, Writer};
use rggml_quant::Type;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

/// Changes when the file would.
pub fn key(blueprint: &Blueprint) -> String {
    let settings: Vec<_> =
        blueprint.settings.iter().map(|(key, value)| (key, value.number_bytes(), value.as_str())).collect();
    cache::key((settings, &blueprint.preamble, format!("{:?}", blueprint.tensors), include_str!("write.rs")))
}

pub fn write(blueprint: Blueprint, path: &Path) -> Result<()> {
    let mut data = Data::default();
    if let Some(preamble) = &blueprint.preamble {
        return rggml_gguf::write_file(path, |file| {
            file.write_all(preamble)?;
            for tensor in &blueprint.tensors {
                let lengths = [tensor.dims.len(), tensor.name.len(), tensor.ty.id() as usize];
                file.write_all(&words(lengths.iter().chain(&tensor.dims).copied()))?;
                file.write_all(tensor.name.as_bytes())?;
                data.write(tensor, |part| Ok(file.write_all(part)?))?;
            }
            Ok(())
        });
    }
    let mut header = Header::new();
    blueprint.settings.into_iter().try_for_each(|(key, value)| header.set(key, value))?;
    for tensor in &blueprint.tensors {
        header.add_tensor(&tensor.name, tensor.ty, &tensor.dims.iter().map(|&dim| dim as u64).collect::<Vec<_>>())?;
    }
    rggml_gguf::write_file(path, |file| {
        let mut writer = Writer::new(file, &header)?;
        for tensor in &blueprint.tensors {
            data.write(tensor, |part| Ok(writer.write_part(part)?))?;
            writer.end_tensor()?;
        }
        writer.finish()?;
        Ok(())
    })
}

/// Numbers as whisper.cpp's files hold them.
pub fn words(numbers: impl IntoIterator<Item = usize>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()).collect()
}

/// Quantising a billion weights takes minutes, so random tensors go round one sample for each type and deviation.
#[derive(Default)]
struct Data {
    /// Each sample, and the place in it where the next tensor starts, so that no two are alike.
    samples: HashMap<(Type, i32), (Vec<u8>, usize)>,
}

impl Data {
    fn write(&mut self, tensor: &Weights, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let len: usize = tensor.dims.iter().product();
        let mut left = tensor.ty.row_bytes(len);
        match tensor.values {
            Values::Zeros => write(&vec![0; left]),
            Values::Ramp(first, last) => {
                let values: Vec<_> =
                    (0..len).map(|i| first + (last - first) * i as f32 / (len - 1).max(1) as f32).collect();
                write(&encode(tensor.ty, &values, len))
            }
            Values::Random(power) => {
                let (sample, place) =
                    self.samples.entry((tensor.ty, power)).or_insert_with(|| (sample(tensor.ty, power), 0));
                while left > 0 {
                    let part = left.min(sample.len() - *place);
                    write(&sample[*place..][..part])?;
                    (*place, left) = ((*place + part) % sample.len(), left - part);
                }
                Ok(())
            }
        }
    }
}

/// Its length is a prime number of blocks, which keeps neighbouring rows different.
fn sample(ty: Type, power: i32) -> Vec<u8> {
    const DEVIATION: f32 = 0.02;
    let scale = 2f32.powi(power) / DEVIATION;
    let mut values: Vec<_> = random::weights(4099 * 256).iter().map(|value| value * scale).collect();
    // Otherwise some row of each matrix would equal a token's embedding, and their product would be huge.
    values.rotate_left(ty.id() as usize);
    encode(ty, &values, 256)
}

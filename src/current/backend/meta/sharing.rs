//! How one tensor is shared among devices.

use super::{NO_MEMORY, PerDevice, Refusal};
use crate::core::graph::Tensor;
use crate::core::report::fatal;
use crate::current::abi::*;
use crate::current::buffer::Region;
use rggml_fallible::try_vec;
use std::ffi::CStr;

/// A stretch of an axis, in which each device in turn gets some elements.
#[derive(Clone, Debug)]
pub struct Segment {
    pub lens: PerDevice<i64>,
    pub repeats: i64,
}

/// A tensor cut along one axis. One that is not cut is whole on every device.
#[derive(Clone, Debug)]
pub struct Cut {
    pub axis: usize,
    pub segments: Vec<Segment>,
}

pub fn axis_name(axis: ggml_backend_meta_split_axis) -> &'static CStr {
    match axis {
        GGML_BACKEND_SPLIT_AXIS_MIRRORED => c"MIRRORED",
        GGML_BACKEND_SPLIT_AXIS_PARTIAL => c"PARTIAL",
        GGML_BACKEND_SPLIT_AXIS_NONE => c"NONE",
        GGML_BACKEND_SPLIT_AXIS_UNKNOWN => c"UNKNOWN",
        _ => {
            [c"0", c"1", c"2", c"3"].get(axis.0 as usize).unwrap_or_else(|| fatal!("there is no split axis {}", axis.0))
        }
    }
}

impl Cut {
    /// Checks what the application asked for.
    ///
    /// A weight said to be a partial sum is kept whole: products are summed before anything is added to them.
    pub fn requested(
        state: &ggml_backend_meta_split_state,
        tensor: Tensor,
        devices: usize,
    ) -> Result<Option<Cut>, Refusal> {
        if matches!(state.axis, GGML_BACKEND_SPLIT_AXIS_MIRRORED | GGML_BACKEND_SPLIT_AXIS_PARTIAL) {
            return Ok(None);
        }
        let axis = Some(state.axis.0 as usize).filter(|&axis| axis < GGML_MAX_DIMS).ok_or("it has no valid axis")?;
        let repeats = state.nr();
        let repeats = repeats.get(..state.n_segments as usize).ok_or("it has too many segments")?;
        let segment = |(lens, &repeats): (&[i64], &u32)| Segment {
            lens: lens.iter().copied().collect(),
            repeats: repeats.into(),
        };
        let segments = state.ne.chunks(devices).zip(repeats).filter(|(_, repeats)| **repeats > 0).map(segment);
        Cut { axis, segments: try_vec(segments).map_err(NO_MEMORY)? }.checked(tensor).map(Some)
    }

    pub fn checked(self, tensor: Tensor) -> Result<Cut, Refusal> {
        let block_len = if self.axis == 0 { tensor.ty().block_len() as i64 } else { 1 };
        let mut runs = self.segments.iter().flat_map(|segment| segment.lens.iter().map(|&len| (len, segment.repeats)));
        let total = runs.try_fold(0i64, |total, (len, repeats)| {
            total.checked_add(len.checked_mul(repeats)?).filter(|_| len >= 0 && len % block_len == 0)
        });
        (total == Some(tensor.dim(self.axis)))
            .then_some(self)
            .ok_or("its parts are not whole blocks that add up to its length")
    }

    /// A device's length along the axis.
    pub fn len(&self, device: usize) -> i64 {
        self.segments.iter().map(|segment| segment.lens[device] * segment.repeats).sum()
    }

    /// How many times one pattern fills the axis.
    pub fn repeats(&self) -> i64 {
        if let [only] = &self.segments[..] { only.repeats } else { 1 }
    }

    /// Shows `visit` where bytes of the contiguous `tensor` lie: each device, its region, and where that starts among the bytes.
    pub fn locate(&self, tensor: Tensor, offset: usize, size: usize, visit: &mut dyn FnMut(usize, Region, usize)) {
        let inner = tensor.shape()[..self.axis].iter().product::<i64>();
        let bytes = |len: i64| tensor.ty().row_bytes((len * inner) as usize);
        // The pattern of owners repeats with each step along the outer axes.
        let period = bytes(tensor.dim(self.axis));
        let mut done = 0;
        while done < size {
            let (first, from) = ((offset + done) / period, (offset + done) % period);
            let to = period.min(from + size - done);
            let count = if to - from == period { (size - done) / period } else { 1 };
            let (mut start, mut filled) = (0, [0; GGML_BACKEND_META_MAX_DEVICES]);
            let rounds = self.segments.iter().flat_map(|segment| (0..segment.repeats).map(|_| &segment.lens));
            for (device, &len) in rounds.flat_map(|lens| lens.iter().enumerate()) {
                let (low, high) = (start.max(from), (start + bytes(len)).min(to));
                if low < high {
                    let tensor_stride = bytes(self.len(device));
                    let offset = first * tensor_stride + filled[device] + low - start;
                    let region = Region { offset, size: high - low, count, tensor_stride, data_stride: period };
                    visit(device, region, done + low - from);
                }
                start += bytes(len);
                filled[device] += bytes(len);
            }
            done += count * (to - from);
        }
    }
}

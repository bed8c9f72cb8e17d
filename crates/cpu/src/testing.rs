//! Tensors and comparisons for the kernels' tests.

use crate::work::Work;
use crate::{Executor, Isa, Settings, View};
use rggml_quant::Type;
use std::{ptr, slice};

/// Memory that ends at a forbidden page, so a kernel that runs past a tensor's end crashes its test.
pub struct Tensor {
    mapping: *mut u8,
    mapped: usize,
    view: View,
}

impl Tensor {
    /// Every bit is set, which is NaN in the float types.
    pub fn garbage(ty: Type, shape: [usize; 4]) -> Tensor {
        // A multiple of every page size.
        const PAGE: usize = 1 << 16;
        let bytes = ty.row_bytes(shape[0]) * shape[1] * shape[2] * shape[3];
        let usable = bytes.next_multiple_of(PAGE);
        // SAFETY: everything lies in a new mapping, which lives as long as the tensor.
        unsafe {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
            let mapping = libc::mmap(ptr::null_mut(), usable + PAGE, access, kind, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.add(usable), PAGE, libc::PROT_NONE), 0);
            let data = mapping.add(usable - bytes).cast::<u8>();
            data.write_bytes(0xFF, bytes);
            Tensor { mapping: mapping.cast(), mapped: usable + PAGE, view: View::contiguous(data, ty, shape) }
        }
    }

    /// Rounds or quantises `value([i0, i1, i2, i3])` into each element.
    pub fn from_fn(ty: Type, shape: [usize; 4], mut value: impl FnMut([usize; 4]) -> f32) -> Tensor {
        let mut tensor = Tensor::garbage(ty, shape);
        for row in 0..tensor.view.row_count() {
            let [i1, i2, i3] = tensor.view.row_index(row);
            let values: Vec<f32> = (0..shape[0]).map(|i0| value([i0, i1, i2, i3])).collect();
            rggml_quant::quantize(ty, &values, tensor.row_bytes([i1, i2, i3]), None);
        }
        tensor
    }

    /// Values in `-1..1`.
    pub fn random(ty: Type, shape: [usize; 4], seed: u64) -> Tensor {
        let mut random = Random(seed);
        Tensor::from_fn(ty, shape, |_| random.float())
    }

    /// The same memory, where dimension `i` is the old dimension `order[i]`.
    pub fn permuted(mut self, order: [usize; 4]) -> Tensor {
        let (shape, strides) = (order.map(|dim| self.view.shape()[dim]), order.map(|dim| self.view.strides()[dim]));
        // SAFETY: the elements are the same.
        self.view = unsafe { View::new(self.view.data(), self.view.ty(), shape, strides) };
        self
    }

    /// The first `shape` elements, which leaves gaps between rows.
    pub fn cropped(mut self, shape: [usize; 4]) -> Tensor {
        assert!(shape.iter().zip(self.view.shape()).all(|(&new, old)| new <= old));
        // SAFETY: the elements are some of the old ones.
        self.view = unsafe { View::new(self.view.data(), self.view.ty(), shape, self.view.strides()) };
        self
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn row_bytes(&mut self, index: [usize; 3]) -> &mut [u8] {
        assert!(self.view.has_dense_rows());
        // SAFETY: the row is dense, and the tensor is borrowed.
        unsafe { slice::from_raw_parts_mut(self.view.row_ptr(index), self.view.ty().row_bytes(self.view.row_len())) }
    }

    /// Every element, innermost dimension first.
    pub fn values(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.view.row_len() * self.view.row_count()];
        for (row, out) in values.chunks_mut(self.view.row_len().max(1)).enumerate() {
            self.view.read_row(Isa::PORTABLE, self.view.row_index(row), out);
        }
        values
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: the mapping is this tensor's own.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}

/// A repeatable stream of numbers from any seed.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as u32
    }

    /// In `-1..1`.
    pub fn float(&mut self) -> f32 {
        (self.bits() >> 8) as f32 / (1 << 23) as f32 - 1.0
    }
}

/// Runs `kernel` with the given settings.
pub fn run<R>(isa: Isa, threads: usize, use_reference: bool, kernel: impl FnOnce(&Work) -> R) -> R {
    kernel(&Executor::new(Default::default()).unwrap().work(Settings { use_reference, ..Settings::new(threads, isa) }))
}

/// The same, where the first `seats` threads use the matrix unit.
pub fn run_seated<R>(isa: Isa, threads: usize, seats: usize, kernel: impl FnOnce(&Work) -> R) -> R {
    let settings = Settings { unit_threads: Some(seats), ..Settings::new(threads, isa) };
    kernel(&Executor::new(Default::default()).unwrap().work(settings))
}

pub fn sets_with_a_unit() -> Vec<Isa> {
    let sets = Vec::from_iter(Isa::available().filter(|&isa| crate::matmul::Unit::of(isa).is_some()));
    if sets.is_empty() {
        eprintln!("skipped: this CPU has no matrix unit");
    }
    sets
}

/// Checks that `kernel` fills an `f32` tensor as its reference does, on every instruction set and with several threads.
///
/// No element may be further off than `tolerance` times the largest, or be NaN unless the reference's is.
#[track_caller]
pub fn assert_matches_reference(case: &str, shape: [usize; 4], tolerance: f32, kernel: impl Fn(&Work, &View)) {
    let result = |isa, threads, use_reference| {
        let dst = Tensor::garbage(Type::F32, shape);
        run(isa, threads, use_reference, |work| kernel(work, dst.view()));
        dst.values()
    };
    let expected = result(Isa::PORTABLE, 1, true);
    for isa in Isa::available() {
        for threads in [1, 3] {
            let case = format!("{case}, on {} with {threads} threads", isa.name());
            assert_close(&case, &result(isa, threads, false), &expected, tolerance);
        }
    }
}

/// As [`assert_matches_reference`], for results at hand.
#[track_caller]
pub fn assert_close(case: &str, actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len(), "{case}");
    let largest = expected.iter().filter(|value| value.is_finite()).fold(0.0, |max, value| value.abs().max(max));
    for (i, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(same || (actual - expected).abs() <= tolerance * largest, "{case}: [{i}] is {actual}, not {expected}");
    }
}

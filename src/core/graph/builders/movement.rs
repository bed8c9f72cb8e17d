//! Ops that copy, gather, repeat or pad elements.

use super::prelude::*;
use super::views::holds;
use std::array;
use std::iter::zip;

params! {
    /// A [`Region`], in 32 bits.
    Patch for Acc | Set { strides: [i32; 3], offset: i32, is_in_place: i32 }
    Concat for Concat { dim: i32 }
    /// The elements to add before and after each dimension.
    Pad for Pad { margins: [[i32; 2]; GGML_MAX_DIMS], is_circular: i32 }
    PadReflect for PadReflect1d { margins: [i32; 2] }
    Roll for Roll { shifts: [i32; GGML_MAX_DIMS] }
}

/// Where a smaller tensor lies within a larger one, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Of dimensions 1 to 3.
    pub strides: [usize; 3],
    pub offset: usize,
}

impl Context {
    /// Copies `a` into `target`, and gives a view of that.
    pub fn copy(self, a: Tensor, target: Tensor) -> Tensor {
        let node = self.node(Op::Cpy, [a, target]).needs(holds(target.shape(), a), "operands with as many elements");
        let result = node.like(target, Placement::InPlace);
        if !target.has_name() {
            return result.name_after(a, " (copy)");
        }
        result.set_name(&[target.name().as_bytes(), b" (copy of ", a.name().as_bytes(), b")"]);
        result
    }

    pub fn cast(self, a: Tensor, ty: Type) -> Tensor {
        let result = self.new_tensor(ty, a.shape()).name_after(a, " (copy)");
        // Backends find a copy's target in its second source.
        self.node(Op::Cpy, [a, result]).onto(result)
    }

    /// A contiguous copy.
    pub fn cont(self, a: Tensor, shape: Shape) -> Tensor {
        let node = self.node(Op::Cont, [a]).needs(holds(shape, a), format_args!("as many elements as {shape:?} has"));
        node.result(a.ty(), shape).name_after(a, " (cont)")
    }

    /// `Set` writes `part` over a region of `a`, and `Acc` adds it.
    pub fn update_region(self, op: Op, a: Tensor, part: Tensor, region: Region, placement: Placement) -> Tensor {
        let fits = |bytes: usize| i32::try_from(bytes).is_ok();
        let strides_fit = zip(region.strides, &part.shape()[1..]).all(|(stride, &len)| len <= 1 || fits(stride));
        let mut node = self
            .node(op, [a, part])
            .needs(part.element_count() <= a.element_count(), "a part that is no larger than the whole")
            .needs(strides_fit && fits(region.offset), format_args!("a region within 2 GiB, not {region:?}"));
        if op == Op::Acc {
            node = node.needs_f32().needs(a.is_contiguous(), "a contiguous first operand");
        }
        let (strides, offset) = (region.strides.map(|stride| stride as i32), region.offset as i32);
        let is_in_place = (placement == Placement::InPlace).into();
        node.with(params::Patch { strides, offset, is_in_place }).like(a, placement)
    }

    pub fn repeat(self, a: Tensor, shape: Shape) -> Tensor {
        let tiles = a.is_empty() || zip(a.shape(), shape).all(|(part, whole)| divides(part, whole));
        self.node(Op::Repeat, [a]).needs(tiles, format_args!("an operand that tiles {shape:?}")).result(a.ty(), shape)
    }

    /// Adds up the tiles of `a` that have the shape of `tile`.
    pub fn repeat_back(self, a: Tensor, tile: Tensor) -> Tensor {
        let node =
            self.node(Op::RepeatBack, [a]).needs(tile.can_repeat(a), format_args!("an operand that {tile} tiles"));
        node.result(a.ty(), tile.shape())
    }

    pub fn concat(self, a: Tensor, b: Tensor, along: i32) -> Tensor {
        let is_joined = |dim: usize| dim as i32 == along;
        self.node(Op::Concat, [a, b])
            .needs((0..4).contains(&along), format_args!("a dimension from 0 to 3, not {along}"))
            .needs(a.ty() == b.ty(), "operands of one type")
            .needs(
                (0..GGML_MAX_DIMS).all(|dim| is_joined(dim) || a.dim(dim) == b.dim(dim)),
                format_args!("operands that differ only along dimension {along}"),
            )
            .with(params::Concat { dim: along })
            .result(a.ty(), array::from_fn(|dim| a.dim(dim) + if is_joined(dim) { b.dim(dim) } else { 0 }))
    }

    pub fn get_rows(self, table: Tensor, ids: Tensor) -> Tensor {
        let [row_len, _, planes, batches] = table.shape();
        self.node(Op::GetRows, [table, ids])
            .needs(
                ids.ty() == Type::I32 && ids.shape()[1..] == [planes, batches, 1],
                "a row of i32 ids for each matrix",
            )
            .result(if table.ty() == Type::I32 { Type::I32 } else { Type::F32 }, [row_len, ids.dim(0), planes, batches])
    }

    pub fn get_rows_back(self, grad: Tensor, ids: Tensor, table: Tensor) -> Tensor {
        self.node(Op::GetRowsBack, [grad, ids])
            .needs(ids.ty() == Type::I32 && ids.is_vector(), "a vector of i32 ids")
            .needs(
                grad.is_matrix() && table.is_matrix() && grad.dim(0) == table.dim(0),
                format_args!("matrices with the row length of {table}"),
            )
            .result(Type::F32, table.shape())
    }

    pub fn set_rows(self, table: Tensor, rows: Tensor, ids: Tensor) -> Tensor {
        let [row_len, count, planes, batches] = rows.shape();
        let ids_broadcast = divides(ids.dim(1), planes) && divides(ids.dim(2), batches) && ids.dim(3) == 1;
        self.node(Op::SetRows, [Some(rows), Some(ids), cfg!(set_rows_names_table).then_some(table)])
            .needs(table.shape() == [row_len, table.dim(1), planes, batches], "rows that fit the table")
            .needs(ids.dim(0) == count && ids_broadcast, "an id for each row")
            .needs(
                matches!(rows.ty(), Type::F32 | Type::F16) || cfg!(set_rows_bf16) && rows.ty() == Type::BF16,
                if cfg!(set_rows_bf16) { "f32, f16 or bf16 rows" } else { "f32 or f16 rows" },
            )
            .needs(matches!(ids.ty(), Type::I32 | Type::I64), "i32 or i64 ids")
            .needs(table.has_contiguous_rows() && rows.has_contiguous_rows(), "contiguous rows")
            .like(table, Placement::InPlace)
    }

    /// `margins` has the elements to add before and after each dimension.
    pub fn pad(self, a: Tensor, margins: [[i32; 2]; GGML_MAX_DIMS], circular: bool) -> Tensor {
        let shape = array::from_fn(|dim| a.dim(dim) + i64::from(margins[dim][0]) + i64::from(margins[dim][1]));
        // Where margins only come after, the shape says all.
        let params =
            if cfg!(pad_margins) { params::Pad { margins, is_circular: circular.into() } } else { Zeroable::zeroed() };
        self.node(Op::Pad, [a]).with(params).result(a.ty(), shape)
    }

    pub fn pad_reflect(self, a: Tensor, margins: [i32; 2]) -> Tensor {
        let ([before, after], mut shape) = (margins.map(i64::from), a.shape());
        shape[0] += before + after;
        self.node(Op::PadReflect1d, [a])
            .needs_f32()
            .needs_contiguous()
            .needs(
                before.min(after) >= 0 && before.max(after) < a.dim(0),
                format_args!("margins from 0 to less than a row, not {margins:?}"),
            )
            .with(params::PadReflect { margins })
            .result(Type::F32, shape)
    }

    pub fn roll(self, a: Tensor, shifts: [i32; GGML_MAX_DIMS]) -> Tensor {
        self.node(Op::Roll, [a])
            .needs(a.strides()[0] == a.ty().block_bytes(), "contiguous rows")
            .needs(
                zip(shifts, a.shape()).all(|(shift, len)| i64::from(shift).abs() < len),
                format_args!("shifts that are shorter than their dimensions, not {shifts:?}"),
            )
            .with(params::Roll { shifts })
            .like(a, Placement::New)
    }
}

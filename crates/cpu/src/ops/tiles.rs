//! The windowed attention of Segment Anything's image encoder. Each row is one pixel's channels.

use crate::error::ensure_fit;
use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};

/// Cuts an image into square tiles, padded with zeros.
pub fn cut(work: &Work, src: &View, dst: &View) -> Result {
    let ([_, width, height, _], side) = (src.shape(), dst.shape()[1]);
    let across = width.div_ceil(side);
    let stage = Stage::new(work, dst);
    let pixels = stage.reader(src)?;
    work.rows(dst).spare(pixels.room()).each(|out, [], at| {
        let [x, y, tile] = at.index;
        let (x, y) = (tile % across * side + x, tile / across * side + y);
        if x < width && y < height { out.copy_from_slice(pixels.row([x, y, 0], at.spare)) } else { out.fill(0.0) }
    })
}

pub fn join(work: &Work, side: usize, src: &View, dst: &View) -> Result {
    ensure_fit(src.shape()[1..3] == [side; 2])?;
    let [across, down] = [1, 2].map(|dim| dst.shape()[dim].div_ceil(side));
    ensure_fit(across * down <= src.shape()[3])?;
    let stage = Stage::new(work, dst);
    let tiles = stage.reader(src)?;
    work.rows(dst).spare(tiles.room()).each(|out, [], at| {
        let [x, y, _] = at.index;
        out.copy_from_slice(tiles.row([x % side, y % side, y / side * across + x / side], at.spare));
    })
}

/// For each query and key, the row of `table` for the distance between them.
pub fn relative_positions(work: &Work, table: &View, dst: &View) -> Result {
    let isa = work.isa;
    let keys = dst.shape()[1];
    work.rows(dst).each(|out, [], at| table.read_row(isa, [at.index[1] + keys - 1 - at.index[0], 0, 0], out))
}

/// Each row of `src` is a square of keys, which gets one bias for each column and one for each line.
pub fn add_relative_positions(work: &Work, src: &View, by_column: &View, by_line: &View, dst: &View) -> Result {
    let (side, queries) = (by_column.row_len(), by_column.row_count());
    ensure_fit(src.row_count() == queries)?;
    let (squares, sides) = ([side * side, queries, 1, 1], [side, queries, 1, 1]);
    let walk = work.update(&src.reshaped(squares)?, &dst.reshaped(squares)?);
    walk.reading([&by_column.reshaped(sides)?, &by_line.reshaped(sides)?]).each(|square, [by_column, by_line], _| {
        for (line, line_bias) in square.chunks_mut(side).zip(by_line) {
            line.iter_mut().zip(by_column).for_each(|(x, column_bias)| *x += line_bias + column_bias);
        }
    })
}

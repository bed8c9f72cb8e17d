use crate::Isa;
use crate::recurrent::{ShortConv, causal_conv, short_conv};
use crate::testing::{Tensor, assert_close, assert_matches_reference, run};
use rggml_quant::Type::F32;

#[test]
fn the_op_matches_the_plain_kernel() {
    for taps in [1, 2, 3, 4, 9] {
        for [channels, tokens, sequences] in
            [[1, 1, 1], [531, 1, 2], [256, 2, 1], [37, 15, 2], [64, 16, 1], [149, 45, 2]]
        {
            let src = Tensor::random(F32, [taps - 1 + tokens, channels, sequences, 1], 1);
            let (kernels, shape) = (Tensor::random(F32, [taps, channels, 1, 1], 2), [channels, tokens, sequences, 1]);
            assert_matches_reference(&format!("{taps} taps for {shape:?}"), shape, 1e-6, |work, dst| {
                causal_conv(work, src.view(), kernels.view(), dst).unwrap()
            });
        }
    }
}

/// Every operand but the spare is cut from one tensor, all of which must end as it does after the three plain steps.
#[test]
fn the_fused_form_takes_any_overlap() {
    for (taps, tokens, gap) in
        [(4, 1, 0), (4, 2, 5), (3, 1, 5), (3, 19, 0), (3, 6, 5), (4, 4, 0), (4, 11, 5), (2, 3, 0), (6, 7, 0), (1, 2, 0)]
    {
        let (channels, sequences) = (531, 2);
        let (shape, history_shape) = ([channels, tokens, sequences, 1], [taps - 1, channels, sequences, 1]);
        let room = (channels + gap) * (tokens + taps) * sequences;
        let (input, history, apart) = (room, 2 * room, 4 * room);
        let places = [0, input, input + 3, input - channels, history, history - 7].map(|dst| (dst, apart));
        for (dst, new_history) in places.into_iter().chain([(0, history), (input, history), (history, history)]) {
            let result = |isa, threads, use_reference| {
                let memory = Tensor::random(F32, [5 * room, 1, 1, 1], 1);
                let (kernels, spare) =
                    (Tensor::random(F32, [taps, channels, 1, 1], 2), [taps - 1 + tokens, channels, sequences, 1]);
                let (part, spare) =
                    (|start, shape| memory.view().part(start, shape).unwrap(), Tensor::garbage(F32, spare));
                let conv = ShortConv {
                    history: part(history, history_shape),
                    input: part(input, [channels + gap, tokens, sequences, 1]).narrowed(0, 0..channels),
                    kernels: *kernels.view(),
                    new_history: part(new_history, history_shape),
                    spare: *spare.view(),
                    dst: part(dst, shape),
                };
                run(isa, threads, use_reference, |work| short_conv(work, &conv)).unwrap();
                memory.values()
            };
            let (case, expected) = (format!("{taps} taps, {tokens} tokens, to {dst}"), result(Isa::PORTABLE, 1, true));
            for (isa, threads) in Isa::available().flat_map(|isa| [(isa, 1), (isa, 3)]) {
                assert_close(&case, &result(isa, threads, false), &expected, 1e-6);
            }
        }
    }
}

//! The ways in which releases differ, beyond which functions and values they have.

use Sign::*;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Token};

/// How a release shows that it has a capability.
#[derive(Clone, Copy)]
pub enum Sign {
    /// Its headers declare this, such as `function ggml_add` or `field ggml_cgraph.uid`.
    Has(&'static str),
    /// They declare this, with a type that holds the text.
    Typed(&'static str, &'static str),
    /// Its `ggml.c` holds the text.
    InSource(&'static str),
    /// It shows one of these.
    AnyOf(&'static [Sign]),
}

/// An object model, which has a front end in `src/NAME/` and its part of `ggml.h` in `crates/abi/templates/NAME.h`.
pub struct Generation {
    pub name: &'static str,
    pub sign: Sign,
    /// What it adds to `vocabulary.toml`, or has otherwise.
    pub vocabularies: &'static [&'static str],
}

/// A release is of the first whose sign it shows.
pub const GENERATIONS: &[Generation] = &[
    Generation {
        name: "early",
        sign: Has("field ggml_tensor.src0"),
        vocabularies: &[include_str!("../vocabulary-2023.toml"), include_str!("../vocabulary-early.toml")],
    },
    Generation {
        name: "classic",
        sign: Has("field ggml_tensor.grad"),
        vocabularies: &[include_str!("../vocabulary-2023.toml"), include_str!("../vocabulary-classic.toml")],
    },
    Generation { name: "current", sign: Has("struct ggml_tensor"), vocabularies: &[] },
];

/// Each becomes a `cfg` of the same name.
pub const CAPABILITIES: &[(&str, Sign)] = &[
    // Layouts.
    ("alloc_buffer_n", Has("field ggml_backend_buffer_type_i.alloc_buffer_n")),
    ("caps_async_input", Has("field ggml_backend_dev_caps.fast_async_host_input")),
    ("caps_mmap_support", Has("field ggml_backend_dev_caps.mmap_support")),
    ("comm_ranks", Has("typedef ggml_backend_comm_init_rank_t")),
    ("device_id", Has("field ggml_backend_dev_props.device_id")),
    ("fp8", Has("struct ggml_fp8_e4m3_t")),
    ("graph_optimize", Has("field ggml_backend_i.graph_optimize")),
    ("graph_optimize_params", Has("struct ggml_backend_graph_optimize_params")),
    ("graph_scratch", Has("field ggml_backend_graph_optimize_params.add_scratch")),
    ("graph_uid", Has("field ggml_cgraph.uid")),
    ("optimize_graph", Has("field ggml_backend_i.optimize_graph")),
    ("sgd", Has("field ggml_opt_params.optimizer")),
    ("split_repeats", Has("field ggml_backend_meta_split_state.nr")),
    ("tensor_typedef", Has("typedef ggml_tensor_t")),
    ("transfer_2d", Has("field ggml_backend_buffer_i.set_tensor_2d")),
    ("transfer_n", Has("field ggml_backend_buffer_i.set_tensor_n")),
    ("use_counts", Has("field ggml_cgraph.use_counts")),
    ("use_ref", Has("field ggml_cplan.use_ref")),
    ("wide_q8_1", AnyOf(&[Typed("block block_q8_1", "40"), InSource("sizeof(block_q8_1) == 2*sizeof(float)")])),
    // Signatures.
    ("alloc_status", Typed("function ggml_backend_view_init", "ggml_status")),
    ("backward_accumulators", Typed("function ggml_build_backward_expand", "ggml_tensor")),
    ("compare_one_node", Typed("function ggml_backend_compare_graph_backend", "c_void, *mut ggml_tensor")),
    ("compare_some_nodes", Typed("function ggml_backend_compare_graph_backend", "usize")),
    ("conv_3d_patches", Typed("function ggml_conv_3d", "i64")),
    ("delta_net_snapshots", Typed("function ggml_gated_delta_net", "i64")),
    ("dup_forces_grads", Typed("function ggml_graph_dup", "bool")),
    ("int_counts", Typed("function ggml_blck_size", "-> i32")),
    ("opt_dynamic_graphs", Has("function ggml_opt_alloc")),
    ("rope_truncate", Typed("function ggml_rope_yarn_corr_dims", "bool")),
    ("scale_modes", Typed("function ggml_upscale", "ggml_scale_mode")),
    ("sched_op_offload", Typed("function ggml_backend_sched_new", "bool, bool")),
    ("set_param_context", Typed("function ggml_set_param", "ggml_context")),
    ("ssm_scan_heads", Has("value ggml_op::GGML_OP_ADD_ID")),
    ("ssm_scan_snapshots", Typed("function ggml_ssm_scan", "i64")),
    // Behaviour. Where the headers do not show it, the sign is something that came at about the same time,
    // and `cargo xtask abi check` tells whether it held.
    ("clamp_inplace", Has("function ggml_clamp_inplace")),
    ("compute_flag", Has("value ggml_tensor_flag::GGML_TENSOR_FLAG_COMPUTE")),
    ("conv_1d_batches", Has("function ggml_top_k_mask")),
    ("conv_1d_dw_any_length", Has("function ggml_add_id")),
    ("conv_2d_may_expand", Has("function ggml_sigmoid_back")),
    ("conv_f16_patches", Has("function ggml_is_contiguous_to_1")),
    ("copy_gradient_reshaped", Has("function ggml_opt_alloc")),
    ("exact_softplus", Has("function ggml_gated_delta_net_ext")),
    ("f16_dot_f32", Has("function ggml_sigmoid_back")),
    ("f16_table", Has("variable ggml_table_f32_f16")),
    ("fill_reuses_source", Has("function ggml_pad_circular")),
    ("fopen_descriptors", InSource("fdopen(dup(")),
    ("gated_stream_merge", Has("function ggml_dsv4_hc_pre_gated")),
    ("gradient_first", Has("function ggml_soft_max_ext_back")),
    ("half_triangles", Has("function ggml_sigmoid_back")),
    ("map_f32", Has("function ggml_map_unary_f32")),
    ("narrow_gradients", InSource("_mul(ctx, src1, grad)")),
    ("optional_ids", Has("function ggml_prec_get_acc")),
    ("pad_margins", Has("function ggml_pad_ext")),
    ("removed_type_names", Has("function ggml_sigmoid_back")),
    ("rope_set_offset", Has("function ggml_rope_set_offset")),
    ("scale_any_rows", Has("function ggml_prec_get_acc")),
    ("sched_copy_callback", Has("function ggml_backend_sched_set_copy_callback")),
    ("set_rows_bf16", Has("function ggml_sigmoid_back")),
    ("set_rows_names_table", Has("function ggml_op_can_inplace")),
    ("strided_view_bounds", Has("function ggml_prec_get_acc")),
    ("tanh_gradient", Has("function ggml_gated_delta_net_ext")),
    ("timestep_odd_width", Has("function ggml_op_can_inplace")),
    ("top_k_op", Has("value ggml_op::GGML_OP_TOP_K")),
    ("weights_start_split", Has("function ggml_sigmoid_back")),
    ("wkv6_packed_heads", Has("function ggml_gated_linear_attn")),
    // How the releases of 2023 differ among themselves.
    ("backend_owns_buffers", Has("field ggml_backend_buffer.backend")),
    ("bare_soft_max", Has("function ggml_leaky")),
    ("flat_chunks", Typed("function ggml_quantize_chunk", "*mut i64)")),
    ("named_buffers", Has("field ggml_backend_buffer_i.get_name")),
    ("rope_in_blocks", InSource("ne0/n_dims; ++ib")),
    ("scale_tensor", Typed("function ggml_scale", "*mut ggml_tensor)")),
    ("short_rope_back", Typed("function ggml_rope_back", "i32, f32, f32, f32, bool")),
    ("staged_convolutions", Has("value ggml_op::GGML_OP_CONV_1D_STAGE_0")),
    ("tensor_rank", Has("field ggml_tensor.n_dims")),
    ("view_in_context", Typed("function ggml_graph_view", "ggml_context")),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CAPABILITIES.iter().map(|&(name, _)| name)
}

/// Evaluates and removes the `cfg`s among `attributes`. Neither cbindgen nor an attribute macro gets that done for it.
pub fn is_active(attributes: &mut Vec<Attribute>, has: &dyn Fn(&str) -> bool) -> syn::Result<bool> {
    let mut active = true;
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("cfg")) {
        active &= holds(&attribute.parse_args()?, has)?;
    }
    Ok(active)
}

fn holds(condition: &Meta, has: &dyn Fn(&str) -> bool) -> syn::Result<bool> {
    let name = condition.path().require_ident()?.to_string();
    let operands = || -> syn::Result<Vec<bool>> {
        let operands = condition.require_list()?.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        operands.iter().map(|operand| holds(operand, has)).collect()
    };
    Ok(match name.as_str() {
        "all" => !operands()?.contains(&false),
        "any" => operands()?.contains(&true),
        "not" => operands()? == [false],
        "test" => false,
        "generation" => {
            matches!(&condition.require_name_value()?.value, Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) if has(&name.value()))
        }
        capability if names().any(|known| known == capability) => has(capability),
        _ => {
            let problem = format!("a release has one set of headers, so a declaration cannot depend on cfg({name})");
            return Err(syn::Error::new_spanned(condition, problem));
        }
    })
}

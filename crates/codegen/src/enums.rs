//! Rust for a release's constants and enums.

use crate::words::Words;
use crate::{Release, Vocabulary};

/// The C enums that have a checked Rust twin: its name, the C name, and the prefix of the C values.
pub const CHECKED: &[(&str, &str, &str)] = &[
    ("Status", "ggml_status", "GGML_STATUS_"),
    ("Precision", "ggml_prec", "GGML_PREC_"),
    ("OpHint", "ggml_op_hint", "GGML_HINT_"),
    ("Op", "ggml_op", "GGML_OP_"),
    ("UnaryOp", "ggml_unary_op", "GGML_UNARY_OP_"),
    ("GluOp", "ggml_glu_op", "GGML_GLU_OP_"),
    ("ObjectType", "ggml_object_type", "GGML_OBJECT_TYPE_"),
    ("LogLevel", "ggml_log_level", "GGML_LOG_LEVEL_"),
    ("TensorFlag", "ggml_tensor_flag", "GGML_TENSOR_FLAG_"),
    ("TriType", "ggml_tri_type", "GGML_TRI_TYPE_"),
    ("PoolOp", "ggml_op_pool", "GGML_OP_POOL_"),
    ("ScaleMode", "ggml_scale_mode", "GGML_SCALE_MODE_"),
    ("SortOrder", "ggml_sort_order", "GGML_SORT_ORDER_"),
    ("Priority", "ggml_sched_priority", "GGML_SCHED_PRIO_"),
    ("EvalOrder", "ggml_cgraph_eval_order", "GGML_CGRAPH_EVAL_ORDER_"),
    ("BufferUsage", "ggml_backend_buffer_usage", "GGML_BACKEND_BUFFER_USAGE_"),
    ("DeviceType", "ggml_backend_dev_type", "GGML_BACKEND_DEVICE_TYPE_"),
    ("NumaStrategy", "ggml_numa_strategy", "GGML_NUMA_STRATEGY_"),
    ("LossType", "ggml_opt_loss_type", "GGML_OPT_LOSS_TYPE_"),
    ("BuildType", "ggml_opt_build_type", "GGML_OPT_BUILD_TYPE_"),
    ("OptimizerType", "ggml_opt_optimizer_type", "GGML_OPT_OPTIMIZER_TYPE_"),
];

/// A graph may hold values of these that we do not know, since another backend may compute them.
const OPS: [&str; 3] = ["Op", "UnaryOp", "GluOp"];

/// Constants, and calls of the `c_enum!` and `checked_enum!` macros of `src/core/release.rs`.
///
/// The whole vocabulary is defined for every release, so that code may name what only some have. A value that
/// this release lacks gets a number that C never passes, and that shares no bit with a flag.
pub fn rust_source(release: &Release) -> String {
    let (vocabulary, mut source) = (Vocabulary::of(release), String::new());
    for (name, &usual) in &vocabulary.constants {
        source += &format!("pub const {name}: usize = {};\n", release.constant(name).unwrap_or(usual));
    }
    source.extend(release.witnesses().map(|name| format!("#[unsafe(no_mangle)] pub extern \"C\" fn {name}() {{}}\n")));
    for (c_name, Words(names)) in &vocabulary.enums {
        let number = |name: &String| {
            // A name that stands for another has lost its own meaning.
            let values = release.values_of(c_name).filter(|_| vocabulary.synonyms.values().all(|it| it != name))?;
            let renamed = || values.get(&name.replace("_DEFAULT", "_UNDEFINED"));
            values.get(name).or_else(|| values.get(vocabulary.synonyms.get(name)?)).or_else(renamed)
        };
        let stand_ins = (1..).map(|index| index << 16);
        let values =
            Vec::from_iter(names.iter().zip(stand_ins).map(|(name, other)| (name, number(name).unwrap_or(other))));
        let constants: String = values.iter().map(|(name, value)| format!("{name} = {value}, ")).collect();
        let all = release.values_of(c_name).into_iter().flat_map(|values| &values.0);
        let is_new = |(name, value): &&(String, i32)| {
            !vocabulary.knows(c_name, name)
                && values.iter().all(|(known, own)| own != value || known.ends_with("_COUNT"))
        };
        let unknown = Vec::from_iter(all.filter(is_new));
        let unknown_names: String = unknown.iter().map(|(name, value)| format!("{value} c\"{name}\", ")).collect();
        source += &format!("c_enum!({c_name} {{ {constants} }} {{ {unknown_names} }});\n");

        let Some((rust_name, _, prefix)) = CHECKED.iter().find(|checked| checked.1 == c_name) else { continue };
        let [mut present, mut lacked, mut formulas] = <[String; 3]>::default();
        for &(name, value) in &values {
            if let Some(short) = name.strip_prefix(prefix).filter(|short| !NOT_VARIANTS.contains(short)) {
                let list = if number(name).is_some() { &mut present } else { &mut lacked };
                let spelt = vocabulary.synonyms.get(name).and_then(|other| other.strip_prefix(prefix)).unwrap_or(short);
                *list += &format!("{} = {value} c\"{spelt}\", ", camel_case(short));
                let formula = vocabulary.formulas.get(short).cloned().unwrap_or(format!("{}(x)", short.to_lowercase()));
                formulas += &format!("Op::{} => c{formula:?}, ", camel_case(short));
            }
        }
        for (name, value) in unknown.iter().filter(|_| OPS.contains(rust_name)) {
            let short = name.strip_prefix(prefix).unwrap_or(name);
            present += &format!("Unknown{value} = {value} c\"{short}\", ");
            formulas += &format!("Op::Unknown{value} => c\"{}(x)\", ", short.to_lowercase());
        }
        source += &format!("checked_enum!({rust_name} for {c_name} {{ {present} }} {{ {lacked} }});\n");
        if *rust_name == "Op" {
            source +=
                &format!("impl Op {{ pub fn formula(self) -> &'static CStr {{ match self {{ {formulas} }} }} }}\n");
        }
    }
    source
}

/// A count, and the later name of `DEFAULT`.
const NOT_VARIANTS: [&str; 2] = ["COUNT", "UNDEFINED"];

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| format!("{}{}", &word[..1], word[1..].to_lowercase())).collect()
}

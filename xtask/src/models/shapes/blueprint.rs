//! A model's settings and tensors, before any data is made. Adding a tensor also counts its work.

use rggml_gguf::Value;
use rggml_quant::Type;

/// The least work for one token of a language model, or for one run of an encoder. A multiply-add is two operations.
#[derive(Default)]
pub struct Cost {
    pub int8: f64,
    pub float: f64,
    /// The weights and the recurrent state that are read.
    pub bytes: f64,
    /// For each layer that attends to earlier tokens: the width of all its queries, and how far back it sees.
    pub attention: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// Bell-shaped around zero, with a deviation of two to this power.
    Random(i32),
    /// Evenly spaced from the first element to the last.
    Ramp(f32, f32),
    Zeros,
}

impl Values {
    /// Weights whose sum over `inputs` ordinary values is ordinary too.
    pub fn for_sums_of(inputs: usize) -> Values {
        Values::Random((-(inputs as f32).log2() / 2.0).round() as i32)
    }
}

#[derive(Debug)]
pub struct Weights {
    pub name: String,
    pub ty: Type,
    pub dims: Vec<usize>,
    pub values: Values,
}

pub struct Blueprint {
    pub settings: Vec<(String, Value)>,
    /// Stands in place of GGUF's header, in a file of whisper.cpp's own format.
    pub preamble: Option<Vec<u8>>,
    pub tensors: Vec<Weights>,
    pub cost: Cost,
    architecture: &'static str,
    /// The type of most matrices.
    main: Type,
    /// What the names of the next tensors start with.
    pub scope: String,
    /// How many tokens, pixels or frames meet each of the next weights.
    pub positions: usize,
}

impl Blueprint {
    pub fn new(architecture: &'static str, main: Type) -> Blueprint {
        let settings = vec![("general.architecture".to_owned(), architecture.into())];
        let (tensors, cost, scope) = Default::default();
        Blueprint { settings, preamble: None, tensors, cost, architecture, main, scope, positions: 1 }
    }

    /// Sets a key under the architecture's name.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.push((format!("{}.{key}", self.architecture), value.into()));
    }

    pub fn set_counts(&mut self, counts: &[(&str, usize)]) {
        counts.iter().for_each(|&(key, count)| self.set(key, count as u32));
    }

    /// A tensor that is too small to count, or of which only a row is read.
    pub fn tensor(&mut self, name: &str, ty: Type, dims: &[usize], values: Values) {
        self.tensors.push(Weights { name: format!("{}{name}", self.scope), ty, dims: dims.into(), values });
    }

    pub fn constant(&mut self, name: &str, dims: &[usize], value: f32) {
        self.tensor(name, Type::F32, dims, Values::Ramp(value, value));
    }

    pub fn norms(&mut self, names: &[&str], width: usize) {
        names.iter().for_each(|name| self.constant(&format!("{name}.weight"), &[width], 1.0));
    }

    pub fn bias(&mut self, name: &str, dims: &[usize]) {
        self.tensor(&format!("{name}.bias"), Type::F32, dims, Values::Random(-4));
    }

    pub fn norm_with_bias(&mut self, name: &str, dims: &[usize]) {
        self.constant(&format!("{name}.weight"), dims, 1.0);
        self.bias(name, dims);
    }

    /// The weights of a product or a convolution. The last dimension counts its outputs.
    pub fn product_in(&mut self, ty: Type, name: &str, dims: &[usize]) {
        let inputs = dims[..dims.len() - 1].iter().product();
        self.tensor(&format!("{name}.weight"), ty, dims, Values::for_sums_of(inputs));
        self.count(ty, dims.iter().product());
    }

    pub fn product(&mut self, name: &str, dims: &[usize]) {
        self.product_in(self.main, name, dims);
    }

    pub fn product_with_bias(&mut self, name: &str, inputs: usize, outputs: usize) {
        self.product(name, &[inputs, outputs]);
        self.bias(name, &[outputs]);
    }

    /// A matrix for each expert, of which a token meets `used`.
    pub fn experts(&mut self, name: &str, dims: [usize; 3], used: usize) {
        self.tensor(&format!("{name}.weight"), self.main, &dims, Values::for_sums_of(dims[0]));
        self.count(self.main, dims[0] * dims[1] * used);
    }

    /// Counts the scores and the weighted sum of attention in which each position sees all the `keys`.
    pub fn full_attention(&mut self, query_width: usize, keys: usize) {
        self.cost.float += 4.0 * (query_width * keys) as f64 * self.positions as f64;
    }

    /// Counts a recurrent state of `len` floats, on each of which a token does `multiply_adds`.
    pub fn state(&mut self, len: usize, multiply_adds: usize) {
        self.cost.float += (2 * len * multiply_adds) as f64;
        self.cost.bytes += Type::F32.row_bytes(len) as f64;
    }

    fn count(&mut self, ty: Type, weights: usize) {
        let operations = if ty.block_len() > 1 { &mut self.cost.int8 } else { &mut self.cost.float };
        *operations += 2.0 * weights as f64 * self.positions as f64;
        self.cost.bytes += ty.row_bytes(weights) as f64;
    }
}

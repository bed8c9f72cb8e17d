//! Continues a sentence with the crate llama-cpp-2, from the model that the argument names.

#![deny(warnings)]

use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::sampling::LlamaSampler;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a GGUF file")?;
    let backend = LlamaBackend::init()?;
    let model = LlamaModel::load_from_file(&backend, path, &Default::default())?;
    let mut context = model.new_context(&backend, Default::default())?;
    let (mut tokens, mut read) = (model.vocab().tokenize(b"The capital of France is", true, false), 0);
    for _ in 0..8 {
        context.decode(&mut LlamaBatch::get_one(&tokens[read..])?)?;
        read = tokens.len();
        tokens.push(LlamaSampler::greedy().sample(&context, -1));
    }
    println!("{}", String::from_utf8_lossy(&model.vocab().detokenize(&tokens, true, false)));
    Ok(())
}

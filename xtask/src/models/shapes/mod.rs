//! Published models' shapes and types with random weights, each with a count of the work that it needs.

mod audio;
mod blueprint;
mod language;
mod vision;
mod write;

use anyhow::Result;
use blueprint::Blueprint;
use std::path::PathBuf;

pub use audio::VOCODER_CODES;
pub use blueprint::Cost;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Qwen35,
    /// A sixth of the layers and of the vocabulary, for an emulator.
    SixthOfQwen35,
    Lfm2,
    Gemma3,
    Experts,
    Gemma4,
    Granite,
    OneBit,
    SigLip,
    /// A sixth of the layers, on an image half as wide.
    SixthOfSigLip,
    MobileNet,
    Parakeet,
    WavTokenizer,
}

impl Shape {
    pub fn file(self) -> Result<PathBuf> {
        let blueprint = self.blueprint();
        let name = format!("shape-{self:?}").to_lowercase();
        super::cached(&name, &write::key(&blueprint), |path| write::write(blueprint, path))
    }

    pub fn cost(self) -> Cost {
        self.blueprint().cost
    }

    fn blueprint(self) -> Blueprint {
        match self {
            Shape::Qwen35 => language::qwen35(1),
            Shape::SixthOfQwen35 => language::qwen35(6),
            Shape::Lfm2 => language::lfm2(),
            Shape::Gemma3 => language::gemma3(),
            Shape::Experts => language::experts(),
            Shape::Gemma4 => language::gemma4(),
            Shape::Granite => language::granite(),
            Shape::OneBit => language::one_bit(),
            Shape::SigLip => vision::siglip(512, 12),
            Shape::SixthOfSigLip => vision::siglip(256, 2),
            Shape::MobileNet => vision::mobilenet(),
            Shape::Parakeet => audio::parakeet(),
            Shape::WavTokenizer => audio::wavtokenizer(),
        }
    }
}

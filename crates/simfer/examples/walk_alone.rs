//! The floor for `benchmarks/interfaces.py`: the Rust example's simulator in a bare loop.

#[path = "../../../examples/rust/walk.rs"]
mod walk;

use clap::Parser;
use simfer::{Input, Simulator};

#[derive(Parser)]
struct Calls {
    n_calls: u32,
    /// The simulator's arguments, as JSON
    constants: String,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Calls { n_calls, constants } = Calls::parse();
    let constants = &serde_json::from_str(&constants)?;
    for seed in 1..=n_calls {
        let input = Input { parameters: &[], theta: &[], constants, seed };
        std::hint::black_box(walk::Walk.simulate(&input)?);
    }
    Ok(())
}

//! Density and ratio networks, and their training. Knows nothing of campaigns.
//!
//! Inputs should be of about unit size. Every fit runs on one thread and follows from its seed.
//!
//! ```
//! use simfer_neural::{Density, Embedding, Family, Training};
//! use simfer_numerics::Matrix;
//!
//! let contexts = Matrix::from_fn(400, 1, |i, _| (i as f64).sin());
//! let targets = contexts.map(|i, _, context| 2.0 * context + 0.1 * (7.0 * i as f64).cos());
//! let training = Training { seed: 1, n_held_out: 40, max_epochs: 5, patience: 2, sparsity: 0.1, watch: &|| () };
//! let (density, _) =
//!     Density::fit(Family::Mixture(1), &Embedding::Vector, (&contexts, &targets), &training);
//! let logs = density.log_table(&Matrix::from_row(&[0.5]), &Matrix::from_column(&[1.0, 0.0]));
//! assert!(logs[(0, 0)] > logs[(0, 1)] + 10.0);
//! ```

mod chances;
mod density;
mod embedding;
mod layers;
mod optimiser;
mod ratio;
mod tape;
mod tensor;
mod training;

pub use chances::Chances;
pub use density::{Density, Family};
pub use embedding::{Embedding, Sequence};
pub use ratio::Ratio;
pub use training::{Report, Training};

//! A part of a campaign, held in memory, so that one estimator can be put many questions.

use std::ops::Range;

use simfer_core::dataset::{Dataset, DatasetError, Piece, pieces};
use simfer_core::indices::{length, overlap, scaled};
use simfer_core::prior::Prior;
use simfer_core::round::Round;
use simfer_core::simulation::Target;

/// Some of each round's simulations, numbered anew. Draws within a round are independent, so they
/// can be weighted as the whole could.
pub(super) struct Excerpt<'a> {
    origin: &'a dyn Dataset,
    rounds: Vec<Round>,
    stored: Piece,
}

/// An excerpt, with data to compare it with.
pub(super) struct View<'a> {
    pub excerpt: &'a Excerpt<'a>,
    pub target: &'a Target,
    pub has_reused: bool,
}

impl<'a> Excerpt<'a> {
    /// The part of each round that lies between two shares of it. Designed points cannot be sampled,
    /// so they are all in an excerpt that starts at zero, and in no other.
    pub fn new(origin: &'a dyn Dataset, shares: Range<f64>) -> Result<Self, DatasetError> {
        let (mut rounds, mut stored) = (Vec::new(), Piece::default());
        let width = origin.target().map_or(1, |target| target.observed.len());
        for round in origin.rounds() {
            let Some(whole) = overlap(&round.indices, &(0..origin.n_simulations())) else {
                continue;
            };
            let at = |share: f64| whole.start + (share * length(&whole) as f64).round() as u64;
            let part = match round.proposal {
                Some(_) => at(shares.start)..at(shares.end),
                None => whole.start..at(f64::from(shares.start == 0.0)),
            };
            for indices in pieces(part.clone(), width) {
                let piece = origin.read(indices)?;
                stored.statuses.extend(piece.statuses);
                stored.parameters.extend(piece.parameters);
                stored.latents.extend(piece.latents);
                stored.summaries.extend(piece.summaries);
            }
            let end = stored.statuses.len() as u64;
            let n_attempts =
                round.n_attempts * length(&part) as u64 / length(&round.indices) as u64;
            let indices = end - length(&part) as u64..end;
            rounds.extend((!part.is_empty()).then(|| Round {
                indices,
                n_attempts,
                ..round.clone()
            }));
        }
        Ok(Self { origin, rounds, stored })
    }
}

impl Dataset for View<'_> {
    fn n_simulations(&self) -> u64 {
        self.excerpt.stored.statuses.len() as u64
    }

    fn prior(&self) -> &Prior {
        self.excerpt.origin.prior()
    }

    fn reused(&self) -> Vec<(&dyn Dataset, u64)> {
        if self.has_reused { self.excerpt.origin.reused() } else { Vec::new() }
    }

    fn rounds(&self) -> &[Round] {
        &self.excerpt.rounds
    }

    fn target(&self) -> Option<&Target> {
        Some(self.target)
    }

    fn read(&self, indices: Range<u64>) -> Result<Piece, DatasetError> {
        let Piece { statuses, parameters, latents, summaries, .. } = &self.excerpt.stored;
        let cut =
            |values: &[f64]| values[scaled(&indices, 0, values.len() / statuses.len())].to_vec();
        Ok(Piece {
            statuses: statuses[scaled(&indices, 0, 1)].to_vec(),
            parameters: cut(parameters),
            latents: cut(latents),
            summaries: cut(summaries),
            indices,
        })
    }
}

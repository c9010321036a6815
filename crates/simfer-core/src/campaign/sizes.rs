//! Refusing data of another size than the simulations. Summaries would hide that, though they are
//! noisier for less data.

use super::{Campaign, StrategySettings};
use crate::data::Observed;
use crate::fault::Fault;
use crate::layout::Layout;

const HELP: &str = "simulate as many values as were observed. If the sizes are meant to differ, give \
    the data's summaries as `summaries.observed`. A campaign with other data needs a new name, and \
    `strategy.reuse` gives it the simulations that are stored";

/// What simulations have shown so far about whether their outputs have the size of the data.
pub struct SizeCheck {
    /// It is dropped once nothing can be wrong: an output has its size, or sizes vary.
    observed: Option<Observed>,
    simulated: Option<Layout>,
    n_seen: u64,
}

impl SizeCheck {
    /// The simulations that are looked at are those numbered below this.
    pub const WINDOW: u64 = 1000;

    /// Fewer outputs than this do not show that their size is fixed.
    pub const MIN_SEEN: u64 = 10;

    /// A check of the campaign's data, which has seen no simulation yet.
    pub fn new(campaign: &Campaign) -> Self {
        let is_raw =
            campaign.summaries.of_observed().is_some() && campaign.observed_file().is_none();
        // Forecasts and predictions give no posterior.
        let matters = is_raw && !campaign.strategy.options.contains_key(StrategySettings::ERRAND);
        let observed = campaign.observed.as_ref().filter(|_| matters).cloned();
        Self { observed, simulated: None, n_seen: 0 }
    }

    /// After how many simulations a run is judged. More would cost budget, and fewer would miss
    /// sizes that seldom vary.
    pub fn n_before_verdict(campaign: &Campaign) -> u64 {
        (campaign.strategy.simulations / 10).clamp(2 * Self::MIN_SEEN, 100)
    }

    /// Whether it needs more outputs, to have seen `n_needed`.
    pub fn wants(&self, n_needed: u64) -> bool {
        self.observed.is_some() && self.n_seen < n_needed
    }

    /// Takes note of `n_simulations` whose outputs have this layout.
    pub fn add(&mut self, layout: &Layout, n_simulations: u64) {
        self.observed.take_if(|observed| {
            self.simulated.get_or_insert_with(|| layout.clone()) != layout
                || has_size_of(&observed.layout_beside(layout), layout)
        });
        self.n_seen += n_simulations;
    }

    /// Both sides, if all outputs so far have one size and the data another.
    pub fn mismatch(&self) -> Option<String> {
        let (observed, simulated) = self.observed.as_ref().zip(self.simulated.as_ref())?;
        let observed = observed.layout_beside(simulated);
        Some(format!("the data have {observed}, but the simulations {simulated}"))
    }

    /// Refuses a mismatch that `n_needed` or more outputs have shown.
    pub fn verdict(&self, n_needed: u64) -> Result<(), Fault> {
        let Some(mismatch) = self.mismatch().filter(|_| self.n_seen >= n_needed) else {
            return Ok(());
        };
        let message = format!("{mismatch}, so the posterior would have the wrong width");
        Err(Fault::of_key("observed", message, HELP))
    }

    /// Whether a fault is such a refusal, which no other worker would escape.
    pub fn has_raised(fault: &Fault) -> bool {
        fault.help == HELP
    }
}

/// The data may hold only some of the outputs, so arrays are compared one by one where they can be.
fn has_size_of(observed: &Layout, simulated: &Layout) -> bool {
    match observed.is_named() && simulated.is_named() {
        true => observed.fields.iter().all(|own| {
            simulated.fields.iter().all(|it| it.name != own.name || it.n_values() == own.n_values())
        }),
        false => observed.n_values() == simulated.n_values(),
    }
}

//! Reasons to doubt an answer that lie in the data, and not in the method.

use simfer_core::dataset::Dataset;
use simfer_inference::Problem;

/// A warning if the model all but never produces the data. Among many rows, some would seem so by chance.
pub(crate) fn misfit(problem: &Problem, dataset: &dyn Dataset) -> Option<String> {
    const SMALL_P: f64 = 0.003;
    /// A few hundred simulations cannot give a smaller p-value than this, however gross the miss.
    const SMALL_P_IF_GROSS: f64 = 0.02;
    const GROSS_SDS: f64 = 4.0;
    let test = problem
        .rows
        .is_none()
        .then(|| simfer_inference::misspecification(problem, dataset).ok())??;
    let is_gross = test.misses.iter().any(|(_, sds)| sds.abs() > GROSS_SDS);
    test.warning(if is_gross { SMALL_P_IF_GROSS } else { SMALL_P })
}

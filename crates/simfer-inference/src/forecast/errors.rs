//! The errors that a Fisher matrix promises, and the directions of which it says nothing.

use simfer_numerics::{Matrix, weighted};

/// A direction counts as measured if its information is this many times its own error.
const MIN_SIGNIFICANCE: f64 = 3.0;
/// Less information than this, as a share of each parameter's own, could be rounding.
const MIN_INFORMATION: f64 = 1e-10;
/// A parameter takes part in a direction if it has this share of its square.
const MIN_PART: f64 = 1e-3;
/// The squared distance within which 68.3% of a normal distribution in the plane lies.
const PLANE_68: f64 = 2.296;

/// What a forecast promises. An error is infinite where it promises nothing.
pub struct Errors {
    /// The Fisher matrix.
    pub fisher: Matrix,
    /// The Cramér–Rao bound: no unbiased estimate has a smaller covariance.
    pub covariance: Matrix,
    /// Each parameter's error when the others are unknown too.
    pub marginal_sds: Vec<f64>,
    /// Each parameter's error when the others are known.
    pub conditional_sds: Vec<f64>,
    /// The standard error of the least sure marginal error, as a share of it.
    pub noise: f64,
    /// Directions that the summaries cannot see, each as a change of every parameter.
    pub degenerate: Vec<Vec<f64>>,
    /// Whether more simulations might show information in one of them.
    pub has_doubtful_direction: bool,
}

/// The region that holds 68% of the estimates of two parameters.
pub struct Ellipse {
    /// The longer half axis, then the shorter.
    pub half_axes: [f64; 2],
    /// From the first parameter's axis to the longer one, in radians.
    pub angle: f64,
    /// The correlation of the two.
    pub correlation: f64,
    /// One over the root of their covariance's determinant.
    pub figure_of_merit: f64,
}

impl Errors {
    /// Each derivative may be off by the share `slack`.
    pub(super) fn new(
        fisher: Matrix,
        uncorrected: &Matrix,
        replicates: &[Matrix],
        slack: f64,
    ) -> Self {
        let floor = MIN_INFORMATION.max(slack * slack);
        let n = fisher.n_rows();
        // The information along a vector, and its standard error.
        let along = |vector: &Matrix| {
            let of = |matrix: &Matrix| vector.transposed_times(&matrix.times(vector))[(0, 0)];
            let partial = Matrix::from_column(&Vec::from_iter(replicates.iter().map(of)));
            let sd = weighted::sds(&partial, &weighted::equal(replicates.len()))[0];
            (of(&fisher), sd * ((replicates.len() - 1) as f64).sqrt())
        };
        let is_sure = |(information, error): (f64, f64)| information > MIN_SIGNIFICANCE * error;
        let axis = |a: usize| Matrix::from_fn(n, 1, |b, _| f64::from(a == b));
        let is_seen = Vec::from_iter((0..n).map(|a| is_sure(along(&axis(a)))));
        let seen = Vec::from_iter((0..n).filter(|&a| is_seen[a]));
        let units = Matrix::from_fn(n, seen.len(), |a, k| {
            if a == seen[k] { uncorrected[(a, a)].sqrt().recip() } else { 0.0 }
        });
        let (values, vectors) = units.transposed_times(&fisher.times(&units)).eigen();

        let mut covariance = Matrix::zeros(n, n);
        let mut is_free = Vec::from_iter(is_seen.iter().map(|is| !is));
        let mut degenerate =
            Vec::from_iter((0..n).filter(|&a| is_free[a]).map(|a| axis(a).into_values()));
        let mut has_doubtful_direction = (0..n).any(|a| is_free[a] && uncorrected[(a, a)] > 0.0);
        for (k, &value) in values.iter().enumerate() {
            let own = vectors.select_columns(&[k]);
            let direction = units.times(&own);
            let (_, error) = along(&direction);
            if value > floor && is_sure((value, error)) {
                covariance =
                    covariance.plus(&direction.times_transposed(&direction).scaled(value.recip()));
                continue;
            }
            has_doubtful_direction |= MIN_SIGNIFICANCE * error > floor;
            let parts = own.map(|_, _, it| if it * it > MIN_PART { it } else { 0.0 });
            let direction = units.times(&parts).into_values();
            let lead = direction.iter().copied().find(|it| *it != 0.0).unwrap_or(1.0);
            (0..n).for_each(|a| is_free[a] |= direction[a] != 0.0);
            degenerate.push(direction.iter().map(|it| it / lead).collect());
        }
        // To first order, a variance changes by as much as the information along its own column.
        let noise = |a: usize| 0.5 * along(&covariance.select_columns(&[a])).1 / covariance[(a, a)];
        let noise = (0..n).filter(|&a| !is_free[a]).map(noise).fold(0.0, f64::max);
        covariance.update(|a, b, it| if is_free[a] || is_free[b] { f64::INFINITY } else { it });
        let conditional =
            |a: usize| if is_seen[a] { fisher[(a, a)].sqrt().recip() } else { f64::INFINITY };
        Self {
            marginal_sds: (0..n).map(|a| covariance[(a, a)].sqrt()).collect(),
            conditional_sds: (0..n).map(conditional).collect(),
            fisher,
            covariance,
            noise,
            degenerate,
            has_doubtful_direction,
        }
    }

    /// One over the root of the covariance's determinant; zero if any parameter is unconstrained.
    pub fn figure_of_merit(&self) -> f64 {
        let factor = self.covariance.cholesky().filter(|_| self.degenerate.is_empty());
        factor.map_or(0.0, |factor| (-factor.log_diagonal()).exp())
    }

    /// That of two parameters, if both are constrained.
    pub fn ellipse(&self, a: usize, b: usize) -> Option<Ellipse> {
        let [first, shared, second] = [(a, a), (a, b), (b, b)].map(|at| self.covariance[at]);
        let determinant = first * second - shared * shared;
        let longer = 0.5 * (first + second + (first - second).hypot(2.0 * shared));
        shared.is_finite().then(|| Ellipse {
            half_axes: [longer, determinant / longer].map(|variance| (PLANE_68 * variance).sqrt()),
            angle: 0.5 * (2.0 * shared).atan2(first - second),
            correlation: shared / (first * second).sqrt(),
            figure_of_merit: determinant.sqrt().recip(),
        })
    }
}

//! Monotone rational-quadratic splines (Durkan et al. 2019).
//!
//! Departure: a square root stands in for the exponential that makes sizes and slopes positive.

use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add};

const N_BINS: usize = 8;
/// The bins' widths, their heights, and the slopes between them.
pub(super) const N_OUTPUTS: usize = 3 * N_BINS - 1;
/// Beyond this distance from zero, a spline is the identity.
const BOUND: f32 = 4.0;

/// Like the exponential near zero, with tails that fall and grow as squares.
fn positive(x: f32) -> f32 {
    let root = 0.5 * (x + (x * x + 4.0).sqrt());
    root * root + FLOOR
}

const FLOOR: f32 = 1e-3;

/// The positive numbers of one spline.
struct Knots([f32; N_OUTPUTS]);

/// One piece of a spline. Pairs are for its input and its output.
struct Bin {
    position: usize,
    starts: [f32; 2],
    sizes: [f32; 2],
    /// What the knots' widths and heights are multiplied by.
    units: [f32; 2],
    /// At its two ends.
    slopes: [f32; 2],
}

impl Knots {
    #[inline]
    fn of(positives: &Tensor, spline: usize, example: usize) -> Self {
        Self(std::array::from_fn(|k| positives[(spline * N_OUTPUTS + k, example)]))
    }

    /// The bin that holds an input (`axis` 0) or an output (1).
    #[inline]
    fn bin(&self, axis: usize, value: f32) -> Bin {
        let units = [0, N_BINS].map(|at| 2.0 * BOUND / self.0[at..][..N_BINS].iter().sum::<f32>());
        let size = |axis: usize, k: usize| units[axis] * self.0[axis * N_BINS + k];
        let (mut position, mut starts, mut edges) = (0, [-BOUND; 2], [-BOUND; 2]);
        for k in 1..N_BINS {
            edges = [0, 1].map(|axis| edges[axis] + size(axis, k - 1));
            (position, starts) = if edges[axis] <= value { (k, edges) } else { (position, starts) };
        }
        let slope = |knot: usize| {
            if knot.is_multiple_of(N_BINS) { 1.0 } else { self.0[2 * N_BINS + knot - 1] }
        };
        let (sizes, slopes) =
            ([0, 1].map(|it| size(it, position)), [position, position + 1].map(slope));
        Bin { position, starts, sizes, units, slopes }
    }
}

/// The terms of the paper's equations 4 and 5, at one input.
struct Terms {
    share: f32,
    secant: f32,
    bend: f32,
    numerator: f32,
    denominator: f32,
    slope_numerator: f32,
}

impl Bin {
    #[inline]
    fn terms(&self, input: f32) -> Terms {
        let [left, right] = self.slopes;
        let share = ((input - self.starts[0]) / self.sizes[0]).clamp(0.0, 1.0);
        let (secant, bend) = (self.sizes[1] / self.sizes[0], share * (1.0 - share));
        Terms {
            share,
            secant,
            bend,
            numerator: secant * share * share + left * bend,
            denominator: secant + (left + right - 2.0 * secant) * bend,
            slope_numerator: right * share * share
                + 2.0 * secant * bend
                + left * (1.0 - share).powi(2),
        }
    }

    /// The output, and the log of the slope there.
    #[inline]
    fn apply(&self, input: f32) -> (f32, f32) {
        let Terms { secant, numerator, denominator, slope_numerator, .. } = self.terms(input);
        let output = self.starts[1] + self.sizes[1] * numerator / denominator;
        (output, ((secant / denominator).powi(2) * slope_numerator).ln())
    }

    fn invert(&self, output: f32) -> f32 {
        let ([left, right], [width, height]) = (self.slopes, self.sizes);
        let (secant, rise) = (height / width, output - self.starts[1]);
        let excess = rise * (left + right - 2.0 * secant);
        let (a, b, c) = (height * (secant - left) + excess, height * left - excess, -secant * rise);
        let share = 2.0 * c / (-b - (b * b - 4.0 * a * c).max(0.0).sqrt());
        self.starts[0] + width * share.clamp(0.0, 1.0)
    }

    /// From the gradients of the two results of [`Self::apply`], those of the input and the knots.
    #[inline]
    fn pull_back(&self, input: f32, (of_output, of_log): (f32, f32)) -> (f32, [f32; N_OUTPUTS]) {
        let Terms { share, secant, bend, numerator, denominator, slope_numerator } =
            self.terms(input);
        let ([left, right], [width, height], rest) = (self.slopes, self.sizes, 1.0 - share);
        let of_numerator = of_output * height / denominator;
        let of_denominator = -(of_numerator * numerator + 2.0 * of_log) / denominator;
        let of_slope = of_log / slope_numerator;
        let of_secant = of_numerator * share * share
            + of_denominator * (1.0 - 2.0 * bend)
            + 2.0 * (of_slope * bend + of_log / secant);
        let of_bend = of_numerator * left
            + of_denominator * (left + right - 2.0 * secant)
            + 2.0 * of_slope * secant;
        let of_share = 2.0
            * (of_numerator * secant * share + of_slope * (right * share - left * rest))
            + of_bend * (rest - share);
        let of_input = of_share / width;
        let of_starts = [-of_input, of_output];
        let of_sizes = [
            -(of_secant * secant + of_share * share) / width,
            of_output * numerator / denominator + of_secant / width,
        ];
        let mut of_knots = [0.0; N_OUTPUTS];
        for axis in 0..2 {
            // Each knot's size takes from all others, since they add up to a constant.
            let common = (of_starts[axis] * (self.starts[axis] + BOUND)
                + of_sizes[axis] * self.sizes[axis])
                / (2.0 * BOUND);
            for k in 0..N_BINS {
                let own = f32::from(k < self.position) * of_starts[axis]
                    + f32::from(k == self.position) * of_sizes[axis];
                of_knots[axis * N_BINS + k] = self.units[axis] * (own - common);
            }
        }
        if self.position > 0 {
            of_knots[2 * N_BINS + self.position - 1] =
                (of_numerator + of_denominator) * bend + of_slope * rest * rest;
        }
        if self.position < N_BINS - 1 {
            of_knots[2 * N_BINS + self.position] = of_denominator * bend + of_slope * share * share;
        }
        (of_input, of_knots)
    }
}

/// Bends the `moved` coordinates of points, each by a spline of `outputs`.
pub(super) fn bend<'a>(
    tape: &mut Tape<'a>,
    outputs: Node,
    points: Node,
    moved: &'a [usize],
) -> Node {
    let (positives, mut bent) = (tape.values[outputs].map(positive), tape.values[points].clone());
    let (last, mut bins) = (bent.n_rows - 1, Vec::with_capacity(moved.len() * bent.n_columns));
    for (spline, &i) in moved.iter().enumerate() {
        for j in 0..bent.n_columns {
            if bent[(i, j)].abs() < BOUND {
                let bin = Knots::of(&positives, spline, j).bin(0, bent[(i, j)]);
                let (output, log_slope) = bin.apply(bent[(i, j)]);
                (bent[(i, j)], bent[(last, j)]) = (output, bent[(last, j)] + log_slope);
                bins.push((spline, j, bin));
            }
        }
    }
    tape.record(bent, move |values, gradient, gradients| {
        let (mut of_points, mut of_positives) = (gradient.clone(), positives.zeros_like());
        for &(spline, j, ref bin) in &bins {
            let place = (moved[spline], j);
            let of_knots;
            (of_points[place], of_knots) =
                bin.pull_back(values[points][place], (gradient[place], gradient[(last, j)]));
            (0..N_OUTPUTS).for_each(|k| of_positives[(spline * N_OUTPUTS + k, j)] = of_knots[k]);
        }
        add(&mut gradients.of(points).values, 1.0, &of_points.values);
        let terms = of_positives.values.iter().zip(&positives.values).zip(&values[outputs].values);
        for (sum, ((pull, positive), x)) in gradients.of(outputs).values.iter_mut().zip(terms) {
            *sum += 2.0 * pull * (positive - FLOOR) / (x * x + 4.0).sqrt();
        }
    })
}

/// Undoes [`bend`].
pub(super) fn straighten(outputs: &Tensor, points: &mut Tensor, moved: &[usize]) {
    let positives = outputs.map(positive);
    for (spline, &i) in moved.iter().enumerate() {
        for (j, value) in points.row_mut(i).iter_mut().enumerate() {
            if value.abs() < BOUND {
                *value = Knots::of(&positives, spline, j).bin(1, *value).invert(*value);
            }
        }
    }
}

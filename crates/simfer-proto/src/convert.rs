//! Conversions between messages and the core's types. What arrives is checked here, once.

use std::ops::Range;

use simfer_core::indices::length;
use simfer_core::layout::{self, Layout};
use simfer_core::{fault, round, simulation};

use crate::{Failure, Fault, Field, Indices, KeptFiles, ProposedRound, ResultBlock, Rows, Target};

/// A message contradicts itself.
#[derive(Debug, thiserror::Error)]
#[error("malformed message: {0}")]
pub struct Malformed(pub &'static str);

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> Self {
        crate::refusal(
            tonic::Code::InvalidArgument,
            error,
            "run the same release of simfer everywhere",
        )
    }
}

fn require(condition: bool, otherwise: &'static str) -> Result<(), Malformed> {
    if condition { Ok(()) } else { Err(Malformed(otherwise)) }
}

impl Indices {
    /// The field for a range.
    pub fn field(indices: Range<u64>) -> Option<Self> {
        Some(Self { start: indices.start, end: indices.end })
    }

    /// The range in a field. One that is missing or runs backwards is empty.
    pub fn range(field: Option<Self>) -> Range<u64> {
        field.map_or(0..0, |Self { start, end }| start..end.max(start))
    }
}

fn fields_from(layout: Layout) -> Vec<Field> {
    let convert = |layout::Field { name, shape }| Field {
        name,
        shape: shape.into_iter().map(|length| length as u64).collect(),
    };
    layout.fields.into_iter().map(convert).collect()
}

/// The layout of `n_rows` rows that hold `n_values` numbers in all.
fn layout_from(fields: Vec<Field>, n_rows: usize, n_values: usize) -> Result<Layout, Malformed> {
    let convert = |Field { name, shape }| layout::Field {
        name,
        shape: shape.into_iter().map(|length| length as usize).collect(),
    };
    let layout = Layout { fields: fields.into_iter().map(convert).collect() };
    require(
        layout.n_values().checked_mul(n_rows) == Some(n_values),
        "values do not fit their layout",
    )?;
    Ok(layout)
}

impl From<simulation::Target> for Target {
    fn from(target: simulation::Target) -> Self {
        let observed = target.observed.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        Self { layout: fields_from(target.layout), observed }
    }
}

impl TryFrom<Target> for simulation::Target {
    type Error = Malformed;

    fn try_from(target: Target) -> Result<Self, Malformed> {
        Ok(Self {
            layout: layout_from(target.layout, 1, target.observed.len())?,
            observed: target
                .observed
                .into_iter()
                .map(|value| value.is_finite().then_some(value))
                .collect(),
        })
    }
}

impl From<simulation::ResultBlock> for ResultBlock {
    fn from(block: simulation::ResultBlock) -> Self {
        let failure = |(index, simulation::Failure { status, cause, log })| Failure {
            index,
            status: status as u32,
            cause,
            log,
        };
        let rows = |simulation::Rows { indices, layout, values }| Rows {
            indices: Indices::field(indices),
            layout: fields_from(layout),
            values,
        };
        let kept =
            |simulation::KeptFiles { index, folder, files }| KeptFiles { index, folder, files };
        Self {
            kept: block.kept.into_iter().map(kept).collect(),
            indices: Indices::field(block.indices),
            summaries: block.summaries,
            failures: block.failures.into_iter().map(failure).collect(),
            outputs: block.outputs.into_iter().map(rows).collect(),
            seconds: block.seconds,
        }
    }
}

impl TryFrom<ResultBlock> for simulation::ResultBlock {
    type Error = Malformed;

    fn try_from(block: ResultBlock) -> Result<Self, Malformed> {
        let indices = Indices::range(block.indices);
        require(block.seconds.is_finite() && block.seconds >= 0.0, "the time is not a duration")?;
        require(
            block.failures.is_sorted_by(|a, b| a.index < b.index),
            "failures are out of order",
        )?;
        let failure = |Failure { index, status, cause, log }| {
            require(indices.contains(&index), "a failure lies outside its block")?;
            let status = u8::try_from(status).ok().and_then(simulation::Status::from_code);
            let status = status.filter(|status| *status != simulation::Status::Ok);
            let status = status.ok_or(Malformed("a failure is of no known kind"))?;
            Ok((index, simulation::Failure { status, cause, log }))
        };
        let mut next = indices.start;
        let rows = |rows: Rows| {
            let own = Indices::range(rows.indices);
            require(
                next <= own.start && own.start < own.end && own.end <= indices.end,
                "outputs are out of order",
            )?;
            next = own.end;
            let layout = layout_from(rows.layout, length(&own), rows.values.len())?;
            Ok(simulation::Rows { indices: own, layout, values: rows.values })
        };
        let kept = |KeptFiles { index, folder, files }| {
            require(indices.contains(&index), "kept files lie outside their block")?;
            Ok(simulation::KeptFiles { index, folder, files })
        };
        Ok(Self {
            kept: block.kept.into_iter().map(kept).collect::<Result<_, _>>()?,
            summaries: block.summaries,
            failures: block.failures.into_iter().map(failure).collect::<Result<_, _>>()?,
            outputs: block.outputs.into_iter().map(rows).collect::<Result<_, _>>()?,
            seconds: block.seconds,
            indices,
        })
    }
}

impl From<round::ProposedRound> for ProposedRound {
    fn from(round::ProposedRound { round, parameters, offsets }: round::ProposedRound) -> Self {
        Self { round: serde_json::json!(round).to_string(), parameters, offsets }
    }
}

impl TryFrom<ProposedRound> for round::ProposedRound {
    type Error = Malformed;

    fn try_from(
        ProposedRound { round, parameters, offsets }: ProposedRound,
    ) -> Result<Self, Malformed> {
        let round = serde_json::from_str(&round).map_err(|_| Malformed("that is no round"))?;
        Ok(Self { round, parameters, offsets })
    }
}

impl From<fault::Fault> for Fault {
    fn from(fault::Fault { key, message, help }: fault::Fault) -> Self {
        Self { key, message, help }
    }
}

impl From<Fault> for fault::Fault {
    fn from(Fault { key, message, help }: Fault) -> Self {
        Self { key, message, help }
    }
}

//! What agent calls cost. A call that reported no price makes the sum a lower bound, never a smaller total.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use crate::ids::StepPath;
use crate::job::Usage;
use crate::journal::Receipt;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Cost {
    pub calls: usize,
    /// How many of the calls have no known price.
    pub unpriced_calls: usize,
    /// The sum of what is known.
    #[serde(flatten)]
    pub usage: Usage,
}

impl Cost {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Receipt>) -> Self {
        let mut cost = Self::default();
        calls.into_iter().for_each(|call| cost.add(call.usage));
        cost
    }

    /// Counts one more call.
    pub fn add(&mut self, usage: Usage) {
        self.calls += 1;
        self.unpriced_calls += usize::from(usage.usd.is_none());
        self.usage = self.usage + usage;
    }

    pub fn tokens(&self) -> String {
        self.usage.tokens().map_or("unknown".to_owned(), tokens)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.usage.usd {
            _ if self.calls == 0 => "-".to_owned(),
            None => "unknown".to_owned(),
            Some(usd) if self.unpriced_calls > 0 => format!("{} + unknown", dollars(usd)),
            Some(usd) => dollars(usd),
        })
    }
}

/// Dollars, with enough digits that a small price does not read as none.
pub fn dollars(usd: f64) -> String {
    match usd {
        _ if usd > 0.0 && usd < 0.0001 => "<$0.0001".to_owned(),
        _ if usd > 0.0 && usd < 0.01 => format!("${usd:.4}"),
        _ => format!("${usd:.2}"),
    }
}

pub fn tokens(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// The calls of one step of the pipeline, over all its rounds and items, to one model.
#[derive(Debug, Serialize)]
pub struct Share<'a> {
    pub step: StepPath,
    pub agent: &'a str,
    pub model: &'a str,
    #[serde(flatten)]
    pub cost: Cost,
}

/// Cost by step and model, in the order of first calls.
pub fn shares(calls: &[Receipt]) -> Vec<Share<'_>> {
    let mut shares = IndexMap::<_, Cost>::new();
    for call in calls {
        shares.entry((call.step.definition(), call.agent.as_str(), call.model.as_str())).or_default().add(call.usage);
    }
    shares.into_iter().map(|((step, agent, model), cost)| Share { step, agent, model, cost }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_price_is_never_zero() {
        let mut cost = Cost::default();
        cost.add(Usage::default());
        assert_eq!((cost.to_string(), cost.tokens()), ("unknown".to_owned(), "unknown".to_owned()));
        cost.add(Usage { usd: Some(0.004), ..Usage::default() });
        assert_eq!(cost.to_string(), "$0.0040 + unknown");
    }
}

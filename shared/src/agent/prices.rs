//! Counts tokens, and prices them for agents that report no cost.

use std::collections::BTreeMap;

use crate::record::Usage;
use crate::settings::Settings;
use crate::{Error, Result, text};

/// Tokens by what they are billed as. No token is in two of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// Counts are read as `u32`, so that no sum of them overflows.
    pub fn new(input: u32, output: u32, cache_read: u32, cache_write: u32) -> Self {
        let [input, output, cache_read, cache_write] =
            [input, output, cache_read, cache_write].map(u64::from);
        Self { input, output, cache_read, cache_write }
    }

    /// For a provider whose count of input includes the cache.
    pub fn net_of_cache(self) -> Self {
        Self { input: self.input.saturating_sub(self.cache_read + self.cache_write), ..self }
    }

    /// Google bills thoughts as output, but shows them only in the total.
    pub fn with_total(self, total: u32) -> Self {
        Self { output: self.output.max(u64::from(total).saturating_sub(self.all_input())), ..self }
    }

    pub fn all_input(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    pub fn usage(self, cost_usd: Option<f64>) -> Usage {
        let counted = |count| (self != Self::default()).then_some(count);
        let (input_tokens, output_tokens) = (counted(self.all_input()), counted(self.output));
        Usage { cost_usd, input_tokens, output_tokens }
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.output += more.output;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
    }
}

/// Dollars per million tokens, in the order of [`Tokens`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price([f64; 4]);

impl Price {
    pub fn of(self, tokens: Tokens) -> f64 {
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
        self.0.iter().zip(counts).map(|(rate, count)| rate * count as f64).sum::<f64>() / 1e6
    }
}

impl std::fmt::Display for Price {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "${} in, ${} out", self.0[0], self.0[1])
    }
}

#[derive(Debug, Clone, Default)]
pub struct Prices {
    listed: BTreeMap<String, Price>,
    otherwise: Option<Price>,
}

impl Prices {
    /// The built-in prices, overridden by the user's `prices`.
    pub fn load(settings: &Settings) -> Result<Self> {
        let ours = include_str!("prices.txt").lines().filter(|line| !line.starts_with('#'));
        let entries = ours.map(String::from).chain(settings.agents.prices.clone()).map(|entry| {
            parse(&entry).ok_or_else(|| {
                Error::usage(format!("`prices` cannot hold \"{}\"", text::one_line(&entry, 60)))
                    .hint("write MODEL=INPUT,OUTPUT in dollars per million tokens: my-model=3,15")
            })
        });
        Ok(Self { listed: entries.collect::<Result<_>>()?, otherwise: None })
    }

    /// For a server of the user's own, whatever its models cost elsewhere.
    pub fn free() -> Self {
        Self { listed: BTreeMap::new(), otherwise: Some(Price([0.0; 4])) }
    }

    /// `provider/model` costs what `model` does, unless it has a price of its own.
    pub fn get(&self, model: Option<&str>) -> Option<Price> {
        let listed =
            |model: &str| self.listed.get(model).or(self.listed.get(model.rsplit('/').next()?));
        model.and_then(listed).copied().or(self.otherwise)
    }
}

fn parse(entry: &str) -> Option<(String, Price)> {
    let (model, rates) = entry.rsplit_once('=')?;
    let rate = |typed: &str| {
        let rate = typed.trim().trim_start_matches('$').parse().ok();
        rate.filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
    };
    let price = match rates.split(',').map(rate).collect::<Option<Vec<_>>>()?[..] {
        [input, output] => [input, output, input, input],
        [input, output, read] => [input, output, read, input],
        [input, output, read, write] => [input, output, read, write],
        _ => return None,
    };
    Some((model.trim().to_owned(), Price(price)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prices(typed: &str) -> Result<Prices> {
        Prices::load(&Settings::from_pairs(&[("prices", typed)]).unwrap())
    }

    #[test]
    fn the_users_prices_win() {
        let tokens = Tokens { input: 200, output: 40, cache_read: 2000, cache_write: 100 };
        let cost = |typed, model| prices(typed).unwrap().get(Some(model)).map(|it| it.of(tokens));
        assert_eq!(cost("", "anthropic/claude-opus-5-6"), Some(0.0025));
        assert_eq!(cost("claude-opus-5-6=1,5", "claude-opus-5-6"), Some(0.0025));
        assert_eq!(cost("claude-opus-5-6=0,100", "claude-opus-5-6"), Some(0.004));
        assert_eq!(cost("", "mine"), None);
        for typed in ["mine", "mine=3", "mine=-1,2", "mine=1,NaN", "mine=1,2,3,4,5"] {
            assert!(prices(typed).is_err(), "{typed}");
        }
    }
}

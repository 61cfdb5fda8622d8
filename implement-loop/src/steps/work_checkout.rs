//! A checkout that builders work in. It lasts from round to round, so that builds stay warm.

use donewhen_shared::Result;
use donewhen_shared::checkout::{Audience, Checkout};
use donewhen_shared::ids::TreeId;

use crate::run::RunContext;

pub struct WorkCheckout {
    name: String,
    opened: Option<Checkout>,
}

/// The checkouts of one builder at a time. Each is made when it is first needed.
pub struct Lane {
    pub work: WorkCheckout,
    /// Where `$LOOP_CHECK` runs checks, so that they undo nothing under the builder.
    pub checks: WorkCheckout,
}

impl Lane {
    /// One for each builder that may work at a time. Rounds are checked in the first.
    pub fn for_jobs(jobs: usize) -> Vec<Self> {
        let checkout = |name: &str, lane| WorkCheckout {
            name: if lane == 0 { name.into() } else { format!("{name}{lane}") },
            opened: None,
        };
        (0..jobs)
            .map(|lane| Self { work: checkout("work", lane), checks: checkout("try", lane) })
            .collect()
    }
}

impl WorkCheckout {
    /// The checkout, with the files of `tree`.
    pub fn at(&mut self, context: &RunContext, tree: &TreeId) -> Result<&mut Checkout> {
        let _activity = context.screen.begin(&[], "preparing a checkout");
        let checkout = self.open(context, tree)?;
        checkout.move_to(tree)?;
        Ok(checkout)
    }

    /// The checkout at `tree`, ready for an agent. If it holds half of this very job, that is kept,
    /// and the flag says so.
    pub fn for_job(
        &mut self,
        context: &RunContext,
        tree: &TreeId,
        job: &str,
    ) -> Result<(&mut Checkout, bool)> {
        let _activity = context.screen.begin(&[], "preparing a checkout");
        let checkout = self.open(context, tree)?;
        let resumed = checkout.has_begun(job);
        if !resumed {
            checkout.move_to(tree)?;
        }
        // If Setup fails, that is already the gap.
        checkout.prepare()?;
        let half_done = resumed && !checkout.snapshot()?.changes.is_empty();
        checkout.lay_assets(Audience::Builders)?;
        checkout.begin(job)?;
        Ok((checkout, half_done))
    }

    fn open(&mut self, context: &RunContext, tree: &TreeId) -> Result<&mut Checkout> {
        let checkout =
            self.opened.take().map_or_else(|| context.checkouts.kept(&self.name, tree), Ok)?;
        Ok(self.opened.insert(checkout))
    }
}

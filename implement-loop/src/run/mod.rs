//! What a step may use, in parts with one job each. A step takes the parts that it needs.

mod agents;
mod context;
mod recorder;
pub mod skills;
mod stop;

pub use agents::RunAgents;
pub use context::RunContext;
pub use recorder::Recorder;
pub use stop::StopControl;

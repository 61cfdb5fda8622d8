//! End-to-end tests that need a program besides git and bash. `.ci/test` installs those programs
//! and runs these tests. A test fails with the program's name if it is missing.

#[allow(dead_code, reason = "the tests in tests/e2e use the rest")]
#[path = "../e2e/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the tests in tests/e2e use the rest")]
#[path = "../e2e/helpers/mod.rs"]
mod helpers;
#[allow(dead_code, reason = "the tests of the shared crate use the rest")]
#[path = "../../shared/tests/agents/server.rs"]
mod server;

mod browser;
mod git;
mod hooks;
mod installs;
mod make;
mod plugin;
mod processes;
mod protocol;
mod real_agents;
mod runners;
mod sandbox;
mod workflow;

//! The programs, end to end. Unless a module says otherwise, its agent is a shell script: these
//! tests prove the wiring and the rules, not any model's quality. They need only git, bash and the
//! standard Unix tools. A test that needs another program belongs in `tests/outside`.

mod harness;
mod helpers;
#[allow(dead_code, reason = "the tests of the shared crate use the rest")]
#[path = "../../shared/tests/agents/server.rs"]
mod server;

mod acp;
mod agents;
mod amending;
mod builtin_agent;
mod captures;
mod check;
mod checkouts;
mod control;
mod crashes;
mod deliverable;
mod evidence;
mod examples;
mod formats;
mod gate;
mod guide;
mod honesty;
mod hook;
mod inbox;
mod isolation;
mod judges;
mod landing;
mod landing_failures;
mod layers;
mod local_files;
mod manual;
mod outages;
mod parallel;
mod polish;
mod processes;
mod promises;
mod queue;
mod random_commands;
mod remote;
mod retro;
mod review;
mod rounds;
mod run_branch;
mod sandbox;
mod search;
mod secrets;
mod shell;
mod snapshots;
mod trust;

//! The programs, end to end. Unless a module says otherwise, its agent is a shell script: these
//! tests prove the wiring and the rules, not any model's quality.

mod harness;

mod captures;
mod examples;
mod judges;
mod polish;
mod rounds;
mod side_by_side;

//! The programs, end to end. Unless a module says otherwise, its agent is a shell script: these
//! tests prove the wiring and the rules, not any model's quality.

mod harness;

mod captures;
mod checkouts;
mod control;
mod crashes;
mod examples;
mod honesty;
mod judges;
mod landing;
mod outages;
mod polish;
mod processes;
mod rounds;
mod side_by_side;

//! Tests of the policy: single rules from tables, and whole runs in made-up worlds.

mod rules;
mod runs;

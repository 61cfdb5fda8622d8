//! Runs that are pushed to a remote.

mod landing;
mod pull_request;
mod run_branch;
mod workflow;

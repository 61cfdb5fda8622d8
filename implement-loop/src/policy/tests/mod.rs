mod rules;
mod runs;

//! The planner against a fake target, with no I/O.

mod condition_fights;
mod gate;
mod gone;
mod objects;
mod ordering;
mod removal;
mod rotation;
mod tables;
mod target;
mod waves;
mod world;

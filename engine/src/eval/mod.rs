//! The interpreter of host code. It runs the typed tree as it stands, adds skeletons to the plan, and makes launches.
//!
//! `evaluator` has its state. Each other file adds the methods for one part of the language.

mod assign;
mod axes;
mod call;
mod compare;
mod delay;
mod evaluator;
mod frame;
mod loops;
mod measure;
mod node;
mod numbers;
mod placement;
mod plain;
mod print;
mod profile;
mod ranks;
mod replay;
mod rows;
mod run;
mod services;
mod shape;
mod skeleton;
mod stand_ins;
mod total;
mod totals;
mod usage;
mod vectors;
mod views;

pub(crate) use evaluator::{Assignment, Evaluator};
pub use measure::Measured;

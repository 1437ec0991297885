//! The engine with a front end that only records, on the built-in CPU in this process.

mod barriers;
mod events;
mod fusion;
mod notebook;
mod replay;
mod totals;

//! The notebook as the engine's front end: it shows events and values, draws plots, and loads and saves files.

mod files;
mod grid;
mod plot;
mod presenter;
mod reduce;
mod show;
mod summary;
mod table_labels;
mod timings;

pub(crate) use presenter::Presenter;

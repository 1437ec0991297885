//! Runs Sarek: it interprets host code, fuses skeletons, launches kernels, and undoes what a fault spoils.
//!
//! It knows no notebook, plot or file format. Its only way up is the trait [`FrontEnd`]. Each module uses only those
//! that come after it in this list:
//!
//! - `session` checks and runs phrases, and undoes them
//! - `eval` interprets host code
//! - `plan` records the operations that have been put off, and decides when each must run
//! - `launch` compiles and queues one kernel
//! - `tape` records the trips of a loop, and replays them
//! - `front_end` has the trait, and the events that go through it
//! - `value` has what a name can hold

mod error;
mod eval;
pub mod front_end;
mod launch;
mod module_files;
mod names;
mod options;
mod plan;
mod session;
mod state;
mod tape;
pub mod value;

pub use error::{Error, Result};
pub use eval::Measured;
pub use front_end::{Event, FrontEnd, Services};
pub use launch::Repeat;
pub use options::{Config, Emit, Options, Setting, Tuning};
pub use session::{Case, Engine, Session, anonymous, parse};
pub use state::{Peaks, State};

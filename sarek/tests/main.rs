//! All of the compiler's integration tests.
//!
//! After a change to generated code, `INSTA_UPDATE=always cargo test -p sarek` writes the snapshots again.

mod builtins;
mod fixture;
mod passes;
mod printing;

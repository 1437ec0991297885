//! A whole front end on the engine alone. It runs a file of Sarek, with the back ends in this process.

use sarek::Sources;
use spoc_engine::{Config, Engine, Event, FrontEnd, Options};
use spoc_runtime::{Hosting, Interrupt};

struct Terminal;

impl FrontEnd for Terminal {
    fn report(&self, event: Event, sources: &Sources) {
        match event {
            Event::Printed(text) => print!("{text}"),
            Event::Warning(warning) => eprintln!("{}", warning.render(sources)),
            Event::Defined { name, ty, .. } => eprintln!("{name} : {ty}"),
            _ => {}
        }
    }
}

fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give the name of a file")?;
    let config = Config { hosting: Hosting::InProcess, ..Config::default() };
    let mut engine = Engine::new(config, &Interrupt::default()).map_err(|error| error.message)?;
    let ran = engine.run(&path, &std::fs::read_to_string(&path)?, &Terminal, &Options::default());
    for error in ran.as_ref().err().into_iter().flatten() {
        eprintln!("{}", error.render(&engine.state.sources));
    }
    Ok(u8::from(ran.is_err()).into())
}

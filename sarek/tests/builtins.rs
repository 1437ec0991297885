//! The table of built-ins agrees with the library, and with the reference page.

use sarek::builtins::{self, Action, HostAction, SECTIONS};
use sarek::{Sources, check, syntax};

#[test]
fn every_builtin_has_a_type() {
    let mut globals = check::initial_globals().unwrap();
    let mut sources = Sources::default();
    let is_special = |action| matches!(action, Action::Host(HostAction::Run) | Action::Printf | Action::Assert);
    for builtin in builtins::all().filter(|builtin| !builtin.is_internal() && !is_special(builtin.action)) {
        let text = match builtin.name {
            "~-" => "fun x -> -x".to_string(),
            "return" => "kern () -> return ()".to_string(),
            "scatter" => "fun places values target -> scatter places values ~into:target".to_string(),
            name => format!("( {name} )"),
        };
        let (items, errors) = syntax::parse(sources.add(builtin.name, &text), &text, 0);
        let error = errors.into_iter().next().or_else(|| check::phrase(&items[0], &mut globals, None).err()?.pop());
        assert_eq!(error.map(|error| error.render(&sources)), None);
    }
}

fn reference_page() -> String {
    let mut page = String::from(
        "# Built-ins\n\n\
        In a type, `number` is any numeric type, `integer` is `uint8`, `int32` or `int64`, `index` is `int32` or `int64`,\n\
        `real` is `float32` or `float64`, and `word` is an `index` or a `real`. `data` is any type that a vector can\n\
        hold; `extent` is a size or a tuple of sizes; `buffer` is a vector or an array. The same word stands for the same\n\
        type throughout a row, and `index2` for a possibly different one. Labels are optional, but for `~into`.\n",
    );
    for section in SECTIONS.iter().filter(|section| !section.builtins[0].is_internal()) {
        page += &format!("\n## {}\n\n| | type | |\n|---|---|---|\n", section.title);
        for builtin in section.builtins {
            let labels: String = builtin.labels.iter().map(|(label, _)| format!(" `~{label}`")).collect();
            page += &format!("| `{}`{labels} | `{}` | {} |\n", builtin.name, builtin.signature, builtin.help);
        }
    }
    page
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/builtins.md");
    if std::env::var_os("SPOC_UPDATE_DOCS").is_some() {
        std::fs::write(path, reference_page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == reference_page();
    assert!(is_current, "run `SPOC_UPDATE_DOCS=1 cargo test -p sarek` to write it again");
}

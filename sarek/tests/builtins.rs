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
            "sprintf" => "fun n -> sprintf \"%d\" n".to_string(),
            "scatter" => "fun places values target -> scatter places values ~into:target".to_string(),
            name => format!("( {name} )"),
        };
        let (items, errors) = syntax::parse(sources.add(builtin.name, &text), &text, 0);
        let error = errors.into_iter().next().or_else(|| check::phrase(&items[0], &mut globals, None).err()?.pop());
        assert_eq!(error.map(|error| error.render(&sources)), None);
    }
}

const INTRODUCTION: &str = r#"# Built-ins

This page lists the functions and constants that are built into [Sarek](language.md), each with its type and what it does.
This cell uses three of them:

```ocaml
%%sarek
let v = linspace 0. 1. 5    (* 0, 0.25, 0.5, 0.75, 1 *)
print (sum v)
```
```text
2.5
```

To see an entry in a notebook, run a cell that holds its name and a question mark, such as `linspace?`.

## Reading the types

A type lists a function's arguments and then its result, with arrows between them. So `linspace`, whose type is
`real -> real -> index -> real vector`, takes two floats and an integer, and gives a vector of floats.

An arrow in brackets, such as `(data -> bool)`, is an argument that is itself a function. `a * b` is a pair. `unit` is the
type of `()`, which stands for no argument or no result.

Most built-ins work on several types. These words say which:

| Word | Stands for |
|---|---|
| `number` | any integer or float type |
| `integer` | any integer type, from `int8` to `uint64` |
| `index` | `int32` or `int64` |
| `real` | `float16`, `bfloat16`, `float32` or `float64` |
| `data` | any type that a vector can hold, including tuples, records and variants |
| `extent` | an `index`, or a tuple of them such as `(16, 16)` |
| `buffer` | a vector or an array |
| `'a`, `'b` | any type at all |

Within one entry, the same word means the same type. A digit marks a type that may differ: `map` takes a `data vector` and
gives a `data2 vector`, so it can turn integers into floats.

Names such as `~seed` are *labels*: named arguments, written as in `random 100 ~seed:7`. You may leave out any label
except the `~into` of `scatter`.
"#;

fn reference_page() -> String {
    let mut page = String::from(INTRODUCTION);
    for section in SECTIONS.iter().filter(|section| !section.builtins[0].is_internal()) {
        page += &format!("\n## {}\n\n| Name | Type | What it does |\n|---|---|---|\n", section.title);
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

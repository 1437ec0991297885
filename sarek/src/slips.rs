//! Advice for what people write who come from C, CUDA, Python or Rust.

use crate::builtins;
use crate::source::SourceId;
use crate::syntax::lexer::{Lexeme, Token, tokenize};
use crate::syntax::parse;

const NAMES: &[(&[&str], &str)] = &[
    (&["threadIdx", "get_local_id"], "a thread's place in its block is `thread_idx_x`"),
    (&["blockIdx", "get_group_id"], "a block's place in the grid is `block_idx_x`"),
    (&["blockDim", "get_local_size"], "a block's size is `block_dim_x`"),
    (&["gridDim", "get_num_groups"], "the number of blocks is `grid_dim_x`"),
    (&["__syncthreads", "syncthreads", "barrier"], "a barrier is `block_barrier ()`"),
    (&["atomicAdd"], "write `atomic_add v i x`"),
    (&["len", "size"], "a vector's length is `length v`"),
    (&["True", "False"], "the truth values are `true` and `false`"),
    (&["def", "fn", "lambda"], "a function is `let f a b = …`, or `fun a b -> …`"),
    (&["elif"], "write `else if`"),
    (&["or"], "write `a || b`"),
    (&["break", "continue"], "a loop has no early exit; use `while`, with a mutable in its condition"),
    (&["range"], "a loop is `for i = 0 to n - 1 do … done`"),
    (&["println"], "write `print x`, or `printf \"%d\\n\" x`"),
    (&["double"], "the conversion is `float64 x`"),
    (&["var", "const", "auto"], "write `let x = … in`, or `let mutable x = … in`"),
];

pub fn foreign_name(name: &str) -> Option<&'static str> {
    NAMES.iter().find(|(names, _)| names.contains(&name)).map(|(_, advice)| *advice)
}

pub fn foreign_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "f16" | "half" => "float16",
        "bf16" => "bfloat16",
        "f32" => "float32",
        "f64" | "double" => "float64",
        "i32" => "int32",
        "i64" | "long" | "usize" | "size_t" => "int64",
        "u8" | "char" | "byte" => "uint8",
        "i8" => "int8",
        "i16" | "short" => "int16",
        "u16" | "ushort" => "uint16",
        "u32" | "uint" | "unsigned" => "uint32",
        "u64" | "ulong" => "uint64",
        "void" => "unit",
        _ => return None,
    })
}

pub fn stray_character(c: char) -> Option<&'static str> {
    Some(match c {
        '#' => "a comment is written `(* like this *)`",
        '%' => "the remainder is `a mod b`; a magic must be the cell's first line",
        '&' => "bitwise and is `a land b`, and logical and is `a && b`",
        '~' => "the complement is `lnot a`",
        '?' => "a choice is `if c then a else b`, and an optional parameter is `?(name = default)`",
        _ => return None,
    })
}

/// `tokens` are the one before the error, and the one at it.
pub fn unexpected(tokens: [&Token; 2], wanted: &str, starts_a_line: bool) -> Option<&'static str> {
    use Token::{Dotted, Name, Symbol};
    Some(match tokens {
        [Symbol("+"), Symbol("+")] | [Symbol("+" | "-" | "*" | "/") | Dotted(_), Symbol("=")] => {
            "a mutable is updated with `x := x + 1`"
        }
        [Symbol("<"), Symbol("<")] | [Symbol(">"), Symbol(">")] => "the shifts are `a lsl n`, `a lsr n` and `a asr n`",
        [_, Symbol(":" | "{")] if wanted == "`do`" => "a loop is `for i = 0 to n - 1 do … done`",
        [_, Symbol("=")] if wanted == "`)`" => "a loop is `for i = 0 to n - 1 do … done`",
        [_, Symbol("{" | "<-" | ":=")] if wanted == "`then`" => "a branch is `if c then … else …`",
        [Symbol(":"), _] if wanted == "a type" => "a `:` starts a type; a branch is `if c then … else …`",
        [_, Token::End] => "a line that starts at the left margin starts a new phrase",
        [_, Symbol("[")] => "an element is written `v.(i)`",
        [_, Symbol("==")] => "equality is written `=`",
        [_, Symbol("|")] => "bitwise or is `a lor b`",
        [_, Symbol("as")] => "a conversion is a function: `float x`, `int x`",
        [_, Symbol("external")] => "an `external` is a phrase of its own",
        [_, Symbol("and")] => "the `and` of conditions is `&&`",
        [_, Symbol(".")] => "an element of a matrix is `m.(row, col)`, and a float starts with a digit: `0.5`",
        [_, Symbol("else")] => "put several statements after `then` between `begin` and `end`",
        [_, Name(_) | Symbol("let" | "if" | "for" | "while")] if starts_a_line => {
            "the line before may be missing a `;` or an `in` at its end"
        }
        _ => return None,
    })
}

const KEYWORD_FORMS: &[(&str, &str, &str)] = &[
    ("kern", "kern a b -> …", "A kernel: a function that many threads run at once. `run` launches it."),
    ("fun", "fun a b -> …", "A function with no name."),
    ("let in", "let x = … in …", "Names a value or a function. At the top level it has no `in`."),
    ("mutable", "let mutable x = … in", "A variable, which `x := …` sets."),
    ("rec", "let rec f x = …", "A function that calls itself."),
    ("if then else", "if c then a else b", "A choice. With no `else`, it has no value."),
    ("for to downto do done", "for i = 0 to n - 1 do … done", "A loop that includes both ends. `downto` counts down."),
    ("while", "while c do … done", "A loop that goes on while `c` holds."),
    ("begin end", "begin …; … end", "Groups statements, as parentheses do."),
    ("match with when function", "match x with A -> … | B y when c -> …", "Takes the first case that fits."),
    ("type of", "type t = { x : float32 }", "Declares a record, or a variant such as `A | B of int32`."),
    ("module struct open", "module M = struct … end", "Groups definitions. `open M` gives them without `M.`."),
    ("external", "external k : … -> unit = \"file\" \"name\"", "Names a kernel in a file of C."),
];

pub fn keyword_help(word: &str) -> Option<String> {
    let (_, form, help) = KEYWORD_FORMS.iter().find(|(words, ..)| words.split(' ').any(|own| own == word))?;
    Some(format!("{form}\n{help}"))
}

/// Whether text that Rust has rejected is Sarek: it parses as that, and has a form that Rust lacks.
pub fn is_sarek(text: &str) -> bool {
    let tokens = tokenize(SourceId::DRAFT, text, 0, &mut vec![]);
    let is_telling = |[a, b]: &[Lexeme; 2]| match (&a.token, &b.token) {
        (Token::Symbol("kern" | "fun" | "then" | "do"), _) | (Token::Dotted(_), _) => true,
        (Token::Name(name), Token::Name(_) | Token::Literal(_) | Token::Text(_) | Token::Label(_)) => {
            b.indent.is_none() && builtins::spelled(name).is_some()
        }
        (Token::Name(name), Token::Symbol("(" | "[|")) => {
            a.span.end < b.span.start && builtins::spelled(name).is_some()
        }
        _ => false,
    };
    tokens.array_windows().any(is_telling) && !parse(SourceId::DRAFT, text, 0).1.iter().any(|own| own.is_error())
}

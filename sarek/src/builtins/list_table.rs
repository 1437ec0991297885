//! The rows of the table for strings and lists.

use super::Action::{Library, Plain};
use super::table::row;
use super::{PlainAction as P, Section};

#[rustfmt::skip]
pub const STRINGS: Section = Section { title: "Strings (host only)", builtins: &[
    row("^", "string -> string -> string", Plain(P::Join), "One string followed by another."),
    row("sprintf", "string -> string", Plain(P::Format), "As `printf`, but it gives the text: `sprintf \"rate %g\" 0.1`."),
    row("string_of_int", "integer -> string", Plain(P::Written), "The number as `print` shows it."),
    row("string_of_float", "real -> string", Plain(P::Written), "The number as `print` shows it, with the fewest digits that tell it from its neighbours."),
    row("String.length", "string -> int32", Plain(P::Characters), "The number of characters."),
    row("String.concat", "string -> string list -> string", Plain(P::Concatenate), "`String.concat \", \" names`: the strings, with the first between each two."),
    row("failwith", "string -> 'a", Plain(P::Fail), "An error with this message."),
] };

#[rustfmt::skip]
pub const LISTS: Section = Section { title: "Lists (host only)", builtins: &[
    row("::", "'a -> 'a list -> 'a list", Plain(P::Link), "`x :: rest`: a list that starts with `x`. It shares `rest`, and copies nothing."),
    row("@", "'a list -> 'a list -> 'a list", Plain(P::Append), "One list followed by another."),
    row("List.length", "'a list -> int32", Plain(P::Length), "The number of elements."),
    row("List.hd", "'a list -> 'a", Library, "The first element. An empty list is an error."),
    row("List.tl", "'a list -> 'a list", Library, "All but the first element. An empty list is an error."),
    row("List.nth", "'a list -> int32 -> 'a", Plain(P::Nth), "`List.nth l i`: element `i`, counted from 0. It takes `i` steps."),
    row("List.rev", "'a list -> 'a list", Plain(P::Reverse), "The elements in the opposite order."),
    row("List.init", "int32 -> (int32 -> 'a) -> 'a list", Library, "`List.init n f`: the list of `f 0` to `f (n - 1)`."),
    row("List.map", "('a -> 'b) -> 'a list -> 'b list", Library, "`List.map f l`: the list of `f x` for each `x`. Like all these functions, it goes from the first element to the last."),
    row("List.mapi", "(int32 -> 'a -> 'b) -> 'a list -> 'b list", Library, "As `List.map`, with `f i x`."),
    row("List.map2", "('a -> 'b -> 'c) -> 'a list -> 'b list -> 'c list", Library, "As `List.map`, for two lists of the same length."),
    row("List.iter", "('a -> unit) -> 'a list -> unit", Library, "Calls the function with each element."),
    row("List.iteri", "(int32 -> 'a -> unit) -> 'a list -> unit", Library, "As `List.iter`, with `f i x`."),
    row("List.filter", "('a -> bool) -> 'a list -> 'a list", Library, "The elements for which the function holds."),
    row("List.fold_left", "('a -> 'b -> 'a) -> 'a -> 'b list -> 'a", Library, "`List.fold_left f start [a; b]` is `f (f start a) b`."),
    row("of_list", "data list -> data vector", Plain(P::ToVector), "A vector with a list's elements."),
    row("to_list", "data vector -> data list", Plain(P::OfVector), "A list with a vector's elements."),
] };

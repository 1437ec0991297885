//! Keeps every message within the 10 MiB that a gateway's websocket client takes. A larger one closes the connection.

use serde_json::Value;

/// The rest is room for the message's headers.
pub const MOST_CONTENT_BYTES: usize = (10 << 20) - (64 << 10);
const CUT_MARK: &str = "… (cut short to fit in one message)";

/// A gateway writes JSON again in Python, which escapes all that is not ASCII, and the slash in `</`.
fn escaped_sizes(text: &str) -> impl Iterator<Item = usize> {
    let mut previous = 0;
    text.bytes().map(move |byte| match (std::mem::replace(&mut previous, byte), byte) {
        (_, b'"' | b'\\' | b'\n' | b'\r' | b'\t') | (b'<', b'/') => 2,
        (_, b' '..=b'~') => 1,
        // A character's whole size is counted at its first byte.
        (_, 0x80..0xc0) => 0,
        (_, 0xf0..) => 12,
        _ => 6,
    })
}

fn of_text(text: &str) -> usize {
    escaped_sizes(text).sum::<usize>() + 2
}

/// How many bytes the value has when a gateway sends it on, with a space after each comma and colon.
pub fn of(value: &Value) -> usize {
    match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => 2 + items.iter().map(|item| of(item) + 2).sum::<usize>(),
        Value::Object(fields) => 2 + fields.iter().map(|(name, own)| of_text(name) + of(own) + 4).sum::<usize>(),
        // Python gives an exponent a sign and two digits.
        Value::Number(number) if number.is_f64() => number.to_string().len() + 4,
        other => other.to_string().len(),
    }
}

/// Gives how many of the first parts fit, and the room that they leave.
fn fitting(sizes: impl Iterator<Item = usize>, mut room: usize) -> (usize, usize) {
    let mut count = 0;
    for size in sizes {
        let Some(left) = room.checked_sub(size) else { break };
        (count, room) = (count + 1, left);
    }
    (count, room)
}

/// Cuts the ends off the longest texts and lists, until the value has at most so many bytes.
pub fn shorten(value: &mut Value, most: usize) {
    let size = of(value);
    if size <= most {
        return;
    }
    match value {
        Value::String(text) => {
            let (kept, _) = fitting(escaped_sizes(text), most.saturating_sub(of_text(CUT_MARK)));
            text.truncate(text.floor_char_boundary(kept));
            text.push_str(CUT_MARK);
        }
        Value::Array(items) => {
            let sizes = items.iter().map(|item| of(item) + 2);
            let (kept, room) = fitting(sizes, most.saturating_sub(of_text(CUT_MARK) + 4));
            // A list of lines keeps the start of the first one that does not fit.
            if let Some(Value::String(line)) = items.split_off(kept).into_iter().next() {
                let mut line = Value::from(line + CUT_MARK);
                shorten(&mut line, room + of_text(CUT_MARK));
                items.push(line);
            }
        }
        Value::Object(fields) => {
            let mut parts: Vec<_> = fields.iter_mut().map(|(name, part)| (of(part), name, part)).collect();
            parts.sort_by_key(|(size, ..)| *size);
            let mut room = most.saturating_sub(size - parts.iter().map(|(size, ..)| size).sum::<usize>());
            // Each part gets an equal share of what the smaller ones have left.
            for (parts_left, (_, name, part)) in (1..=parts.len()).rev().zip(parts) {
                // A history keeps its latest entries.
                let turn = |part: &mut Value| {
                    part.as_array_mut().into_iter().filter(|_| name == "history").for_each(|all| all.reverse())
                };
                turn(part);
                shorten(part, room / parts_left);
                turn(part);
                room = room.saturating_sub(of(part));
            }
        }
        _ => {}
    }
}

//! Messages as lines of text, which is all that a launcher can be trusted to pass on.
//!
//! A launcher may put a label before each line, and mix in lines of its own. MPICH's gives up if it is sent much more than
//! rank 0 has read, so rank 0 says how far it has got.

use std::io::{self, BufRead, BufReader, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

const MARK: &str = "@spoc:";
/// Slurm cuts lines at 1,024 characters.
const BYTES_IN_A_LINE: usize = 720;
pub const MOST_BYTES_UNREAD: u64 = 32 << 10;

#[derive(Debug, PartialEq)]
pub enum Line {
    /// A piece of a message, with whether it is the last.
    Piece(Vec<u8>, bool),
    /// Rank 0 has read this many bytes of messages in all.
    Read(u64),
    Interrupt,
    /// Someone else wrote it.
    Other(String),
}

impl Line {
    fn parse(text: &str) -> Option<Line> {
        let (kind, rest) = text.split_once(MARK)?.1.trim_end().split_at_checked(1)?;
        match kind {
            "+" | "." => Some(Line::Piece(STANDARD.decode(rest).ok()?, kind == ".")),
            "r" => rest.parse().ok().map(Line::Read),
            "i" => Some(Line::Interrupt),
            _ => None,
        }
    }
}

pub fn encoded(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("plain data can be encoded")
}

/// `bytes` is not empty.
pub fn write_pieces(output: &mut dyn Write, bytes: &[u8], ends_the_message: bool) -> io::Result<()> {
    let (mut text, count) = (String::new(), bytes.len().div_ceil(BYTES_IN_A_LINE));
    for (number, piece) in (1..).zip(bytes.chunks(BYTES_IN_A_LINE)) {
        text.extend([MARK, if ends_the_message && number == count { "." } else { "+" }]);
        STANDARD.encode_string(piece, &mut text);
        text.push('\n');
    }
    output.write_all(text.as_bytes())
}

pub fn write_read(output: &mut dyn Write, bytes: u64) -> io::Result<()> {
    output.write_all(format!("{MARK}r{bytes}\n").as_bytes())
}

pub fn write_interrupt(output: &mut dyn Write) -> io::Result<()> {
    output.write_all(format!("{MARK}i\n").as_bytes())
}

/// It ends when the input does, or fails.
pub fn read(input: impl Read) -> impl Iterator<Item = Line> {
    BufReader::with_capacity(1 << 16, input).split(b'\n').map_while(Result::ok).map(|line| {
        let text = String::from_utf8_lossy(&line);
        Line::parse(&text).unwrap_or_else(|| Line::Other(text.into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_survives_labels_and_other_lines() {
        let (message, mut written) = ((0..2000).map(|n| n as u8).collect::<Vec<_>>(), vec![]);
        write_pieces(&mut written, &message, true).unwrap();
        let labelled: String =
            String::from_utf8(written).unwrap().lines().map(|own| format!("0: {own}\r\nnoise\n")).collect();

        let pieces =
            read(labelled.as_bytes()).filter_map(|own| if let Line::Piece(a, b) = own { Some((a, b)) } else { None });
        let (bytes, ends): (Vec<_>, Vec<_>) = pieces.unzip();
        assert_eq!((bytes.concat(), ends), (message, vec![false, false, true]));
    }
}

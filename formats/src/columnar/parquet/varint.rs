//! Integers that are stored seven bits to a byte. Each function moves `bytes` past what it reads.

pub(super) fn unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let count = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..count)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

pub(super) fn signed(bytes: &mut &[u8]) -> Option<i64> {
    unsigned(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

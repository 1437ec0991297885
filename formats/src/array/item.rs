//! The layout of one element in a file, and its conversion to the layout in memory.

use std::io;

use half::{bf16, f16};
use sarek::check::widened_by_load;
use sarek::element::Element;
use sarek::layout::Field;
use sarek::types::{Member, Type};
use sarek::{Name, Scalar, ScalarType};

use crate::error::invalid;

/// A callback that makes a record's type from its name and fields.
pub type Records<'a> = &'a mut dyn FnMut(Name, Vec<Member>) -> Type;

/// One number within a file's element.
#[derive(Clone, Copy)]
struct Leaf {
    offset: usize,
    ty: ScalarType,
    is_big_endian: bool,
}

#[derive(Default)]
pub(crate) struct Item {
    leaves: Vec<Leaf>,
    pub bytes: usize,
}

impl Item {
    pub fn numbers(&self) -> usize {
        self.leaves.len()
    }

    /// Appends a number, and returns the type that it loads as by default.
    pub fn add_number(&mut self, ty: ScalarType, is_big_endian: bool) -> Type {
        self.leaves.push(Leaf { offset: self.bytes, ty, is_big_endian });
        self.bytes += ty.bytes();
        Type::Scalar(widened_by_load(ty))
    }

    pub fn add_complex(&mut self, part: ScalarType, is_big_endian: bool, records: Records) -> Type {
        let member =
            |name: &str| Member { name: name.into(), is_mutable: true, ty: self.add_number(part, is_big_endian) };
        records(format!("complex{}", part.bits()).into(), ["re", "im"].map(member).into())
    }

    pub fn own_types(&self) -> impl Iterator<Item = ScalarType> {
        self.leaves.iter().map(|leaf| leaf.ty)
    }
}

/// Converts a file's elements to those of a vector. Each number keeps its type, or widens.
pub(super) struct Decoder<'a> {
    item: &'a Item,
    fields: Vec<Field>,
    /// The size of an element in memory.
    pub size: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(item: &'a Item, element: &Element) -> Decoder<'a> {
        Decoder { item, fields: element.fields.to_vec(), size: element.size }
    }

    pub fn size_in_file(&self) -> usize {
        self.item.bytes
    }

    fn keeps_the_layout(&self) -> bool {
        let is_alike = |(leaf, field): (&Leaf, &Field)| leaf.ty == field.ty && leaf.offset == field.offset;
        self.item.bytes == self.size && self.item.leaves.iter().zip(&self.fields).all(is_alike)
    }

    /// Whether the file's bytes can be taken as they are.
    pub fn changes_nothing(&self) -> bool {
        self.keeps_the_layout()
            && self.item.leaves.iter().all(|leaf| !leaf.is_big_endian && leaf.ty != ScalarType::Bool)
    }

    /// Fills `out` with elements. `read` must fill its argument with their bytes from the file.
    pub fn fill(&self, out: &mut [u8], read: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<()> {
        let (item, mut pairs) = (self.item, self.item.leaves.iter().zip(&self.fields));
        if self.keeps_the_layout() {
            read(out)?;
            item.leaves.iter().for_each(|leaf| leaf.normalise(out, item.bytes));
            return Ok(());
        }
        let mut raw = vec![0; out.len() / self.size * item.bytes];
        read(&mut raw)?;
        pairs.try_for_each(|(leaf, field)| {
            leaf.normalise(&mut raw, item.bytes);
            let from = raw.chunks_exact(item.bytes).map(|own| &own[leaf.offset..]);
            let to = out.chunks_exact_mut(self.size).map(|own| &mut own[field.offset..]);
            convert(leaf.ty, field.ty, from.zip(to))
        })
    }
}

impl Leaf {
    /// Makes this number little-endian in each item. A `bool` becomes 0 or 1, though a file may have any byte there.
    fn normalise(&self, items: &mut [u8], item_bytes: usize) {
        let places = items.chunks_mut(item_bytes).map(|item| &mut item[self.offset..]);
        match (self.is_big_endian, self.ty.bytes()) {
            _ if self.ty == ScalarType::Bool => places.for_each(|own| own[0] = own[0].min(1)),
            (false, _) | (true, 1) => {}
            // The common widths are spelled out, so that they compile to one instruction.
            (true, 4) => places.for_each(|own| own[..4].reverse()),
            (true, 8) => places.for_each(|own| own[..8].reverse()),
            (true, bytes) => places.for_each(|own| own[..bytes].reverse()),
        }
    }
}

/// Copies a number from the start of each first slice to the start of the second.
fn convert<'a>(
    own: ScalarType,
    wanted: ScalarType,
    mut places: impl Iterator<Item = (&'a [u8], &'a mut [u8])>,
) -> io::Result<()> {
    let pair = |from: &[u8]| [from[0], from[1]];
    let put = |value: f32, to: &mut [u8]| to[..4].copy_from_slice(&value.to_le_bytes());
    match own {
        _ if own == wanted => places.for_each(|(from, to)| to[..own.bytes()].copy_from_slice(&from[..own.bytes()])),
        // Whole models are stored in these two types, so each has a loop of its own.
        ScalarType::F16 => places.for_each(|(from, to)| put(f16::from_le_bytes(pair(from)).to_f32_const(), to)),
        ScalarType::BF16 => places.for_each(|(from, to)| put(bf16::from_le_bytes(pair(from)).to_f32_const(), to)),
        _ => places.try_for_each(|(from, to)| {
            let value = Scalar::read(own, from).to_i128();
            if value > wanted.bounds().1 {
                return invalid(format!("it holds {value}, which does not fit in `{wanted}`; annotate it as `{own}`"));
            }
            Scalar::integer(wanted, value as i64).write(to);
            Ok(())
        })?,
    }
    Ok(())
}

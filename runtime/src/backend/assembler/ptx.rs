//! Just enough of PTX, NVIDIA's assembly language, to follow a value from register to register.

use std::collections::HashSet;

pub(super) type Registers<'a> = HashSet<&'a str>;

pub(super) struct Instruction<'a> {
    pub name: &'a str,
    pub result: &'a str,
    pub operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Option<Instruction<'a>> {
        let words = line.split([' ', '\t', ',', ';', '{', '}']);
        let mut words = words.filter(|word| !word.is_empty() && !word.starts_with('@'));
        Some(Instruction { name: words.next()?, result: words.next()?, operands: words.collect() })
    }

    pub fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn negates(&self) -> bool {
        self.name.starts_with("neg.s") || self.name.starts_with("sub.s") && self.operands.first() == Some(&"0")
    }

    pub fn reads(&self, registers: &Registers) -> bool {
        self.operands.iter().any(|operand| registers.contains(operand))
    }
}

/// The instructions of each function. Each has registers of its own.
pub(super) fn functions(ptx: &str) -> impl Iterator<Item = Vec<Instruction<'_>>> {
    let texts = ptx.split(".entry").flat_map(|part| part.split(".func"));
    texts.map(|text| text.lines().filter_map(Instruction::parse).collect())
}

/// Adds the registers that these are ever copied to, as around a loop. `copying` has the starts of the names of the
/// instructions that count as copies.
pub(super) fn with_copies<'a>(
    mut registers: Registers<'a>,
    copying: &[&str],
    all: &[Instruction<'a>],
) -> Registers<'a> {
    loop {
        let known = registers.len();
        for copy in all.iter().filter(|own| own.starts_with_any(copying)) {
            if copy.reads(&registers) {
                registers.insert(copy.result);
            }
        }
        if registers.len() == known {
            return registers;
        }
    }
}

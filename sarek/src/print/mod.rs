//! One C printer, with a dialect for CUDA and one for OpenCL.

mod atomics;
mod dialect;
mod expression;
mod helpers;
mod names;
mod narrow;
mod ptx;
mod ptxas;
mod statement;

use std::collections::BTreeSet;
use std::fmt::Write;

pub use dialect::Dialect;
use names::Namer;

use crate::ScalarType;
use crate::ir::{
    Buffer, Expr, ExprKind, FloatMode, Kernel, Piece, Position, Ptx, Space, Stmt, TensorMap, any_statement,
    each_statement,
};
use crate::layout::{Alignment, Layout};
use crate::tiles::Schedule;

/// CUDA allows no more than this in static arrays.
const STATIC_SHARED_BYTES: u64 = 48 << 10;

/// The entry point takes the vectors, the scalars, any tensor maps, the status buffer and the launch's number.
pub struct Source {
    pub text: String,
    pub entry: String,
    /// With what emulated warp operations need.
    pub shared_bytes: u64,
    pub dynamic_shared_bytes: u32,
    /// Of the local arrays of all the threads in a block.
    pub local_bytes: u64,
    /// For a kernel on tiles, the compiler has chosen these three.
    pub block: [u32; 3],
    pub schedule: Schedule,
    pub tensor_maps: Vec<TensorMap>,
}

/// Prints a kernel that `Pipeline::compile` has made ready for this dialect.
pub(crate) fn print(kernel: &Kernel, dialect: Dialect, schedule: Schedule) -> Source {
    let mut namer = Namer::default();
    let entry = namer.claim(&format!("{}_kernel", kernel.name));
    let mut printer = Printer {
        kernel,
        dialect,
        buffers: kernel.buffers.iter().map(|buffer| namer.claim(&buffer.name)).collect(),
        params: kernel.params.iter().map(|param| namer.claim(&param.name)).collect(),
        variables: vec![String::new(); kernel.variables.len()],
        namer,
        definitions: vec![],
        structs: vec![],
        positions: BTreeSet::new(),
        guard_label: None,
        needs_opaque_zero: false,
        needs_wide_atomics: false,
        body: String::new(),
        depth: 1,
    };
    printer.block(&kernel.body);
    let is_dynamic =
        dialect == Dialect::Cuda && (kernel.shared_bytes() > STATIC_SHARED_BYTES || kernel.overlay_bytes() > 0);
    let (signature, declarations) = (printer.signature(&entry), printer.declarations(is_dynamic));
    let mut text = printer.pragmas();
    printer.definitions.iter().for_each(|definition| text += &format!("{}\n\n", definition.trim_end()));
    let _ = writeln!(text, "{signature}\n{{\n{declarations}{}}}", printer.body);
    let shared_bytes = kernel.shared_bytes();
    Source {
        text,
        entry,
        shared_bytes,
        dynamic_shared_bytes: if is_dynamic { shared_bytes as u32 } else { 0 },
        local_bytes: kernel.local_bytes(),
        block: kernel.block,
        schedule,
        tensor_maps: kernel.tensor_maps.clone(),
    }
}

/// Of the loads from vectors that the kernel also writes to.
fn widths_read_back(kernel: &Kernel) -> BTreeSet<usize> {
    let mut widths = BTreeSet::new();
    let mut visit = |part: &Expr| match &part.kind {
        ExprKind::Load(place) if kernel[place.buffer].is_written && kernel[place.buffer].space == Space::Vector => {
            widths.insert(part.ty.bytes());
        }
        _ => {}
    };
    each_statement(&kernel.body, &mut |stmt| stmt.exprs().into_iter().for_each(|expr| expr.each(&mut visit)));
    widths
}

/// Whether an instruction is given a pointer to read from a vector that the kernel also writes to.
fn reads_back_tiles(kernel: &Kernel) -> bool {
    any_statement(&kernel.body, &mut |stmt| {
        matches!(stmt, Stmt::Ptx(Ptx::Move(_), operands) if matches!(&operands[1], Piece::Pointer(from)
            if kernel[from.buffer].is_written && kernel[from.buffer].space == Space::Vector))
    })
}

struct Printer<'a> {
    kernel: &'a Kernel,
    dialect: Dialect,
    namer: Namer,
    buffers: Vec<String>,
    params: Vec<String>,
    /// Named as they are declared.
    variables: Vec<String>,
    /// The structs and helper functions that the kernel needs, in order.
    definitions: Vec<String>,
    structs: Vec<(Layout, String)>,
    positions: BTreeSet<(Position, usize)>,
    /// Where `Leave` goes, once the current guard has one.
    guard_label: Option<String>,

    needs_opaque_zero: bool,
    needs_wide_atomics: bool,
    body: String,
    depth: usize,
}

impl Printer<'_> {
    fn define(&mut self, definition: String) {
        if !self.definitions.contains(&definition) {
            self.definitions.push(definition);
        }
    }

    fn pragmas(&self) -> String {
        let pragmas = [
            (self.kernel.uses_type(ScalarType::F64), "EXTENSION cl_khr_fp64 : enable"),
            (self.needs_wide_atomics, "EXTENSION cl_khr_int64_base_atomics : enable"),
            (self.kernel.floats == FloatMode::Strict, "FP_CONTRACT OFF"),
        ];
        let wanted = pragmas.into_iter().filter(|(wanted, _)| *wanted && self.dialect == Dialect::OpenCl);
        wanted.map(|(_, pragma)| format!("#pragma OPENCL {pragma}\n\n")).collect()
    }

    fn element_type(&mut self, layout: &Layout) -> String {
        let (name, names, parts) = match layout {
            Layout::Scalar(ty) => return self.dialect.stored_type(*ty).into(),
            Layout::Struct { name, names, parts } => (name, names, parts),
        };
        if let Some((_, known)) = self.structs.iter().find(|(known, _)| known == layout) {
            return known.clone();
        }
        let fields =
            parts.iter().zip(names::fields(names)).map(|(part, name)| format!("{} {name}; ", self.element_type(part)));
        let (fields, name) = (fields.collect::<String>(), self.namer.claim(name));
        self.define(format!("typedef struct {{ {fields}}} {name};"));
        self.structs.push((layout.clone(), name.clone()));
        name
    }

    fn signature(&mut self, entry: &str) -> String {
        let (kernel, global) = (self.kernel, self.dialect.address_space(Space::Vector));
        // Threads may talk through what they write, so only what is never written is promised to be exclusive. And
        // NVRTC may merge a load from there with one of the same width from a written vector, which then reads stale data.
        let contested = widths_read_back(kernel);
        let is_exclusive = |buffer: &Buffer| {
            kernel.distinct_vectors
                && !(kernel.has_tiles() && reads_back_tiles(kernel))
                && !buffer.is_written
                && buffer.layout.fields().iter().all(|field| !contested.contains(&field.ty.bytes()))
        };
        let mut parameters = vec![];
        for (number, buffer) in kernel.buffers.iter().enumerate().filter(|(_, buffer)| buffer.space == Space::Vector) {
            let constant = if buffer.is_written { "" } else { "const " };
            let exclusive = if is_exclusive(buffer) { self.dialect.restrict() } else { "" };
            let element = self.element_type(&buffer.layout);
            parameters.push(format!("{global}{constant}{element}* {exclusive}{}", self.buffers[number]));
        }
        let scalars = kernel.params.iter().zip(&self.params);
        parameters.extend(scalars.map(|(param, name)| format!("{} {name}", self.dialect.stored_type(param.ty))));
        for number in 0..kernel.tensor_maps.len() {
            self.define(ptx::TENSOR_MAP.into());
            parameters.push(format!("const __grid_constant__ sarek_tensor_map sarek_map_{number}"));
        }
        let unsigned = self.dialect.unsigned_type(ScalarType::I32);
        parameters.push(format!("{global}{unsigned}* status, {unsigned} launch"));
        format!("{}\n{entry}(\n    {})", self.dialect.entry_qualifiers(kernel), parameters.join(",\n    "))
    }

    fn declarations(&mut self, is_dynamic: bool) -> String {
        let mut lines = vec![];
        let mut offset = 0;
        let is_unrolled = self.dialect == Dialect::Cuda && self.kernel.has_unrolled_loop();
        let (overlay_bytes, is_cuda) = (self.kernel.overlay_bytes(), self.dialect == Dialect::Cuda);
        let alignment = if overlay_bytes > 0 { 1024 } else { 16 };
        lines.extend(is_dynamic.then(|| format!("extern __shared__ __align__({alignment}) char shared_memory[];")));
        lines.extend(
            (overlay_bytes > 0 && !is_cuda).then(|| format!("__local ulong shared_memory[{}];", overlay_bytes / 8)),
        );
        for (number, buffer) in self.kernel.buffers.iter().enumerate() {
            let (element, name) = (self.element_type(&buffer.layout), &self.buffers[number]);
            lines.push(match buffer.space {
                // NVRTC then merges accesses to neighbouring elements into ones as wide as the alignment.
                Space::Vector if is_unrolled && buffer.alignment > Alignment::of_elements(&buffer.layout) => {
                    let bytes = buffer.alignment.bytes();
                    let constant = if buffer.is_written { "" } else { "const " };
                    format!("{name} = ({constant}{element}*)__builtin_assume_aligned({name}, {bytes});")
                }
                Space::Vector => continue,
                Space::Local(length) if is_cuda && self.kernel.has_tiles() => {
                    format!("__align__(16) {element} {name}[{length}];")
                }
                Space::Local(length) => format!("{element} {name}[{length}];"),
                Space::Shared(_) if buffer.is_overlay => {
                    let pointer = format!("{}{element}*", self.dialect.address_space(buffer.space));
                    format!("{pointer} {name} = ({pointer})shared_memory;")
                }
                Space::Shared(_) if is_dynamic => {
                    format!("{element}* {name} = ({element}*)(shared_memory + {offset});")
                }
                // An atomic on a narrow element changes the whole word that holds it.
                Space::Shared(length) if matches!(buffer.layout, Layout::Scalar(ty) if ty.bits() < 32) => {
                    let padded = length.next_multiple_of(4 / buffer.layout.size() as u32);
                    format!(
                        "{} {element} {name}[{padded}] __attribute__((aligned(4)));",
                        self.dialect.shared_qualifier()
                    )
                }
                Space::Shared(length) => format!("{} {element} {name}[{length}];", self.dialect.shared_qualifier()),
            });
            offset +=
                if matches!(buffer.space, Space::Shared(_)) { buffer.array_bytes().next_multiple_of(16) } else { 0 };
        }

        for (param, name) in self.kernel.params.iter().zip(&self.params).filter(|_| is_unrolled) {
            let known = param.multiple_of;
            lines.extend((known > 1).then(|| format!("{name} &= -{known}; // shows that it is a multiple of {known}")));
        }
        let zero =
            "const int opaque_zero = (int)launch >> 31; // keeps ptxas from fusing a negation, which it gets wrong";
        lines.extend(self.needs_opaque_zero.then(|| zero.to_string()));
        for (position, axis) in &self.positions {
            let value = self.dialect.position(*position, *axis, self.kernel.block[*axis]);
            lines.push(format!("const int {} = {value};", position.name(*axis)));
        }
        lines.iter().map(|line| format!("    {line}\n")).collect()
    }
}

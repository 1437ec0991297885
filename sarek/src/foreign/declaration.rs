//! One declaration in C, and the Sarek type that has the same bytes.

use std::collections::{HashMap, HashSet};

use super::constant::evaluate;
use super::tokens::{Token, among, until};
use super::{Passing, Pointer, layout_of, numbers};
use crate::print::Dialect;
use crate::syntax::lexer::KEYWORDS;
use crate::types::{Class, Head, Member, Type};
use crate::{Name, ScalarType, limits};

const IGNORED: &str = "volatile register struct class enum typename static constexpr __device__ __constant__ __restrict__ __restrict __grid_constant__";
const IGNORED_IN_OPENCL: &str = "restrict __global global __private private";

#[derive(Clone)]
pub(super) struct CType {
    /// It is generic where it takes either sign.
    pub ty: Type,
    pub alignment: usize,
    /// Not an enum, a struct or an array.
    pub is_arithmetic: bool,
    /// Bounded, since structs of structs can double.
    scalars: usize,
    /// One for each vector in `ty`.
    pointers: Vec<Pointer>,
    form: Form,
}

/// What a parameter of a type is.
#[derive(Clone)]
enum Form {
    Value,
    /// A pointer or an array, with its element and whether that is `const`.
    Pointer(Box<CType>, bool),
    Accessor(Passing),
}

/// The error ends a sentence that starts with the name of what was declared.
pub(super) type Understood<T> = Result<T, String>;

pub(super) struct Types<'a> {
    pub dialect: Dialect,
    /// The open ones, with an empty one for `extern "C" {`.
    pub namespaces: Vec<String>,
    /// Structs, enums and typedefs, by their paths.
    pub named: HashMap<String, Understood<CType>>,
    pub constants: HashMap<&'a str, i64>,
}

/// A declaration, taken apart.
#[derive(Clone, Default)]
pub(super) struct Declared<'a> {
    /// The `a::b::` before the type's name.
    scope: String,
    base: Vec<&'a str>,
    pub name: Option<&'a str>,
    stars: usize,
    /// An array's, where they are numbers.
    sizes: Vec<Option<usize>>,
    pub is_const: bool,
    is_local: bool,
    refusal: Option<&'static str>,
}

impl CType {
    pub fn number(ty: Type) -> CType {
        CType {
            alignment: layout_of(&ty).size(),
            ty,
            is_arithmetic: true,
            scalars: 1,
            pointers: vec![],
            form: Form::Value,
        }
    }

    pub fn enumerated(self) -> CType {
        CType { is_arithmetic: false, ..self }
    }

    fn repeated(&self, count: usize) -> Understood<CType> {
        let scalars = self.scalars.checked_mul(count).filter(|all| (1..=limits::TYPE_SIZE).contains(all));
        let scalars = scalars.ok_or("is an array too large for a Sarek type")?;
        let ty = if count == 1 { self.ty.clone() } else { Type::compound(Head::Tuple, vec![self.ty.clone(); count]) };
        let pointers = self.as_part()?.pointers.repeat(count);
        Ok(CType { ty, scalars, is_arithmetic: false, pointers, form: Form::Value, alignment: self.alignment })
    }

    fn as_part(&self) -> Understood<&CType> {
        if let Form::Accessor(_) = self.form { Err("holds an accessor".into()) } else { Ok(self) }
    }

    /// A pointer to this.
    fn pointer(self, is_const: bool) -> Understood<CType> {
        match self.form {
            _ if self.pointers.is_empty() => {}
            Form::Pointer(..) => return Err("is a pointer to a pointer".into()),
            _ => return Err("points to a struct that holds a pointer, which a vector cannot".into()),
        }
        let pointers = vec![Pointer { is_written: !is_const, alignment: self.alignment }];
        let (ty, form) = (Type::buffer(Head::VectorSpace, self.ty.clone()), Form::Pointer(Box::new(self), is_const));
        Ok(CType { ty, alignment: 8, is_arithmetic: false, scalars: 1, pointers, form })
    }

    /// One of PyTorch's, for elements of this type.
    pub fn accessor(self, is_const: bool, rank: usize, index_bytes: usize) -> Understood<CType> {
        let own = self.pointer(is_const)?;
        Ok(CType { form: Form::Accessor(Passing::Accessor { pointer: own.pointers[0], rank, index_bytes }), ..own })
    }

    /// `make` gives the record for its members, unless C would pad them in another way.
    pub fn record(
        members: &[(&str, CType)],
        least_alignment: usize,
        make: impl FnOnce(Vec<Member>) -> Type,
    ) -> Understood<CType> {
        let scalars = members.iter().map(|(_, member)| member.scalars + 1).sum();
        if !(1..=limits::TYPE_SIZE).contains(&scalars) {
            return Err("is a struct that is empty, or too large for a Sarek type".into());
        }
        let alignment = members.iter().map(|(_, member)| member.alignment).fold(least_alignment, usize::max);
        let (mut end, mut own_alignment, mut is_alike) = (0_usize, 1, true);
        for (_, member) in members {
            let layout = layout_of(&member.ty);
            let start = end.next_multiple_of(layout.alignment());
            is_alike &= start.is_multiple_of(member.alignment);
            (end, own_alignment) = (start + layout.size(), layout.alignment().max(own_alignment));
        }
        if !is_alike || !end.next_multiple_of(own_alignment).is_multiple_of(alignment) {
            return Err("is a struct with padding that a Sarek record lacks; fill the gaps with members".into());
        }
        let mut pointers = vec![];
        for (_, member) in members {
            pointers.extend(&member.as_part()?.pointers);
        }
        let member =
            |(name, member): &(&str, CType)| Member { name: sarek_name(name), is_mutable: true, ty: member.ty.clone() };
        let members: Vec<_> = members.iter().map(member).collect();
        let mut names = HashSet::new();
        if let Some(twin) = members.iter().find(|member| !names.insert(&member.name)) {
            return Err(format!("is a struct with two members that Sarek would name `{}`", twin.name));
        }
        Ok(CType { ty: make(members), alignment, is_arithmetic: false, scalars, pointers, form: Form::Value })
    }
}

/// In Sarek, a capital starts a constructor, and a keyword is no name.
pub(super) fn sarek_name(name: &str) -> Name {
    let mut rest = name.chars();
    let name: String = rest.next().into_iter().flat_map(char::to_lowercase).chain(rest).collect();
    if KEYWORDS.contains(&&*name) { name + "_" } else { name }.into()
}

impl<'a> Types<'a> {
    pub fn path(&self, name: &str) -> String {
        path(&self.namespaces, name)
    }

    pub fn define(&mut self, name: &str, ty: Understood<CType>) {
        // For `using namespace`.
        self.named.entry(name.into()).or_insert_with(|| ty.clone());
        self.named.insert(self.path(name), ty);
    }

    pub fn evaluate(&self, tokens: &[Token]) -> Option<i64> {
        evaluate(tokens, &|name| self.constants.get(name).copied())
    }

    /// `earlier` is the declaration before a comma, as in `float x, y`.
    pub fn read(&self, tokens: &[Token<'a>], earlier: Option<&Declared<'a>>) -> Declared<'a> {
        let (scope, base, is_const) =
            earlier.map(|own| (own.scope.clone(), own.base.clone(), own.is_const)).unwrap_or_default();
        let (mut declared, is_opencl) =
            (Declared { scope, base, is_const, ..Declared::default() }, self.dialect == Dialect::OpenCl);
        for (position, token) in tokens.iter().enumerate().take_while(|(_, token)| token.text != "=") {
            match token.text {
                word if among(IGNORED, word) || is_opencl && among(IGNORED_IN_OPENCL, word) => {}
                "const" => declared.is_const |= declared.stars == 0,
                "__constant" | "constant" if is_opencl => declared.is_const = true,
                "__local" | "local" if is_opencl => declared.is_local = true,
                "[" => {
                    let size = self.evaluate(until(&tokens[position + 1..], &["]"]).0);
                    declared.sizes.push(size.and_then(|size| size.try_into().ok()));
                }
                _ if !declared.sizes.is_empty() => {}
                "*" => declared.stars += 1,
                "::" => declared.scope.extend(declared.base.pop().map(|name| format!("{name}::"))),
                "(" => declared.refusal = Some("is a function"),
                "&" | "&&" => declared.refusal = Some("is a reference"),
                "<" => declared.refusal = Some("has a template's type"),
                ":" => declared.refusal = Some("is a bit field"),
                word if among(numbers::KEYWORDS, word) && declared.name.is_none() => declared.base.push(word),
                word if token.is_word() && declared.base.is_empty() => declared.base.push(word),
                word if token.is_word() && declared.name.is_none() => declared.name = Some(word),
                _ => {}
            }
        }
        declared
    }

    fn base(&self, declared: &Declared) -> Understood<CType> {
        declared.refusal.map_or(Ok(()), Err)?;
        let number = match declared.base[..] {
            [name, ..] if !among(numbers::KEYWORDS, name) => {
                let scoped = format!("{}{name}", declared.scope);
                let within = |open: usize| self.named.get(&path(&self.namespaces[..open], &scoped));
                if let Some(defined) = (0..=self.namespaces.len()).rev().find_map(within) {
                    return defined.clone();
                }
                numbers::named(name)
            }
            _ => numbers::named(&numbers::in_one_word(&declared.base)),
        };
        match number {
            Some((ty, None)) => Ok(CType::number(ty)),
            Some((ty, Some(count))) => self.short_vector(&CType::number(ty), count),
            None => Err(format!("has the type `{}`, which Sarek lacks", declared.base.join(" "))),
        }
    }

    /// A type such as `float4`.
    fn short_vector(&self, part: &CType, count: usize) -> Understood<CType> {
        let (count, alignment) = match self.dialect {
            Dialect::OpenCl => (count.next_power_of_two(), count.next_power_of_two() * part.alignment),
            Dialect::Cuda if count == 3 => (count, part.alignment),
            Dialect::Cuda => (count, 16.min(count * part.alignment)),
        };
        Ok(CType { alignment, ..part.repeated(count)? })
    }

    /// Of a struct's member, or a typedef.
    pub fn stored(&self, declared: &Declared) -> Understood<CType> {
        if declared.stars > 0 && declared.refusal.is_none() && self.dialect == Dialect::OpenCl {
            return Err("is a pointer".into());
        }
        let own = (0..declared.stars).try_fold(self.base(declared)?, |own, _| own.pointer(declared.is_const))?;
        let Some((first, rest)) = declared.sizes.split_first() else { return Ok(own) };
        let element = self.array(own, rest)?;
        let whole = self.array(element.clone(), &[*first])?;
        Ok(CType { form: Form::Pointer(Box::new(element), declared.is_const), ..whole })
    }

    fn array(&self, element: CType, sizes: &[Option<usize>]) -> Understood<CType> {
        sizes
            .iter()
            .try_rfold(element, |inner, size| inner.repeated(size.ok_or("is an array whose size is not a number")?))
    }

    /// Also says whether the value or element is arithmetic.
    pub fn parameter(&self, declared: &Declared) -> Understood<(Type, Passing, bool)> {
        let mut is_const = declared.is_const;
        let element = match (declared.stars + usize::from(!declared.sizes.is_empty()), declared.refusal) {
            (0, _) | (_, Some(_)) => match self.base(declared)? {
                CType { form: Form::Accessor(passing), ty, .. } => return Ok((ty, passing, false)),
                CType { form: Form::Value, ty, pointers, is_arithmetic, .. } => {
                    return Ok((ty, Passing::Value(pointers), is_arithmetic));
                }
                CType { form: Form::Pointer(element, has_const), .. } => {
                    is_const = has_const;
                    *element
                }
            },
            (1, _) if declared.base == ["void"] && !declared.is_local => {
                let any = Type::Generic(0, Class::DATA);
                return Ok((
                    Type::buffer(Head::VectorSpace, any),
                    Passing::Pointer(Pointer { is_written: !is_const, alignment: 1 }),
                    false,
                ));
            }
            (1, _) => self.array(self.base(declared)?, declared.sizes.get(1..).unwrap_or_default())?,
            _ => return Err("is a pointer to a pointer".into()),
        };
        if declared.is_local {
            let passing = Passing::Local { element_bytes: layout_of(&element.ty).size() };
            return Ok((Type::Scalar(ScalarType::I32), passing, false));
        }
        let is_arithmetic = element.is_arithmetic;
        element.pointer(is_const).map(|own| (own.ty, Passing::Pointer(own.pointers[0]), is_arithmetic))
    }
}

fn path(namespaces: &[String], name: &str) -> String {
    namespaces.iter().filter(|own| !own.is_empty()).map(|own| format!("{own}::")).collect::<String>() + name
}

impl Declared<'_> {
    pub fn points_to(&self, name: &str) -> bool {
        self.stars > 0 && self.base == [name]
    }
}

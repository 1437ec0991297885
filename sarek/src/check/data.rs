//! Declaring records and variants, and making and taking apart their values.

use super::{Checked, Checker};
use crate::syntax::Literal;
use crate::syntax::ast::{Argument, Expr, Labelled, TypeBody, TypeDeclaration};
use crate::tree::{Node, NodeKind, Selector, Statement};
use crate::types::{Declared, Head, Member, Type};
use crate::{Diagnostic, Name, ScalarType, Span, limits};

pub(super) fn tag(number: usize, span: Span) -> Node {
    let literal = Literal::Integer { value: number as i128, is_pattern: false, fixed: None };
    Node { kind: NodeKind::Literal(literal), ty: Type::Scalar(ScalarType::I32), span }
}

pub(super) fn part(whole: Node, number: usize, ty: Type) -> Node {
    Node { span: whole.span, kind: NodeKind::Part(Box::new(whole), Selector::Number(number)), ty }
}

/// Counts down, and stops at 0, so that a type that doubles costs no time.
fn spend(budget: &mut usize, ty: &Type) -> Option<()> {
    *budget = budget.checked_sub(1)?;
    ty.components().into_iter().flatten().try_for_each(|component| spend(budget, component))
}

fn lives_in_a_kernel(ty: &Type) -> bool {
    matches!(ty, Type::Compound(head, parts) if matches!(head, Head::ArraySpace | Head::Tile) || parts.iter().any(lives_in_a_kernel))
}

impl Checker<'_> {
    pub(super) fn declare_type(&mut self, TypeDeclaration { name, span, body }: &TypeDeclaration) -> Checked<()> {
        let ty = match body {
            TypeBody::Alias(written) => self.annotation(written).map(|ty| self.types.snapshot(&ty))?,
            TypeBody::Record(written) | TypeBody::Variant(written) => {
                let mut members: Vec<Member> = vec![];
                for member in written {
                    if members.iter().any(|earlier| earlier.name == member.name) {
                        return Err(Diagnostic::error(member.span, format!("`{}` is declared twice", member.name)));
                    }
                    if let Some(inner) = member.ty.as_ref().and_then(|written| written.mention(name)) {
                        let error =
                            Diagnostic::error(inner, format!("`{name}` is recursive, which a type in Sarek cannot be"));
                        return Err(
                            error.note("a device has no pointers; keep the nodes in a vector, and link them by index")
                        );
                    }
                    let ty = member.ty.as_ref().map_or(Ok(Type::unit()), |written| self.annotation(written))?;
                    let ty = self.types.snapshot(&ty);
                    if lives_in_a_kernel(&ty) {
                        let span = member.ty.as_ref().map_or(member.span, |written| written.span);
                        return Err(Diagnostic::error(span, "a record or a variant cannot hold an array or a tile"));
                    }
                    members.push(Member { name: member.name.clone(), is_mutable: member.is_mutable, ty });
                }
                Type::Declared(Declared::new(
                    self.namespace.full_name(name),
                    matches!(body, TypeBody::Variant(_)),
                    members,
                ))
            }
        };
        if spend(&mut { limits::TYPE_SIZE }, &ty).is_none() || self.types.overflowed() {
            return Err(Diagnostic::error(
                *span,
                format!("this type has more than {} parts, which is the limit", limits::TYPE_SIZE),
            ));
        } else if ty.components().map_or(ty.is_generic(), |parts| parts.iter().any(Type::is_generic)) {
            return Err(Diagnostic::error(*span, "a declared type cannot have `_` or `'a` in it"));
        }
        // SPOC's kernels say `type float32 = float`.
        match self.built_in_type(name) {
            Some(own)
                if own.scalar().is_some_and(ScalarType::is_float) && ty.scalar().is_some_and(ScalarType::is_float) => {}
            Some(_) => return Err(Diagnostic::error(*span, format!("`{name}` is a built-in type"))),
            None => self.globals.declare_type(&self.namespace.full_name(name), ty),
        }
        Ok(())
    }

    /// The type that is `known` to have these members, or else the latest one that has them all.
    pub(super) fn owner(&self, is_variant: bool, members: &[(&Name, Span)], known: Option<&Type>) -> Checked<Declared> {
        let demand = known.and_then(|ty| self.types.demand(ty)).filter(|_| !is_variant);
        let has_earlier_fields = |own: &&Declared| {
            demand.iter().flat_map(|demand| &demand.fields).all(|field| own.position(&field.name).is_some())
        };
        let known = known.map(|ty| self.types.head(ty));
        let all = || {
            known
                .iter()
                .chain(self.globals.types())
                .filter_map(Type::declared)
                .filter(|own| own.is_variant == is_variant)
        };
        let is_settled = known.as_ref().and_then(Type::declared).is_some_and(|own| own.is_variant == is_variant);
        let candidates = || all().take(if is_settled { 1 } else { usize::MAX });
        let missing = |own: &Declared| members.iter().find(|(name, _)| own.position(name).is_none());
        let qualified = members.iter().find(|(name, _)| name.contains('.')).unwrap_or(&members[0]);
        let owners = || self.namespace.owners(qualified.0, self.globals).into_iter().filter(|_| !is_settled);
        let fitting = || known.iter().chain(owners()).filter_map(Type::declared).filter(|own| missing(own).is_none());
        if let Some(found) = fitting().find(has_earlier_fields).or_else(|| fitting().next()) {
            return Ok(found.clone());
        }
        let kind = if is_variant { "constructor" } else { "field" };
        let nearest =
            candidates().find(|own| is_settled || members.iter().any(|(name, _)| own.position(name).is_some()));
        let (name, span) = nearest.and_then(missing).unwrap_or(&members[0]);
        let message = nearest
            .filter(|own| missing(own).is_some())
            .map_or(format!("no type has a {kind} `{name}`"), |own| format!("`{}` has no {kind} `{name}`", own.name));
        if let Some(advice) = crate::slips::foreign_name(name).filter(|_| is_variant) {
            return Err(Diagnostic::error(*span, message).note(advice));
        }
        Err(Diagnostic::error(*span, message).suggest(
            name,
            candidates().flat_map(|own| &own.members).map(|member| &*member.name).filter(|own| *own != &***name),
        ))
    }

    /// A record's type, and the place in it of each field that is given.
    pub(super) fn fields<T>(&self, given: &[Labelled<T>], known: Option<&Type>) -> Checked<(Declared, Vec<usize>)> {
        let names: Vec<_> = given.iter().map(|field| (&field.name, field.span)).collect();
        let record = self.owner(false, &names, known)?;
        let mut places = vec![];
        for (name, span) in names {
            let place = record.position(name).filter(|place| !places.contains(place));
            places.push(place.ok_or_else(|| Diagnostic::error(span, format!("`{name}` is given twice")))?);
        }
        Ok((record, places))
    }

    /// The fields are evaluated in the order written.
    pub(super) fn record(
        &mut self,
        base: Option<&Expr>,
        given: &[Labelled<Expr>],
        span: Span,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        let base = base.map(|base| self.infer(base)).transpose()?;
        let (record, places) = self.fields(given, Some(base.as_ref().map_or(wanted, |base| &base.ty)))?;
        let ty = Type::Declared(record.clone());
        let mut statements: Vec<Statement> = vec![];
        base.iter().try_for_each(|base| self.require_node(base, &ty))?;
        let base = base.map(|base| self.temporary(base, "base", false, &mut statements));
        let mut values = vec![];
        for (field, place) in given.iter().zip(places) {
            let value = self.check(&field.value, &record.members[place].ty)?;
            values.push((place, self.temporary(value, &field.name, false, &mut statements)));
        }
        let parts = record.members.iter().enumerate().map(|(place, member)| {
            match (values.iter().find(|(own, _)| *own == place), &base) {
                (Some((_, value)), _) => Ok(value.read()),
                (None, Some(base)) => Ok(part(base.read(), place, member.ty.clone())),
                (None, None) => {
                    Err(Diagnostic::error(span, format!("this `{}` lacks its field `{}`", record.name, member.name)))
                }
            }
        });
        let whole = Node { kind: NodeKind::Tuple(parts.collect::<Checked<_>>()?), ty: ty.clone(), span };
        Ok((NodeKind::Block(statements, Box::new(whole)), ty))
    }

    /// A variant's type, and a constructor's number in it.
    pub(super) fn constructor(
        &self,
        name: &Name,
        has_payload: bool,
        span: Span,
        known: Option<&Type>,
    ) -> Checked<(Declared, usize)> {
        let variant = self.owner(true, &[(name, span)], known)?;
        let number = variant.position(name).ok_or_else(|| Diagnostic::bug("a constructor's owner lacks it"))?;
        match &variant.members[number].ty {
            payload if !has_payload && !payload.is_unit() => {
                Err(Diagnostic::error(span, format!("`{name}` needs a `{payload}` after it")))
            }
            _ => Ok((variant, number)),
        }
    }

    pub(super) fn construct(
        &mut self,
        name: &Name,
        arguments: &[Argument],
        span: Span,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        let (variant, number) = self.constructor(name, !arguments.is_empty(), span, Some(wanted))?;
        if arguments.len() > 1 || arguments.iter().any(|argument| argument.label.is_some()) {
            return Err(Diagnostic::error(span, format!("a constructor takes one value: write `{name} (a, b)`")));
        }
        let mut parts = vec![tag(number, span)];
        parts.extend(variant.members.iter().map(|member| Node { kind: NodeKind::Zero, ty: member.ty.clone(), span }));
        if let Some(payload) = arguments.first() {
            parts[1 + number] = self.check(&payload.value, &variant.members[number].ty)?;
        }
        Ok((NodeKind::Tuple(parts), Type::Declared(variant)))
    }
}

//! Reading a field, of a record that is known or of any that has it.

use super::{Checked, Checker};
use crate::namespace::last_part;
use crate::tree::{Node, NodeKind, Selector};
use crate::types::{Class, Demand, Member, Type};
use crate::{Diagnostic, Name, Span};

fn not_mutable(name: &Name, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("the field `{name}` is not mutable"))
        .note(format!("declare it as `mutable {name} : …`, or assign `{{ r with {name} = … }}`"))
}

impl Checker<'_> {
    pub(super) fn field(&mut self, whole: Node, name: &Name, span: Span, is_set: bool) -> Checked<Node> {
        self.look_at_field(span, name, &whole.ty);
        let record = self.owner(false, &[(name, span)], Some(&whole.ty))?;
        if name.contains('.') {
            self.require_node(&whole, &Type::Declared(record.clone()))?;
        }
        let (name, ty) = (&Name::from(last_part(name)), self.types.fresh(Class::ANY));
        let fields = vec![Member { name: name.clone(), is_mutable: is_set, ty: ty.clone() }];
        let wanted = self.types.fresh_record(Demand { fields, class: Class::RECORD, span, default: None });
        if !self.types.unify(&whole.ty, &wanted) {
            self.require_node(&whole, &Type::Declared(record))?;
            return Err(not_mutable(name, span));
        }
        Ok(Node { span: whole.span.to(span), kind: NodeKind::Part(Box::new(whole), Selector::Field(name.clone())), ty })
    }

    /// Says why the latest record with these fields does not do.
    pub(super) fn unmet(&mut self, Demand { fields, span, .. }: &Demand) -> Diagnostic {
        let names: Vec<_> = fields.iter().map(|field| (&field.name, *span)).collect();
        let Ok(record) = self.owner(false, &names, None) else {
            let names: Vec<_> = fields.iter().map(|field| &*field.name).collect();
            return Diagnostic::error(*span, format!("no type has all the fields `{}`", names.join("`, `")));
        };
        let members = fields.iter().filter_map(|field| Some((field, &record.members[record.position(&field.name)?])));
        for (field, member) in members {
            if field.is_mutable && !member.is_mutable {
                return not_mutable(&field.name, *span);
            } else if let Err(error) = self.require(&member.ty, &field.ty, *span) {
                return error.caption(format!("the field `{}` of `{}`", field.name, record.name));
            }
        }
        Diagnostic::error(*span, "no record type fits the way in which this one's fields are used")
    }
}

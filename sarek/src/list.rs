//! Lists, which only the host has. An empty one is `Value::Unit`, so it is also the zero of its type.

use std::rc::Rc;

use crate::value::Value;

/// A list that has an element.
#[derive(Debug)]
pub struct Link {
    /// The first element and the rest, which a pattern takes apart as it does a pair.
    pub(crate) parts: [Value; 2],
    length: usize,
}

fn first_link(list: &Value) -> Option<&Link> {
    if let Value::List(link) = list { Some(link) } else { None }
}

impl Value {
    /// `first :: rest`
    pub fn link(first: Value, rest: Value) -> Value {
        Value::List(Rc::new(Link { length: rest.list_length() + 1, parts: [first, rest] }))
    }

    pub fn list(elements: impl DoubleEndedIterator<Item = Value>) -> Value {
        elements.rfold(Value::Unit, |rest, first| Value::link(first, rest))
    }

    pub fn list_length(&self) -> usize {
        first_link(self).map_or(0, |link| link.length)
    }

    /// Of a list.
    pub fn elements(&self) -> impl Iterator<Item = &Value> {
        std::iter::successors(first_link(self), |link| first_link(&link.parts[1])).map(|link| &link.parts[0])
    }
}

/// It is a loop, since recursion would overflow the stack on a long list.
impl Drop for Link {
    fn drop(&mut self) {
        let mut rest = std::mem::replace(&mut self.parts[1], Value::Unit);
        while let Value::List(shared) = rest
            && let Some(mut link) = Rc::into_inner(shared)
        {
            rest = std::mem::replace(&mut link.parts[1], Value::Unit);
        }
    }
}

//! The calls that keep a cell's variables in step with Sarek while it runs, and where they go.
//!
//! The client's `variables` module does the work. It cannot see what only the compiler knows, so these calls tell it
//! which variables each statement still needs, may have moved, or has borrowed.

use std::collections::{BTreeMap, HashMap, HashSet};

use ra_ap_syntax::ast::{self, HasName, Pat};
use ra_ap_syntax::{AstNode, SyntaxKind, SyntaxNode, SyntaxToken, TextSize};

use super::mentions::{Mention, binders, enclosing, is_closure, is_entry, is_item, tokens};

const VARIABLES: &str = "spoc_client::variables";

/// Text to add to the cell, at places in its syntax tree. Those at one place are in order.
pub type Insertions = Vec<(TextSize, String)>;

/// A variable that the cell starts with.
pub struct Inherited {
    pub name: String,
    pub is_mutable: bool,
}

/// A variable of a `let` at the top of the cell.
pub struct Bound {
    pub name: String,
    pub is_mutable: bool,
    /// Where a `mut` could be added.
    place_for_mut: Option<TextSize>,
}

impl Bound {
    /// A variable that Sarek is about to change is made mutable, since Sarek's `let` is no assignment.
    pub fn can_be_made_mutable(&self, changed: &HashSet<String>) -> bool {
        self.place_for_mut.is_some() && changed.contains(&self.name)
    }
}

/// Sets of variables, with a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
struct Borrows {
    any: u64,
    mutable: u64,
}

impl Borrows {
    fn add(&mut self, other: Borrows) {
        (self.any, self.mutable) = (self.any | other.any, self.mutable | other.mutable);
    }
}

pub fn bound_by(statement: &SyntaxNode) -> Vec<Bound> {
    let bound = binders(ast::LetStmt::cast(statement.clone()).and_then(|own| own.pat())).filter_map(|pattern| {
        let name = pattern.name()?.to_string();
        // evcxr notes the mutability of a name only in these patterns.
        let around = pattern.syntax().ancestors().filter_map(ast::Pat::cast);
        let is_plain = pattern.ref_token().is_none()
            && around.into_iter().all(|own| {
                matches!(own, Pat::IdentPat(_) | Pat::TuplePat(_) | Pat::RecordPat(_) | Pat::TupleStructPat(_))
            });
        let is_mutable = is_plain && pattern.mut_token().is_some();
        let place_for_mut = (is_plain && !is_mutable).then(|| pattern.syntax().text_range().start());
        (!name.starts_with(char::is_uppercase)).then_some(Bound { name, is_mutable, place_for_mut })
    });
    bound.collect()
}

fn has_value(statement: &SyntaxNode) -> bool {
    ast::LetStmt::cast(statement.clone()).is_some_and(|own| own.initializer().is_some())
}

/// Tells Sarek of each `let`, so that it sees the variable before the cell ends.
pub fn publications(body: &SyntaxNode) -> Insertions {
    let publish = |statement: SyntaxNode| {
        let call = |Bound { name, .. }| match has_value(&statement) {
            true => format!(" {VARIABLES}::publish({name:?}, &{name});"),
            false => format!(" {VARIABLES}::unbind({name:?});"),
        };
        (statement.text_range().end(), bound_by(&statement).into_iter().map(call).collect())
    };
    body.children().map(publish).collect()
}

/// The names that the cell's strings seem to define or assign to, if they are Sarek code.
pub fn changed_in_strings(body: &SyntaxNode) -> HashSet<String> {
    let mut names = HashSet::new();
    for string in tokens(body).filter(|token| token.kind() == SyntaxKind::STRING) {
        let spaced = string.text().replace("\\n", " ").replace(":=", " set ").replace("<-", " set ");
        let words: Vec<_> = spaced
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.')
            .filter(|own| !own.is_empty())
            .collect();
        names.extend(words.windows(2).filter_map(|pair| match *pair {
            ["let" | "mutable", name] | [name, "set"] => name.split('.').next().map(String::from),
            _ => None,
        }));
    }
    names
}

/// The statement that a token is in, which may be in a block but not in a closure.
fn statement_of(token: &SyntaxToken) -> Option<SyntaxNode> {
    let nodes = enclosing(token);
    let outside = &nodes[nodes.iter().rposition(is_closure).unwrap_or(0)..];
    let is_statement = |node: &&SyntaxNode| matches!(node.kind(), SyntaxKind::LET_STMT | SyntaxKind::EXPR_STMT);
    outside.iter().find(is_statement).or(nodes.last()).cloned()
}

/// What one statement at the top of the cell does.
#[derive(Default)]
struct Effects {
    used: u64,
    moved: u64,
    /// By the start of the statement that has them: this one, or one inside it.
    borrows: BTreeMap<TextSize, (SyntaxNode, Borrows)>,
    write_backs: Insertions,
}

pub struct Planner {
    /// Past 64 variables some share a bit, which can only make spoc refuse more.
    bits: HashMap<String, u64>,
    /// Variables that may hold a borrow of the watched ones.
    references: HashMap<String, Borrows>,
    /// Some function or closure calls Sarek, so any call may.
    has_indirect_calls: bool,
}

impl Planner {
    pub fn new(body: &SyntaxNode, inherited: &[Inherited], has_indirect_calls: bool) -> Planner {
        let bound = body.children().flat_map(|statement| bound_by(&statement)).map(|own| own.name);
        let mut bits = HashMap::new();
        for name in inherited.iter().map(|own| own.name.clone()).chain(bound) {
            let bit = 1 << (bits.len() % 64);
            bits.entry(name).or_insert(bit);
        }
        Planner { bits, references: HashMap::new(), has_indirect_calls }
    }

    /// Gives the watches for the cell's opening too. `changed` has the names that Sarek seems about to change.
    pub fn plan(
        mut self,
        body: &SyntaxNode,
        inherited: &[Inherited],
        changed: &HashSet<String>,
    ) -> (String, Insertions) {
        let is_code = |node: &SyntaxNode| !is_item(node) && node.kind() != SyntaxKind::ATTR;
        let statements: Vec<_> = body.children().filter(is_code).collect();
        let effects: Vec<_> = statements.iter().map(|statement| self.effects_of(statement)).collect();
        let mut needed = vec![0; statements.len() + 1];
        for (place, statement) in statements.iter().enumerate().rev() {
            needed[place] = effects[place].used | needed[place + 1] & !self.rebound_by(statement);
        }
        // One that the cell only shadows may be gone, if its type has changed.
        let wanted = inherited.iter().filter(|own| self.bits[&own.name] & needed[0] != 0);
        let opening = wanted.map(|own| self.watch(&own.name, own.is_mutable)).collect();

        let (mut insertions, mut moved, mut unset) = (vec![], 0, HashMap::<String, bool>::new());
        for ((statement, mut effects), needed) in statements.iter().zip(effects).zip(needed) {
            let (start, end) = (statement.text_range().start(), statement.text_range().end());
            moved |= effects.moved;
            let own = effects.borrows.remove(&start).map(|(_, own)| own).unwrap_or_default();
            let sets = format!("{needed}, {moved}, {}, {}", own.any, own.mutable);
            insertions.push((start, format!("{VARIABLES}::begin_statement({sets}); ")));
            for (start, (inner, Borrows { any, mutable })) in effects.borrows {
                insertions.push((start, format!("let _borrowing = {VARIABLES}::Borrowing::begin({any}, {mutable}); ")));
                insertions.push((inner.text_range().end(), " _borrowing.end();".into()));
            }
            insertions.extend(effects.write_backs);
            moved &= !self.rebound_by(statement);
            if let Some((name, is_mutable)) = assigned_by(statement).and_then(|name| unset.remove_entry(&name)) {
                insertions.push((end, format!(" {VARIABLES}::publish({name:?}, &{name});")));
                insertions.push((end, self.watch(&name, is_mutable)));
            }
            for bound in bound_by(statement) {
                let place_for_mut = bound.place_for_mut.filter(|_| bound.can_be_made_mutable(changed));
                insertions.extend(place_for_mut.map(|place| (place, "mut ".into())));
                let (name, is_mutable) = (bound.name, bound.is_mutable || place_for_mut.is_some());
                if has_value(statement) {
                    unset.remove(&name);
                    insertions.push((end, self.watch(&name, is_mutable)));
                } else {
                    unset.insert(name, is_mutable);
                }
            }
        }
        (opening, insertions)
    }

    fn watch(&self, name: &str, is_mutable: bool) -> String {
        format!(" spoc_client::watch!({}{name}, {});", if is_mutable { "mut " } else { "" }, self.bits[name])
    }

    /// A bit that two names share is never cleared.
    fn rebound_by(&self, statement: &SyntaxNode) -> u64 {
        let rebound = bound_by(statement).iter().fold(0, |all, own| all | self.bits[&own.name]);
        if self.bits.len() > 64 { 0 } else { rebound }
    }

    fn may_call_sarek(&self, mut code: impl Iterator<Item = SyntaxToken>) -> bool {
        let is_call = |node: SyntaxNode| matches!(node.kind(), SyntaxKind::ARG_LIST | SyntaxKind::TOKEN_TREE);
        code.any(|token| is_entry(&token) || self.has_indirect_calls && token.parent().is_some_and(is_call))
    }

    fn effects_of(&mut self, top: &SyntaxNode) -> Effects {
        let mut effects = Effects::default();
        for mention in Mention::all_in(top) {
            let passed_on =
                self.references.get(&mention.name).filter(|_| !mention.is_dereferenced() || mention.is_in_closure());
            let mut borrows = passed_on.copied().unwrap_or_default();
            if let Some(&bit) = self.bits.get(&mention.name).filter(|_| !mention.is_local()) {
                let bit_if = |holds: bool| if holds { bit } else { 0 };
                effects.used |= bit;
                effects.moved |= bit_if(mention.may_move());
                let any = bit_if(mention.is_borrowed() || mention.is_in_closure());
                borrows.add(Borrows { any, mutable: bit_if(mention.is_borrowed_mutably()) });
                effects.write_backs.extend(self.write_back(&mention).into_iter().flatten());
            }
            if let Some(statement) = statement_of(&mention.token).filter(|_| borrows != Borrows::default()) {
                self.note_references(&mention, &statement, borrows);
                let start = statement.text_range().start();
                effects.borrows.entry(start).or_insert((statement, Borrows::default())).1.add(borrows);
            }
        }
        effects.borrows.retain(|_, (statement, _)| {
            self.may_call_sarek(tokens(statement).filter(|token| statement_of(token).as_ref() == Some(statement)))
        });
        effects
    }

    fn write_back(&self, mention: &Mention) -> Option<Insertions> {
        let call = |place: String| format!("{VARIABLES}::write_back(&raw const {place})");
        let insertions = match mention.assignment() {
            Some((assignment, place)) => {
                let range = assignment.text_range();
                vec![(range.start(), "{ ".into()), (range.end(), format!("; {} }}", call(place.to_string())))]
            }
            None => vec![(mention.end_of_unparsed_assignment()?.text_range().end(), call(mention.name.clone()) + ";")],
        };
        (mention.is_in_closure() && self.may_call_sarek(tokens(&statement_of(&mention.token)?))).then_some(insertions)
    }

    /// A borrow that is an argument is taken to end with its call. Any other lives on in what its statement binds.
    fn note_references(&mut self, mention: &Mention, statement: &SyntaxNode, borrows: Borrows) {
        let around: Vec<_> = enclosing(&mention.token).into_iter().take_while(|node| node != statement).collect();
        let is_argument = |node: &SyntaxNode| node.kind() == SyntaxKind::ARG_LIST;
        let lives_on = match around.iter().rposition(is_closure) {
            Some(place) => !around[place..].iter().any(is_argument) || self.may_call_sarek(tokens(&around[place])),
            None => !around.iter().any(is_argument),
        };
        let is_own = |name: &ast::Name| {
            let token = name.syntax().first_token();
            token.is_some_and(|own| {
                !enclosing(&own).iter().any(is_closure) && statement_of(&own).as_ref() == Some(statement)
            })
        };
        if lives_on {
            let patterns = statement.descendants().filter_map(ast::IdentPat::cast);
            let names = patterns.filter_map(|own| own.name()).filter(is_own).map(|name| name.to_string());
            names.chain(assigned_by(statement)).for_each(|name| self.references.entry(name).or_default().add(borrows));
        }
    }
}

/// For a statement `name = …;`.
fn assigned_by(statement: &SyntaxNode) -> Option<String> {
    let ast::Expr::BinExpr(assignment) = ast::ExprStmt::cast(statement.clone())?.expr()? else { return None };
    let target = assignment.lhs().filter(|own| matches!(own, ast::Expr::PathExpr(_)))?;
    (assignment.op_kind() == Some(ast::BinaryOp::Assignment { op: None })).then(|| target.syntax().to_string())
}

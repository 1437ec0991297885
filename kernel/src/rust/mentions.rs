//! What a Rust cell does with a variable at each place that names it, as far as syntax tells.
//!
//! A macro's arguments are only tokens, so most questions are answered from the neighbouring tokens. Where those leave
//! a doubt, the answer is the one that makes spoc more careful.

use ra_ap_syntax::ast::{self, HasLoopBody, HasName};
use ra_ap_syntax::{AstNode, Direction, SyntaxKind, SyntaxNode, SyntaxToken, T};

use super::syntax::captures;

/// The client's functions that run Sarek code.
const ENTRIES: [&str; 3] = ["sarek", "sarek_with", "run"];
/// The methods of `Vector` and `Kernel`, none of which moves it.
const BORROWING_METHODS: [&str; 15] = [
    "block", "clone", "grid", "is_empty", "len", "over", "read", "reshape", "run", "shape", "shared", "sub", "threads",
    "to_vec", "write",
];
const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<=", ">>="];

pub struct Mention {
    pub name: String,
    pub token: SyntaxToken,
}

pub fn tokens(node: &SyntaxNode) -> impl Iterator<Item = SyntaxToken> + use<> {
    node.descendants_with_tokens().filter_map(|own| own.into_token()).filter(|token| !token.kind().is_trivia())
}

fn before(token: &SyntaxToken) -> impl Iterator<Item = SyntaxToken> + use<> {
    std::iter::successors(token.prev_token(), SyntaxToken::prev_token).filter(|own| !own.kind().is_trivia())
}

fn after(token: &SyntaxToken) -> impl Iterator<Item = SyntaxToken> + use<> {
    std::iter::successors(token.next_token(), SyntaxToken::next_token).filter(|own| !own.kind().is_trivia())
}

fn follows(token: &SyntaxToken, nearest_first: &[SyntaxKind]) -> bool {
    before(token).map(|own| own.kind()).take(nearest_first.len()).eq(nearest_first.iter().copied())
}

/// The nodes around a token, from the nearest up to the cell's own statement.
pub fn enclosing(token: &SyntaxToken) -> Vec<SyntaxNode> {
    let mut nodes: Vec<_> = token.parent_ancestors().collect();
    nodes.truncate(nodes.iter().rposition(|node| node.kind() == SyntaxKind::STMT_LIST).unwrap_or(0));
    nodes
}

/// Its code runs later, and reaches the cell's variables through references.
pub fn is_closure(node: &SyntaxNode) -> bool {
    node.kind() == SyntaxKind::CLOSURE_EXPR
        || ast::BlockExpr::cast(node.clone()).is_some_and(|block| block.async_token().is_some())
}

/// It is a macro's argument, and a closure starts before it.
fn is_in_unparsed_closure(token: &SyntaxToken) -> bool {
    let arguments = token.parent_ancestors().take_while(|node| node.kind() == SyntaxKind::TOKEN_TREE).last();
    let is_closure_start = |own: &SyntaxToken| {
        let is_start = |last: SyntaxToken| matches!(last.kind(), T!['('] | T!['['] | T![,] | T![=] | T![move]);
        matches!(own.kind(), T![|] | T![||]) && before(own).next().is_some_and(is_start)
    };
    arguments.is_some_and(|tree| tokens(&tree).take_while(|own| own != token).any(|own| is_closure_start(&own)))
}

pub fn is_entry(token: &SyntaxToken) -> bool {
    token.kind() == SyntaxKind::IDENT && ENTRIES.contains(&token.text())
}

/// After this, any call may be one of Sarek: the entry is in a function or a closure, or is passed around.
pub fn is_indirect_entry(token: &SyntaxToken) -> bool {
    let is_called = || after(token).next().is_some_and(|next| matches!(next.kind(), T!['('] | T![::] | T![:]));
    let is_deferred = |node: &SyntaxNode| is_closure(node) || ast::Item::can_cast(node.kind()) && !is_macro_call(node);
    is_entry(token) && (!is_called() || enclosing(token).iter().any(is_deferred) || is_in_unparsed_closure(token))
}

fn is_macro_call(node: &SyntaxNode) -> bool {
    node.kind() == SyntaxKind::MACRO_CALL
}

pub fn is_item(node: &SyntaxNode) -> bool {
    ast::Item::can_cast(node.kind()) && !is_macro_call(node)
}

pub fn binders(pattern: Option<ast::Pat>) -> impl Iterator<Item = ast::IdentPat> {
    pattern.into_iter().flat_map(|own| own.syntax().descendants()).filter_map(ast::IdentPat::cast)
}

/// The patterns whose variables `parent` brings into scope for `child`.
fn patterns_in_scope(parent: &SyntaxNode, child: &SyntaxNode) -> Vec<Option<ast::Pat>> {
    let is_child = |block: Option<ast::BlockExpr>| block.is_some_and(|own| own.syntax() == child);
    let of_condition = |condition: Option<ast::Expr>| {
        condition
            .iter()
            .flat_map(|own| own.syntax().descendants())
            .filter_map(ast::LetExpr::cast)
            .map(|own| own.pat())
            .collect()
    };
    if parent.kind() == SyntaxKind::STMT_LIST {
        parent.children().take_while(|own| own != child).filter_map(ast::LetStmt::cast).map(|own| own.pat()).collect()
    } else if let Some(closure) = ast::ClosureExpr::cast(parent.clone()) {
        closure.param_list().iter().flat_map(|list| list.params()).map(|own| own.pat()).collect()
    } else if let Some(arm) = ast::MatchArm::cast(parent.clone()) {
        vec![arm.pat()]
    } else if let Some(each) = ast::ForExpr::cast(parent.clone()).filter(|own| is_child(own.loop_body())) {
        vec![each.pat()]
    } else if let Some(choice) = ast::IfExpr::cast(parent.clone()).filter(|own| is_child(own.then_branch())) {
        of_condition(choice.condition())
    } else if let Some(repeat) = ast::WhileExpr::cast(parent.clone()).filter(|own| is_child(own.loop_body())) {
        of_condition(repeat.condition())
    } else {
        vec![]
    }
}

impl Mention {
    /// Every name that a statement uses. Items cannot see variables, so they have none.
    pub fn all_in(statement: &SyntaxNode) -> impl Iterator<Item = Mention> + use<> {
        tokens(statement).flat_map(|token| {
            let is_member =
                follows(&token, &[T![.]]) && !follows(&token, &[T![.], T![.]]) || follows(&token, &[T![::]]);
            let is_use = token.parent().is_some_and(|parent| match parent.kind() {
                SyntaxKind::NAME_REF => parent.parent().is_some_and(|own| own.kind() == SyntaxKind::PATH_SEGMENT),
                other => other != SyntaxKind::NAME,
            });
            let is_formatted = token.parent().is_some_and(|parent| parent.kind() == SyntaxKind::TOKEN_TREE);
            let mut names: Vec<_> = match token.kind() {
                SyntaxKind::IDENT if is_use && !is_member => vec![token.text().to_string()],
                SyntaxKind::STRING if is_formatted => captures(token.text()).map(String::from).collect(),
                _ => vec![],
            };
            names.retain(|_| !enclosing(&token).iter().any(is_item));
            names.into_iter().map(move |name| Mention { name, token: token.clone() })
        })
    }

    /// It means a variable of an inner block, loop or closure.
    pub fn is_local(&self) -> bool {
        let nodes = enclosing(&self.token);
        let patterns = nodes.windows(2).flat_map(|pair| patterns_in_scope(&pair[1], &pair[0]));
        patterns.flat_map(binders).any(|own| own.name().is_some_and(|name| name.text() == self.name))
    }

    pub fn is_in_closure(&self) -> bool {
        enclosing(&self.token).iter().any(is_closure) || is_in_unparsed_closure(&self.token)
    }

    fn is_borrowed_mutably_here(&self) -> bool {
        let has_ref_mut = |node: &SyntaxNode| {
            let patterns = node.descendants().filter_map(ast::IdentPat::cast);
            matches!(node.kind(), SyntaxKind::LET_STMT | SyntaxKind::LET_EXPR | SyntaxKind::MATCH_EXPR)
                && patterns.into_iter().any(|own| own.ref_token().is_some() && own.mut_token().is_some())
        };
        follows(&self.token, &[T![mut], T![&]])
            || self.expression().and_then(|own| own.parent()).is_some_and(|own| has_ref_mut(&own))
    }

    /// A closure inside a macro counts as a `&mut`, if it cannot be made to write a new value back.
    pub fn is_borrowed_mutably(&self) -> bool {
        self.is_borrowed_mutably_here()
            || self.is_assigned() && is_in_unparsed_closure(&self.token) && self.end_of_unparsed_assignment().is_none()
    }

    /// The `;` of a statement inside a macro that assigns to this variable.
    pub fn end_of_unparsed_assignment(&self) -> Option<SyntaxToken> {
        let starts_statement = [T!['{'], T![;], T!['}']].into_iter().any(|kind| follows(&self.token, &[kind]));
        let is_unparsed = self.token.parent()?.kind() == SyntaxKind::TOKEN_TREE;
        let mut rest = self.token.siblings_with_tokens(Direction::Next).filter_map(|own| own.into_token());
        (is_unparsed && starts_statement && self.is_assigned()).then(|| rest.find(|own| own.kind() == T![;]))?
    }

    pub fn is_borrowed(&self) -> bool {
        let is_operand =
            || self.expression().and_then(|own| own.parent()).is_some_and(|own| own.kind() == SyntaxKind::BIN_EXPR);
        follows(&self.token, &[T![&]]) && !is_operand() || self.is_borrowed_mutably_here()
    }

    /// It is a reference that is only read or written through, and not handed on.
    pub fn is_dereferenced(&self) -> bool {
        follows(&self.token, &[T![*]])
            && !follows(&self.token, &[T![*], T![mut]])
            && !follows(&self.token, &[T![*], T![&]])
    }

    /// The variable, or a field of it, is on the left of `=` or of one of its kin.
    fn is_assigned(&self) -> bool {
        let is_field =
            |own: &SyntaxToken| own.kind() == T![.] || own.kind() == SyntaxKind::IDENT && follows(own, &[T![.]]);
        let rest: String = after(&self.token).skip_while(is_field).take(3).map(|own| own.to_string()).collect();
        ASSIGNMENTS.iter().any(|own| rest.starts_with(own)) && !rest.starts_with("==") && !rest.starts_with("=>")
    }

    pub fn may_move(&self) -> bool {
        let next: Vec<_> = after(&self.token).take(2).collect();
        let calls_a_method =
            matches!(&next[..], [dot, name] if dot.kind() == T![.] && BORROWING_METHODS.contains(&name.text()));
        let is_moving = |node: &SyntaxNode| {
            let moves = |token: SyntaxToken| token.kind() == T![move];
            (is_closure(node) || node.kind() == SyntaxKind::TOKEN_TREE)
                && node.children_with_tokens().filter_map(|own| own.into_token()).any(moves)
        };
        let stays =
            self.token.kind() == SyntaxKind::STRING || self.is_borrowed() || calls_a_method || self.is_assigned();
        !stays || enclosing(&self.token).iter().any(is_moving)
    }

    fn expression(&self) -> Option<SyntaxNode> {
        self.token.parent_ancestors().take(4).find(|node| node.kind() == SyntaxKind::PATH_EXPR)
    }

    /// The assignment whose left side has this variable, and the variable with any fields that follow it there.
    pub fn assignment(&self) -> Option<(SyntaxNode, SyntaxNode)> {
        let is_one_of =
            |node: &SyntaxNode, kinds: &[SyntaxKind]| node.parent().filter(|own| kinds.contains(&own.kind()));
        let outermost = |node, kinds| std::iter::successors(Some(node), |own| is_one_of(own, kinds)).last();
        let place = outermost(self.expression()?, &[SyntaxKind::FIELD_EXPR])?;
        let side = outermost(place.clone(), &[SyntaxKind::TUPLE_EXPR, SyntaxKind::ARRAY_EXPR, SyntaxKind::PAREN_EXPR])?;
        let assignment = ast::BinExpr::cast(side.parent()?)?;
        let assigns = matches!(assignment.op_kind(), Some(ast::BinaryOp::Assignment { .. }));
        (assigns && *assignment.lhs()?.syntax() == side).then(|| (assignment.syntax().clone(), place))
    }
}

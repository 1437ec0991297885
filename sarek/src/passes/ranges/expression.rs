//! What each expression is known to be, and the rewrites that follow from it.

use super::linear::{Interval, Linear};
use super::{Analysis, Purpose, Truth, Value, Way};
use crate::ScalarType;
use crate::ir::{Expr, ExprKind};
use crate::scalar::Op;

/// Dropping facts is always sound, and keeps long conditions linear in cost.
const MOST_FACTS: usize = 16;

impl Value {
    pub(super) fn integer(&self) -> Option<&Linear> {
        match self {
            Value::Integer(sum) => Some(sum),
            _ => None,
        }
    }

    pub(super) fn truth(&self) -> Truth {
        match self {
            Value::Bool(truth) => truth.clone(),
            _ => Truth { if_true: Some(vec![]), if_false: Some(vec![]) },
        }
    }
}

impl Truth {
    fn constant(value: bool) -> Truth {
        Truth { if_true: value.then(Vec::new), if_false: (!value).then(Vec::new) }
    }

    fn negated(self) -> Truth {
        Truth { if_true: self.if_false, if_false: self.if_true }
    }

    /// Of `if self then yes else no`.
    pub(super) fn select(&self, yes: &Truth, no: &Truth) -> Truth {
        type Facts = Option<Vec<Linear>>;
        let both =
            |a: &Facts, b: &Facts| Some(a.as_ref()?.iter().chain(b.as_ref()?).take(MOST_FACTS).cloned().collect());
        let either = |a: Facts, b: Facts| if a.is_some() && b.is_some() { Some(vec![]) } else { a.or(b) };
        Truth {
            if_true: either(both(&self.if_true, &yes.if_true), both(&self.if_false, &no.if_true)),
            if_false: either(both(&self.if_true, &yes.if_false), both(&self.if_false, &no.if_false)),
        }
    }
}

impl Analysis {
    pub(super) fn truth(&mut self, expr: &mut Expr) -> Truth {
        self.expr(expr).truth()
    }

    pub(super) fn integer(&mut self, expr: &mut Expr) -> Linear {
        self.expr(expr).integer().cloned().unwrap_or_else(|| self.known.atom(Interval::of(expr.ty)))
    }

    /// Replaces the expression by a constant if it can only be that.
    pub(super) fn expr(&mut self, expr: &mut Expr) -> Value {
        let ty = expr.ty;
        let value = match &mut expr.kind {
            ExprKind::Const(value) if ty.is_integer() => return Value::Integer(Linear::constant(value.to_i128())),
            ExprKind::Const(value) if ty == ScalarType::Bool => return Value::Bool(Truth::constant(value.is_true())),
            ExprKind::Param(param) => self.params[param.0].clone(),
            ExprKind::Var(variable) => self.variables[variable.0].clone(),
            ExprKind::Position(position, axis) if let Some(known) = self.positions.get(&(*position, *axis)) => {
                Value::Integer(known.clone())
            }
            ExprKind::Op { op, operands, proved } => {
                let values: Vec<_> = operands.iter_mut().map(|operand| self.expr(operand)).collect();
                let (value, safe) = self.operation(op, ty, operands[0].ty, &values);
                *proved |= safe;
                if operands.iter().any(|operand| operand.constant().is_some()) {
                    *expr = match &mut operands[..] {
                        [left, right] if *proved => Expr::proved(*op, left.clone(), right.clone()),
                        _ => Expr::op(*op, std::mem::take(operands)),
                    };
                }
                value
            }
            ExprKind::Load(place) if self.seeks_footprint() => {
                let index = self.integer(&mut place.index);
                self.touch(place.buffer, &index, Way::Read);
                self.within(ty, Interval::of(ty))
            }
            _ => {
                expr.children_mut().iter_mut().for_each(|index| drop(self.expr(index)));
                self.within(ty, Interval::of(ty))
            }
        };
        match &value {
            _ if self.purpose == Purpose::OneLaunch => {}
            Value::Integer(sum)
                if let Interval { low, high } = self.known.range(sum)
                    && low == high =>
            {
                *expr = Expr::integer(ty, low as i64);
                if self.seeks_footprint() {
                    return Value::Integer(Linear::constant(low));
                }
            }
            Value::Bool(truth) if truth.if_true.is_some() != truth.if_false.is_some() => {
                *expr = Expr::bool(truth.if_true.is_some());
            }
            _ => {}
        }
        value
    }

    /// The result, and whether the operation may be marked as proved.
    fn operation(&mut self, op: &mut Op, ty: ScalarType, operand: ScalarType, values: &[Value]) -> (Value, bool) {
        let sums: Option<Vec<_>> = values.iter().map(|value| value.integer().cloned()).collect();
        let value = match (*op, sums, values) {
            (_, Some(sums), _) if op.is_comparison() => Value::Bool(self.comparison(*op, &sums[0], &sums[1])),
            (_, Some(sums), _) if ty.is_integer() => return self.arithmetic(op, ty, sums),
            (Op::Select, _, [condition, Value::Integer(yes), Value::Integer(no)]) if self.seeks_footprint() => {
                self.sharp_select(ty, condition.truth(), yes, no)
            }
            (Op::Select, _, [condition, Value::Integer(yes), Value::Integer(no)]) => {
                let Truth { if_true, if_false } = condition.truth();
                let either = self.range_given(yes, &if_true).union(self.range_given(no, &if_false));
                self.bounded(None, ty, either)
            }
            (Op::Convert(_), ..) if operand == ScalarType::Bool => self.within(ty, Interval::new(0, 1)),
            _ if ty != ScalarType::Bool || operand != ScalarType::Bool => self.within(ty, Interval::of(ty)),
            (Op::Not, _, [a]) => Value::Bool(a.truth().negated()),
            (Op::And, _, [a, b]) => Value::Bool(a.truth().select(&b.truth(), &Truth::constant(false))),
            (Op::Or, _, [a, b]) => Value::Bool(a.truth().select(&Truth::constant(true), &b.truth())),
            (Op::Select, _, [condition, a, b]) => Value::Bool(condition.truth().select(&a.truth(), &b.truth())),
            _ => Value::Unknown,
        };
        (value, false)
    }

    fn range_given(&mut self, sum: &Linear, facts: &Option<Vec<Linear>>) -> Interval {
        let mark = self.known.mark();
        self.assume(facts);
        let range = self.known.range(sum);
        self.known.forget_since(mark);
        range
    }

    fn comparison(&self, op: Op, a: &Linear, b: &Linear) -> Truth {
        let at_most = |a: &Linear, b: &Linear| b.minus(a);
        let less = |a: &Linear, b: &Linear| b.minus(a).shifted(-1);
        let proves = |claim: &Linear| self.known.proves(claim);
        let (if_true, if_false) = match op {
            Op::Ne => return self.comparison(Op::Eq, a, b).negated(),
            Op::Gt => return self.comparison(Op::Lt, b, a),
            Op::Ge => return self.comparison(Op::Le, b, a),
            Op::Lt => (vec![less(a, b)], vec![at_most(b, a)]),
            Op::Le => (vec![at_most(a, b)], vec![less(b, a)]),
            Op::Eq if proves(&at_most(a, b)) => (vec![at_most(b, a)], vec![less(a, b)]),
            Op::Eq if proves(&at_most(b, a)) => (vec![at_most(a, b)], vec![less(b, a)]),
            Op::Eq => (vec![at_most(a, b), at_most(b, a)], vec![]),
            Op::Below if proves(b) => (vec![a.clone(), less(a, b)], vec![]),
            _ => return Value::Unknown.truth(),
        };
        if if_true.iter().all(proves) {
            Truth::constant(true)
        } else if if_true.iter().any(|fact| self.known.range(fact).high < 0) {
            Truth::constant(false)
        } else {
            Truth { if_true: Some(if_true), if_false: Some(if_false) }
        }
    }

    fn arithmetic(&mut self, op: &mut Op, ty: ScalarType, sums: Vec<Linear>) -> (Value, bool) {
        let (a, b) = (&sums[0], &sums[sums.len() - 1]);
        let shift = b.as_constant().map(|count| count as u32 & (ty.bits() - 1));
        let exact = match *op {
            Op::Add => Some(a.plus(b)),
            Op::Or if self.fills_low_bits(a, b) => Some(a.plus(b)),
            Op::Sub => Some(a.minus(b)),
            Op::Neg => a.scaled(-1),
            Op::Mul => b.as_constant().and_then(|by| a.scaled(by)).or_else(|| b.scaled(a.as_constant()?)),
            Op::Shl => shift.and_then(|count| a.scaled(1 << count)),
            Op::Convert(_) => Some(a.clone()),
            _ => None,
        };
        if let Some(sum) = exact.filter(|sum| sum.is_small() && self.known.range(sum).fits(ty)) {
            return (Value::Integer(sum), !matches!(op, Op::Or | Op::Shl | Op::Convert(_)));
        }

        if let Some(value) = self.seeks_footprint().then(|| self.sharp_arithmetic(*op, ty, a, b)).flatten() {
            return (value, false);
        }
        let all = Interval::of(ty);
        let [x, y] = [a, b].map(|sum| self.known.range(sum).within(ty));
        let (is_natural, divides) = (x.low >= 0, y.low > 0 && y.high > 0);
        let meaning = match *op {
            Op::UnsignedDiv if is_natural => Op::Div,
            Op::UnsignedRem if is_natural => Op::Rem,
            other => other,
        };
        let mut at_most = vec![];
        let range = match meaning {
            Op::Add => x.corners(y, |x, y| x + y),
            Op::Sub => x.corners(y, |x, y| x - y),
            Op::Mul => x.corners(y, i128::saturating_mul),
            Op::Div if divides => x.corners(y, |x, y| x / y),
            Op::Rem if divides => {
                at_most.push(b.shifted(-1));
                Interval::new(if is_natural { 0 } else { 1 - y.high }, (y.high - 1).min(x.high.max(0)))
            }
            Op::Min => {
                at_most.extend([a.clone(), b.clone()]);
                x.corners(y, i128::min)
            }
            Op::Max => x.corners(y, i128::max),
            Op::And if is_natural || y.low >= 0 => {
                at_most.extend([(a, x), (b, y)].into_iter().filter(|(_, r)| r.low >= 0).map(|(sum, _)| sum.clone()));
                Interval { low: 0, ..all }
            }
            Op::Or | Op::Xor if is_natural && y.low >= 0 => {
                Interval::new(0, (x.high.max(y.high).max(0) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            Op::Lsr | Op::Asr if is_natural && shift.is_none() => Interval { low: 0, ..x },
            Op::Lsr | Op::Asr if let Some(count) = shift.filter(|_| is_natural || *op == Op::Asr && ty.is_signed()) => {
                Interval::new(x.low >> count, x.high >> count)
            }
            Op::Lsr if let Some(count @ 1..) = shift => Interval::new(0, ((1_i128 << ty.bits()) - 1) >> count),
            Op::Clz | Op::Popcount => Interval::new(0, ty.bits()),
            _ => all,
        };
        let safe = match *op {
            Op::Add | Op::Sub | Op::Mul => range.fits(ty),
            Op::Div | Op::Rem => divides,
            _ => false,
        };
        let value = self.bounded(Some((*op, sums.clone())), ty, range);
        if let Value::Integer(result) = &value {
            at_most.iter().for_each(|bound| self.known.assume(&bound.minus(result)));
        }
        match *op {
            Op::Div if safe && is_natural => *op = Op::UnsignedDiv,
            Op::Rem if safe && is_natural => *op = Op::UnsignedRem,
            _ => {}
        }
        (value, safe)
    }

    /// Whether `low` has bits only where `high` is sure to have zeros, so that their `lor` is their sum.
    fn fills_low_bits(&self, high: &Linear, low: &Linear) -> bool {
        let range = self.known.range(low);
        range.low >= 0 && range.high >> high.trailing_zeros().min(64) == 0
    }

    /// An atom that lies in `range` for the rest of this scope. A range that may wrap is the whole type.
    pub(super) fn bounded(&mut self, identity: Option<(Op, Vec<Linear>)>, ty: ScalarType, range: Interval) -> Value {
        let mut fresh = || self.known.atom(Interval::of(ty));
        let atom = match identity {
            Some((op, operands)) => self.numbered.entry((op, ty, operands)).or_insert_with(fresh).clone(),
            None => fresh(),
        };
        if range.fits(ty) {
            self.known.assume_within(&atom, range);
        }
        Value::Integer(atom)
    }
}

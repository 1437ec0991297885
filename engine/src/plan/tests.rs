use std::rc::Rc;

use sarek::Span;
use spoc_runtime::{DeviceInfo, Hosting, Interrupt, Runtime};

use super::operation::{Operation, Target};
use super::schedule::{Plan, Trigger};

fn call(skeleton: &str) -> Operation {
    Operation::new(skeleton, Target::default(), Span::NOWHERE)
}

/// Makes a device that the plan treats as different from every other.
fn device() -> Rc<DeviceInfo> {
    Runtime::new(Hosting::InProcess, &Interrupt::default()).catalogue.find("cpu").unwrap()
}

#[test]
fn a_kernel_is_named_after_the_calls_that_it_fuses() {
    let mut plan = Plan::default();
    let [first, second] = ["init", "iota"].map(|name| plan.add(call(name), name));
    let mut pairs = call("map2");
    assert_eq!(plan.fuse(first, &mut pairs), Some(&"init"));
    assert_eq!(plan.fuse(second, &mut pairs), Some(&"iota"));
    let (pairs, mut total) = (plan.add(pairs, "map2"), call("sum"));
    plan.fuse(pairs, &mut total);
    assert_eq!((&*total.name(), total.size()), ("init |> iota |> map2 |> sum", 4));
}

#[test]
fn only_the_first_consumer_fuses() {
    let (mut plan, device) = (Plan::default(), device());
    let input = plan.add(call("init"), ());
    assert!(plan.can_fuse(input, &call("sum"), &device));
    plan.fuse(input, &mut call("sum"));
    assert!(!plan.can_fuse(input, &call("maximum"), &device));
}

#[test]
fn a_stored_vector_does_not_fuse() {
    let mut plan = Plan::default();
    let input = plan.add(call("init"), ());
    assert!(plan.take(input).is_some());
    assert!(!plan.can_fuse(input, &call("sum"), &device()));
    assert!(plan.take(input).is_none());
}

#[test]
fn an_operation_that_asks_for_a_device_fuses_only_there() {
    let (mut plan, [own, other]) = (Plan::default(), [device(), device()]);
    let input =
        plan.add(Operation { target: Target { device: Some(own.clone()), ..Target::default() }, ..call("init") }, ());
    assert!(plan.can_fuse(input, &call("sum"), &own));
    assert!(!plan.can_fuse(input, &call("sum"), &other));
}

#[test]
fn a_chain_is_cut_at_sixteen_calls() {
    let (mut plan, device) = (Plan::default(), device());
    let (mut last, mut sizes) = (plan.add(call("init"), ()), vec![]);
    for _ in 0..20 {
        let mut next = call("map");
        if plan.can_fuse(last, &next, &device) {
            plan.fuse(last, &mut next);
        }
        sizes.push(next.size());
        last = plan.add(next, ());
    }
    assert_eq!(sizes, (2..=16).chain(1..=5).collect::<Vec<_>>());
}

#[test]
fn each_trigger_stores_what_it_must_and_no_more() {
    let mut plan = Plan::default();
    let [waiting, fused, abandoned, finished] = ["a", "b", "c", "d"].map(|name| plan.add(call(name), ()));
    for input in [fused, finished] {
        plan.fuse(input, &mut call("sum"));
    }
    plan.release(abandoned);
    plan.release(finished);
    assert_eq!(plan.due(Trigger::Write), [waiting, fused, abandoned]);
    assert_eq!(plan.due(Trigger::Output), [waiting, abandoned]);
    assert_eq!(plan.due(Trigger::EndOfTrip), [abandoned]);
}

#[test]
fn a_fused_operation_frees_its_inputs_when_it_is_released() {
    let (mut plan, input) = (Plan::default(), Rc::new(()));
    let id = plan.add(call("map"), input.clone());
    plan.fuse(id, &mut call("sum"));
    assert!(!plan.is_empty());
    plan.release(id);
    assert!(plan.is_empty());
    assert!(Rc::into_inner(input).is_some());
}

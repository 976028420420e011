//! Laying one document over another, as `extends` does.

use serde_json::{Map, Value};

use crate::problem::KeyPath;

/// The order of tiers counts. So a new one goes before the next that `over` lists and `base` has, or else last.
pub fn make_room_for_tiers(base: &mut Value, over: &Value) {
    let Some((tiers, own)) = base.get_mut("models").and_then(Value::as_object_mut).zip(over["models"].as_object())
    else {
        return;
    };
    let mut place = tiers.len();
    for name in own.keys().rev() {
        match tiers.keys().position(|known| known == name) {
            Some(known) => place = known,
            None => drop(tiers.shift_insert(place, name.clone(), Map::new().into())),
        }
    }
}

/// Maps merge key by key, and anything else replaces. A null takes a key away, except where `is_data` makes it a value.
pub fn lay_over(base: &mut Value, over: Value, is_data: &dyn Fn(&KeyPath) -> bool) {
    lay_over_at(&KeyPath::default(), base, over, is_data);
}

fn lay_over_at(at: &KeyPath, base: &mut Value, over: Value, is_data: &dyn Fn(&KeyPath) -> bool) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                let at = at.key(&key);
                match base.get_mut(&key) {
                    Some(_) if value.is_null() && !is_data(&at) => drop(base.shift_remove(&key)),
                    Some(below) => lay_over_at(&at, below, value, is_data),
                    None => drop(base.insert(key, value)),
                }
            }
        }
        (base, over) => *base = over,
    }
}

use serde_json::json;

use super::*;

fn context() -> Context {
    let a = json!({"yes": true, "nothing": null, "list": [1, "二"], "hostile": "{{ 7*7 }} $(touch x) \"<&>'"});
    Context::default().with("a", value(&a))
}

#[test]
fn values_print_as_they_are_and_only_once() {
    let text = render("{{ a.yes }}|{{ a.nothing }}|{{ a.list }}|{{ 1 if false }}|{{ a.hostile }}\n", &context());
    assert_eq!(text.unwrap(), "true||[1,\"二\"]||{{ 7*7 }} $(touch x) \"<&>'\n");
    assert_eq!(render("${#list[@]}", &context()).unwrap(), "${#list[@]}");
}

#[test]
fn an_undefined_value_is_an_error_wherever_it_hides() {
    for expression in [
        "a.nope",
        "[a.nope]",
        "{'k': [a.nope]}",
        "a.nope | tojson",
        "[a.nope] | join(',')",
        "a.nope is none",
        "a.nope | sha256",
        "[a] | map(attribute='nope') | list",
        "[a] | selectattr('nope', 'eq', 1) | list",
        "[a] | selectattr('nope') | list",
        "[a] | rejectattr('list.nope') | list",
        "[a] | selectattr('nope', 'in', [1]) | list",
        "[a] | selectattr('list.2') | list",
        "[a, {'nope': 1}] | rejectattr('nope') | list",
        "[a] | map(attribute='nope') | list | length",
        "[a] | sum(attribute='nope')",
        "[a] | sum('nope')",
        "[a, a] | sort(attribute='yes, nope')",
        "[a] | unique(attribute='nope') | list",
        "[a] | groupby('nope') | length",
        "[a] | min(attribute='nope')",
        "[a] | max(attribute='nope')",
    ] {
        assert!(evaluate(expression, &context()).is_err(), "{expression}");
        assert!(render(&format!("{{{{ {expression} }}}}"), &context()).is_err(), "{expression}");
    }
    assert!(evaluate("a.nope", &context()).unwrap_err().message.contains("a.nope"));
    assert_eq!(evaluate("a.nope | default(3)", &context()).unwrap(), 3);
}

#[test]
fn an_attribute_may_be_absent_where_the_expression_says_so() {
    let gives = |filters| evaluate(&format!("[{{'n': 2}}, {{}}] | {filters} | list"), &context()).unwrap();
    assert_eq!(gives("selectattr('n', 'defined') | selectattr('n')"), json!([{"n": 2}]));
    assert_eq!(gives("map(attribute='n', default=0)"), json!([2, 0]));
    assert_eq!(evaluate("[a] | selectattr('nothing.deeper') | list", &context()).unwrap(), json!([]));
    let misspelt = evaluate("[a] | selectattr('hostil') | list", &context()).unwrap_err();
    assert!(misspelt.message.contains("an item has no `hostil`: did you mean `hostile`?"), "{misspelt}");
}

#[test]
fn a_sole_expression_keeps_its_type() {
    let written =
        json!(["{{ a.list }}", "{{ a.list }}\n", "{{ 1 }}{{ 2 }}", "{{ 1 if false }}", "{{ {'k': {'l': 1}} }}"]);
    assert_eq!(fill(&written, &context()).unwrap(), json!([[1, "二"], [1, "二"], "12", null, {"k": {"l": 1}}]));
}

#[test]
fn a_condition_must_be_a_boolean() {
    assert!(holds("a.yes and a.list | length == 2", &context()).unwrap());
    assert!(holds("a.list", &context()).unwrap_err().message.contains("true or false"));
}

#[test]
fn large_values_render_and_endless_work_is_refused() {
    let context = Context::default().with("big", "x".repeat(2_000_000).into());
    assert!(render("{{ big }}{{ big | trim | tojson }}{{ [big] }}", &context).unwrap().len() > 6_000_000);
    for endless in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ big * 50 }}",
        "{{ range(9999) | join(big) }}",
        "{% set n = namespace(a=[1]) %}{% for i in range(60) %}{% set n.a = [n.a, n.a] %}{% endfor %}{{ n.a }}",
    ] {
        assert!(render(endless, &context).unwrap_err().message.contains("limit"), "{endless}");
    }
}

#[test]
fn runnable_allows_a_command_and_its_variations_but_never_a_bare_shell() {
    let patterns = |command: Value| evaluate("c | runnable", &Context::default().with("c", value(&command))).unwrap();
    assert_eq!(
        patterns(json!("cargo test -q 2>&1 && sh 'my test.sh'")),
        json!([
            "cargo test -q 2>&1 && sh 'my test.sh'",
            "cargo test -q 2>&1",
            "cargo test *",
            "sh 'my test.sh'",
            "sh 'my test.sh' *"
        ])
    );
    assert_eq!(
        patterns(json!(["python3", "-m", "pytest", "-q"])),
        json!(["python3 -m pytest -q", "python3 -m pytest *"])
    );
    assert_eq!(
        patterns(json!(["npm run lint", null, ["make"]])),
        json!(["npm run lint", "npm run lint *", "make", "make *"])
    );
    assert_eq!(patterns(json!("sh -c 'a; b'")), json!(["sh -c 'a; b'"]));
    assert_eq!(patterns(json!("python3 -B -m pytest")), json!(["python3 -B -m pytest", "python3 -B -m pytest *"]));
}

#[test]
fn paths_and_patterns() {
    let gives = |expression| evaluate(expression, &context()).unwrap();
    assert_eq!(gives("['src/a.rs', 'b.md'] | select('matches', ['src']) | list"), json!(["src/a.rs"]));
    assert_eq!(gives("['src/a.rs', 'b.md'] | matches('*.md')"), true);
    assert_eq!(
        gives("['v12' | search('v([0-9]+)'), 'v' | search('[0-9]'), 'ab' is search('b')]"),
        json!(["12", null, true])
    );
    assert_eq!(gives("[[1, 2], none, [[3]]] | flatten"), json!([1, 2, [3]]));
    assert_eq!(gives("['a', 'b'] | zip([1, 2]) | dict"), json!({"a": 1, "b": 2}));
    assert_eq!(gives("'Add a Café!' | slug"), "add-a-cafe");
    assert_eq!(gives("{'a': 1, 'b': 2} | sha256 == {'b': 2, 'a': 1} | sha256"), true);
}

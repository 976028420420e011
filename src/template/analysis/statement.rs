//! A template's tags, and the variables that they bring.

use indexmap::IndexMap;
use minijinja::machinery::ast::{Expr, Macro, Stmt};

use super::{Analyser, Kind, Trust, Type, bytes, extent};
use crate::problem::{Code, Problem};

impl Analyser<'_> {
    pub(super) fn statement(&mut self, tree: &Stmt) {
        match tree {
            Stmt::Template(all) => {
                // A macro may call one that is written after it.
                for child in &all.children {
                    if let Stmt::Macro(defined) = child {
                        self.bind(defined.name, Type::default());
                    }
                }
                self.body(&all.children);
            }
            Stmt::EmitExpr(print) => self.printed = Some(self.printable(&print.expr)),
            Stmt::IfCond(branches) => {
                self.tested(&branches.expr);
                self.body(&branches.true_body);
                self.body(&branches.false_body);
            }
            Stmt::ForLoop(each) => {
                let over = self.printable(&each.iter);
                if let Some(noun) = over.kind.noun().filter(|_| matches!(over.kind, Kind::Bool | Kind::Number)) {
                    let problem = Problem::error(Code::WrongType, format!("`for` needs a list, but this is {noun}"));
                    self.report(extent(&each.iter), problem.help("to count, write `range(n)`"));
                }
                self.scoped(|inner| {
                    inner.assign(&each.target, if each.recursive { over.giving(Kind::Any) } else { over.element() });
                    each.filter_expr.iter().for_each(|test| drop(inner.tested(test)));
                    inner.bind("loop", loop_variable());
                    inner.body(&each.body);
                });
                self.body(&each.else_body);
            }
            Stmt::WithBlock(block) => self.scoped(|inner| {
                for (target, value) in &block.assignments {
                    let value = inner.printable(value);
                    inner.assign(target, value);
                }
                inner.body(&block.body);
            }),
            Stmt::Set(set) => {
                let value = self.printable(&set.expr);
                self.assign(&set.target, value);
            }
            Stmt::SetBlock(set) => {
                self.body(&set.body);
                let text = Type::new(Kind::Text, self.read.clone());
                let value = set.filter.as_ref().map_or(text, |filter| self.expression(filter));
                self.assign(&set.target, value);
            }
            Stmt::FilterBlock(block) => {
                self.printable(&block.filter);
                self.body(&block.body);
            }
            Stmt::AutoEscape(block) => self.body(&block.body),
            Stmt::Block(block) => self.body(&block.body),
            Stmt::Macro(defined) => {
                self.bind(defined.name, Type::default());
                self.macro_body(defined);
            }
            Stmt::CallBlock(block) => {
                self.read = self.call(&block.call).trust.and(&self.read);
                self.macro_body(&block.macro_decl);
            }
            Stmt::Do(call) => drop(self.call(&call.call)),
            Stmt::Include(tag) => self.other_file(tag.span()),
            Stmt::Import(tag) => self.other_file(tag.span()),
            Stmt::FromImport(tag) => self.other_file(tag.span()),
            Stmt::Extends(tag) => self.other_file(tag.span()),
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
        }
    }

    /// An expression whose value may end up in the template's text.
    fn printable(&mut self, tree: &Expr) -> Type {
        let value = self.expression(tree);
        self.read = self.read.and(&value.trust);
        value
    }

    fn body(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn scoped(&mut self, look: impl FnOnce(&mut Self)) {
        self.locals.push(IndexMap::new());
        look(self);
        self.locals.pop();
    }

    fn macro_body(&mut self, defined: &Macro) {
        defined.defaults.iter().for_each(|default| drop(self.printable(default)));
        self.scoped(|inner| {
            defined.args.iter().for_each(|argument| inner.assign(argument, Type::default()));
            inner.bind("caller", Type::default());
            inner.body(&defined.body);
        });
    }

    fn other_file(&mut self, tag: minijinja::machinery::Span) {
        let problem = Problem::error(Code::TemplateSyntax, "a template cannot include, import or extend another");
        self.report(bytes(tag), problem.help("keep shared text in `vars`, or in `data` with `format: text`"));
    }

    fn assign(&mut self, target: &Expr, value: Type) {
        match target {
            Expr::Var(name) => self.bind(name.id, value),
            Expr::List(names) => {
                for (index, name) in names.items.iter().enumerate() {
                    let part = match &value.kind {
                        Kind::Pair(second) if index == 1 => (**second).clone(),
                        _ => value.giving(Kind::Any),
                    };
                    self.assign(name, part);
                }
            }
            Expr::GetAttr(field) => drop(self.expression(&field.expr)),
            _ => {}
        }
    }

    /// A variable that is set twice may hold either value, because either `set` may be inside an `if`.
    fn bind(&mut self, name: &str, value: Type) {
        let earlier = self.locals.iter().rev().find_map(|locals| locals.get(name)).filter(|_| name != "loop");
        let value = earlier.map_or(value.clone(), |earlier| earlier.or(&value));
        if let Some(locals) = self.locals.last_mut() {
            locals.insert(name.to_owned(), value);
        }
    }
}

fn loop_variable() -> Type {
    let fields = [
        ("index index0 revindex revindex0 length depth depth0", Kind::Number),
        ("first last", Kind::Bool),
        ("previtem nextitem cycle changed", Kind::Any),
    ];
    Type::record(
        fields
            .iter()
            .flat_map(|(names, kind)| names.split(' ').map(|name| (name, Type::new(kind.clone(), Trust::default())))),
    )
}

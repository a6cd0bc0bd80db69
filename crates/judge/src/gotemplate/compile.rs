//! Parses a template, and rewrites its tree so that every loop, call and value pays fuel.

use std::collections::BTreeSet;

use gotmpl::parse::{
    ActionNode, BranchNode, CommandNode, Expr, ListNode, Node, Number, Parser, PipeNode, Pos, SmolStr,
};

use super::fuel::{PRINT, TICK, WEIGH};

type Trees = Vec<(String, ListNode)>;

/// The template's tree under `name` and those that it defines under names of their own, and what they read.
pub fn compile(source: &str, name: &str) -> gotmpl::Result<(Trees, BTreeSet<String>)> {
    let (main, defined) = Parser::new(source, "{{", "}}")?.parse()?;
    let mut rewriter = Rewriter { name, nodes: 0, dot_is_root: true, reads: BTreeSet::new() };
    let mut trees = vec![(name.to_owned(), main)];
    trees.extend(defined.into_iter().map(|it| (rewriter.own(&it.name), it.body)));
    for (_, tree) in &mut trees {
        rewriter.repeatable(tree);
    }
    Ok((trees, rewriter.reads))
}

struct Rewriter<'a> {
    name: &'a str,
    nodes: i64,
    dot_is_root: bool,
    reads: BTreeSet<String>,
}

impl Rewriter<'_> {
    /// All templates share one library, and two may define the same name.
    fn own(&self, defined: &str) -> String {
        format!("{}/{defined}", self.name)
    }

    /// A body that may run many times starts by paying for its size.
    fn repeatable(&mut self, body: &mut ListNode) {
        let before = self.nodes;
        self.list(body);
        let pos = body.pos;
        let cost = Expr::Number(pos, Number::Int(1 + self.nodes - before));
        body.nodes.insert(0, Node::Action(ActionNode { pos, pipe: pipe(command(TICK, pos, Some(cost))) }));
    }

    fn list(&mut self, list: &mut ListNode) {
        for node in &mut list.nodes {
            self.nodes += 1;
            match node {
                Node::List(list) => self.list(list),
                Node::Action(action) => {
                    self.pipe(&mut action.pipe);
                    if action.pipe.decl.is_empty() {
                        action.pipe.commands.push(command(PRINT, action.pos, None));
                    }
                }
                Node::If(branch) => self.branch(branch, self.dot_is_root, Self::list),
                Node::With(branch) => self.branch(branch, false, Self::list),
                Node::Range(branch) => self.branch(branch, false, Self::repeatable),
                Node::Template(call) => {
                    call.name = self.own(&call.name).into();
                    call.pipe.iter_mut().for_each(|pipe| self.pipe(pipe));
                }
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
    }

    fn branch(&mut self, branch: &mut BranchNode, dot_is_root: bool, body: fn(&mut Self, &mut ListNode)) {
        self.pipe(&mut branch.pipe);
        let outside = std::mem::replace(&mut self.dot_is_root, dot_is_root);
        body(self, &mut branch.body);
        self.dot_is_root = outside;
        branch.else_body.iter_mut().for_each(|list| self.list(list));
    }

    fn pipe(&mut self, pipe: &mut PipeNode) {
        let mut commands = Vec::new();
        for mut each in std::mem::take(&mut pipe.commands) {
            let pos = each.pos;
            each.args.iter_mut().for_each(|arg| self.expr(arg));
            for arg in each.args.iter_mut().skip(1) {
                let inner = std::mem::replace(arg, Expr::Nil(pos));
                *arg = Expr::Pipe(pos, self::pipe(command(WEIGH, pos, Some(inner))));
            }
            commands.extend([each, command(WEIGH, pos, None)]);
        }
        pipe.commands = commands;
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.nodes += 1;
        match expr {
            Expr::Dot(_) if self.dot_is_root => self.read(&[]),
            Expr::Field(_, fields) if self.dot_is_root => self.read(fields),
            Expr::Variable(_, name, fields) if name == "$" => self.read(fields),
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            Expr::Chain(_, inner, _) => self.expr(inner),
            _ => {}
        }
    }

    fn read(&mut self, fields: &[SmolStr]) {
        self.reads.insert(fields.join("."));
    }
}

fn command(function: &str, pos: Pos, argument: Option<Expr>) -> CommandNode {
    CommandNode { pos, args: [Expr::Identifier(pos, function.into())].into_iter().chain(argument).collect() }
}

fn pipe(command: CommandNode) -> PipeNode {
    PipeNode { pos: command.pos, decl: Vec::new(), commands: vec![command], is_assign: false }
}

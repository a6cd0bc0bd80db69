//! The paths that one module's items mention.

use std::collections::BTreeMap;

use proc_macro2::{TokenStream, TokenTree};
use syn::UseTree;
use syn::visit::{self, Visit};

pub type ItemPath = Vec<String>;

#[derive(Default)]
pub struct Names {
    pub mentioned: Vec<ItemPath>,
    /// What each name that a `use` brings in stands for.
    pub bound: BTreeMap<String, ItemPath>,
}

impl Names {
    fn add_use(&mut self, mut path: ItemPath, tree: &UseTree) {
        let (item, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.mentioned.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if item != "self" {
            path.push(item.to_string());
        }
        if let Some(name) = name.or_else(|| path.last().cloned()) {
            self.bound.insert(name, path.clone());
        }
        self.mentioned.push(path);
    }

    /// One word is a local name or a visibility.
    fn add_path(&mut self, path: ItemPath) {
        if path.len() > 1 {
            self.mentioned.push(path);
        }
    }

    /// The arguments of a macro or an attribute, which have no grammar. serde takes paths in strings.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = ItemPath::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 {
                self.add_path(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(ident) => path.push(ident.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    if let Ok(path) = syn::parse_str(text.trim_matches('"')) {
                        self.visit_path(&path);
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
        self.add_path(path);
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(ItemPath::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.add_tokens(list.tokens.clone());
    }
}

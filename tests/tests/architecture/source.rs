//! Parses the workspace's Rust files into modules, with what each refers to. Unit tests are left out.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree, Visibility, visit::Visit};

/// A path's segments. A path within the crate starts with `crate`.
pub type ItemPath = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// Relative to the workspace.
    pub file: PathBuf,
    /// Every path that the file imports or spells out, apart from re-exports.
    pub references: Vec<ItemPath>,
    pub string_literals: Vec<String>,
    path: ItemPath,
    children: Vec<String>,
    reexports: BTreeMap<String, ItemPath>,
}

pub struct Crate {
    pub modules: BTreeMap<ItemPath, Module>,
}

/// Parses every library, binary and test suite.
pub fn parse_workspace() -> Vec<Crate> {
    let mut git = Command::new("git");
    git.current_dir("..").args([
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        "*/lib.rs",
        "*/main.rs",
    ]);
    let roots = String::from_utf8(git.output().unwrap().stdout).unwrap();
    let read_file = |file: &Path| fs::read_to_string(Path::new("..").join(file)).ok();
    let roots = roots.lines().map(Path::new).filter(|root| read_file(root).is_some());
    roots.map(|root| Crate::parse(root, &read_file)).collect()
}

impl Crate {
    pub fn parse(root: &Path, read_file: &dyn Fn(&Path) -> Option<String>) -> Self {
        let mut modules = BTreeMap::new();
        let mut pending = vec![(vec!["crate".to_owned()], root.to_owned())];
        while let Some((path, file)) = pending.pop() {
            let syntax = syn::parse_file(&read_file(&file).unwrap()).unwrap();
            let children = syntax.items.iter().filter_map(|item| match item {
                Item::Mod(child) if child.content.is_none() && !is_unit_test(child) => {
                    Some(child.ident.to_string())
                }
                _ => None,
            });
            let mut module =
                Module { file, path: path.clone(), children: children.collect(), ..Module::default() };
            module.visit_file(&syntax);
            for child in &module.children {
                let child_path = [&path[..], std::slice::from_ref(child)].concat();
                let stem = root.with_file_name(child_path[1..].join("/"));
                let candidates = [stem.with_extension("rs"), stem.join("mod.rs")];
                pending.extend(
                    candidates
                        .into_iter()
                        .find(|file| read_file(file).is_some())
                        .map(|file| (child_path, file)),
                );
            }
            modules.insert(path, module);
        }
        Self { modules }
    }

    /// Returns the module that defines the item at `path`, following re-exports, or `None` for another crate's item.
    pub fn find_definition(&self, path: &[String]) -> Option<&Module> {
        let module = (1..=path.len()).rev().find_map(|length| self.modules.get(&path[..length]))?;
        let rest = &path[module.path.len()..];
        match rest.first().and_then(|name| module.reexports.get(name)) {
            Some(target) => self.find_definition(&[target, &rest[1..]].concat()),
            None => Some(module),
        }
    }
}

impl Module {
    fn make_absolute(&self, path: &[String]) -> ItemPath {
        let parent_count = path.iter().take_while(|segment| *segment == "super").count();
        let is_relative =
            parent_count > 0 || path[0] == "self" || path.len() > 1 && self.children.contains(&path[0]);
        let base = if is_relative { &self.path[..self.path.len() - parent_count] } else { &[] };
        base.iter().chain(&path[parent_count..]).filter(|segment| *segment != "self").cloned().collect()
    }

    fn collect_imports(&mut self, mut prefix: ItemPath, tree: &UseTree, is_reexport: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(step) => {
                prefix.push(step.ident.to_string());
                return self.collect_imports(prefix, &step.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.collect_imports(prefix.clone(), tree, is_reexport));
            }
            UseTree::Glob(_) => ("*".to_owned(), "*".to_owned()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), leaf.ident.to_string()),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), leaf.rename.to_string()),
        };
        prefix.push(ident);
        let path = self.make_absolute(&prefix);
        if is_reexport {
            self.reexports.insert(alias, path);
        } else {
            self.references.push(path);
        }
    }

    fn collect_literals(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.collect_literals(group.stream()),
                TokenTree::Literal(literal) => self.visit_lit(&syn::Lit::new(literal)),
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_unit_test(module) {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.collect_imports(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()));
        if segments.len() > 1 {
            self.references.push(self.make_absolute(&segments));
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        self.collect_literals(invocation.tokens.clone());
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.string_literals.push(literal.value());
    }
}

fn is_unit_test(module: &syn::ItemMod) -> bool {
    let mut lists = module.attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

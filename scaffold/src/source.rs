//! The package's source: its module files, and the domains and tools in them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use heck::ToSnakeCase;
use proc_macro2::TokenTree;
use syn::{Attribute, Expr, ExprLit, Ident, Item, Lit, LitStr, Meta, UseTree, ext::IdentExt};

use crate::{cargo::Package, paths::shown};

/// A module that has a file of its own.
pub struct Module {
    pub file: PathBuf,
    /// Where the files of its submodules go.
    pub folder: PathBuf,
    /// The index of its crate's root module.
    pub root: usize,
    /// Such as `crate::orders`.
    pub path: String,
    pub text: String,
    pub syntax: syn::File,
}

/// A domain or a tool.
pub struct Definition {
    pub name: String,
    pub ident: String,
    /// The index of the module whose file holds it.
    pub module: usize,
    /// Whether it is inside a `mod x { ... }` of that file.
    pub inline: bool,
    /// Whether it is a struct with fields, which a test must start or supply.
    pub has_state: bool,
    pub place: String,
}

#[derive(Default)]
pub struct Source {
    pub modules: Vec<Module>,
    pub domains: Vec<Definition>,
    pub tools: Vec<Definition>,
}

/// The module whose items are being read.
struct Scope {
    module: usize,
    folder: PathBuf,
    path: String,
    inline: bool,
}

impl Source {
    pub fn read(package: &Package) -> Result<Self> {
        let mut source = Self::default();
        for file in &package.roots {
            let root = source.modules.len();
            source.read_file(file, file.with_file_name(""), root, "crate".to_owned())?;
        }
        Ok(source)
    }

    fn read_file(&mut self, file: &Path, folder: PathBuf, root: usize, path: String) -> Result<()> {
        let text =
            fs::read_to_string(file).with_context(|| format!("cannot read {}", shown(file)))?;
        // A tree of its own to walk, since `modules` grows on the way.
        let parse = || {
            syn::parse_file(&text).map_err(|error| {
                let line = error.span().start().line;
                anyhow!(
                    "{}:{line} is not valid Rust ({error}); fix that first",
                    shown(file)
                )
            })
        };
        let (syntax, items) = (parse()?, parse()?.items);
        let scope = Scope {
            module: self.modules.len(),
            folder: folder.clone(),
            path: path.clone(),
            inline: false,
        };
        self.modules.push(Module {
            file: file.to_owned(),
            folder,
            root,
            path,
            text,
            syntax,
        });
        self.read_items(&items, &scope)
    }

    fn read_items(&mut self, items: &[Item], scope: &Scope) -> Result<()> {
        for item in items {
            match item {
                Item::Mod(module) => self.read_module(module, scope)?,
                Item::Struct(item) => {
                    if let Some(attribute) = find(&item.attrs, "mcp_domain") {
                        let usual = item.ident.unraw().to_string().to_snake_case();
                        self.domains.push(Definition {
                            has_state: !item.fields.is_empty(),
                            ..self.define(&item.ident, attribute, usual, scope)
                        });
                    }
                }
                Item::Fn(item) => {
                    if let Some(attribute) = find(&item.attrs, "mcp_tool") {
                        let usual = item.sig.ident.unraw().to_string();
                        self.tools
                            .push(self.define(&item.sig.ident, attribute, usual, scope));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_module(&mut self, item: &syn::ItemMod, outer: &Scope) -> Result<()> {
        let name = item.ident.unraw().to_string();
        let path = format!("{}::{}", outer.path, item.ident);
        let moved = find(&item.attrs, "path").and_then(string_value);
        let parent = &self.modules[outer.module];
        let base = match &moved {
            Some(_) if !outer.inline => parent.file.with_file_name(""),
            _ => outer.folder.clone(),
        };
        let named = base.join(moved.as_ref().unwrap_or(&name));
        if let Some((_, items)) = &item.content {
            return self.read_items(
                items,
                &Scope {
                    module: outer.module,
                    folder: named,
                    path,
                    inline: true,
                },
            );
        }
        let (files, folder) = match moved {
            Some(_) => (vec![named.clone()], named.with_file_name("")),
            None => (files_of(&base, &name).into(), named),
        };
        // A missing file may be behind a `cfg`; if not, rustc says so.
        let Some(file) = files.iter().find(|file| file.is_file()) else {
            return Ok(());
        };
        let root = parent.root;
        ensure!(
            path.matches("::").count() < 64,
            "{} includes itself",
            shown(file)
        );
        self.read_file(file, folder, root, path)
    }

    fn define(
        &self,
        ident: &Ident,
        attribute: &Attribute,
        usual: String,
        scope: &Scope,
    ) -> Definition {
        let file = shown(&self.modules[scope.module].file);
        Definition {
            name: name_option(attribute).unwrap_or(usual),
            ident: ident.to_string(),
            module: scope.module,
            inline: scope.inline,
            has_state: false,
            place: format!("{file}:{}", ident.span().start().line),
        }
    }
}

impl Module {
    /// Whether a module, a type or an import at its top level has this name.
    pub fn defines(&self, name: &str) -> bool {
        self.syntax.items.iter().any(|item| match item {
            Item::Mod(syn::ItemMod { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => ident == name,
            Item::Use(item) => imports(&item.tree, name),
            _ => false,
        })
    }

    /// Refuses a new submodule whose name or file is in use.
    pub fn ensure_room_for(&self, name: &str) -> Result<()> {
        self.ensure_unused(name)?;
        for file in files_of(&self.folder, name) {
            ensure!(
                file.symlink_metadata().is_err(),
                "{} exists already",
                shown(&file)
            );
        }
        Ok(())
    }

    pub fn ensure_unused(&self, name: &str) -> Result<()> {
        ensure!(
            !self.defines(name),
            "{} already has something named `{name}`",
            shown(&self.file)
        );
        Ok(())
    }

    /// Whether it calls `toolrack::main!` or `toolrack::link!`.
    pub fn links(&self) -> bool {
        self.syntax.items.iter().any(|item| {
            matches!(item, Item::Macro(item) if ends_in(&item.mac.path, "main") || ends_in(&item.mac.path, "link"))
        })
    }
}

fn files_of(folder: &Path, module: &str) -> [PathBuf; 2] {
    [
        folder.join(format!("{module}.rs")),
        folder.join(module).join("mod.rs"),
    ]
}

fn imports(tree: &UseTree, name: &str) -> bool {
    match tree {
        UseTree::Path(path) => imports(&path.tree, name),
        UseTree::Name(last) => last.ident == name,
        UseTree::Rename(last) => last.rename == name,
        UseTree::Group(group) => group.items.iter().any(|tree| imports(tree, name)),
        UseTree::Glob(_) => false,
    }
}

fn ends_in(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

fn find<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes
        .iter()
        .find(|attribute| ends_in(attribute.path(), name))
}

fn string_value(attribute: &Attribute) -> Option<String> {
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        _ => None,
    }
}

/// The `name = "..."` among an attribute's options.
fn name_option(attribute: &Attribute) -> Option<String> {
    let Meta::List(list) = &attribute.meta else {
        return None;
    };
    let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
    tokens.windows(3).find_map(|window| match window {
        [TokenTree::Ident(key), TokenTree::Punct(sign), value]
            if key == "name" && sign.as_char() == '=' =>
        {
            syn::parse2::<LitStr>(value.clone().into())
                .ok()
                .map(|text| text.value())
        }
        _ => None,
    })
}

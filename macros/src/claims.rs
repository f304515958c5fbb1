//! Makes a second use of a name a compile error.
//!
//! Each name is claimed by an exported macro, whose own name is the message:
//!
//! - In one crate, `#[macro_export]` puts both at the root, where they collide.
//! - Between the binary and a crate, the claim's call is ambiguous, since the binary's own
//!   definition comes from a deeper expansion than the call.
//! - From two crates, `link!` imports both, and rustc lets no macro-made import shadow another.
//!
//! The last of rustc's messages names neither place, and no program can list another crate's
//! items. So a claim also holds its place as text, which [`report_duplicates`] finds in the crates' metadata.
//! Where those files cannot be read, as in an editor, rustc's own error still stands.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    io::BufRead,
    path::Path,
};

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{LitStr, ext::IdentExt};

use crate::{errors::Errors, names, runtime::TOOLRACK, rustc::INVOCATION};

/// A record is `~toolrack-claim|NOUN|NAME|PLACE|`.
const RECORD: &str = "toolrack-claim|";

/// Emits the marker macro that claims a name, and a call of it.
///
/// Both go in a module of their own, because thousands of markers in one scope would make resolving
/// macros quadratic. The module also hides the crate root from the call, which would otherwise
/// report a duplicate a second time.
pub fn claim(noun: &str, name: &LitStr) -> TokenStream {
    let key = names::identifier(noun, &name.value());
    let marker = Ident::new(&format!("{noun}_names_must_be_unique__{key}"), name.span());
    let record = format!("~{RECORD}{noun}|{key}|{}|", place(name));
    let definition = quote_spanned!(name.span()=> macro_rules! #marker { ($(#record)?) => {} });
    quote! {
        mod __claim {
            #TOOLRACK::__private::pass_through! {
                #[doc(hidden)]
                #[allow(non_local_definitions)]
                #[macro_export]
                #definition
            }
            #marker! {}
        }
    }
}

fn place(name: &LitStr) -> String {
    if !proc_macro::is_available() {
        return String::new();
    }
    let span = name.span().unwrap();
    format!("{}:{}", span.file().replace('\\', "/"), span.line())
}

/// Reports each name that two of these crates claim.
pub fn report_duplicates(crates: &[Ident], errors: &mut Errors) {
    if crates.len() < 2 {
        return;
    }
    let mut claimed = BTreeMap::new();
    for name in crates {
        let metadata = INVOCATION
            .path_of(&name.unraw().to_string())
            .and_then(metadata_at);
        for ((noun, key), place) in records(&metadata.unwrap_or_default()) {
            match claimed.entry((noun.clone(), key.clone())) {
                Entry::Vacant(first) => _ = first.insert((name, place)),
                Entry::Occupied(first) => {
                    let (other, other_place) = first.get();
                    errors.add(
                        name,
                        format!(
                            "two {noun}s are named `{key}`; rename one, or give it `name = \"...\"`\n\
                             one is in `{other}`, at {other_place}\n\
                             the other is in `{name}`, at {place}"
                        ),
                    );
                }
            }
        }
    }
}

/// Reads a library's metadata. The `.rmeta` file is tried first, since an `.rlib` also holds all
/// the code.
fn metadata_at(library: &Path) -> Option<Vec<u8>> {
    fs::read(library.with_extension("rmeta"))
        .or_else(|_| fs::read(library))
        .ok()
}

/// The claims in a crate's metadata: where each noun and name is written.
fn records(mut metadata: &[u8]) -> BTreeMap<(String, String), String> {
    let mut found = BTreeMap::new();
    while metadata.skip_until(b'~').is_ok_and(|skipped| skipped > 0) {
        let Some(record) = metadata.strip_prefix(RECORD.as_bytes()) else {
            continue;
        };
        let mut fields =
            (record.split(|byte| *byte == b'|')).map(|field| str::from_utf8(field).ok());
        let mut field = || fields.next().flatten().map(str::to_owned);
        if let (Some(noun), Some(key), Some(place)) = (field(), field(), field()) {
            found.insert((noun, key), place);
        }
    }
    found
}

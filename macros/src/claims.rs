//! Makes a second use of a name a compile error.
//!
//! Each name is claimed by an exported macro, whose own name is the message:
//!
//! - In one crate, `#[macro_export]` puts both at the root, where they collide.
//! - Between the binary and a crate, the claim's call is ambiguous, since the binary's own
//!   definition comes from a deeper expansion than the call.
//! - From two crates, `link!` imports both, and rustc lets no macro-made import shadow another.
//!
//! rustc's messages for the last two cannot offer `as`, and no program can list another crate's
//! items. So a claim also holds its place as text, which [`report_duplicates`] finds in the crates'
//! metadata. Where those files cannot be read, as in an editor, rustc's own error still stands.
//!
//! `link!` may be expanded before or after the crate's own claims. Each side therefore notes its
//! names for the rest of this run of rustc, and the later one reports the duplicate.

use std::{collections::BTreeMap, fs, io::BufRead, path::Path, sync::Mutex};

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{LitStr, ext::IdentExt};

use crate::{errors::Errors, names, runtime::TOOLRACK, rustc::INVOCATION};

/// A record is `~toolrack-claim|NOUN|NAME|PLACE|`.
const RECORD: &str = "toolrack-claim|";

/// The claims of the crate that is being compiled.
static OWN: Mutex<Claims> = Mutex::new(Claims::new());

/// The claims that `link!` has imported into it.
static IMPORTED: Mutex<Claims> = Mutex::new(Claims::new());

/// By noun, and by name in the form in which two are compared.
type Claims = BTreeMap<(String, String), Claimant>;

/// Who has claimed a name.
#[derive(Clone)]
struct Claimant {
    /// The dependency, or `None` for the crate that is being compiled.
    library: Option<String>,
    /// The name as it is written there.
    name: String,
    place: String,
}

/// Emits the marker macro that claims a name, and a call of it.
///
/// Both go in a module of their own, because thousands of markers in one scope would make resolving
/// macros quadratic. The module also hides the crate root from the call, which would otherwise
/// report a duplicate a second time.
pub fn claim(noun: &str, name: &LitStr) -> TokenStream {
    let key = names::identifier(noun, &name.value());
    let marker = Ident::new(&format!("{noun}_names_must_be_unique__{key}"), name.span());
    let record = format!("~{RECORD}{noun}|{}|{}|", name.value(), place(name));
    let record = LitStr::new(&record, name.span());
    let definition = quote_spanned!(name.span()=> macro_rules! #marker { ($(#record)?) => {} });
    quote! {
        mod __claim {
            #TOOLRACK::__private::define_claim! {
                #record
                #[doc(hidden)]
                #[allow(non_local_definitions)]
                #[macro_export]
                #definition
            }
            #marker! {}
        }
    }
}

/// Takes a record and then the definition of its marker. Emits that definition, or an error if the
/// name has been imported.
pub fn define(input: TokenStream) -> TokenStream {
    let mut tokens = input.into_iter();
    let record: LitStr = syn::parse2(tokens.next().into_iter().collect()).expect("a record");
    for (claim, own) in records(record.value().as_bytes(), None) {
        if let Some(imported) = IMPORTED.lock().unwrap().get(&claim) {
            let message = duplicate(&claim, &own, imported);
            return syn::Error::new(record.span(), message).into_compile_error();
        }
        OWN.lock().unwrap().insert(claim, own);
    }
    tokens.collect()
}

fn place(name: &LitStr) -> String {
    if !proc_macro::is_available() {
        return String::new();
    }
    let span = name.span().unwrap();
    format!("{}:{}", span.file().replace('\\', "/"), span.line())
}

/// Reports each name that two of these crates claim. A crate comes with whether its macros are to
/// be imported, in which case its names are compared with this crate's own too.
pub fn report_duplicates(crates: &[(&Ident, bool)], errors: &mut Errors) {
    let own = OWN.lock().unwrap();
    let mut claimed = Claims::new();
    let mut imported = Claims::new();
    for &(name, is_imported) in crates {
        let path = INVOCATION.path_of(&name.unraw().to_string());
        let metadata = path.and_then(metadata_at).unwrap_or_default();
        for (claim, claimant) in records(&metadata, Some(name)) {
            let own = own.get(&claim).filter(|_| is_imported);
            if let Some(first) = claimed.get(&claim).or(own) {
                errors.add(name, duplicate(&claim, first, &claimant));
                continue;
            }
            if is_imported {
                imported.insert(claim.clone(), claimant.clone());
            }
            claimed.insert(claim, claimant);
        }
    }
    // After an error, `link!` imports nothing.
    if errors.is_empty() {
        IMPORTED.lock().unwrap().append(&mut imported);
    }
}

/// The message for a name that the dependency `second` has claimed too.
fn duplicate((noun, _): &(String, String), first: &Claimant, second: &Claimant) -> String {
    let clash = if first.name == second.name {
        format!("two {noun}s are named `{}`", first.name)
    } else {
        format!(
            "the {noun}s `{}` and `{}` have one name in some clients",
            first.name, second.name
        )
    };
    let [one, other] = [first, second].map(|Claimant { library, place, .. }| match library {
        Some(library) => format!("in `{library}`, at {place}"),
        None => format!("in this crate, at {place}"),
    });
    let library = second.library.as_deref().unwrap_or_default();
    format!(
        "{clash}\n\
         one is {one}\n\
         the other is {other}\n\
         to serve both, rename one, or write `{library} as my_prefix` in `main!` or `link!`"
    )
}

/// Reads a library's metadata. The `.rmeta` file is tried first, since an `.rlib` also holds all
/// the code.
fn metadata_at(library: &Path) -> Option<Vec<u8>> {
    fs::read(library.with_extension("rmeta"))
        .or_else(|_| fs::read(library))
        .ok()
}

/// The claims in a crate's metadata: where each noun and name is written.
fn records(mut metadata: &[u8], library: Option<&Ident>) -> Claims {
    let mut found = Claims::new();
    while metadata.skip_until(b'~').is_ok_and(|skipped| skipped > 0) {
        let Some(record) = metadata.strip_prefix(RECORD.as_bytes()) else {
            continue;
        };
        let mut fields =
            (record.split(|byte| *byte == b'|')).map(|field| str::from_utf8(field).ok());
        let mut field = || fields.next().flatten().map(str::to_owned);
        if let (Some(noun), Some(name), Some(place)) = (field(), field(), field()) {
            let library = library.map(Ident::to_string);
            let key = names::identifier(&noun, &name);
            found.insert(
                (noun, key),
                Claimant {
                    library,
                    name,
                    place,
                },
            );
        }
    }
    found
}

//! All that the user said about one function.

use proc_macro2::TokenStream;
use syn::{LitStr, ext::IdentExt};

use super::{
    options::FunctionOptions, param::Param, placement::Placement, primitive::Primitive,
    signature::Signature,
};
use crate::{docs::Docs, errors::Errors};

pub struct Function {
    pub kind: Primitive,
    pub placement: Placement,
    pub name: LitStr,
    pub docs: Docs,
    pub signature: Signature,
    pub options: FunctionOptions,
    pub params: Vec<Param>,
}

impl Function {
    pub fn new(
        kind: Primitive,
        placement: Placement,
        signature: Signature,
        options: TokenStream,
        errors: &mut Errors,
    ) -> Self {
        let options = FunctionOptions::parse(kind, &placement, options, errors);
        let ident = &signature.ident;
        let own_name = || LitStr::new(&ident.unraw().to_string(), ident.span());
        let params = signature
            .inputs
            .iter()
            .map(|input| Param::new(input, errors));
        Self {
            kind,
            placement,
            name: options.name.clone().unwrap_or_else(own_name),
            docs: Docs::given_or(options.description.as_ref(), &signature.attrs),
            params: params.collect(),
            signature,
            options,
        }
    }
}

//! Files in and out of a tool, without passing through the model.

#[cfg(feature = "files")]
pub use toolrack_extensions::files::{__limits_of, Download, Upload, remove_upload_marks};

#[cfg(not(feature = "files"))]
pub use self::missing::*;

/// The names stand for a type that no tool can use, so that the compiler's message says what is missing.
#[cfg(not(feature = "files"))]
#[allow(missing_docs)]
mod missing {
    pub enum NeedsToolrackFeatureFiles {}

    #[doc(hidden)]
    #[deprecated = "this needs toolrack's feature `files`; turn it on in Cargo.toml"]
    pub type Upload = NeedsToolrackFeatureFiles;

    #[doc(hidden)]
    #[deprecated = "this needs toolrack's feature `files`; turn it on in Cargo.toml"]
    pub type Download = NeedsToolrackFeatureFiles;

    #[diagnostic::on_unimplemented(
        message = "`max_size` and `accept` limit an `Upload`, which needs toolrack's feature `files`",
        label = "turn the feature on in Cargo.toml"
    )]
    pub trait Uploads {}

    pub const fn __limits_of<T: Uploads>(
        keywords: &'static [(&'static str, &'static str)],
    ) -> &'static [(&'static str, &'static str)] {
        keywords
    }
}

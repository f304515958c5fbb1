//! Refuses a type for what it implements, which no bound can do.
//!
//! A call of `Judge::<T>::TYPE.check()` lands on the judge's own method if `T` fits that `impl`, and
//! fails there. Otherwise it goes on, through `Deref`, to [`Allowed`].

pub struct Allowed;

impl Allowed {
    pub fn check(&self) {}
}

macro_rules! judge {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T>(std::marker::PhantomData<T>);

        impl<T> $name<T> {
            pub const TYPE: Self = Self(std::marker::PhantomData);
        }

        impl<T> std::ops::Deref for $name<T> {
            type Target = $crate::entry::judge::Allowed;

            fn deref(&self) -> &Self::Target {
                &$crate::entry::judge::Allowed
            }
        }
    };
}

pub(super) use judge;

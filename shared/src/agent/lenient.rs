//! Declares serde types for the JSON of outside programs, which changes between their versions.
//! A field that is missing, null or of another type reads as its default, so the rest of the event
//! still counts. Unknown fields are ignored.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

macro_rules! lenient_structs {
    ($($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$rename:meta])* $field:ident: $type:ty),* $(,)?
    })*) => {$(
        #[derive(Default, serde::Deserialize)]
        $(#[$meta])*
        $vis struct $name {$(
            #[serde(default, deserialize_with = "crate::agent::lenient::field")]
            $(#[$rename])* $vis $field: $type
        ),*}
    )*};
}

/// An event of an unknown kind does not parse, and its reader skips it.
macro_rules! lenient_enum {
    ($(#[$meta:meta])* enum $name:ident {$(
        $(#[$rename:meta])* $variant:ident $(($inner:ty))? $({ $($field:ident: $type:ty),* })?,
    )*}) => {
        #[derive(serde::Deserialize)]
        $(#[$meta])*
        enum $name {$(
            $(#[$rename])* $variant $(($inner))? $({$(
                #[serde(default, deserialize_with = "crate::agent::lenient::field")]
                $field: $type
            ),*})?
        ),*}
    };
}

pub(super) use {lenient_enum, lenient_structs};

/// `value` as a `T`, or the default if it is not one.
pub fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

pub fn field<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(read(&Value::deserialize(deserializer)?))
}

//! Reads JSON-RPC's parts strictly, and without copying them.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, Error, MapAccess, Visitor,
        value::{MapAccessDeserializer, StrDeserializer},
    },
};
use serde_json::{Value, value::RawValue};

/// Limits ids and progress tokens, because the server repeats them: a token in every notification.
const MAX_ID_BYTES: usize = 1024;

/// A request's id, as the JSON text that it came in.
pub type RequestId<'a> = &'a RawValue;

/// A string that is borrowed unless it has escapes.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct JsonStr<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

impl Deref for JsonStr<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Whether this is a number or a string that can be sent back. A raw value may hold a lone
/// surrogate or 1e999, which a client could not parse.
pub(super) fn is_id(raw: &RawValue) -> bool {
    let text = raw.get();

    text.len() <= MAX_ID_BYTES
        && matches!(text.as_bytes()[0], b'"' | b'-' | b'0'..=b'9')
        && serde_json::from_str::<Value>(text).is_ok()
}

/// Parses `text` as `T`, and refuses anything but an object.
pub(super) fn from_object<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    from_text(text, ObjectVisitor(PhantomData))
}

/// Parses `text` as an object, with this visitor.
pub(super) fn from_text<'a, V: Visitor<'a>>(
    text: &'a str,
    object: V,
) -> serde_json::Result<V::Value> {
    let mut json = serde_json::Deserializer::from_str(text);
    // The depth has been checked against the configured limit.
    json.disable_recursion_limit();
    let value = json.deserialize_map(object)?;
    json.end().map(|()| value)
}

/// Lets a visitor of objects read a nested value.
pub(super) struct ObjectSeed<V>(pub V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for ObjectSeed<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        json.deserialize_map(self.0)
    }
}

/// Passes on an object's members, except `_meta`, which it parses and keeps.
pub(super) struct MetaExtractor<A, M> {
    pub map: A,
    pub meta: Option<M>,
}

impl<'de, A: MapAccess<'de>, M: Deserialize<'de> + Default> MapAccess<'de> for MetaExtractor<A, M> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<JsonStr>()? {
            if &*key != "_meta" {
                return seed.deserialize(StrDeserializer::new(&key)).map(Some);
            }
            let meta = self.map.next_value::<Option<ObjectOnly<M>>>()?;
            let meta = meta.map_or_else(M::default, |meta| meta.0);
            if self.meta.replace(meta).is_some() {
                return Err(Error::duplicate_field("_meta"));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

/// Reads a null as `Some`, so that it differs from a missing key.
pub(super) fn keep_null<'de, D: Deserializer<'de>>(
    json: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

/// Reads an object, or a null as the default value.
pub(super) fn object<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.map_or_else(T::default, |ObjectOnly(value)| value))
}

/// Reads `T` only from an object. A derived `Deserialize` would also accept an array.
struct ObjectOnly<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ObjectOnly<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(ObjectVisitor(PhantomData)).map(Self)
    }
}

/// The visitor of [`ObjectOnly`].
struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

/// Rewrites JSON so that a client which reads lines cannot split it.
///
/// A raw value may contain line breaks as white space, and those become spaces. Three more
/// characters are legal inside a string, but Python's `splitlines` or JavaScript's `.` takes them
/// for line ends, so they are escaped.
pub fn to_single_line(json: Vec<u8>) -> Vec<u8> {
    const BREAKS: [(&str, &str); 5] = [
        ("\n", " "),
        ("\r", " "),
        ("\u{85}", r"\u0085"),
        ("\u{2028}", r"\u2028"),
        ("\u{2029}", r"\u2029"),
    ];
    if memchr::memchr2(b'\n', b'\r', &json).is_none()
        && memchr::memchr2(0xC2, 0xE2, &json).is_none()
    {
        return json;
    }
    let mut text = String::from_utf8(json).expect("JSON is UTF-8");
    for (line_break, escape) in BREAKS {
        if text.contains(line_break) {
            text = text.replace(line_break, escape);
        }
    }
    text.into_bytes()
}

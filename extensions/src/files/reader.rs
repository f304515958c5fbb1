//! Reads a file's bytes. A file that is shorter than it should be gives an error, never an early end.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    sync::Arc,
    task::{Poll, ready},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::{GetOptions, GetResultPayload, path::Path};
use toolrack_core::{extension::ByteStream, platform::spawn_blocking};

use super::{
    format::{Data, Layout, part_name},
    storage::{Storage, object_path},
};

/// The library reads a local file in pieces of 8 KiB, and changes threads for each.
pub(super) const CHUNK_BYTES: u64 = 256 << 10;

/// Nothing is opened until the stream is read.
pub(super) fn read(storage: Arc<Storage>, data: &Data, range: Range<u64>) -> ByteStream {
    if range.is_empty() {
        return stream::empty().boxed();
    }
    let id = data.id.clone();
    let part_bytes = match &data.layout {
        Layout::Object(name) => return read_object(storage, object_path(&id, name), range),
        Layout::PartBytes(bytes) => (*bytes).max(1),
    };
    let parts = stream::iter(range.start / part_bytes..range.end.div_ceil(part_bytes));
    let read_part = move |index| {
        let start = index * part_bytes;
        let within = range.start.saturating_sub(start)..(range.end - start).min(part_bytes);
        read_resuming(storage.clone(), object_path(&id, &part_name(index)), within)
    };
    parts.flat_map(read_part).boxed()
}

/// A slow reader outlasts the library's timeout for a request, and the time in which that would retry.
/// So if a request fails after it has given some bytes, another asks for the rest.
fn read_resuming(storage: Arc<Storage>, path: Path, range: Range<u64>) -> ByteStream {
    let mut rest = range;
    let mut request = read_object(storage.clone(), path.clone(), rest.clone());
    let mut requested_from = rest.start;
    let chunks = stream::poll_fn(move |cx| {
        loop {
            let next = ready!(request.poll_next_unpin(cx));
            match &next {
                Some(Ok(chunk)) => rest.start += chunk.len() as u64,
                Some(Err(_)) if rest.is_empty() => return Poll::Ready(None),
                Some(Err(_)) if rest.start > requested_from => {
                    requested_from = rest.start;
                    request = read_object(storage.clone(), path.clone(), rest.clone());
                    continue;
                }
                _ => {}
            }
            return Poll::Ready(next);
        }
    });
    chunks.boxed()
}

fn read_object(storage: Arc<Storage>, path: Path, range: Range<u64>) -> ByteStream {
    let open = async move {
        let options = GetOptions {
            range: Some(range.clone().into()),
            ..GetOptions::default()
        };
        let found = storage.objects.get_opts(&path, options).await?;
        if found.range != range {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof));
        }
        Ok(match found.payload {
            GetResultPayload::File(file, _) => read_file(file, range),
            GetResultPayload::Stream(chunks) => chunks.map_err(io::Error::from).boxed(),
        })
    };
    open.try_flatten_stream().boxed()
}

pub(super) fn read_file(file: File, range: Range<u64>) -> ByteStream {
    let next = |(mut file, range): (File, Range<u64>)| async move {
        if range.is_empty() {
            return Ok(None);
        }
        let read = move || {
            let length = (range.end - range.start).min(CHUNK_BYTES);
            let mut chunk = vec![0; length as usize];
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(&mut chunk)?;
            Ok(Some((
                Bytes::from(chunk),
                (file, range.start + length..range.end),
            )))
        };
        spawn_blocking(read).await?
    };
    stream::try_unfold((file, range), next).boxed()
}

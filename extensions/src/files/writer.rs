//! Writes a file's bytes within its limit, its owner's quota and the memory budget.
//!
//! While the bytes arrive, their markers expire soon and are renewed. So what a killed process has left
//! stops counting, and is swept, long before a whole file would be.

use std::{io, mem::take, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use object_store::{MultipartUpload, ObjectStoreExt};
use toolrack_core::{
    extension::{ByteStream, ServerHandle},
    platform::{Handle, Instant, JoinHandle, spawn, timeout_at},
};

use super::{
    error::FileError,
    format::{Data, Id, Layout, Marker, now, part_name},
    media::{check_size, known_extension},
    memory,
    quota::{self, Quota},
    storage::{Storage, object_path},
};

const LEASE: Duration = Duration::from_secs(600);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(200);
/// What a file of unknown size reserves at first. It doubles that whenever it runs out.
const FIRST_RESERVED_BYTES: u64 = 4 << 20;
const FOLDER_BUFFER_BYTES: u64 = 256 << 10;
/// Small parts let many files arrive at once, and large ones spare a large file round trips.
const PART_BYTES: u64 = 1 << 20;
const LARGE_PART_BYTES: u64 = 4 << 20;
const LARGE_FILE_BYTES: u64 = 100 << 20;
/// A stranger's transfer has this long, and a second more for each [`MIN_BYTES_PER_SECOND`] that it sends.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_BYTES_PER_SECOND: f64 = 4096.0;

/// A file on its way in.
pub(super) struct Source {
    pub chunks: ByteStream,
    /// What its sender has announced. The file is refused if it has another.
    pub size: Option<u64>,
}

impl Source {
    /// Fails if the bytes only trickle in, since a transfer holds memory and quota. Only the time that
    /// is spent waiting for the sender counts.
    pub fn with_min_rate(self) -> Self {
        let chunks = stream::unfold(
            (self.chunks, START_TIMEOUT),
            |(mut chunks, allowed)| async move {
                let deadline = Instant::now() + allowed;
                let chunk = match timeout_at(deadline, chunks.next()).await {
                    Ok(chunk) => chunk?,
                    Err(_) => Err(io::ErrorKind::TimedOut.into()),
                };
                let earned = chunk.as_ref().map_or(0, Bytes::len) as f64 / MIN_BYTES_PER_SECOND;
                let left = deadline.saturating_duration_since(Instant::now());
                let allowed = (left + Duration::from_secs_f64(earned)).min(START_TIMEOUT);
                Some((chunk, (chunks, allowed)))
            },
        );
        Self {
            chunks: chunks.boxed(),
            ..self
        }
    }
}

/// Writes one id's bytes. Unless they are [kept](Self::keep), they are deleted when it is dropped.
pub(super) struct Writer<'a> {
    server: &'a ServerHandle,
    quota: &'a Quota,
    written: Written,
    /// How many bytes the quota has admitted.
    reserved: u64,
    renew_at: Instant,
}

/// What must be undone if the file is not kept.
struct Written {
    storage: Arc<Storage>,
    owner: Id,
    id: Id,
    markers: Vec<Marker>,
    /// One part is written while the next arrives. It must end before the cleanup, or it would stay.
    pending_part: Option<JoinHandle<object_store::Result<()>>>,
}

impl<'a> Writer<'a> {
    pub fn new(
        server: &'a ServerHandle,
        quota: &'a Quota,
        storage: Arc<Storage>,
        owner: Id,
        id: Id,
    ) -> Self {
        Self {
            server,
            quota,
            written: Written {
                storage,
                owner,
                id,
                markers: Vec::new(),
                pending_part: None,
            },
            reserved: 0,
            renew_at: Instant::now() + RENEWAL_INTERVAL,
        }
    }

    /// Writes all of `source`, and makes it last until `expires` gives. On an error, nothing is left.
    pub async fn write(
        &mut self,
        source: Source,
        name: &str,
        max_bytes: u64,
        expires: impl FnOnce() -> u64,
    ) -> Result<(Data, u64), FileError> {
        let written = async {
            let data = self.copy(source, name, max_bytes).await?;
            let expires = expires();
            self.replace_markers(data.size, expires).await?;
            Ok((data, expires))
        };
        let result = written.await;
        if result.is_err() {
            self.discard().await;
        }
        result
    }

    /// From now on the bytes stay until they expire, unless they are discarded through the result.
    pub fn keep(mut self) -> KeptBytes {
        KeptBytes(self.written.take())
    }

    async fn discard(&mut self) {
        // It is spawned so that it goes on if this future is dropped.
        let _ = spawn(self.written.take().delete().boxed()).await;
    }

    async fn copy(
        &mut self,
        mut source: Source,
        name: &str,
        max_bytes: u64,
    ) -> Result<Data, FileError> {
        let announced = source.size;
        check_size(announced.unwrap_or(0), max_bytes)?;
        let max_bytes = announced.unwrap_or(max_bytes);
        let storage = self.written.storage.clone();
        let id = self.written.id.clone();
        let part_bytes = match announced {
            _ if storage.folder.is_some() => FOLDER_BUFFER_BYTES,
            Some(LARGE_FILE_BYTES..) => LARGE_PART_BYTES,
            _ => PART_BYTES,
        };
        let buffered = max_bytes.min(2 * part_bytes);
        let _memory = memory::reserve(self.server, &self.written.owner, buffered).await?;
        let wanted = announced.unwrap_or(FIRST_RESERVED_BYTES.min(max_bytes));
        self.reserve(announced.unwrap_or(0), wanted).await?;

        let mut whole = None;
        let mut layout = Layout::PartBytes(part_bytes);
        if storage.folder.is_some() {
            // On stdio a person opens this path, so it ends as the name does if that is a known ending.
            let object = known_extension(name).map_or("data".to_owned(), |it| format!("data.{it}"));
            whole = Some(
                storage
                    .objects
                    .put_multipart(&object_path(&id, &object))
                    .await?,
            );
            layout = Layout::Object(object);
        }
        let mut size = 0;
        let mut parts = 0;
        let mut part = Vec::new();
        while let Some(mut chunk) = self.next_chunk(&mut source.chunks).await? {
            size += chunk.len() as u64;
            if announced.is_some_and(|announced| size > announced) {
                return Err(FileError::Source(io::Error::other(
                    "it is longer than was announced",
                )));
            }
            check_size(size, max_bytes)?;
            if size > self.reserved {
                self.reserve(size, size.saturating_mul(2).min(max_bytes))
                    .await?;
            }
            while !chunk.is_empty() {
                if part.is_empty() {
                    part.reserve_exact(part_bytes.min(max_bytes) as usize);
                }
                let length = chunk.len().min(part_bytes as usize - part.len());
                part.extend_from_slice(&chunk.split_to(length));
                if part.len() == part_bytes as usize {
                    self.start_part(&mut whole, parts, take(&mut part)).await?;
                    parts += 1;
                }
            }
        }
        if announced.is_some_and(|announced| size < announced) {
            return Err(FileError::Source(io::ErrorKind::UnexpectedEof.into()));
        }
        if !part.is_empty() {
            self.start_part(&mut whole, parts, part).await?;
        }
        self.written.finish_part().await?;
        if let Some(mut whole) = whole {
            whole.complete().await?;
        }
        Ok(Data { id, size, layout })
    }

    /// Renews the markers for as long as it waits.
    async fn next_chunk(&mut self, chunks: &mut ByteStream) -> Result<Option<Bytes>, FileError> {
        loop {
            if Instant::now() >= self.renew_at {
                self.replace_markers(self.reserved, now() + LEASE.as_secs())
                    .await?;
                self.renew_at = Instant::now() + RENEWAL_INTERVAL;
            }
            if let Ok(chunk) = timeout_at(self.renew_at, chunks.next()).await {
                return chunk.transpose().map_err(FileError::Source);
            }
        }
    }

    async fn start_part(
        &mut self,
        whole: &mut Option<Box<dyn MultipartUpload>>,
        index: u64,
        part: Vec<u8>,
    ) -> Result<(), FileError> {
        self.written.finish_part().await?;
        let write = match whole {
            Some(whole) => whole.put_part(part.into()),
            None => {
                let objects = self.written.storage.objects.clone();
                let path = object_path(&self.written.id, &part_name(index));
                async move { objects.put(&path, part.into()).await.map(drop) }.boxed()
            }
        };
        self.written.pending_part = Some(spawn(write));
        Ok(())
    }

    async fn reserve(&mut self, needed: u64, wanted: u64) -> Result<(), FileError> {
        let written = &mut self.written;
        let marker = written.add_marker(wanted, now() + LEASE.as_secs());
        self.reserved = self
            .quota
            .reserve(&written.storage, &written.owner, &marker, needed)
            .await?;
        Ok(())
    }

    async fn replace_markers(&mut self, bytes: u64, expires: u64) -> Result<(), FileError> {
        let written = &mut self.written;
        let marker = written.add_marker(bytes, expires);
        quota::write_marker(&written.storage, &written.owner, &marker).await?;
        for old in written.markers.iter().filter(|it| **it != marker) {
            quota::delete_marker(&written.storage, &written.owner, old).await?;
        }
        written.markers = vec![marker];
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if !self.written.markers.is_empty()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(self.written.take().delete().boxed());
        }
    }
}

/// Bytes that a record may already point to.
pub(super) struct KeptBytes(Written);

impl KeptBytes {
    /// For when it is certain that no record does.
    pub async fn discard(self) {
        let _ = spawn(self.0.delete().boxed()).await;
    }
}

impl Written {
    /// It is noted before it is written, so that the cleanup finds it whatever becomes of that write.
    fn add_marker(&mut self, bytes: u64, expires: u64) -> Marker {
        let id = self.id.clone();
        let marker = Marker { id, expires, bytes };
        self.markers.push(marker.clone());
        marker
    }

    fn take(&mut self) -> Self {
        Self {
            storage: self.storage.clone(),
            owner: self.owner.clone(),
            id: self.id.clone(),
            markers: take(&mut self.markers),
            pending_part: self.pending_part.take(),
        }
    }

    async fn finish_part(&mut self) -> Result<(), FileError> {
        // The handle stays in place while it is awaited, in case this future is dropped.
        let Some(part) = &mut self.pending_part else {
            return Ok(());
        };
        let result = part.await;
        self.pending_part = None;
        Ok(result.map_err(FileError::storage)??)
    }

    /// What cannot be deleted now keeps its markers, and is left to a sweep.
    async fn delete(mut self) {
        let _ = self.finish_part().await;
        if !self.markers.is_empty() {
            let _ = quota::delete(&self.storage, &self.owner, &self.id, &self.markers).await;
        }
    }
}

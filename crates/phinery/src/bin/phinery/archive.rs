//! Reads and writes `ar` archives, of which Rust's `.rlib` files are one kind.

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::Path;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use bstr::ByteSlice;
use object::read::archive::ArchiveFile;
use object::read::{ReadCache, ReadRef};

/// Enough of a file to tell whether it is bitcode.
pub const MAGIC_SIZE: u64 = 4;

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Member {
    pub fn is_bitcode(&self) -> bool {
        phinery_bitcode::is_bitcode(&self.bytes)
    }
}

/// The members of an archive that has any bitcode. Of other files no more is read than it takes to tell.
pub fn with_bitcode(path: &Path) -> io::Result<Option<Vec<Member>>> {
    let file = ReadCache::new(File::open(path)?);
    let Ok(archive) = ArchiveFile::parse(&file) else { return Ok(None) };
    let entries: Vec<_> = archive.members().collect::<Result<_, _>>().map_err(io::Error::other)?;
    let is_bitcode = |entry: &object::read::archive::ArchiveMember<'_>| {
        (&file).read_bytes_at(entry.file_range().0, MAGIC_SIZE).is_ok_and(phinery_bitcode::is_bitcode)
    };
    if !archive.is_thin() && !entries.iter().any(is_bitcode) {
        return Ok(None);
    }
    let mut members = Vec::new();
    for entry in entries {
        // A thin archive only lists its members' paths.
        let bytes = if archive.is_thin() {
            fs::read(path.with_file_name(entry.name().to_os_str_lossy()))?
        } else {
            entry.data(&file).map_err(io::Error::other)?.to_vec()
        };
        let name = entry.name().rsplit_str("/").next().unwrap_or_default();
        members.push(Member { name: name.to_str_lossy().into_owned(), bytes });
    }
    Ok(members.iter().any(Member::is_bitcode).then_some(members))
}

/// An archive with an index of its symbols.
pub fn to_bytes<'a>(members: impl IntoIterator<Item = &'a Member>) -> io::Result<Vec<u8>> {
    let entry =
        |member: &'a Member| NewArchiveMember::new(&member.bytes[..], &DEFAULT_OBJECT_READER, member.name.clone());
    let entries: Vec<_> = members.into_iter().map(entry).collect();
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &entries, ArchiveKind::Gnu, false, None)?;
    Ok(archive.into_inner())
}

//! Finds the bitcode among a link's inputs, and writes the command again with other files in its place.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::archive::{self, Member};

/// A file that is or holds bitcode.
struct Input {
    /// The words that name it.
    words: Range<usize>,
    /// An archive's name. Any other input is its only member.
    archive: Option<OsString>,
    members: Vec<Member>,
}

pub struct Inputs {
    words: Vec<OsString>,
    inputs: Vec<Input>,
}

impl Inputs {
    pub fn find(words: Vec<OsString>) -> io::Result<Self> {
        let directories: Vec<PathBuf> = (0..words.len())
            .filter_map(|index| Some(value_at(&words, index, "-L")?.0.to_path().ok()?.into()))
            .collect();
        let mut inputs = Vec::new();
        let mut is_static = false;
        let mut index = 0;
        while let Some(word) = words.get(index) {
            let option = word.as_encoded_bytes();
            let (path, len) = match option.strip_prefix(b"-Wl,").unwrap_or(option) {
                b"-o" => (None, 2),
                b"-static" | b"-Bstatic" | b"-dn" | b"-non_shared" | b"-Bdynamic" | b"-dy" | b"-call_shared" => {
                    is_static = !(option.ends_with(b"-Bdynamic")
                        || option.ends_with(b"-dy")
                        || option.ends_with(b"call_shared"));
                    (None, 1)
                }
                _ if let Some((name, len)) = value_at(&words, index, "-l") => {
                    (library(&directories, name, is_static), len)
                }
                _ => (Some(PathBuf::from(word)).filter(|path| !option.starts_with(b"-") && path.is_file()), 1),
            };
            if let Some(path) = path {
                let input = Input::read(&path, index..index + len);
                inputs.extend(input.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?);
            }
            index += len;
        }
        Ok(Self { words, inputs })
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.inputs.iter().flat_map(|input| &input.members)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.inputs.iter_mut().flat_map(|input| &mut input.members)
    }

    /// The words, with each input as it is now, written to `directory`. `first` goes where the first bitcode was. Each
    /// member that is still bitcode gives way to what `stand_in` makes of its number among those.
    pub fn rewritten(
        &self,
        directory: &Path,
        mut first: Option<&Member>,
        stand_in: impl Fn(usize) -> Option<Vec<u8>>,
    ) -> io::Result<Vec<OsString>> {
        let mut words = Vec::new();
        let mut copied = 0;
        let mut numbers = 0..;
        for (position, input) in self.inputs.iter().enumerate() {
            words.extend_from_slice(&self.words[copied..input.words.start]);
            copied = input.words.end;
            // The linker's messages give a file's name, so each keeps its own, in a directory of its own.
            let home = directory.join(position.to_string());
            fs::create_dir_all(&home)?;
            let mut write = |name: &Path, bytes: &[u8]| {
                let path = home.join(name.file_name().unwrap_or_default());
                words.push(path.clone().into());
                fs::write(path, bytes)
            };
            if let Some(first) = first.take_if(|_| input.members.iter().any(Member::is_bitcode)) {
                write(first.name.as_ref(), &first.bytes)?;
            }
            let replaced = |member: &Member| match member.is_bitcode() {
                true => Some(Member { name: member.name.clone(), bytes: stand_in(numbers.next()?)? }),
                false => Some(member.clone()),
            };
            let members: Vec<Member> = input.members.iter().filter_map(replaced).collect();
            match (&input.archive, &members[..]) {
                (_, []) => {}
                (Some(name), _) => write(name.as_ref(), &archive::to_bytes(&members)?)?,
                (None, _) => write(members[0].name.as_ref(), &members[0].bytes)?,
            }
        }
        words.extend_from_slice(&self.words[copied..]);
        Ok(words)
    }
}

impl Input {
    fn read(path: &Path, words: Range<usize>) -> io::Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(path)?.take(4).read_to_end(&mut start)?;
        if phinery_bitcode::is_bitcode(&start) {
            let member = Member { name: path.display().to_string(), bytes: fs::read(path)? };
            return Ok(Some(Self { words, archive: None, members: vec![member] }));
        }
        Ok(archive::with_bitcode(path)?.map(|members| Self { words, archive: Some(path.into()), members }))
    }
}

/// The value of `option` at `index`, which is joined to it or in the next word, and how many words the two take.
fn value_at<'w>(words: &'w [OsString], index: usize, option: &str) -> Option<(&'w [u8], usize)> {
    match words[index].as_encoded_bytes().strip_prefix(option.as_bytes())? {
        [] => Some((words.get(index + 1)?.as_encoded_bytes(), 2)),
        joined => Some((joined, 1)),
    }
}

/// The file that `-l` names: in the first directory that has one, a shared library before an archive.
fn library(directories: &[PathBuf], name: &[u8], is_static: bool) -> Option<PathBuf> {
    let names = match name.strip_prefix(b":") {
        Some(exact) => vec![exact.to_vec()],
        None => [&b".so"[..], b".a"][usize::from(is_static)..].iter().map(|end| [b"lib", name, end].concat()).collect(),
    };
    let mut paths =
        directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name.to_path_lossy())));
    paths.find(|path| path.is_file())
}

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
    path: PathBuf,
    /// Any other input is its only member.
    is_archive: bool,
    members: Vec<Member>,
}

pub struct Inputs {
    words: Vec<OsString>,
    /// Those that `-L` names.
    directories: Vec<PathBuf>,
    inputs: Vec<Input>,
}

/// Whether `-l` looks only for archives, now and in the states that `--push-state` has saved.
#[derive(Default)]
struct Search {
    is_static: bool,
    saved: Vec<bool>,
}

impl Search {
    fn obey(&mut self, word: &[u8]) {
        for option in for_linker(word).into_iter().filter(|option| option.starts_with(b"-")) {
            match option.trim_start_with(|each| each == '-') {
                b"static" | b"Bstatic" | b"dn" | b"non_shared" => self.is_static = true,
                b"Bdynamic" | b"dy" | b"call_shared" => self.is_static = false,
                b"push-state" => self.saved.push(self.is_static),
                b"pop-state" => self.is_static = self.saved.pop().unwrap_or(self.is_static),
                _ => {}
            }
        }
    }
}

impl Inputs {
    pub fn find(words: Vec<OsString>) -> io::Result<Self> {
        let directory_at = |index| value_at(&words, index, ["-L", "--library-path"])?.0.to_path().ok();
        let directories: Vec<PathBuf> = (0..words.len()).filter_map(directory_at).map(PathBuf::from).collect();
        let mut inputs = Vec::new();
        let mut search = Search::default();
        let mut index = 0;
        while let Some(word) = words.get(index) {
            let option = word.as_encoded_bytes();
            search.obey(option);
            let (path, len) = match value_at(&words, index, ["-l", "--library"]) {
                Some((name, len)) => (library(&directories, name, search.is_static), len),
                None if option == b"-o" => (None, 2),
                None => (Some(PathBuf::from(word)).filter(|path| !option.starts_with(b"-") && path.is_file()), 1),
            };
            if let Some(path) = path {
                let input = Input::read(&path, index..index + len);
                inputs.extend(input.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?);
            }
            index += len;
        }
        Ok(Self { words, directories, inputs })
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// A linker looks for a script in the current directory, and then where it looks for libraries.
    pub fn find_script(&self, name: &Path) -> Option<PathBuf> {
        let elsewhere = self.directories.iter().map(|directory| directory.join(name));
        std::iter::once(name.into()).chain(elsewhere).find(|path: &PathBuf| path.is_file())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(|input| input.path.as_path())
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.inputs.iter().flat_map(|input| &input.members)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.inputs.iter_mut().flat_map(|input| &mut input.members)
    }

    /// The words, with each input as it is now, written to `directory`. `first` go where the first bitcode was. Each
    /// member that is still bitcode gives way to what `stand_in` makes of its number among those.
    pub fn rewritten(
        &self,
        directory: &Path,
        mut first: &[Member],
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
            let write = |name: &Path, bytes: &[u8]| {
                let path = home.join(name.file_name().unwrap_or_default());
                fs::write(&path, bytes).map(|()| path.into_os_string())
            };
            if !first.is_empty() && input.members.iter().any(Member::is_bitcode) {
                // Between these two options an object is taken only if it is needed.
                let bound = words.iter().rposition(|word| word == "--start-lib" || word == "--end-lib");
                let place = bound.filter(|&bound| words[bound] == "--start-lib").unwrap_or(words.len());
                for object in std::mem::take(&mut first).iter().rev() {
                    words.insert(place, write(object.name.as_ref(), &object.bytes)?);
                }
            }
            let replaced = |member: &Member| match member.is_bitcode() {
                true => Some(Member { name: member.name.clone(), bytes: stand_in(numbers.next()?)? }),
                false => Some(member.clone()),
            };
            let members: Vec<Member> = input.members.iter().filter_map(replaced).collect();
            match &members[..] {
                [] => {}
                _ if input.is_archive => words.push(write(&input.path, &archive::to_bytes(&members)?)?),
                [object, ..] => words.push(write(&input.path, &object.bytes)?),
            }
        }
        words.extend_from_slice(&self.words[copied..]);
        Ok(words)
    }
}

impl Input {
    fn read(path: &Path, words: Range<usize>) -> io::Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(path)?.take(archive::MAGIC_SIZE).read_to_end(&mut start)?;
        if phinery_bitcode::is_bitcode(&start) {
            let member = Member { name: path.display().to_string(), bytes: fs::read(path)? };
            return Ok(Some(Self { words, path: path.into(), is_archive: false, members: vec![member] }));
        }
        Ok(archive::with_bitcode(path)?.map(|members| Self { words, path: path.into(), is_archive: true, members }))
    }
}

/// The words that the linker gets for one of a driver's.
pub fn for_linker(word: &[u8]) -> Vec<&[u8]> {
    word.strip_prefix(b"-Wl,").map_or(vec![word], |list| list.split_str(",").collect())
}

/// The value of an option at `index`, which is joined to it or in the next word, and how many words the two take.
fn value_at<'w>(words: &'w [OsString], index: usize, [short, long]: [&str; 2]) -> Option<(&'w [u8], usize)> {
    let word = words[index].as_encoded_bytes();
    if word == short.as_bytes() || word == long.as_bytes() {
        return Some((words.get(index + 1)?.as_encoded_bytes(), 2));
    }
    let joined = word.strip_prefix(short.as_bytes()).or_else(|| word.strip_prefix(long.as_bytes())?.strip_prefix(b"="));
    joined.map(|value| (value, 1))
}

/// The file that `-l` names: in the first directory that has one, a shared library before an archive.
fn library(directories: &[PathBuf], name: &[u8], is_static: bool) -> Option<PathBuf> {
    let names = match name.strip_prefix(b":") {
        Some(exact) => vec![exact.to_vec()],
        None => {
            let extensions: &[&[u8]] = if is_static { &[b".a"] } else { &[b".so", b".a"] };
            extensions.iter().map(|&extension| [b"lib", name, extension].concat()).collect()
        }
    };
    let mut paths =
        directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name.to_path_lossy())));
    paths.find(|path| path.is_file())
}

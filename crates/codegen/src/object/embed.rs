//! Puts a module's bitcode in its object, where rustc's own link-time optimization looks for it.

use object::read::elf::FileHeader as _;
use object::{LittleEndian, U16, U32, U64, bytes_of, elf};

const NAME: &[u8] = b".llvmbc\0";

/// The object may be LLVM's, so it is left as it is. The new section, and longer tables of names and of sections, follow it.
pub fn with_bitcode(object: &[u8], bitcode: &[u8]) -> Result<Vec<u8>, String> {
    append_section(object, bitcode).map_err(|error| format!("cannot add bitcode to an object: {error}"))
}

fn append_section(object: &[u8], content: &[u8]) -> object::read::Result<Vec<u8>> {
    use object::read::elf::SectionHeader as _;
    let mut header = *elf::FileHeader64::<LittleEndian>::parse(object)?;
    let mut sections = header.section_headers(LittleEndian, object)?.to_vec();
    let names_index = header.shstrndx(LittleEndian, object)? as usize;
    let names = sections[names_index].data(LittleEndian, object)?;
    let number = |value: usize| U64::new(LittleEndian, value as u64);

    let mut bytes = object.to_vec();
    let mut append = |section: &mut elf::SectionHeader64<LittleEndian>, content: &[u8]| {
        section.sh_offset = number(bytes.len());
        section.sh_size = number(content.len());
        bytes.extend_from_slice(content);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
    };
    append(&mut sections[names_index], &[names, NAME].concat());
    let mut added = sections[names_index];
    append(&mut added, content);
    added.sh_name = U32::new(LittleEndian, names.len() as u32);
    added.sh_type.set(LittleEndian, elf::SHT_PROGBITS);
    added.sh_flags.set(LittleEndian, elf::SHF_EXCLUDE);
    sections.push(added);

    // A count too large for the file's header stands in the first section's.
    let count = u16::try_from(sections.len()).ok().filter(|&count| count < 0xff00);
    sections[0].sh_size = number(if count.is_some() { 0 } else { sections.len() });
    header.e_shnum = U16::new(LittleEndian, count.unwrap_or(0));
    header.e_shoff = number(bytes.len());
    bytes.extend_from_slice(object::bytes_of_slice(&sections));
    bytes[..size_of_val(&header)].copy_from_slice(bytes_of(&header));
    Ok(bytes)
}

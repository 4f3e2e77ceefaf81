//! Pieces of text that are spelled once and copied many times.

#[derive(Default)]
pub struct Snippets {
    text: Vec<u8>,
}

/// One of the [`Snippets`]. The default is empty.
#[derive(Clone, Copy, Default)]
pub struct Snippet {
    start: u32,
    len: u32,
}

impl Snippet {
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

impl Snippets {
    #[inline]
    pub fn add(&mut self, spell: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> Snippet {
        let start = self.text.len();
        spell(&mut self.text);
        Snippet { start: start as u32, len: (self.text.len() - start) as u32 }
    }

    #[inline]
    pub fn get(&self, snippet: Snippet) -> &[u8] {
        &self.text[snippet.start as usize..][..snippet.len as usize]
    }

    /// Appends a snippet to `out`. Most are short, and copying a fixed length needs no call.
    #[inline]
    pub fn copy(&self, snippet: Snippet, out: &mut Vec<u8>) {
        const SHORT: usize = 16;
        match self.text[snippet.start as usize..].first_chunk::<SHORT>() {
            Some(chunk) if snippet.len as usize <= SHORT => {
                let end = out.len() + snippet.len as usize;
                out.extend_from_slice(chunk);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.get(snippet)),
        }
    }

    pub fn clear(&mut self) {
        self.text.clear();
    }
}

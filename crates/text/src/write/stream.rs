//! Prints items in parallel, a piece to each printer, and writes the pieces in order.

use std::io::{self, Write};

use phinery_ir::spelling::Output;
use rayon::prelude::*;

use super::{Plan, Printer};

pub(super) struct Stream<'o, 'p> {
    out: &'o mut dyn Write,
    printers: Vec<Printer<'p>>,
    has_started: bool,
}

impl<'o, 'p> Stream<'o, 'p> {
    pub fn new(plan: &'p Plan<'p>, out: &'o mut dyn Write) -> Self {
        const PRINTERS_PER_THREAD: usize = 4;
        let threads = rayon::current_num_threads();
        let count = if threads == 1 { 1 } else { PRINTERS_PER_THREAD * threads };
        Self { out, printers: (0..count).map(|_| Printer::new(plan)).collect(), has_started: false }
    }

    /// The printer whose text is written next.
    pub fn next_printer(&mut self) -> &mut Printer<'p> {
        &mut self.printers[0]
    }

    /// The items after an empty line, if there are any. Each takes about `size` lines.
    pub fn section<T: Sync>(
        &mut self,
        items: &[T],
        size: usize,
        print: impl Fn(&mut Printer, &T) + Sync,
    ) -> io::Result<()> {
        self.next_printer().put_if(!items.is_empty(), "\n");
        self.write_all(items, |_| size, print)
    }

    /// Prints the items, of which each takes about `size` lines.
    pub fn write_all<T: Sync>(
        &mut self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        print: impl Fn(&mut Printer, &T) + Sync,
    ) -> io::Result<()> {
        /// Enough to make a write worth its cost, and few enough to stay in the cache.
        const LINES_PER_PIECE: usize = 4096;
        let mut lines = 0;
        let pieces = items.split_inclusive(|item| {
            lines = if lines >= LINES_PER_PIECE { 0 } else { lines } + size(item);
            lines >= LINES_PER_PIECE
        });
        for batch in pieces.collect::<Vec<_>>().chunks(self.printers.len()) {
            self.printers
                .par_iter_mut()
                .zip(batch)
                .for_each(|(printer, piece)| piece.iter().for_each(|item| print(printer, item)));
            self.flush()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        for printer in &mut self.printers {
            // Each part comes after an empty line, but the text does not start with one.
            let text = if self.has_started { &printer.out } else { printer.out.trim_ascii_start() };
            self.has_started |= !text.is_empty();
            self.out.write_all(text)?;
            printer.out.clear();
        }
        Ok(())
    }
}

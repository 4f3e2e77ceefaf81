//! Runs the kernel that its argument names, and prints a checksum.

unsafe extern "Rust" {
    safe fn transpose(to: &mut [u32], from: &[u32], size: usize) -> u32;
    safe fn convolve(to: &mut [u32], from: &[u32], size: usize) -> u32;
    safe fn deduplicate(to: &mut [u32], from: &[u32], size: usize) -> u32;
    safe fn table_hash(to: &mut [u32], from: &[u32], size: usize) -> u32;
    safe fn search(to: &mut [u32], from: &[u32], size: usize) -> u32;
}

fn main() {
    const SIDE: usize = 60;
    let kernel = match std::env::args().nth(1).as_deref() {
        Some("transpose") => transpose,
        Some("convolve") => convolve,
        Some("deduplicate") => deduplicate,
        Some("table_hash") => table_hash,
        _ => search,
    };
    let from: Vec<u32> = (0..(SIDE * SIDE) as u32).map(|number| number * 2 / 3).collect();
    let mut to = from.clone();
    println!("{}", (0..50_000).fold(0u32, |sum, _| sum.wrapping_add(kernel(&mut to, &from, SIDE))));
}

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

const SIDE: usize = 1500;

fn main() {
    let shade = |at: usize| {
        let (row, column, channel) = (at / 3 / SIDE, at / 3 % SIDE, at % 3);
        (row * row / 900 + column * (channel + 1) / 5 + (row ^ column) % 9) as u8
    };
    let picture: Vec<u8> = (0..SIDE * SIDE * 3).map(shade).collect();
    for (quality, sampling) in [(90, SamplingFactor::F_1_1), (70, SamplingFactor::F_2_2), (40, SamplingFactor::F_2_1)] {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, quality);
        encoder.set_sampling_factor(sampling);
        encoder.encode(&picture, SIDE as u16, SIDE as u16, ColorType::Rgb).unwrap();
        println!("{} {}", file.len(), file.iter().fold(0u32, |hash, &byte| hash.rotate_left(5) ^ u32::from(byte)));
    }
}

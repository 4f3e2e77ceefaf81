// Heat spreads over a plate, and then its picture gets a histogram and the extremes of its rows.
use ndarray::{s, Array2, Axis, Zip};

fn main() {
    let mut plate = Array2::from_shape_fn((400, 400), |(row, column)| ((row * 31 + column * 17) % 256) as f32);
    let mut change = Array2::zeros((398, 398));
    for _ in 0..600 {
        Zip::from(&mut change)
            .and(plate.slice(s![..-2, 1..-1]))
            .and(plate.slice(s![2.., 1..-1]))
            .and(plate.slice(s![1..-1, ..-2]))
            .and(plate.slice(s![1..-1, 2..]))
            .and(plate.slice(s![1..-1, 1..-1]))
            .for_each(|change, &up, &down, &left, &right, &here| *change = up + down + left + right - 4.0 * here);
        plate.slice_mut(s![1..-1, 1..-1]).scaled_add(0.05, &change);
    }
    let picture = plate.mapv(|heat| heat as u8);
    let mut counts = [0u32; 256];
    picture.iter().for_each(|&shade| counts[usize::from(shade)] += 1);
    let brightest = picture.fold_axis(Axis(1), 0, |&most, &shade| shade.max(most));
    println!("{} {} {}", plate.sum(), counts[127], brightest.mapv(u32::from).sum());
}

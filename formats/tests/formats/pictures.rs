use sarek::ScalarType::{F64, U8};
use spoc_formats::picture;

use crate::{doubles, element, file_with, values, written};

fn noise() -> Vec<u8> {
    let mix =
        |number: u64| number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let greys: Vec<_> = (0..200 * 100).map(|number| (mix(number) >> 56) as u8).collect();
    written(|file| picture::write(file, values(&element(U8), &[100, 200], &greys))).unwrap()
}

#[test]
fn floats_from_0_to_1_are_greys() {
    let png = written(|file| picture::write(file, values(&element(F64), &[1, 3], &doubles(&[0.0, 0.2, 1.0])))).unwrap();
    let (pixels, was_deeper) = picture::read(file_with(&png)).unwrap();
    assert_eq!((pixels.dimensions(), was_deeper), ((3, 1), false));
    assert_eq!(*pixels, [0, 0, 0, 255, 51, 51, 51, 255, 255, 255, 255, 255]);
}

#[test]
fn a_grey_that_is_out_of_range_is_refused_with_its_place() {
    let refusal =
        written(|file| picture::write(file, values(&element(F64), &[2, 2], &doubles(&[0.0, 0.5, 255.0, 1.0]))));
    assert!(refusal.unwrap_err().to_string().contains("these go from 0 to 255, and element (1, 0) is 255"));
}

#[test]
fn half_a_picture_is_refused() {
    let png = noise();
    assert!(picture::read(file_with(&png[..png.len() / 2])).unwrap_err().to_string().contains("not a whole PNG"));
}

#[test]
fn a_picture_is_scaled_only_as_far_as_it_must_be() {
    let png = noise();
    assert_eq!(picture::scaled_to_fit(&png, 2 * png.len()).unwrap().1, [200, 100]);
    let (small, [width, height]) = picture::scaled_to_fit(&png, png.len() / 4).unwrap();
    assert!(small.len() <= png.len() / 4);
    assert!((80..=110).contains(&width) && width.abs_diff(2 * height) <= 2, "{width} × {height}");
}

use std::io::Cursor;

use image::{
    GenericImageView, GrayImage, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
};
use longarm_documents::fit;
use longarm_protocol::Code;

use crate::assert_refused;

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    GrayImage::new(width, height).write_with_encoder(PngEncoder::new(&mut bytes)).unwrap();
    bytes
}

#[test]
fn an_image_within_the_limits_is_untouched_even_if_its_size_cannot_be_read() {
    for bytes in [png(4, 8000), png(4, 4)[..12].to_vec()] {
        let picture = fit("a.png", bytes.clone()).unwrap();
        assert_eq!((picture.mime_type, picture.bytes, picture.scaled_from), ("image/png", bytes, None));
    }
}

#[test]
fn a_tall_image_loses_no_more_than_it_must() {
    let picture = fit("a.png", png(10, 10_000)).unwrap();
    assert_eq!((picture.mime_type, picture.scaled_from), ("image/png", Some((10, 10_000))));
    assert_eq!(image::load_from_memory(&picture.bytes).unwrap().dimensions(), (8, 8000));
}

#[test]
fn a_heavy_photo_comes_back_light_and_upright() {
    let white_on_the_left = GrayImage::from_fn(64, 32, |x, _| Luma([if x < 32 { 255 } else { 0 }]));
    let turn_clockwise = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata(turn_clockwise.into()).unwrap();
    white_on_the_left.write_with_encoder(encoder).unwrap();
    bytes.resize(4_000_000, 0);

    let picture = fit("a.jpg", bytes).unwrap();
    assert_eq!((picture.mime_type, picture.scaled_from), ("image/jpeg", Some((32, 64))));
    assert!(picture.bytes.len() < 10_000);
    let upright = image::load_from_memory(&picture.bytes).unwrap();
    assert!(upright.get_pixel(16, 8)[0] > 240 && upright.get_pixel(16, 56)[0] < 15);
}

#[test]
fn a_large_image_that_is_garbled_is_called_damaged() {
    let mut bytes = png(10, 10_000);
    bytes[41..60].fill(0xff);
    assert_refused(fit("a.png", bytes), Code::InvalidArgument, "a.png is damaged");
}

#[test]
fn an_image_is_called_damaged_wherever_it_is_cut_but_not_for_what_follows_its_end() {
    let image = RgbImage::from_fn(32, 32, |x, y| Rgb([(x * y) as u8, (x * 8) as u8, (y * 8) as u8]));
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Gif, ImageFormat::WebP] {
        let mut bytes = Vec::new();
        image.write_to(&mut Cursor::new(&mut bytes), format).unwrap();
        if format == ImageFormat::Jpeg {
            let segment_with_thumbnail = *b"\xff\xe1\0\x06\xff\xd8\xff\xd9";
            bytes.splice(2..2, segment_with_thumbnail);
        }
        for kept in [40, bytes.len() / 2, bytes.len() - 2] {
            let outcome = fit("cut", bytes[..kept].into());
            assert_refused(outcome, Code::InvalidArgument, "cut is damaged (its end is missing)");
        }
        for whole in [bytes.clone(), [&bytes, &b"a video"[..]].concat()] {
            assert_eq!(fit("whole", whole.clone()).unwrap().bytes, whole);
        }
    }
}

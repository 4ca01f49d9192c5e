//! Images at a size that hosts and models take.

use std::{
    borrow::Cow,
    io::{Cursor, Write},
};

use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage, Rgba,
    codecs::{
        jpeg::JpegEncoder,
        png::{self, CompressionType, PngEncoder},
    },
    imageops::FilterType,
};
use longarm_protocol::Result;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{
    MEGABYTE,
    child::{self, Job},
    cut_short::is_cut_short,
    failure::Failure,
    kind::image_type,
};

/// As base64, this stays under the 5 MB that providers take.
const HEAVIEST: usize = 3_700_000;
/// Providers refuse a longer side.
pub(crate) const LONGEST_SIDE: u32 = 8000;
/// Bounding the shorter side leaves a tall screenshot as wide, and so as readable, as it can be.
const SHORTER_SIDE_WHEN_SCALED: u32 = 2000;
const LARGEST_DECODED: u64 = 1024 * MEGABYTE as u64;
const JPEG_QUALITY: u8 = 85;

/// Under its own name, serde would take it to be borrowed from the input.
type MimeType = &'static str;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    #[serde(deserialize_with = "written_type")]
    pub mime_type: MimeType,
    pub bytes: Vec<u8>,
    /// The width and height, when upright, of an original that was too large or too heavy.
    pub scaled_from: Option<(u32, u32)>,
}

fn written_type<'de, D: Deserializer<'de>>(from: D) -> Result<MimeType, D::Error> {
    let named = String::deserialize(from)?;
    let mut written = [ImageFormat::Png, ImageFormat::Jpeg].into_iter().map(|format| format.to_mime_type());
    written.find(|&known| known == named).ok_or_else(|| D::Error::custom("not a type that we write"))
}

/// A PNG, JPEG, WebP or GIF image, byte for byte if models take it so, and otherwise scaled down.
pub fn fit(name: &str, bytes: Vec<u8>) -> Result<Picture> {
    fitted(bytes).map_err(|failure| failure.explain(name))
}

fn fitted(bytes: Vec<u8>) -> Result<Picture, Failure> {
    let mime_type =
        image_type(&bytes).ok_or_else(|| Failure::Unsupported("it is not PNG, JPEG, WebP or GIF".into()))?;
    if is_cut_short(mime_type, &bytes) {
        return Err(Failure::Damaged("its end is missing".into()));
    }
    let too_long =
        || imagesize::blob_size(&bytes).is_ok_and(|size| size.width.max(size.height) > LONGEST_SIDE as usize);
    if bytes.len() <= HEAVIEST && !too_long() {
        return Ok(Picture { mime_type, bytes, scaled_from: None });
    }
    Failure::unless_small_enough(bytes.len() as u64)?;
    let mut file = tempfile::tempfile()?;
    file.write_all(&bytes)?;
    drop(bytes);
    child::run(Job::Shrink, &file)
}

/// Runs in the child.
pub(crate) fn shrink(bytes: &[u8]) -> Result<Picture, Failure> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    if decoder.total_bytes() > LARGEST_DECODED {
        return Err(Failure::OutOfMemory);
    }
    let orientation = decoder.orientation()?;
    let mut original = DynamicImage::from_decoder(decoder)?;
    original.apply_orientation(orientation);

    let (width, height) = original.dimensions();
    let ratio = |most, side| f64::from(most) / f64::from(side);
    let scale =
        ratio(LONGEST_SIDE, width.max(height)).min(ratio(SHORTER_SIDE_WHEN_SCALED, width.min(height)));
    Ok(Picture { scaled_from: Some((width, height)), ..encode(&original, scale.min(1.0), is_photo)? })
}

/// At `scale`, or as much smaller as it takes to be light enough. PNG keeps small text sharp, so JPEG is for
/// photos and for what is too heavy without it.
pub(crate) fn encode(original: &DynamicImage, mut scale: f64, is_photo: bool) -> Result<Picture, Failure> {
    let formats = [ImageFormat::Png, ImageFormat::Jpeg];
    loop {
        let scaled = |side| ((f64::from(side) * scale).round() as u32).max(1);
        let image = if scale < 1.0 {
            Cow::Owned(original.resize_exact(
                scaled(original.width()),
                scaled(original.height()),
                FilterType::Triangle,
            ))
        } else {
            Cow::Borrowed(original)
        };
        for &format in &formats[usize::from(is_photo)..] {
            let mut bytes = Vec::new();
            if format == ImageFormat::Png {
                image.write_with_encoder(PngEncoder::new_with_quality(
                    &mut bytes,
                    CompressionType::Default,
                    png::FilterType::Adaptive,
                ))?;
            } else {
                JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&on_white(&image))?;
            }
            if bytes.len() <= HEAVIEST {
                return Ok(Picture { mime_type: format.to_mime_type(), bytes, scaled_from: None });
            }
        }
        scale *= 0.75;
    }
}

/// JPEG has no transparency, and what is transparent is often black underneath.
fn on_white(image: &DynamicImage) -> RgbImage {
    let mut flat = RgbImage::new(image.width(), image.height());
    for (flat, &Rgba([red, green, blue, alpha])) in flat.pixels_mut().zip(image.to_rgba8().pixels()) {
        *flat = Rgb(
            [red, green, blue].map(|value| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8)
        );
    }
    flat
}

impl From<ImageError> for Failure {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Limits(_) => Self::OutOfMemory,
            ImageError::Unsupported(cause) => Self::Unsupported(cause.to_string()),
            other => Self::Damaged(other.to_string()),
        }
    }
}

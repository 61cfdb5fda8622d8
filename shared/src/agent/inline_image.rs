//! Loads images to send to a model, and shrinks those over the limits of the providers' APIs.

use std::io::{Cursor, Read};
use std::path::Path;

use base64::Engine;
use image::{ImageFormat, ImageReader};

use crate::agent::call::Call;

/// Anthropic takes 5 MB of base64 and 8,000 pixels a side, and only 2,000 past 20 images.
const MAX_BYTES: usize = 3_700_000;
const MAX_SIDE: u32 = 8000;
const MAX_IMAGES: usize = 20;
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub struct InlineImage {
    pub media_type: &'static str,
    pub base64: String,
}

impl InlineImage {
    /// `None` if the file is no image that a model can be shown.
    pub fn load(path: &Path) -> Option<Self> {
        let mut format = format_of(path)?;
        let mut bytes = Vec::new();
        std::fs::File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        if matches!(format, ImageFormat::Png | ImageFormat::Jpeg) {
            let reader = || ImageReader::with_format(Cursor::new(&bytes), format);
            let (width, height) = reader().into_dimensions().ok()?;
            if bytes.len() > MAX_BYTES || width.max(height) > MAX_SIDE {
                let side = width.max(height).min(2000);
                let small = reader().decode().ok()?.thumbnail(side, side).into_rgb8();
                (format, bytes) = (ImageFormat::Jpeg, Vec::new());
                small.write_to(&mut Cursor::new(&mut bytes), format).ok()?;
            }
        }
        let base64 = base64::engine::general_purpose::STANDARD.encode(&bytes);
        (bytes.len() <= MAX_BYTES).then(|| Self { media_type: format.to_mime_type(), base64 })
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// As the Messages API takes it.
    pub fn block(&self) -> serde_json::Value {
        serde_json::json!({
            "type": "image",
            "source": {"type": "base64", "media_type": self.media_type, "data": self.base64},
        })
    }
}

/// Goes by the content, because a capture's extension may be wrong.
fn format_of(path: &Path) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let mut start = [0; 16];
    path.is_file().then(|| std::fs::File::open(path))?.ok()?.read_exact(&mut start).ok()?;
    image::guess_format(&start).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

impl Call {
    /// The attachments that are images.
    pub(super) fn image_names(&self) -> impl Iterator<Item = &String> {
        let is_image = |name: &&String| format_of(&self.task.folder.join(name)).is_some();
        self.task.attachments.iter().filter(is_image).take(MAX_IMAGES)
    }

    pub(super) fn images(&self) -> impl Iterator<Item = (&String, InlineImage)> {
        self.image_names()
            .filter_map(|name| Some((name, InlineImage::load(&self.task.folder.join(name))?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_oversized_image_is_changed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shot.png");
        for (height, media_type) in [(8000, "image/png"), (8001, "image/jpeg")] {
            image::RgbImage::new(8, height).save(&path).unwrap();
            assert_eq!(InlineImage::load(&path).unwrap().media_type, media_type);
        }
        std::fs::write(&path, "an error page, saved as a screenshot").unwrap();
        assert!(InlineImage::load(&path).is_none());
    }
}

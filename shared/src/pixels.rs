//! Compares a capture with its target, pixel by pixel, and phrase where they differ.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Cursor;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ExtendedColorType, ImageEncoder, ImageReader};

/// A channel may be off by this much, as it is after JPEG compression.
const NOISE: u8 = 16;
const MAX_PIXELS: usize = 40_000_000;
/// Differences in touching squares of this side are one region.
const CELL: usize = 16;
const MAX_REGIONS: usize = 6;
const MAX_SHIFT: isize = 8;
/// How many pixels of a region are looked at to explain it.
const SAMPLES: usize = 300;

type Colour = [u8; 3];

#[derive(Debug, Clone)]
pub struct Comparison {
    /// The share of pixels that differ, from 0 to 1.
    pub share: f64,
    pub same_size: bool,
    pub description: String,
    pub diff_png: Vec<u8>,
}

/// Whether the bytes start as a PNG or a JPEG does.
pub fn is_image(bytes: &[u8]) -> bool {
    extension(bytes).is_some()
}

pub fn extension(image: &[u8]) -> Option<&'static str> {
    let starts = [(&b"\x89PNG\r\n\x1a\n"[..], "png"), (&[0xFF, 0xD8, 0xFF], "jpg")];
    starts.into_iter().find(|(start, _)| image.starts_with(start)).map(|(_, extension)| extension)
}

/// The pixels alone, without the format and metadata that could tell where an image came from.
pub fn plain_png(image: &[u8]) -> Result<Vec<u8>, String> {
    Bitmap::decode(image, "image")?.encode()
}

pub fn compare(capture: &[u8], target: &[u8]) -> Result<Comparison, String> {
    let (capture, target) =
        (Bitmap::decode(capture, "capture")?, Bitmap::decode(target, "target")?);
    let (width, height) = (capture.width.max(target.width), capture.height.max(target.height));
    let same_size = (capture.width, capture.height) == (target.width, target.height);
    let sizes = format!(
        "The capture is {}x{} and the target is {}x{}",
        capture.width, capture.height, target.width, target.height
    );
    if width * height > MAX_PIXELS {
        return Err(format!("{sizes}: make the capture the target's size"));
    }

    let mut diff = Bitmap { width, height, pixels: vec![[255; 3]; width * height] };
    let columns = width.div_ceil(CELL);
    let mut cells: Vec<Option<Region>> = vec![None; columns * height.div_ceil(CELL)];
    let (mut differing, mut covered) = (0, 0);
    for y in 0..height {
        let (ours, theirs) = (capture.row(y), target.row(y));
        let (common, longest) = (ours.len().min(theirs.len()), ours.len().max(theirs.len()));
        let out = &mut diff.pixels[y * width..][..longest];
        let equal = ours.as_flattened() == theirs.as_flattened();
        covered += longest;
        differing += longest - common;
        out[common..].fill(RED);
        for x in 0..common {
            let [r, g, b] = theirs[x];
            if equal || alike(ours[x], theirs[x]) {
                out[x] = [192 + r / 4, 192 + g / 4, 192 + b / 4];
                continue;
            }
            out[x] = RED;
            differing += 1;
            let dot = Region { left: x, top: y, right: x, bottom: y, differing: 1 };
            let cell = &mut cells[y / CELL * columns + x / CELL];
            *cell = Some(cell.map_or(dot, |region| region.join(dot)));
        }
    }

    let share = differing as f64 / covered.max(1) as f64;
    let mut description = format!("{sizes}. {} of the pixels differ.", percent(share));
    if !same_size {
        description += " Every pixel outside the area that they share counts as different.";
    }
    let regions = regions(cells, columns);
    for region in regions.iter().take(MAX_REGIONS) {
        description += &format!("\n- {}", region.describe(&capture, &target));
        diff.frame(region);
    }
    if regions.len() > MAX_REGIONS {
        let more = crate::text::count(regions.len() - MAX_REGIONS, "smaller region");
        description += &format!("\n- and {more}");
    }
    Ok(Comparison { share, same_size, description, diff_png: diff.encode()? })
}

const RED: Colour = [255, 0, 0];
const BLUE: Colour = [0, 80, 255];

fn alike(a: Colour, b: Colour) -> bool {
    a[0].abs_diff(b[0]) <= NOISE && a[1].abs_diff(b[1]) <= NOISE && a[2].abs_diff(b[2]) <= NOISE
}

fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0001 {
        "Under 0.01%".into()
    } else {
        format!("{:.2}%", share * 100.0)
    }
}

struct Bitmap {
    width: usize,
    height: usize,
    pixels: Vec<Colour>,
}

impl Bitmap {
    /// Transparent pixels are laid on white, as a browser shows them.
    fn decode(bytes: &[u8], name: &str) -> Result<Self, String> {
        if !is_image(bytes) {
            return Err(format!("the {name} is not a PNG or JPEG image"));
        }
        let broken = |error: image::ImageError| format!("the {name} cannot be read: {error}");
        let format = image::guess_format(bytes).map_err(broken)?;
        let reader = || ImageReader::with_format(Cursor::new(bytes), format);
        let (width, height) = reader().into_dimensions().map_err(broken)?;
        let (width, height) = (width as usize, height as usize);
        if width.saturating_mul(height) > MAX_PIXELS {
            let most = MAX_PIXELS / 1_000_000;
            return Err(format!("the {name} is {width}x{height}; the limit is {most} megapixels"));
        }
        let on_white = |&[r, g, b, alpha]: &[u8; 4]| match alpha {
            255 => [r, g, b],
            _ => [r, g, b].map(|it| 255 - (u16::from(255 - it) * u16::from(alpha) / 255) as u8),
        };
        let pixels = match reader().decode().map_err(broken)? {
            DynamicImage::ImageRgb8(image) => image.as_raw().as_chunks().0.to_vec(),
            image => image.into_rgba8().as_raw().as_chunks().0.iter().map(on_white).collect(),
        };
        Ok(Self { width, height, pixels })
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        let mut png = Vec::new();
        let (width, height) = (self.width as u32, self.height as u32);
        PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Up)
            .write_image(self.pixels.as_flattened(), width, height, ExtendedColorType::Rgb8)
            .map_err(|error| format!("the diff image cannot be made: {error}"))?;
        Ok(png)
    }

    fn row(&self, y: usize) -> &[Colour] {
        self.pixels.get(y * self.width..(y + 1) * self.width).unwrap_or_default()
    }

    /// The colour at a distance from a point; past the edge, the edge's.
    fn near(&self, (x, y): (usize, usize), (right, down): (isize, isize)) -> Colour {
        let x = x.saturating_add_signed(right).min(self.width - 1);
        self.pixels[y.saturating_add_signed(down).min(self.height - 1) * self.width + x]
    }

    fn frame(&mut self, region: &Region) {
        let (left, right) = (region.left.saturating_sub(2), (region.right + 2).min(self.width - 1));
        let (top, bottom) =
            (region.top.saturating_sub(2), (region.bottom + 2).min(self.height - 1));
        let across = (left..=right).flat_map(|x| [(x, top), (x, bottom)]);
        for (x, y) in across.chain((top..=bottom).flat_map(|y| [(left, y), (right, y)])) {
            self.pixels[y * self.width + x] = BLUE;
        }
    }
}

/// A box, edges included, around pixels that differ.
#[derive(Clone, Copy)]
struct Region {
    left: usize,
    top: usize,
    right: usize,
    bottom: usize,
    differing: usize,
}

/// Joins touching cells. The region with the most differing pixels comes first.
fn regions(mut cells: Vec<Option<Region>>, columns: usize) -> Vec<Region> {
    let mut regions = Vec::new();
    for start in 0..cells.len() {
        let Some(mut region) = cells[start].take() else { continue };
        let mut open = vec![(start % columns, start / columns)];
        while let Some((column, row)) = open.pop() {
            for y in row.saturating_sub(1)..=row + 1 {
                for x in column.saturating_sub(1)..columns.min(column + 2) {
                    if let Some(cell) = cells.get_mut(y * columns + x).and_then(Option::take) {
                        region = region.join(cell);
                        open.push((x, y));
                    }
                }
            }
        }
        regions.push(region);
    }
    regions.sort_by_key(|region| Reverse(region.differing));
    regions
}

impl Region {
    fn join(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
            differing: self.differing + other.differing,
        }
    }

    fn describe(&self, capture: &Bitmap, target: &Bitmap) -> String {
        let (width, height) = (self.right - self.left + 1, self.bottom - self.top + 1);
        let samples = self.samples(capture, target);
        let cause =
            shift(&samples, capture, target).or_else(|| recolouring(&samples, capture, target));
        format!(
            "At x {}, y {}, width {width}, height {height}: {} of it differs{}.",
            self.left,
            self.top,
            percent(self.differing as f64 / (width * height) as f64),
            cause.map(|cause| format!("; it is {cause}")).unwrap_or_default()
        )
    }

    /// Differing pixels from all over the region.
    fn samples(&self, capture: &Bitmap, target: &Bitmap) -> Vec<(usize, usize)> {
        // Layouts use even spacings, so an even step could hit the same column every time.
        let step = (self.differing / SAMPLES) | 1;
        let points =
            (self.top..=self.bottom).flat_map(|y| (self.left..=self.right).map(move |x| (x, y)));
        points.filter(|&(x, y)| !alike(capture.row(y)[x], target.row(y)[x])).step_by(step).collect()
    }
}

/// Describes the smallest shift that explains nine in ten of the differences, if there is one.
fn shift(samples: &[(usize, usize)], capture: &Bitmap, target: &Bitmap) -> Option<String> {
    // Compare in both directions, or a missing element would look like background that moved.
    let misses = |(right, down): (isize, isize)| {
        let missed = samples.iter().filter(|&&at| {
            !alike(capture.near(at, (0, 0)), target.near(at, (-right, -down)))
                || !alike(target.near(at, (0, 0)), capture.near(at, (right, down)))
        });
        missed.take(samples.len() / 10 + 1).count()
    };
    let reach = || -MAX_SHIFT..=MAX_SHIFT;
    let moves = reach().flat_map(|right| reach().map(move |down| (right, down)));
    let (missed, _, (right, down)) =
        moves.map(|by| (misses(by), by.0.abs() + by.1.abs(), by)).min()?;
    let axes = [(down, "lower", "higher"), (right, "further right", "further left")];
    let parts: Vec<String> = (axes.iter().filter(|axis| axis.0 != 0))
        .map(|(by, more, less)| format!("{} px {}", by.abs(), if *by > 0 { more } else { less }))
        .collect();
    (missed <= samples.len() / 10).then(|| format!("{} than in the target", parts.join(" and ")))
}

/// The change of colour that most of the differences share.
fn recolouring(samples: &[(usize, usize)], capture: &Bitmap, target: &Bitmap) -> Option<String> {
    let pairs = || samples.iter().map(|&at| (capture.near(at, (0, 0)), target.near(at, (0, 0))));
    let mut counts = BTreeMap::new();
    pairs().for_each(|pair| *counts.entry(pair).or_insert(0) += 1);
    let ((ours, theirs), _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    let sharing = pairs().filter(|pair| alike(pair.0, ours) && alike(pair.1, theirs)).count();
    let hex = |[r, g, b]: Colour| format!("#{r:02x}{g:02x}{b:02x}");
    (sharing * 3 > samples.len() * 2)
        .then(|| format!("mainly {} where the target has {}", hex(ours), hex(theirs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAVY: Colour = [0, 0, 128];

    /// A white page, 100 high, with a 40x10 box.
    fn page(width: usize, (left, top): (usize, usize), colour: Colour) -> Vec<u8> {
        let mut pixels = vec![[255; 3]; width * 100];
        (top..top + 10).for_each(|y| pixels[y * width + left..][..40].fill(colour));
        Bitmap { width, height: 100, pixels }.encode().unwrap()
    }

    #[test]
    fn differences_are_measured_and_explained() {
        let target = page(100, (20, 30), NAVY);
        for (capture, share, phrase) in [
            (page(100, (20, 30), [5, 5, 120]), 0.0, "0.00% of the pixels"),
            (page(100, (20, 30), RED), 0.04, "x 20, y 30, width 40, height 10: 100.00%"),
            (page(100, (20, 30), RED), 0.04, "#ff0000 where the target has #000080"),
            (page(100, (20, 30), [255; 3]), 0.04, "#ffffff where the target has #000080"),
            (page(100, (20, 32), NAVY), 0.016, "is 2 px lower than in the target"),
            (page(100, (17, 30), NAVY), 0.006, "is 3 px further left than"),
            (page(200, (20, 30), NAVY), 0.5, "200x100 and the target is 100x100"),
        ] {
            let comparison = compare(&capture, &target).unwrap();
            assert_eq!((comparison.share, comparison.same_size), (share, share != 0.5), "{phrase}");
            assert!(comparison.description.contains(phrase), "{}", comparison.description);
        }
    }

    #[test]
    fn the_diff_is_the_faded_target_with_marks() {
        let comparison = compare(&page(100, (20, 32), NAVY), &page(100, (20, 30), NAVY)).unwrap();
        let diff = Bitmap::decode(&comparison.diff_png, "diff").unwrap();
        assert_eq!([28, 30, 35].map(|y| diff.row(y)[30]), [BLUE, RED, [192, 192, 224]]);
    }

    #[test]
    fn jpeg_noise_is_forgiven() {
        let (target, mut jpeg) = (page(100, (20, 30), NAVY), Vec::new());
        let encoder = image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, 90);
        image::load_from_memory(&target).unwrap().write_with_encoder(encoder).unwrap();
        assert!(compare(&jpeg, &target).unwrap().share < 0.005);
    }

    #[test]
    fn what_is_no_image_is_refused() {
        let target = page(100, (20, 30), NAVY);
        assert_eq!(
            compare(b"<html>", &target).unwrap_err(),
            "the capture is not a PNG or JPEG image"
        );
        assert!(
            compare(&target, &target[..60]).unwrap_err().starts_with("the target cannot be read")
        );
    }
}

//! A verdict's images, laid in a checkout for a builder or the gate to look at.

use std::path::Path;

use donewhen_shared::brief::{Bundle, Definition};
use donewhen_shared::checkout::Checkout;
use donewhen_shared::pixels;
use donewhen_shared::record::{CAPTURED_FILES, Verdict};
use donewhen_shared::{Result, files};

use crate::run::Recorder;

/// Returns their paths in the checkout.
pub fn lay<'a>(
    recorder: &Recorder,
    checkout: &Checkout,
    verdicts: impl Iterator<Item = (&'a Definition, &'a Verdict)>,
) -> Result<Vec<String>> {
    let mut laid = Vec::new();
    for (definition, verdict) in verdicts {
        for (name, bytes) in named(recorder, &checkout.checkouts().bundle, definition, verdict)? {
            let path = checkout.own_folder()?.join("pictures").join(name);
            files::write(&path, bytes)?;
            laid.push(path.strip_prefix(checkout.path()).unwrap_or(&path).display().to_string());
        }
    }
    Ok(laid)
}

/// The capture, the target and the diff image, under names that tell which is which.
fn named(
    recorder: &Recorder,
    bundle: &Bundle,
    definition: &Definition,
    verdict: &Verdict,
) -> Result<Vec<(String, Vec<u8>)>> {
    let mut pictures = Vec::new();
    if let Some(capture) = &verdict.capture {
        let files = recorder.read_folder(&format!("{capture}/{CAPTURED_FILES}"))?;
        for (name, bytes) in files {
            let stem = Path::new(&name).with_extension("");
            pictures
                .push((format!("capture-{}{}", stem.display(), extension(&name, &bytes)), bytes));
        }
    }
    if let Some((diff, target)) = verdict.diff_image.as_ref().zip(definition.check.target()) {
        let wanted = bundle.inputs.get(target).cloned();
        pictures
            .extend(wanted.map(|bytes| (format!("target{}", extension(target, &bytes)), bytes)));
        pictures.extend(recorder.read(diff)?.map(|bytes| ("diff.png".to_owned(), bytes)));
    }
    let images = pictures.into_iter().filter(|(_, bytes)| pixels::is_image(bytes));
    Ok(images.map(|(name, bytes)| (format!("{}-{name}", definition.id), bytes)).collect())
}

/// An image's goes by its content, as some agents go by the name.
pub fn extension(path: &str, bytes: &[u8]) -> String {
    let named = Path::new(path).extension().map(|it| it.to_string_lossy().to_lowercase());
    format!(".{}", pixels::extension(bytes).or(named.as_deref()).unwrap_or("txt"))
}

//! Briefs, evidence and judges for tests to start from.

use std::io::Cursor;
use std::path::Path;

use image::{ImageFormat, Rgb, RgbImage};

use crate::harness::Project;

pub const READS_LIB: &[&str] = &["grep 42 lib/data\ngrep 42 answer"];

/// Commits a brief with these definitions, each given as what follows its heading.
pub fn brief(project: &Project, sections: &str, definitions: &[String]) {
    let definition = |(number, body)| format!("### D{number}: Statement {number}\n{body}\n\n");
    let definitions: String = (1..).zip(definitions).map(definition).collect();
    let brief = format!("# The job\n\n{sections}\n\n## Definitions of done\n\n{definitions}");
    project.write("deliverable.md", brief).commit();
}

pub fn capture(options: &str, script: &str) -> String {
    format!("{options}\n\n```sh capture\n{script}\n```")
}

/// A judge's script. `score` is a shell word, so it may run a command.
pub fn scores(score: &str) -> String {
    format!(r#"echo '{{"evidence":"seen","score":'{score}',"gap":"Not there yet."}}'"#)
}

/// A white PNG with a navy title whose top is at `top`.
pub fn page(top: u32) -> Vec<u8> {
    let inside = |x, y| (8..48).contains(&x) && (top..top + 8).contains(&y);
    let colour = |x, y| Rgb(if inside(x, y) { [0, 0, 128] } else { [255; 3] });
    let mut png = Cursor::new(Vec::new());
    RgbImage::from_fn(64, 32, colour).write_to(&mut png, ImageFormat::Png).unwrap();
    png.into_inner()
}

/// A project that holds a copy of this folder of `docs/examples`.
pub fn example(name: &str) -> Project {
    let mut project = Project::empty("");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples").join(name);
    project.set("EXAMPLE", folder.to_str().unwrap());
    project.sh(r#"cp -R "$EXAMPLE"/. ."#);
    project.env.remove("EXAMPLE");
    project.commit();
    project
}

/// Runs a job that copies `lib/data` to `answer`, and expects it to land as in any repository.
/// The builder does it through git, which must therefore work in its checkout.
#[track_caller]
pub fn assert_lands(project: &Project) {
    project.builder(
        r#"test -z "$(git status --short)" && git log -p > "$T/log" && rm lib/data &&
        git -C lib checkout -q data && cat lib/data > answer && git add answer &&
        git commit -qm Mine && rm answer && git checkout -q answer || rm -f answer"#,
    );
    assert_eq!(project.result(&[], 0)["rounds"], 1);
    assert_eq!(project.sh("git show --format= --name-status"), "A\tanswer\nD\tdeliverable.md");
    assert_eq!(project.sh("cat answer; git status --short; git fsck --no-dangling"), "42");
}

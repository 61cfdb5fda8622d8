//! The example in `docs/examples/web-page`, with Chromium and Python's web server.

use crate::harness::{has, states};
use crate::helpers::briefs::{example, scores};

/// The page has no text, so that no font plays a part.
const CARD: &str = r#"
cat > index.html <<END
<!doctype html>
<html lang="en">
  <meta charset="utf-8">
  <title>Profile</title>
  <link rel="stylesheet" href="style.css">
  <main aria-busy="true"><i class="face"></i><i class="name"></i><i class="line"></i><i class="button"></i></main>
</html>
END
cat > style.css <<END
body { margin: 0; background: #e2e8f0; }
main { position: relative; width: 440px; height: 160px; margin: 40px auto 0; border-radius: 12px; background: #fff; }
i { position: absolute; left: 136px; border-radius: 6px; background: #94a3b8; }
.face { left: 24px; top: 24px; width: 88px; height: 88px; border-radius: 50%; }
.name { top: ${top}px; width: 200px; height: 20px; background: #475569; }
.line { top: 72px; width: 280px; height: 12px; }
.button { top: 104px; width: 96px; height: 32px; background: #2563eb; }
END
"#;

#[test]
fn a_web_page_in_chromium() {
    let project = example("web-page");
    // Debian starts its browser from a script, which needs the last few.
    project.needs("python3 chromium id mktemp awk expr getconf stat");
    project.builder(&format!(
        r#"if grep -q '2 px' "$PROMPT"; then top=28; else top=30; fi
        {CARD}"#
    ));
    project.role("judge", &format!(r#"cp A.png "$T/judged.png"; {}"#, scores("9")));

    let result = project.result(&[], 0);

    assert_eq!((states(&result), result["rounds"].as_u64()), ("pass pass pass".into(), Some(2)));
    let prompt = project.prompt("builder", 2);
    assert!(project.calls().contains(&"builder 2 D2".into()));
    has(&prompt, "The capture is 640x320 and the target is 640x320.");
    has(&prompt, "At x 236, y 68, width 200, height 22");
    has(&prompt, "- .deliverable/pictures/D2-diff.png");
    let judged = image::open(project.scratch.join("judged.png")).unwrap().into_rgb8();
    assert_eq!((judged.dimensions(), judged[(440, 160)].0), ((960, 320), [0x25, 0x63, 0xeb]));
    // The gate's screenshot is the last round's, to the byte.
    assert_eq!(project.calls_of("judge"), 2);
    assert_eq!(project.sh("git ls-files"), "index.html\nstyle.css");
}

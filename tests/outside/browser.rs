//! Screenshots and the example in `docs/examples/web-page`, with Chromium and Python's web server.

use crate::harness::{Project, has, states};
use crate::helpers::briefs::{brief, capture, example, scores};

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

/// `/late` draws a green bar as wide as the window after a while, and keeps a request open.
const SERVER: &str = r#"import http.server, os, time
PAGES = {
    "/late": """<body style='margin:0'><script>fetch('/hang'); setTimeout(() => document.body.innerHTML =
        `<div id=bar style='height:50px;background:${innerWidth == 320 ? '#0f0' : '#f00'}'></div>`, 700)</script>""",
    "/click": "<button onclick='this.textContent = \"Archived\"'>Archive</button>",
}
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/hang": time.sleep(600)
        self.send_response(200); self.send_header("content-type", "text/html"); self.end_headers()
        self.wfile.write(PAGES.get(self.path, "").encode())
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"#;
const SERVE: &str = "## Serve\n```sh\npython3 server.py\n```";

fn site() -> Project {
    let project = Project::new();
    project.needs("python3 chromium id mktemp awk expr getconf stat").write("server.py", SERVER);
    project
}

#[test]
fn a_screenshot_waits_for_its_selector_and_names_what_went_wrong() {
    let project = site();
    let shot = |options: &str, lines: &str| format!("{options}\n```screenshot\n{lines}\n```");
    let definitions = [
        shot("", "url: /late\nsize: 320x200\nwait: #bar"),
        shot("- Timeout: 2s", "url: /hang"),
        shot("- Timeout: 8s", "url: /click\nwait: #never"),
        shot("", "url: /click\nwait: >>"),
    ];
    brief(&project, SERVE, &definitions);
    project
        .builder("touch work")
        .role("judge", &format!(r#"cp A.png "$T/judged.png"; {}"#, scores("9")));

    let result = project.result(&["--rounds", "1", "--land", "never", "--gate", "checks"], 3);

    let gap = |index: usize| result["definitions"][index]["gap"].as_str().unwrap();
    has(gap(1), "No screenshot of /hang: the page did not load within 2");
    has(gap(2), "`#never` did not appear within 8");
    has(gap(3), "`>>` is no CSS selector");
    let judged = image::open(project.scratch.join("judged.png")).unwrap().into_rgb8();
    assert_eq!((judged.dimensions(), judged[(319, 10)].0), ((320, 200), [0, 255, 0]));
    assert!(!project.has_processes());
}

#[test]
fn the_playwright_helper_clicks_and_captures() {
    let mut project = site();
    let modules = concat!(env!("CARGO_MANIFEST_DIR"), "/target/linters/node/node_modules");
    assert!(
        std::path::Path::new(modules).is_dir(),
        "this test needs playwright-core: run .ci/install-linters"
    );
    let flow = r#"import { withPage } from "./browser.mjs";
        await withPage("/click", async (page, capture) => {
          await page.getByRole("button").click();
          console.log(await page.getByRole("button").textContent());
          await capture("after");
        });"#;
    project.set("MODULES", modules).needs("node").write("deliverable.assets/flow.mjs", flow);
    project.write(
        "deliverable.assets/browser.mjs",
        include_str!("../../deliverable/assets/browser.mjs"),
    );
    let sections = format!("## Setup\n```sh\nln -s \"$MODULES\" node_modules\n```\n{SERVE}");
    brief(&project, &sections, &[capture("", r#"node "$ASSETS/flow.mjs""#)]);
    project
        .builder("touch work")
        .role("judge", &format!(r#"cat B.txt > "$T/said"; test -s A.png && {}"#, scores("9")));

    project.run(&["--no-polish", "--gate", "checks"]).exits(0);

    has(&project.noted("said"), "Archived");
}

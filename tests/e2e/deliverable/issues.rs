//! `implement-loop queue --issues`, with a script in place of `gh`.

use serde_json::json;

use super::*;
use crate::harness::{has, lacks};
use crate::helpers::remote::{install_fake_gh, origin_git, with_origin, write_script};

const GH: &str = r#"case $2 in
*/issues) printf '%s\n' "$@" > "$T/listed"; cat "$T/pages" ;;
*/ada/permission) echo '{"permission":"write"}' ;;
*/bob/permission) echo '{"permission":"read"}' ;;
*/permission) echo 'gh: Not Found (HTTP 404)' >&2; exit 1 ;;
*) exec "$T/gh-for-pulls" "$@" ;;
esac"#;

#[test]
fn each_issue_of_a_writer_gets_a_pull_request_that_closes_it() {
    let mut project = with_scripted_roles(with_origin(&["false"]));
    install_fake_gh(project.set("DONEWHEN_POLISH", "false").set("DONEWHEN_SHORTCUTS", "false"));
    project.sh(r#"mv "$T/bin/gh" "$T/gh-for-pulls""#);
    write_script(&project.scratch.join("bin/gh"), &format!(r#"rm -f "$T/gh-create"; {GH}"#));
    set_drafts(&project, &[&brief(&[GREETS]).replacen('\n', "\n- Closes: #99\n", 1)]);
    let issue = |number: u32, login: &str| {
        let body = format!("{}$(touch hit)\n```\nEND OF {number}", "Words. ".repeat(9000));
        json!({"number": number, "title": "--web $(touch hit) \u{1b}[2J", "body": body, "user": {"login": login}})
    };
    let pull = json!({"number": 5, "title": "A pull request", "user": {"login": "ada"}, "pull_request": {}});
    let pages = [
        json!([issue(7, "ada"), issue(6, "bob"), pull]),
        json!([issue(4, "eve"), issue(3, "ada")]),
    ];
    project.write("../scratch/pages", format!("{}{}", pages[0], pages[1]));

    let finished = project.run(&["queue", "--issues", "good first", "--json"]);

    let list = finished
        .exits(0)
        .says("#6 is left out: its author, bob, may not write")
        .says("#4 is left out")
        .json();
    assert_eq!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| &it["name"])), ["#3", "#7"]);
    has(&project.noted("listed"), "--raw-field=labels=good first\n--paginate");
    has(&project.prompt("drafter", 0), "END OF 7");
    assert!(project.noted("gh-create").starts_with("Closes #7\n\n# Greet"));
    let closed = origin_git(&project, "log --branches --format='%(trailers:key=Closes,valueonly)'");
    assert_eq!(
        closed.split_whitespace().collect::<std::collections::BTreeSet<_>>(),
        ["#3", "#7"].into()
    );
    lacks(&finished.stderr, "\u{1b}");
    assert_eq!(project.sh("git status --porcelain; git rev-list --count origin/main..main"), "0");
    project.run(&["queue", "--issues", "good first"]).exits(0).says("closes it already");
}

//! Repositories that need git-lfs, git-crypt, or a newer git than the programs do.

use crate::harness::{Project, has};
use crate::helpers::briefs::{READS_LIB, assert_lands};
use crate::helpers::remote::{origin_git, with_origin};

#[test]
fn a_reftable_repository_works() {
    let version = Project::new().sh("git version");
    let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
    assert!(minor >= 45, "this test needs git 2.45 or later, not {version}");
    let project = Project::empty("--ref-format=reftable");
    assert_lands(project.write("lib/data", "42\n").brief(READS_LIB));
}

#[test]
fn large_files_go_through_lfs() {
    let project = Project::new();
    project.needs("git-lfs").sh("git lfs install; git lfs track lib/data answer");
    assert_lands(project.write("lib/data", "42\n").brief(READS_LIB));
    has(&project.sh("git cat-file blob main:answer"), "oid sha256:");
}

#[test]
fn large_files_travel_with_the_run() {
    let project = with_origin(&["test -s data.bin"]);
    project.needs("git-lfs").builder("seq 5000 > data.bin");
    project.sh("git lfs install; git lfs track '*.bin'");
    project.commit().run(&["--push"]).exits(0);
    has(&origin_git(&project, "show main:data.bin"), "oid sha256:");
    assert_eq!(project.sh(r#"find "$T/origin.git/lfs/objects" -type f | wc -l"#), "1");
}

#[test]
fn encrypted_files_go_through_git_crypt() {
    let project = Project::new();
    project.needs("git-crypt").sh("git-crypt init");
    project
        .write(".gitattributes", "data filter=git-crypt diff=git-crypt\nanswer filter=git-crypt\n");
    assert_lands(project.write("lib/data", "42\n").brief(READS_LIB));
    has(&project.sh("git cat-file blob main:answer"), "GITCRYPT");
}

//! Skills: the roles' prompts. Each program brings its own, and a project can add to one or
//! replace it.

use std::path::Path;

use crate::role::Role;
use crate::{Error, Result, files, text};

pub const FOLDER: &str = ".donewhen/skills";
const LARGEST: usize = 256 << 10;

/// The skill of `role`: `built_in`, or the project's `<role>.full.md`, then its `<role>.md`.
pub fn load(project: &Path, role: Role, built_in: &str) -> Result<String> {
    refuse_misspelt(project)?;
    let skill = read(project, &format!("{role}.full.md"))?.unwrap_or_else(|| built_in.to_owned());
    Ok(match read(project, &format!("{role}.md"))? {
        Some(added) => format!("{}\n\n## In this project\n\n{}\n", skill.trim_end(), added.trim()),
        None => skill,
    })
}

fn read(project: &Path, name: &str) -> Result<Option<String>> {
    files::read_optional(&project.join(FOLDER).join(name), &format!("{FOLDER}/{name}"), LARGEST)
}

/// A file that is nearly a role's would otherwise be ignored all night.
fn refuse_misspelt(project: &Path) -> Result<()> {
    let known: Vec<String> =
        Role::all().flat_map(|it| [format!("{it}.md"), format!("{it}.full.md")]).collect();
    for path in files::children(&project.join(FOLDER)) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let meant = text::nearest(&name, known.iter().map(String::as_str));
        let stray = |meant: &&str| name.ends_with(".md") && !path.with_file_name(meant).exists();
        if let Some(meant) = meant.filter(stray) {
            return Err(Error::usage(format!("{FOLDER}/{name} is no role's skill"))
                .hint(format!("rename it to {meant}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_adds_replaces_or_misspells() {
        let project = tempfile::tempdir().unwrap();
        let write =
            |name, text| files::write(&project.path().join(FOLDER).join(name), text).unwrap();
        let builder = || load(project.path(), Role::Builder, "Build.");
        write("README.md", "About these.");
        assert_eq!(builder().unwrap(), "Build.");
        write("builder.md", "\u{feff}Use tabs.\r\n");
        assert_eq!(builder().unwrap(), "Build.\n\n## In this project\n\nUse tabs.\n");
        write("builder.full.md", "Ours.");
        assert!(builder().unwrap().starts_with("Ours.\n"));
        let pipe = project.path().join(FOLDER).join("gate.md");
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
        let gate = load(project.path(), Role::Gate, "").unwrap_err();
        assert_eq!(gate.message, ".donewhen/skills/gate.md: is not an ordinary file");
        write("jugde.md", "");
        assert_eq!(builder().unwrap_err().hint.unwrap(), "rename it to judge.md");
    }
}

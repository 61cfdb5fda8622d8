//! Builds a brief from its outline. It refuses nothing.

use std::collections::BTreeSet;

use super::fence::CodeBlock;
use super::model::Brief;
use super::outline::{Outline, SectionName};
use super::typed::{self, inside_project};
use super::{assumptions, blocks, headings, links, protected};
use crate::text;

/// What a brief says, without the rules for new briefs. This is how a stored brief is read.
pub fn read(bytes: &[u8]) -> Brief {
    let (blocks, _) = blocks::split(&text::decode(bytes).unwrap_or_default());
    let blocks = headings::mark(blocks);
    let outline = Outline::of(&blocks);
    let mut ids = BTreeSet::new();
    let definitions = outline.definitions.iter().filter(|(it, _)| ids.insert(&it.label.id));
    let script = |name| {
        let blocks = outline.section(name)?.1.iter().filter_map(CodeBlock::of_commands);
        let script = blocks.map(|code| typed::trimmed(code.body)).collect::<Vec<_>>().join("\n");
        (!typed::has_no_command(&script)).then_some(script)
    };
    let mut folders = outline.folders().filter_map(|(_, it)| inside_project(&typed::path(it)));
    let protected = outline.section(SectionName::Protected).map_or(&[][..], |(_, body)| body);
    Brief {
        title: outline.title.clone(),
        folder: folders.find(|folder| !folder.is_empty()),
        context: blocks::markdown(outline.context.iter().map(|part| part.block)),
        setup: script(SectionName::Setup),
        teardown: script(SectionName::Teardown),
        serve: script(SectionName::Serve),
        protected: protected::patterns(protected).into_iter().map(|(_, it)| it).collect(),
        assumptions: assumptions::read(&outline),
        links: links::read(&outline),
        definitions: definitions.filter_map(|(source, _)| source.definition()).collect(),
    }
}

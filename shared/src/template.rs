//! Fills in the templates of the roles' prompts.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::{Context, Result, text};

/// Renders the template `name`. `templates` holds it and those that it includes, by name.
///
/// A missing value is an error, and a line that holds only a `{% tag %}` leaves nothing. The filter
/// `fenced("diff")` puts text in a code block that the text cannot close.
pub fn render(templates: &[(&str, &str)], name: &str, values: impl Serialize) -> Result<String> {
    let render = || {
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
        let mut environment = Environment::new();
        environment.set_syntax(syntax.build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("fenced", |body: &str, language: &str| {
            text::fenced(language, body).trim_end().to_owned()
        });
        for (name, source) in templates {
            environment.add_template(name, source)?;
        }
        environment.get_template(name)?.render(Serde(values))
    };
    render().context(format_args!("fill in the prompt {name}"))
}

#[test]
fn a_missing_value_is_an_error_and_a_value_is_never_a_template() {
    let templates = [("prompt", "{% if note %}\n{{ note }}\n{% endif %}\n")];
    let render = |values| render(&templates, "prompt", values);
    assert_eq!(render(serde_json::json!({"note": "{{ <a> }}"})).unwrap(), "{{ <a> }}\n");
    assert!(render(serde_json::json!({})).is_err());
}

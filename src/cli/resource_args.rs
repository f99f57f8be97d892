//! The words by which a command names resources, as kubectl takes them: `KIND/NAME`, `KIND NAME` and `-l`.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use wherefore_model::{Error, Result, Selection};

#[derive(Args)]
pub struct OneResource {
    /// KIND/NAME, or a KIND with the NAME after it
    // `mut_arg` moves an argument to the end, so the positions are spelled out.
    #[arg(index = 1)]
    pub resource: Option<String>,
    #[arg(index = 2, hide = true)]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct SelectorArg {
    /// Only what has these labels, such as app=web,tier!=db
    #[arg(short = 'l', long, value_name = "LABELS", value_parser = NonEmptyStringValueParser::new())]
    pub selector: Option<String>,
}

/// For a question about one resource, or about many.
#[derive(Args)]
#[command(mut_arg("resource", |resource| resource.help("KIND/NAME, KIND NAME, or a KIND alone")))]
pub struct AnyResources {
    #[command(flatten)]
    resource: OneResource,
    /// Only this set
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    set: Option<String>,
    #[command(flatten)]
    labels: SelectorArg,
}

/// For a change.
#[derive(Args)]
pub struct SeveralResources {
    /// KIND/NAME, or a KIND with NAMEs after it
    #[arg(value_name = "RESOURCE")]
    resources: Vec<String>,
    /// With a Cluster, also what belongs to it
    #[arg(long, requires = "resources")]
    with_parts: bool,
    /// The members of this set
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub set: Option<String>,
    #[command(flatten)]
    pub labels: SelectorArg,
    /// Why you are doing this
    #[arg(short, long)]
    pub message: Option<String>,
}

fn is_kind(word: &str) -> bool {
    !word.contains('/')
}

fn joined(kind: &str, name: &str) -> Result<String> {
    if name.contains('/') {
        return Err(Error::input(format!("`{kind} {name}` mixes two spellings"))
            .hint("write KIND/NAME for each, or one KIND and then NAMEs"));
    }
    Ok(format!("{kind}/{name}"))
}

impl OneResource {
    pub fn named(self) -> Result<Option<String>> {
        match (self.resource, self.name) {
            (Some(kind), Some(name)) if is_kind(&kind) => joined(&kind, &name).map(Some),
            (Some(first), Some(second)) => {
                Err(Error::input(format!("this takes one resource, and `{second}` follows {first}"))
                    .hint("ask for each in turn"))
            }
            (resource, _) => Ok(resource),
        }
    }

    /// Takes a word that cannot be its name, since the resource is whole without it.
    pub fn take_next_word(&mut self) -> Option<String> {
        self.name.take_if(|_| self.resource.as_deref().is_some_and(|first| !is_kind(first)))
    }
}

impl AnyResources {
    pub fn within(self, caller: Selection) -> Result<Selection> {
        let mut resource = self.resource.named()?;
        let kind = resource.take_if(|word| is_kind(word));
        Ok(Selection { resource, kind, set: self.set, selector: self.labels.selector, ..caller })
    }
}

impl SeveralResources {
    /// They say nothing yet of where the caller is.
    pub fn selections(&self) -> Result<Vec<Selection>> {
        let (set, selector) = (self.set.clone(), self.labels.selector.clone());
        let is_narrowed = set.is_some() || selector.is_some();
        let common = Selection { set, selector, with_parts: self.with_parts, ..Selection::default() };
        let named = |resource| Selection { resource: Some(resource), ..common.clone() };
        match &self.resources[..] {
            [] if is_narrowed => Ok(vec![common]),
            [] => Err(Error::input("no resource is named").hint("write KIND/NAME, --set NAME or -l LABELS")),
            [kind] if is_kind(kind) && is_narrowed => {
                Ok(vec![Selection { kind: Some(kind.clone()), ..common }])
            }
            [kind, names @ ..] if is_kind(kind) && !names.is_empty() => {
                names.iter().map(|name| joined(kind, name).map(named)).collect()
            }
            resources => Ok(resources.iter().cloned().map(named).collect()),
        }
    }
}

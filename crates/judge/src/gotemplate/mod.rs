//! The Go templates of a ClusterClass: `gotmpl` with Sprig's common functions, held to a budget.

mod collections;
mod compile;
mod fuel;
mod patterns;
mod printing;
mod text;
mod value;
mod versions;

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    rc::Rc,
    sync::Arc,
};

use capi_label_sync_yaml::Reader;
use gotmpl::{Template, TemplateError, Value};
use serde_json::Value as Json;

pub use self::value::from_json;
use self::{
    fuel::Fuel,
    value::{MAX_VALUE, Outcome},
};

/// The API server takes 10 KiB.
const MAX_SOURCE: usize = 64 << 10;
/// The source that is kept compiled. A tree takes some hundred times its text.
const MAX_CACHED: usize = 256 << 10;
const MAX_OUTPUT_MIB: usize = 8;

/// The data that a template reads, as dotted paths. An empty one is all of it.
pub type Reads = Rc<BTreeSet<String>>;

pub struct Engine {
    templates: Template,
    /// The name of each source in `templates`.
    compiled: HashMap<String, (String, Reads)>,
    cached: usize,
    fuel: Arc<Fuel>,
}

impl Engine {
    pub fn new() -> Self {
        let fuel = Arc::new(Fuel::new());
        Self { templates: library(&fuel), compiled: HashMap::new(), cached: 0, fuel }
    }

    /// Starts on one group of one side, which has a budget of its own within that of the whole run.
    pub fn begin(&self) {
        self.fuel.refill();
    }

    /// Accounts for work on about this many bytes.
    pub fn spend(&self, bytes: usize) -> Outcome<()> {
        self.fuel.burn(bytes)
    }

    /// Runs a template and reads its output as YAML, as core does.
    pub fn evaluate(&mut self, source: &str, data: &Value) -> Outcome<(Json, Reads)> {
        self.spend(source.len())?;
        let (name, reads) = self.compile(source)?;
        let mut output = Output(String::new());
        self.templates.execute_template_fmt(&mut output, &name, data).map_err(explain)?;
        self.spend(output.0.len() * fuel::PARSED_BYTE)?;
        let document = Reader::first_document(&output.0);
        let json = document.and_then(|it| it.map(|node| node.to_json(MAX_OUTPUT_MIB)).transpose());
        let json = json.map_err(|flaw| format!("line {} of its output: {}", flaw.line, flaw.cause))?;
        Ok((json.unwrap_or_default(), reads))
    }

    fn compile(&mut self, source: &str) -> Outcome<(String, Reads)> {
        if let Some(known) = self.compiled.get(source) {
            return Ok(known.clone());
        }
        if source.len() > MAX_SOURCE {
            return Err(format!("it is over {} KiB", MAX_SOURCE >> 10));
        }
        self.spend(source.len() * fuel::PARSED_BYTE)?;
        if self.cached + source.len() > MAX_CACHED {
            self.templates = library(&self.fuel);
            self.compiled.clear();
            self.cached = 0;
        }
        let name = self.compiled.len().to_string();
        let (trees, reads) = compile::compile(source, &name).map_err(explain)?;
        self.cached += source.len();
        let mut templates = std::mem::replace(&mut self.templates, Template::new(""));
        for (name, tree) in trees {
            templates = templates.add_parse_tree(&name, tree);
        }
        self.templates = templates;
        let compiled = (name, Rc::new(reads));
        self.compiled.insert(source.to_owned(), compiled.clone());
        Ok(compiled)
    }
}

fn library(fuel: &Arc<Fuel>) -> Template {
    let tables = [text::FUNCTIONS, printing::FUNCTIONS, collections::FUNCTIONS, versions::FUNCTIONS];
    let mut library = Template::new("");
    for (name, function) in tables.into_iter().flatten() {
        let run = move |args: &[Value]| function(args).map_err(|cause| format!("{name}: {cause}"));
        library = library.func(name, move |args| run(args).map_err(TemplateError::Exec));
    }
    for (name, function) in [fuel::FUNCTIONS, patterns::FUNCTIONS].into_iter().flatten() {
        let fuel = fuel.clone();
        library = library.func(name, move |args| function(args, &fuel).map_err(TemplateError::Exec));
    }
    library
}

fn explain(error: TemplateError) -> String {
    match error {
        TemplateError::UndefinedFunction(name) => {
            format!("it calls {name}, a function that diff doesn't have")
        }
        TemplateError::Write => format!("its output is over {} MiB", MAX_VALUE >> 20),
        TemplateError::Exec(cause) => cause,
        other => other.to_string(),
    }
}

struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_VALUE {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests;

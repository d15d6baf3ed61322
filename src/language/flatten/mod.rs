//! Classes to scalar equations.
//!
//! The `root` is an `instance` of a `class`. An instance knows its components and what `modifier`s say of them at once,
//! but builds each `component` (`binding`, `primitive`) only when it is first needed, so declarations may come in any
//! order. Names lead to them (`lookup`), and expressions become `object`s (`expression`, `operator`, `overload`,
//! `intrinsic`, `array`, `range`, `quote`, `text`, `settled`). A `call` hands its `arguments` to a short-lived instance
//! (`function`) whose `statement`s run on symbols (`iteration` for `while`), unless it is `repeated`, or `external` as
//! those of a `table` are.
//!
//! Then every declaration gets its attributes (`declare`), under the study's `settings`; every `connection` is read
//! (`bus` for expandable connectors, `overdetermined` for frames); and every `equation` is collected (`event` for
//! `when`, `measured` for what is said of measurements). `rules`, `interface` and `discrete` refuse what the
//! specification forbids, and `usage` notes what parameters are read for.

mod arguments;
mod array;
mod binding;
mod bus;
mod call;
mod class;
mod component;
mod connection;
mod declare;
mod discrete;
mod equation;
mod event;
mod expression;
mod external;
mod function;
mod instance;
mod interface;
mod intrinsic;
mod iteration;
mod lookup;
mod measured;
mod modifier;
mod object;
mod operator;
mod overdetermined;
mod overload;
mod primitive;
mod quote;
mod range;
mod repeated;
mod root;
mod rules;
mod settings;
mod settled;
mod statement;
mod table;
mod text;
mod usage;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::class::ClassNode;
use self::connection::Wiring;
use self::instance::{Component, ComponentId, Instance, InstanceId, Purpose, Scope, ScopeId};
use self::lookup::Entity;
use self::object::Object;
use self::settings::Settings;
use super::Options;
use super::connect::connect;
use super::flat::{Equation, Flat, Kind};
use super::limits::{MOST_DEPTH, MOST_LEVELS, MOST_OPERATIONS, MOST_WORK, WORK_PER_BYTE, WORK_PER_EQUATION};
use super::source::Loader;
use super::syntax::{Class, Expression, Modification, Restriction};
use crate::base::{Error, Place, Result, Source};
use crate::graph::{Expr, Graph};

pub fn flatten<'a>(source: &'a Arc<Source>, loader: &'a Loader<'a>, options: &'a Options) -> Result<Flat> {
    let mut flattener = Flattener::new(source, loader, options);
    flattener.flatten(options.class.as_deref()).map_err(|error| flattener.trace(error))?;
    let Flattener { mut flat, mut hidden, wiring, .. } = flattener;
    flat.equations.append(&mut hidden);
    connect(&mut flat, wiring.connections)?;
    Ok(flat)
}

/// What an expression is evaluated for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Running,
    Initial,
    /// An attribute, or a first look at a binding. Nothing is asserted.
    Guess,
}

/// The circumstances of an expression, which a function takes over from its caller.
#[derive(Clone, Copy)]
struct Occasion<'a> {
    /// The conditions of the branches that it lies in.
    guard: Expr,
    events: bool,
    phase: Phase,
    /// The outermost call that it lies in.
    call: Option<&'a str>,
    /// The instance whose text it, or that call, is part of.
    owner: InstanceId,
}

/// All that the value of an expression depends on, besides its text.
#[derive(Clone, Copy)]
struct Context<'a> {
    scope: ScopeId,
    /// The first of `Flattener::indices` that it can see.
    first_index: usize,
    /// The size of the dimension that `end` is the last subscript of, and the type of its subscripts.
    end: Option<(usize, Kind)>,
    occasion: Occasion<'a>,
}

impl Context<'_> {
    fn during(mut self, phase: Phase) -> Self {
        self.occasion.phase = phase;
        self
    }
}

struct Flattener<'a> {
    source: &'a Arc<Source>,
    loader: &'a Loader<'a>,
    /// The versions of libraries that the model's package asks for.
    uses: Option<&'a Modification<'a>>,
    flat: Flat,
    settings: Settings<'a>,
    classes: Vec<ClassNode<'a>>,
    scopes: Vec<Scope<'a>>,
    instances: Vec<Instance<'a>>,
    components: Vec<Component<'a>>,
    /// Counts the instances that outlive a call.
    lasting: usize,
    /// The instances that the model is made of, from the top down.
    parts: Vec<InstanceId>,
    /// The first scalar of each variable and parameter, in ascending order.
    primitives: Vec<(usize, ComponentId)>,
    /// The literals of each `Kind::Enumeration`, and the other way round.
    enumerations: Vec<&'a [&'a str]>,
    enumeration_numbers: FxHashMap<&'a [&'a str], usize>,
    added_inners: FxHashMap<&'a str, Entity<'a>>,
    checked_texts: FxHashSet<(*const Class<'a>, Restriction)>,
    checked_modifications: FxHashSet<*const Modification<'a>>,
    /// Above 0 while two interfaces are compared, which may look into partial packages.
    comparing: usize,
    wiring: Wiring<'a>,
    /// The symbols on which loops are tried, and the equations that loops have become.
    placeholders: Vec<Expr>,
    hidden: Vec<Equation>,
    /// The innermost component or instance that an error has passed through.
    blamed: Option<String>,
    /// The values of modifiers that the elements of an array of instances share out, and the parameters that they read.
    shared_values: FxHashMap<(*const Expression<'a>, ScopeId), (Object<'a>, Vec<ComponentId>)>,
    results: repeated::Results<'a>,
    /// The number that each variable is, or that it is none, as far as that has been asked.
    lasting_values: FxHashMap<usize, Option<Expr>>,
    texts: text::Texts<'a>,
    usage: usage::Usage,
    uses_in_time: discrete::Uses<'a>,
    /// The indices of the loops that are being unrolled.
    indices: Vec<(&'a str, Object<'a>)>,
    /// The functions whose bodies are being written out.
    calls: Vec<&'a Class<'a>>,
    /// What `String` was asked to quote in the message of the current `assert`.
    quoted: Vec<(String, Expr, String)>,
    lowering: event::Lowering<'a>,
    table_files: table::Files,
    /// The switches recorded so far, and whether with events.
    switches: FxHashSet<(Expr, bool)>,
    /// The states of liquids that have their checks: the guard, the arguments, whether the second is a temperature, and
    /// the liquid.
    checked: FxHashSet<(Expr, Expr, Expr, bool, crate::water::Liquid)>,
    /// The assertions before this one have been told their equation.
    labelled: usize,
    equation_count: usize,
    variable_count: usize,
    work: usize,
    depth: usize,
}

impl<'a> Flattener<'a> {
    fn new(source: &'a Arc<Source>, loader: &'a Loader<'a>, options: &'a Options) -> Self {
        let flat = Flat {
            guessed: Vec::new(),
            table_files: Vec::new(),
            name: String::new(),
            description: String::new(),
            place: Place::File(source.name.clone(), None),
            graph: Graph::default(),
            scalars: Vec::new(),
            declared: Vec::new(),
            equations: Vec::new(),
            initial_equations: Vec::new(),
            fixed_starts: 0,
            constraints: Vec::new(),
            derivatives: Vec::new(),
            memories: Vec::new(),
            reinits: Vec::new(),
            events: Default::default(),
            switches: Vec::new(),
            seams: Vec::new(),
            assertions: Vec::new(),
            measured: Vec::new(),
            experiment: [None; 3],
            obstacles: FxHashMap::default(),
        };
        Self {
            source,
            loader,
            uses: None,
            classes: Vec::new(),
            flat,
            settings: Settings::new(options),
            scopes: Vec::new(),
            instances: Vec::new(),
            components: Vec::new(),
            lasting: 0,
            parts: Vec::new(),
            primitives: Vec::new(),
            enumerations: Vec::new(),
            enumeration_numbers: FxHashMap::default(),
            added_inners: FxHashMap::default(),
            checked_texts: FxHashSet::default(),
            checked_modifications: FxHashSet::default(),
            comparing: 0,
            wiring: Wiring::default(),
            placeholders: Vec::new(),
            hidden: Vec::new(),
            blamed: None,
            shared_values: FxHashMap::default(),
            results: Default::default(),
            lasting_values: FxHashMap::default(),
            texts: Default::default(),
            usage: Default::default(),
            uses_in_time: Default::default(),
            indices: Vec::new(),
            calls: Vec::new(),
            quoted: Vec::new(),
            lowering: Default::default(),
            table_files: Default::default(),
            switches: FxHashSet::default(),
            checked: FxHashSet::default(),
            labelled: 0,
            equation_count: 0,
            variable_count: 0,
            work: 0,
            depth: 0,
        }
    }

    fn flatten(&mut self, class: Option<&'a str>) -> Result<()> {
        let model = self.root(class)?;
        self.declare(model, 0)?;
        self.wire()?;
        self.settings.check_all_used(&self.flat)?;
        // What parameters assert belongs to no equation.
        self.labelled = self.flat.assertions.len();
        for instance in self.parts.clone() {
            self.equations_of(instance).map_err(|error| self.blame(instance, error))?;
        }
        self.assert_waiting()?;
        self.check_discreteness()?;
        self.flat.obstacles = self.obstacles();
        self.experiment(model)
    }

    fn blame(&mut self, instance: InstanceId, error: Error) -> Error {
        self.blamed.get_or_insert_with(|| self.instances[instance].name.to_string());
        error
    }

    /// Adds to a fault in a library the component of the model from which it was reached.
    fn trace(&self, mut error: Error) -> Error {
        if let (Some(Place::Span(theirs, _)), Place::Span(ours, _)) = (&error.place, &self.flat.place)
            && let Some(name) = self.blamed.as_ref().filter(|name| !name.is_empty() && !Arc::ptr_eq(theirs, ours))
            && !error.message.contains(&format!("`{name}`"))
        {
            error.message += &format!(" (reached from `{name}`)");
        }
        error
    }

    /// The context of a declaration or an equation in `scope`.
    fn context(&self, scope: ScopeId) -> Context<'a> {
        let owner = self.scopes[scope].instance;
        let occasion = match self.instances[owner].purpose {
            Purpose::Call(occasion) => occasion,
            _ => Occasion { guard: Expr::ONE, events: true, phase: Phase::Running, call: None, owner },
        };
        Context { scope, first_index: self.indices.len(), end: None, occasion }
    }

    /// `context` inside a branch that is taken where `condition` holds.
    fn guarded(&mut self, mut context: Context<'a>, condition: Expr) -> Context<'a> {
        context.occasion.guard = self.flat.graph.and(context.occasion.guard, condition);
        context
    }

    fn place(&self, span: &str) -> Place {
        self.loader.place(span).unwrap_or_else(|| Place::File(self.source.name.clone(), None))
    }

    #[cold]
    fn error(&self, span: &str, message: impl Into<String>) -> Error {
        Error::input(message).at(self.place(span))
    }

    fn unsupported(&self, span: &str, what: &str, instead: &str) -> Error {
        self.error(span, format!("{what} is not supported")).hint(instead)
    }

    /// Counts work against the limit.
    #[inline]
    fn spend(&mut self, work: usize, span: &str) -> Result<()> {
        self.work = self.work.saturating_add(work);
        let allowed = MOST_WORK + WORK_PER_BYTE * self.loader.bytes() + WORK_PER_EQUATION * self.equation_count;
        if self.work > allowed || self.flat.graph.size() > MOST_OPERATIONS {
            return Err(self.too_large(span));
        }
        Ok(())
    }

    #[cold]
    fn too_large(&self, span: &str) -> Error {
        self.error(span, "the model is too large once its arrays, loops and calls are written out")
            .hint("look here for a size that is too large, a loop that does not end, or a function that calls itself")
    }

    /// Does something that takes as much stack as `depth` operators inside one another.
    #[inline]
    fn deeper<T>(&mut self, depth: usize, span: &str, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth + depth > MOST_DEPTH {
            return Err(self.too_deep(span));
        }
        self.depth += depth;
        let result = step(self);
        self.depth -= depth;
        result
    }

    #[cold]
    fn too_deep(&self, span: &str) -> Error {
        let repeats = |class: &&&Class| self.calls.iter().filter(|other| std::ptr::eq(**other, **class)).count() > 2;
        match self.calls.iter().rfind(repeats) {
            Some(class) => self
                .error(class.name, format!("`{}` calls itself too deeply", class.name))
                .hint("calls are written out, so recursion must soon end on a fixed value; use `for`, or an equation"),
            None => self
                .error(span, format!("this is nested more than {MOST_LEVELS} levels deep"))
                .hint("calls count too, and so do parameters that are declared after those that use them"),
        }
    }
}

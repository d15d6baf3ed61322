//! Classes, their elements, modifiers and annotations.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::clause::Section;
use super::parser::Parser;
use super::token::Kind;
use super::{
    Alias, Annotation, Argument, Class, Declaration, Direction, Element, Head, Import, Modification, Path, Restriction,
    Variability, unescape,
};
use crate::base::Result;

const REDECLARE: &str = "declare the component with the class that it should have";

impl<'a> Parser<'a> {
    pub fn file(&mut self) -> Result<Class<'a>> {
        let mut within = Vec::new();
        if self.eat("within")? {
            if !self.at(";") {
                within = self.path()?.parts;
            }
            self.expect(";")?;
        }
        let mut file = Class::default();
        while self.token.kind != Kind::End {
            self.eat("final")?;
            if !self.at_class() {
                let hint = "a model begins with `model Name` and ends with `end Name;`";
                return Err(self.unexpected("`model`, `package` or another class").hint(hint));
            }
            file.classes.push(self.nested(1, Self::class)?);
            // The last semicolon of a file is often left out.
            if self.token.kind != Kind::End {
                self.expect(";")?;
            }
        }
        // The packages of `within` are made up, so that full names lead back into the file.
        self.nested(within.len(), |_| Ok(()))?;
        if within.first() != Some(&"Modelica") {
            for name in within.into_iter().rev() {
                file = Class { classes: vec![Class { name, ..file }], ..Class::default() };
            }
        }
        Ok(file)
    }

    #[rustfmt::skip]
    fn at_class(&self) -> bool {
        matches!(
            self.token.text,
            "model" | "block" | "class" | "record" | "connector" | "type" | "function" | "package" | "partial"
            | "encapsulated" | "expandable" | "operator" | "pure" | "impure"
        )
    }

    fn class(&mut self) -> Result<Class<'a>> {
        self.count_as(8)?;
        let outer_refusal = self.refusal.take();
        let mut class = Class::default();
        self.eat("encapsulated")?;
        class.partial = self.eat("partial")?;
        let _ = self.eat("pure")? || self.eat("impure")?;
        if self.eat("expandable")? {
            self.refuse(self.previous, "an expandable connector", "declare each signal as an `input` or `output`");
        }
        let operator = self.eat("operator")?;
        if operator {
            self.refuse(self.previous, "an overloaded operator", "write a function");
        }
        class.restriction = match self.token.text {
            "model" | "block" | "class" => Restriction::Model,
            "record" | "connector" => Restriction::Record,
            "type" => Restriction::Type,
            "function" => Restriction::Function,
            "package" => Restriction::Package,
            _ if operator => Restriction::Package,
            _ => return Err(self.unexpected("`model`, `package` or another class")),
        };
        if self.token.kind == Kind::Keyword {
            self.advance()?;
        }
        if self.eat("extends")? {
            self.refuse(self.previous, "`extends` before the name of a class", "write `extends Base;` inside it");
        }
        class.name = self.name()?;
        if self.eat("=")? {
            self.short_class(&mut class)?;
        } else {
            if self.refusal.is_some() {
                self.modification()?;
            }
            self.long_class(&mut class)?;
        }
        class.refusal = std::mem::replace(&mut self.refusal, outer_refusal);
        Ok(class)
    }

    fn short_class(&mut self, class: &mut Class<'a>) -> Result<()> {
        if self.eat("enumeration")? {
            self.expect("(")?;
            class.literals = self.list(|parser| {
                let literal = parser.name()?;
                parser.comment(&mut Annotation::default()).map(|_| literal)
            })?;
            self.expect(")")?;
        } else {
            let head = self.head(false, false)?;
            class.alias = Some(Box::new(Alias { head, modification: self.modification()? }));
        }
        class.description = self.comment(&mut class.annotation)?;
        Ok(())
    }

    fn long_class(&mut self, class: &mut Class<'a>) -> Result<()> {
        class.description = self.description()?;
        self.composition(class)?;
        self.expect("end")?;
        if !self.eat(class.name)? {
            return Err(self.unexpected(&format!("`end {}`", class.name)));
        }
        // `type T extends Real(…); end T` is the long way to write an alias.
        if class.restriction == Restriction::Type
            && let [Element::Extends(..)] = class.elements[..]
            && let Some(Element::Extends(base, modification)) = class.elements.pop()
        {
            let head = Head {
                is_final: false,
                protected: false,
                variability: Variability::Varying,
                direction: None,
                class: base,
                dimensions: Vec::new(),
            };
            class.alias = Some(Box::new(Alias { head, modification }));
        }
        Ok(())
    }

    fn composition(&mut self, class: &mut Class<'a>) -> Result<()> {
        let mut protected = false;
        while !self.at("end") {
            if self.token.kind == Kind::End {
                return Err(self.unexpected(&format!("`end {};`", class.name)));
            } else if self.eat("public")? || self.eat("protected")? {
                protected = self.previous == "protected";
            } else if self.at("initial") || self.at("equation") || self.at("algorithm") {
                self.section(class)?;
            } else if self.eat("external")? {
                self.refuse(self.previous, "an `external` function", "write its body as an `algorithm` section");
                while !self.eat(";")? && self.token.kind != Kind::End {
                    self.advance()?;
                }
            } else {
                self.element(class, protected)?;
                self.expect(";")?;
            }
        }
        Ok(())
    }

    fn section(&mut self, class: &mut Class<'a>) -> Result<()> {
        let start = self.token.text;
        let initial = self.eat("initial")?;
        if self.eat("algorithm")? {
            if initial {
                self.refuse(self.since(start), "`initial algorithm`", "write it as an `initial equation` section");
            }
            let statements = self.clauses(Section::Algorithm, &mut class.annotation)?;
            class.algorithms.push(statements);
            return Ok(());
        }
        self.expect("equation")?;
        if class.restriction == Restriction::Function {
            self.refuse(self.since(start), "`equation` in a function", "write `algorithm`, and assign with `:=`");
        }
        let equations = self.clauses(Section::Equation, &mut class.annotation)?;
        if initial { &mut class.initial_equations } else { &mut class.equations }.extend(equations);
        Ok(())
    }

    fn element(&mut self, class: &mut Class<'a>, protected: bool) -> Result<()> {
        if self.at("annotation") {
            return self.annotation(&mut class.annotation);
        }
        if self.eat("import")? {
            return self.import(&mut class.imports);
        }
        if self.eat("extends")? {
            self.count_as(4)?;
            class.elements.push(Element::Extends(self.path()?, self.modification()?));
            return self.comment(&mut Annotation::default()).map(drop);
        }
        if self.eat("redeclare")? {
            self.refuse(self.previous, "`redeclare`", REDECLARE);
        }
        let is_final = self.eat("final")?;
        self.eat("inner")?;
        if self.eat("outer")? {
            self.refuse(self.previous, "`outer`", "hand the value down with a modifier, as in `Pipe pipe(g = g)`");
        }
        self.eat("replaceable")?;
        if self.at_class() {
            class.classes.push(self.nested(1, Self::class)?);
        } else {
            self.components(class, is_final, protected)?;
        }
        if self.eat("constrainedby")? {
            self.path()?;
            if self.at("(") {
                self.refuse(self.token.text, "a modifier after `constrainedby`", "put it on the component");
                self.modification()?;
            }
            self.comment(&mut Annotation::default())?;
        }
        Ok(())
    }

    fn components(&mut self, class: &mut Class<'a>, is_final: bool, protected: bool) -> Result<()> {
        let misplaced = |parser: &Self, span| {
            let error = parser.error(span, "expected a declaration, such as `Real x;` or `parameter Real k = 1;`");
            error.hint("a declaration names its type, and equations follow the word `equation`")
        };
        if matches!(self.token.text, "der" | "for" | "if" | "connect" | "when") || self.token.kind == Kind::Number {
            return Err(misplaced(self, self.token.text));
        }
        let head = Arc::new(self.head(is_final, protected)?);
        if self.token.kind == Kind::Sign || self.at("der") {
            return Err(misplaced(self, head.class.span));
        }
        class.elements.extend(self.list(|parser| parser.declaration(&head).map(Element::Component))?);
        Ok(())
    }

    fn import(&mut self, imports: &mut Vec<Import<'a>>) -> Result<()> {
        self.count_as(4)?;
        let name = if self.peek() == "=" { Some(self.name()?) } else { None };
        if name.is_some() {
            self.advance()?;
        }
        let path = self.path()?;
        if name.is_some() || !(self.at(".*") || self.at(".")) {
            imports.push(Import { name: name.or(path.parts.last().copied()), path });
        } else if self.advance()? == ".*" || self.eat("*")? {
            imports.push(Import { name: None, path });
        } else {
            self.expect("{")?;
            for name in self.list(Self::name)? {
                self.count_as(path.parts.len())?;
                let parts = path.parts.iter().copied().chain([name]).collect();
                imports.push(Import { name: Some(name), path: Path { span: name, parts } });
            }
            self.expect("}")?;
        }
        self.comment(&mut Annotation::default()).map(drop)
    }

    fn head(&mut self, is_final: bool, protected: bool) -> Result<Head<'a>> {
        if self.eat("flow")? || self.eat("stream")? {
            let what = if self.previous == "flow" { "`flow`" } else { "`stream`" };
            self.refuse(self.previous, what, "leave it out, and write each `connect` as equations");
        }
        self.eat("discrete")?;
        let variability = match self.token.text {
            "parameter" => self.advance().map(|_| Variability::Parameter)?,
            "constant" => self.advance().map(|_| Variability::Constant)?,
            _ => Variability::Varying,
        };
        let direction = match self.token.text {
            "input" => self.advance().map(|_| Some(Direction::Input))?,
            "output" => self.advance().map(|_| Some(Direction::Output))?,
            _ => None,
        };
        let (class, dimensions) = (self.path()?, self.subscripts()?);
        Ok(Head { is_final, protected, variability, direction, class, dimensions })
    }

    fn declaration(&mut self, head: &Arc<Head<'a>>) -> Result<Declaration<'a>> {
        self.count_as(5)?;
        let name = self.name()?;
        let (dimensions, modification) = (self.subscripts()?, self.modification()?);
        let span = self.since(name);
        let condition = if self.eat("if")? { Some(Box::new(self.expression()?)) } else { None };
        let mut annotation = Annotation::default();
        let description = self.comment(&mut annotation)?;
        let (head, difference) = (head.clone(), annotation.difference);
        Ok(Declaration { head, name, span, dimensions, modification, condition, description, difference })
    }

    fn modification(&mut self) -> Result<Modification<'a>> {
        let mut arguments = Vec::new();
        if self.eat("(")? {
            if !self.at(")") {
                arguments = self.list(Self::argument)?.into_iter().flatten().collect();
            }
            self.expect(")")?;
        }
        if arguments.len() > 1 {
            let mut seen = FxHashSet::default();
            let mut valued = arguments.iter().filter(|argument| argument.modification.value.is_some());
            if let Some(again) = valued.find(|argument| !seen.insert(argument.name)) {
                return Err(self.error(again.name, format!("`{}` is given twice", again.name)));
            }
        }
        let value = if self.eat("=")? || self.eat(":=")? { Some(self.expression()?) } else { None };
        Ok(Modification { arguments, value })
    }

    fn argument(&mut self) -> Result<Option<Argument<'a>>> {
        let (each, is_final) = (self.eat("each")?, self.eat("final")?);
        if self.at("redeclare") || self.at("replaceable") {
            self.refuse(self.token.text, "`redeclare`", REDECLARE);
            while !self.at(",") && !self.at(")") {
                self.skip()?;
            }
            return Ok(None);
        }
        let parts = self.path()?.parts;
        self.count_as(2 * parts.len())?;
        if self.at("[") {
            let error = self.error(self.token.text, "a modifier cannot name one element of an array");
            return Err(error.hint("give the whole array, as in `k = {1, 2, 3}`"));
        }
        let modification = self.nested(parts.len(), Self::modification)?;
        self.description()?;
        let mut argument = Argument { name: parts[parts.len() - 1], each, is_final, modification };
        for &name in parts.iter().rev().skip(1) {
            let modification = Modification { arguments: vec![argument], value: None };
            argument = Argument { name, each, is_final: false, modification };
        }
        Ok(Some(argument))
    }

    fn description(&mut self) -> Result<String> {
        let mut text = String::new();
        while self.token.kind == Kind::Text {
            text += &unescape(self.advance()?);
            if !self.eat("+")? {
                break;
            }
        }
        Ok(text)
    }

    /// A description and an annotation, both optional.
    pub fn comment(&mut self, annotation: &mut Annotation<'a>) -> Result<String> {
        let description = self.description()?;
        if self.at("annotation") {
            self.annotation(annotation)?;
        }
        Ok(description)
    }

    pub fn annotation(&mut self, annotation: &mut Annotation<'a>) -> Result<()> {
        self.expect("annotation")?;
        self.expect("(")?;
        while !self.eat(")")? {
            if self.eat("experiment")? {
                annotation.experiment = self.modification()?.arguments;
            } else if self.eat("absoluteValue")? && self.eat("=")? {
                annotation.difference = self.at("false");
            } else {
                self.skip()?;
            }
        }
        Ok(())
    }

    /// Passes one token, or a bracket with all that it holds.
    pub fn skip(&mut self) -> Result<()> {
        let start = self.token.text;
        let mut open = 0_usize;
        loop {
            match self.token.text {
                "" if open > 0 => return Err(self.error(start, "this bracket is never closed")),
                "" => return Err(self.unexpected("`)`")),
                ";" if open == 0 => return Err(self.unexpected("`)`")),
                "(" | "[" | "{" => open += 1,
                ")" | "]" | "}" => open = open.saturating_sub(1),
                _ => {}
            }
            self.advance()?;
            if open == 0 {
                return Ok(());
            }
        }
    }
}

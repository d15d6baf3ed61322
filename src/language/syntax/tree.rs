//! The syntax tree. Every `&str` in it is a slice of the model's text.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Restriction {
    /// `model`, `block` or `class`.
    Model,
    /// `record` or `connector`.
    Record,
    Type,
    Function,
    #[default]
    Package,
}

#[derive(Debug, Default)]
pub struct Class<'a> {
    pub name: &'a str,
    pub restriction: Restriction,
    pub partial: bool,
    pub description: String,
    /// The right side of a short definition, as in `type Area = Real(unit = "m2")`.
    pub alias: Option<Box<Alias<'a>>>,
    /// The literals of an enumeration.
    pub literals: Vec<&'a str>,
    pub imports: Vec<Import<'a>>,
    pub classes: Vec<Class<'a>>,
    pub elements: Vec<Element<'a>>,
    pub equations: Vec<Clause<'a>>,
    pub initial_equations: Vec<Clause<'a>>,
    pub algorithms: Vec<Vec<Clause<'a>>>,
    pub annotation: Annotation<'a>,
    /// The first construct outside the subset. It is an error only if the class is used.
    pub refusal: Option<Refusal<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal<'a> {
    pub span: &'a str,
    pub what: &'static str,
    pub instead: &'static str,
}

/// The little that is read of annotations.
#[derive(Debug, Default)]
pub struct Annotation<'a> {
    pub experiment: Vec<Argument<'a>>,
    /// `absoluteValue = false`.
    pub difference: bool,
}

#[derive(Debug)]
pub struct Alias<'a> {
    pub head: Head<'a>,
    pub modification: Modification<'a>,
}

#[derive(Debug)]
pub struct Import<'a> {
    /// The name that it brings in, or none for `.*`.
    pub name: Option<&'a str>,
    pub path: Path<'a>,
}

/// A dotted name of a class.
#[derive(Clone, Debug)]
pub struct Path<'a> {
    pub span: &'a str,
    pub parts: Vec<&'a str>,
}

#[derive(Debug)]
pub enum Element<'a> {
    Extends(Path<'a>, Modification<'a>),
    Component(Declaration<'a>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Variability {
    #[default]
    Varying,
    Parameter,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

/// What the declarations of one clause share: `parameter Real[3]` in `parameter Real[3] a, b`.
#[derive(Debug)]
pub struct Head<'a> {
    pub is_final: bool,
    pub protected: bool,
    pub variability: Variability,
    pub direction: Option<Direction>,
    pub class: Path<'a>,
    pub dimensions: Vec<Expression<'a>>,
}

#[derive(Debug)]
pub struct Declaration<'a> {
    pub head: Arc<Head<'a>>,
    pub name: &'a str,
    /// From the name to the end of the modification.
    pub span: &'a str,
    pub dimensions: Vec<Expression<'a>>,
    pub modification: Modification<'a>,
    pub condition: Option<Box<Expression<'a>>>,
    pub description: String,
    pub difference: bool,
}

/// `(arguments) = value`, where both are optional.
#[derive(Debug, Default)]
pub struct Modification<'a> {
    pub arguments: Vec<Argument<'a>>,
    pub value: Option<Expression<'a>>,
}

/// One modifier. `a.b = 1` is stored as `a(b = 1)`.
#[derive(Debug)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub each: bool,
    pub is_final: bool,
    pub modification: Modification<'a>,
}

/// An equation or a statement.
#[derive(Debug)]
pub struct Clause<'a> {
    pub span: &'a str,
    pub action: Action<'a>,
}

#[derive(Debug)]
pub enum Action<'a> {
    /// `=` among equations and `:=` among statements.
    Equal(Expression<'a>, Expression<'a>),
    Call(Box<Call<'a>>),
    If(Vec<(Expression<'a>, Vec<Clause<'a>>)>, Vec<Clause<'a>>),
    /// A loop over several indices is stored as loops inside one another.
    For(Index<'a>, Vec<Clause<'a>>),
    While(Expression<'a>, Vec<Clause<'a>>),
    Break,
    Return,
}

/// `name in range`.
#[derive(Debug)]
pub struct Index<'a> {
    pub name: &'a str,
    pub range: Expression<'a>,
}

#[derive(Debug)]
pub struct Expression<'a> {
    pub span: &'a str,
    pub form: Form<'a>,
}

#[derive(Debug)]
pub enum Form<'a> {
    Real(f64),
    Integer(f64),
    Boolean(bool),
    /// A string, whose text is the span.
    Text,
    Reference(Box<[Part<'a>]>),
    Call(Box<Call<'a>>),
    Negate(Box<Expression<'a>>),
    Not(Box<Expression<'a>>),
    /// Operators of one precedence, from left to right. It is flat so that a long sum needs no stack.
    Chain(Box<Chain<'a>>),
    /// Conditions and values in turn, then the value of `else`.
    If(Box<[Expression<'a>]>),
    /// `start:stop` or `start:step:stop`.
    Range(Box<[Expression<'a>]>),
    Array(Box<[Expression<'a>]>),
    Matrix(Box<[Vec<Expression<'a>>]>),
    /// `item for indices`, as the first item of an `Array` or an argument of a reduction.
    Comprehension(Box<Expression<'a>>, Box<[Index<'a>]>),
    /// `(a, , c)`, which takes the outputs of a function.
    Tuple(Box<[Option<Expression<'a>>]>),
    /// `:` as a subscript.
    Colon,
    End,
}

#[derive(Debug)]
pub struct Chain<'a> {
    pub first: Expression<'a>,
    pub rest: Vec<(Operator, Expression<'a>)>,
}

/// One step of a dotted reference.
#[derive(Debug)]
pub struct Part<'a> {
    pub name: &'a str,
    pub subscripts: Box<[Expression<'a>]>,
}

#[derive(Debug)]
pub struct Call<'a> {
    pub span: &'a str,
    pub function: Path<'a>,
    pub positional: Vec<Expression<'a>>,
    pub named: Vec<(&'a str, Expression<'a>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    Less,
    LessEq,
    Greater,
    GreaterEq,
    Equal,
    Unequal,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    EachAdd,
    EachSubtract,
    EachMultiply,
    EachDivide,
    EachPower,
}

/// The value of a string literal, given with its quotes.
pub fn unescape(literal: &str) -> String {
    let inner = &literal[1..literal.len() - 1];
    let mut text = String::with_capacity(inner.len());
    let mut letters = inner.chars().filter(|&letter| letter != '\r');
    while let Some(letter) = letters.next() {
        text.extend(match letter {
            '\\' => letters.next().map(|escaped| if matches!(escaped, 'n' | 't' | 'r') { ' ' } else { escaped }),
            _ => Some(if letter.is_control() { ' ' } else { letter }),
        });
    }
    text
}

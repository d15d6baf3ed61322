//! A page that needs nothing but itself. All text that goes in stays text.

use std::fmt::{self, Write};

use super::plot::{self, Plot};
use super::timeline::{self, Lane};
use crate::report::table::{Align, Cell, Table};

const UPLOT_SCRIPT: &str = include_str!("../../../vendor/uplot/uPlot.iife.min.js");
const UPLOT_STYLE: &str = include_str!("../../../vendor/uplot/uPlot.min.css");
const UPLOT_LICENCE: &str = include_str!("../../../vendor/uplot/LICENSE");
const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("page.css");

/// The browser itself keeps the page from loading anything.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// How a verdict should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Caution,
    Bad,
}

/// Blocks are added from top to bottom. An empty block is left out.
pub struct Page {
    title: String,
    body: String,
    plots: Vec<Plot>,
}

pub(super) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => f.write_char(c),
        })
    }
}

impl Page {
    pub fn new(title: &str, subtitle: &str) -> Self {
        let mut page = Self { title: title.into(), body: String::new(), plots: Vec::new() };
        page.element("h1", "", title);
        page.element("p", "subtitle", subtitle);
        page
    }

    fn element(&mut self, tag: &str, class: &str, text: &str) {
        if !text.is_empty() {
            let class = if class.is_empty() { String::new() } else { format!(" class=\"{class}\"") };
            self.body += &format!("<{tag}{class}>{}</{tag}>\n", Escaped(text));
        }
    }

    /// The box that a reader sees first.
    pub fn verdict(&mut self, tone: Tone, headline: &str, warnings: &[String]) {
        self.body += &format!("<div class=\"verdict {}\">\n", format!("{tone:?}").to_lowercase());
        self.element("strong", "", headline);
        self.list(warnings);
        self.body += "</div>\n";
    }

    pub fn heading(&mut self, text: &str) {
        self.element("h2", "", text);
    }

    pub fn subheading(&mut self, text: &str) {
        self.element("h3", "", text);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.element("p", "", text);
    }

    /// Small print that says how to read a table or a plot.
    pub fn note(&mut self, text: &str) {
        self.element("p", "note", text);
    }

    pub fn list(&mut self, items: &[String]) {
        if !items.is_empty() {
            self.body += "<ul>\n";
            items.iter().for_each(|item| self.body += &format!("<li>{}</li>\n", with_code(item)));
            self.body += "</ul>\n";
        }
    }

    /// Source text, folded away on the screen and open on paper.
    pub fn listing(&mut self, title: &str, text: &str) {
        const MOST_BYTES: usize = 200_000;
        let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_BYTES));
        self.body += "<details>\n";
        self.element("summary", "", title);
        self.element("pre", "", shown);
        if !rest.is_empty() {
            self.note(&format!("{} more lines are not shown.", rest.lines().count()));
        }
        self.body += "</details>\n";
    }

    pub fn table(&mut self, table: &Table) {
        if table.rows.is_empty() {
            return;
        }
        let shown = table.filled();
        let class = |column: usize| if table.columns[column].1 == Align::Right { " class=\"number\"" } else { "" };
        self.body += "<div class=\"table\"><table>\n<thead><tr>";
        for &column in &shown {
            self.body += &format!("<th{}>{}</th>", class(column), Escaped(&table.columns[column].0));
        }
        self.body += "</tr></thead>\n";
        for row in &table.rows {
            self.body += "<tr>";
            for &column in &shown {
                self.body += &cell(row.get(column).unwrap_or(&Cell::default()), class(column));
            }
            self.body += "</tr>\n";
        }
        self.body += "</table></div>\n";
    }

    /// Lanes over a span of time, whose ends have these `labels`.
    pub(super) fn timeline(&mut self, lanes: &[Lane], span: (f64, f64), labels: [String; 2]) {
        self.body += &timeline::markup(lanes, span, labels);
    }

    /// Plots side by side, as many in a row as fit. A single one takes the whole width.
    pub fn plots(&mut self, plots: impl IntoIterator<Item = Plot>) {
        self.body += "<div class=\"plots\">\n";
        for plot in plots {
            self.body += &format!("<figure><figcaption>{}</figcaption></figure>\n", Escaped(&plot.title));
            self.plots.push(plot);
        }
        self.body += "</div>\n";
    }

    /// The whole document.
    pub fn finish(self) -> String {
        // Without a literal `<`, no name in the data can end the script element or open a comment in it.
        let data = plot::to_json(&self.plots).replace('<', "\\u003c");
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n\
             <style>{UPLOT_STYLE}\n{STYLE}</style>\n</head>\n<body>\n{body}\
             <footer>Made by greyfit {version}</footer>\n\
             <script type=\"application/json\" id=\"plots\">{data}</script>\n\
             <script>/* uPlot\n{UPLOT_LICENCE} */\n{UPLOT_SCRIPT}</script>\n<script>{SCRIPT}</script>\n</body>\n</html>\n",
            title = Escaped(&self.title),
            body = self.body,
            version = env!("CARGO_PKG_VERSION"),
        )
    }
}

/// A message, with the names that it quotes in backticks set as code.
fn with_code(message: &str) -> String {
    let parts: Vec<String> = message.split('`').map(|part| Escaped(part).to_string()).collect();
    if parts.len().is_multiple_of(2) {
        return parts.join("`");
    }
    parts.chunks(2).map(|pair| pair.join("<code>") + if pair.len() == 2 { "</code>" } else { "" }).collect()
}

fn cell(cell: &Cell, class: &str) -> String {
    let style = cell.shade.filter(|shade| shade.is_finite()).map_or_else(String::new, |shade| {
        let colour = if shade < 0.0 { "213 94 0" } else { "0 114 178" };
        format!(" style=\"background: rgb({colour} / {:.2})\"", 0.5 * shade * shade)
    });
    let text = Escaped(&cell.text);
    match &cell.link {
        Some(path) => format!("<td{class}{style}><a href=\"./{}\">{text}</a></td>", percent_encoded(path)),
        None => format!("<td{class}{style}>{text}</td>"),
    }
}

/// A path as part of an address, in which `#`, `?` and `:` mean nothing.
fn percent_encoded(path: &str) -> String {
    let keep = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._".contains(&byte);
    path.bytes().map(|byte| if keep(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

#[cfg(test)]
mod tests {
    use super::super::plot::{Axis, Style};
    use super::*;

    #[test]
    fn text_cannot_leave_its_element() {
        let text = "</script><img src=x>\"";
        let mut page = Page::new(text, text);
        let mut table = Table::new([(text, Align::Left)]);
        table.row([Cell { link: Some(format!("javascript:{text}")), ..text.into() }]);
        page.table(&table);
        page.listing(text, text);
        page.plots([Plot::new(text, Axis::plain(text, vec![0.0])).series(text, Style::Line, vec![1.0])]);
        let html = page.finish();
        assert!(!html.contains("<img") && !html.contains("href=\"javascript"));
        assert_eq!(html.matches("</script>").count(), 3);
    }
}

//! The commands that the manual shows, run as a reader would run them: page by page, from an empty folder.
//!
//! A block marked `title="NAME"` is saved under that name. Blocks that build or install something are left to CI.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::folder::Folder;

const OTHER_TOOLS: [&str; 6] = ["cargo ", "pip ", "npm ", "python", ".ci/", "git "];

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

/// The page as a shell script, and the number of its blocks of commands.
fn script(page: &str) -> (String, usize) {
    let (mut script, mut count) = (String::new(), 0);
    for (info, text) in page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some(name) = info.split('"').nth(1) {
            script += &format!("cat > {name} <<'END'\n{text}\nEND\n");
        } else if info == "sh" && !OTHER_TOOLS.iter().any(|tool| text.contains(tool)) {
            (script, count) = (script + &text.replace(" && ", "\n") + "\n", count + 1);
        }
    }
    (script, count)
}

#[test]
fn its_commands_run() {
    let binaries = Path::new(env!("CARGO_BIN_EXE_greyfit")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut blocks = 0;
    for page in pages() {
        let ((script, count), folder) = (script(&std::fs::read_to_string(&page).unwrap()), Folder::with(&[]));
        let run = Command::new("sh").args(["-exc", &script]).env("PATH", &path).current_dir(folder.path("")).output();
        let run = run.unwrap();
        assert!(run.status.success(), "{}\n{}", page.display(), String::from_utf8_lossy(&run.stderr));
        blocks += count;
    }
    assert!(blocks >= 10, "only {blocks} blocks were found");
}

#[test]
fn its_links_lead_somewhere() {
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", page.display());
            let has_heading = |text: String| {
                let slug = |line: &str| line.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|line| slug(line).trim().to_lowercase().replace(' ', "-") == anchor)
            };
            let found = anchor.is_empty() || std::fs::read_to_string(target).is_ok_and(has_heading);
            assert!(found, "{} links to {link}", page.display());
        }
    }
}
